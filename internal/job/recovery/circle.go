package recovery

import (
	"cmp"
	"sync"

	"github.com/sennit-go/sennit/internal/boot/directory"
)

// A seat is a rank's place in the witnesses' circle, which has the first rank of each host, then the
// second of each, and so on. Newcomers take seats in between, and leave the others' order as it was.
type seat struct{ turn, host int }

func seatOf(table *directory.Table, rank int) seat {
	host := table.Host(rank)
	return seat{table.Hosts()[host].Index(rank), host}
}

func (s seat) after(other seat) bool { return cmp.Or(s.turn-other.turn, s.host-other.host) > 0 }

// A circuit goes once round the circle. Several goroutines may share it.
type circuit struct {
	table *directory.Table

	mu   sync.Mutex
	at   seat
	left int
}

// circuitAfter gives a circuit of all ranks but one, that starts after that one.
func circuitAfter(table *directory.Table, rank int) *circuit {
	return &circuit{table: table, at: seatOf(table, rank), left: table.Len() - 1}
}

// next gives the next rank that is not on skippedHost, or -1.
func (c *circuit) next(skippedHost int) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	for hosts, empty := c.table.Hosts(), 0; c.left > 0; {
		if c.at.host++; c.at.host == len(hosts) {
			if c.at = (seat{c.at.turn + 1, 0}); empty >= len(hosts) { // a whole turn has had nobody
				c.at.turn = 0
			}
		}
		if empty++; c.at.turn < hosts[c.at.host].Len() {
			if c.left, empty = c.left-1, 0; c.at.host != skippedHost {
				return hosts[c.at.host].At(c.at.turn)
			}
		}
	}
	return -1
}
