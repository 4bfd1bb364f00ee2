package recovery

import (
	"slices"
	"testing"
)

func TestTheWitnessesOrderTakesHostsInTurn(t *testing.T) {
	simulated(t, 7, 3, func(c *cluster) {
		if got := c.groups[0].World.witnesses.order; !slices.Equal(got, []int{0, 3, 6, 1, 4, 2, 5}) {
			c.Errorf("the order is %v", got)
		}
	})
}

func TestAGroupCountsItsOwnHosts(t *testing.T) {
	simulated(t, 7, 3, func(c *cluster) {
		all := c.groups[0]
		if whole, part := all.hosts(), all.Child(1, []int{6, 0, 2}).hosts(); whole != 3 || part != 2 {
			c.Errorf("the job has %d hosts, and the part %d", whole, part)
		}
	})
}
