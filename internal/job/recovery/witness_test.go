package recovery

import (
	"slices"
	"testing"

	"github.com/sennit-go/sennit/internal/base/process"
	"github.com/sennit-go/sennit/internal/boot/directory"
)

func TestTheWitnessesOrderTakesHostsInTurn(t *testing.T) {
	for hosts, order := range map[string][]int{"a": {0}, "aaa": {0, 1, 2}, "aaabbbc": {0, 3, 6, 1, 4, 2, 5}, "abcccc": {0, 1, 2, 3, 4, 5}, "abbcbb": {0, 1, 3, 2, 4, 5}} {
		var entries []directory.Entry
		for _, host := range hosts {
			entries = append(entries, directory.Entry{Process: process.Identity{Host: string(host)}})
		}
		table := directory.New(directory.Job{}, entries)
		for place, first := range order {
			var got []int
			c := circuitAfter(table, first)
			for rank := c.next(-1); rank >= 0; rank = c.next(-1) {
				got = append(got, rank)
			}
			if want := slices.Concat(order[place+1:], order[:place]); !slices.Equal(got, want) || place > 0 && !seatOf(table, first).after(seatOf(table, order[place-1])) {
				t.Errorf("on the hosts %s, rank %d is followed by %v, want %v", hosts, first, got, want)
			}
		}
	}
}
