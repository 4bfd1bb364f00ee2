package wireup

import (
	"fmt"
	"testing"

	"github.com/sennit-go/sennit/internal/base/process"
	"github.com/sennit-go/sennit/internal/boot/directory"
)

func TestTreeReachesEachRankOnceAndSeldomCrossesHosts(t *testing.T) {
	for _, job := range []struct{ size, hosts, deepest int }{{1, 1, 0}, {2, 2, 1}, {29, 5, 4}, {1000, 10, 7}, {10_000, 100, 10}} {
		entries := make([]directory.Entry, job.size)
		for rank := range entries {
			entries[rank].Process = process.Identity{Host: fmt.Sprint(rank % job.hosts)}
		}
		table, reached, crossings := directory.New(directory.Job{}, entries), map[int]bool{}, 0
		var visit func(rank, depth int)
		visit = func(rank, depth int) {
			children := subtree(table, rank).children()
			if reached[rank] || depth > job.deepest || len(children) > fanOut {
				t.Fatalf("%+v: rank %d is reached at depth %d (again: %v), and has %d children", job, rank, depth, reached[rank], len(children))
			}
			reached[rank] = true
			for _, part := range children {
				if table.Host(part.head(table)) != table.Host(rank) {
					crossings++
				}
				visit(part.head(table), depth+1)
			}
		}
		if visit(0, 0); len(reached) != job.size || crossings > 6*job.hosts {
			t.Errorf("%+v: %d ranks are reached, and %d branches cross hosts", job, len(reached), crossings)
		}
	}
}
