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

func TestAGroupKnowsItsRanksHosts(t *testing.T) {
	simulated(t, 7, 3, func(c *cluster) {
		all := c.groups[0]
		if whole, part := all.hosts(), all.Child(1, []int{6, 0, 2}).hosts(); !slices.Equal(whole, []int{0, 0, 0, 1, 1, 1, 2}) || !slices.Equal(part, []int{2, 0, 0}) {
			c.Errorf("the job has the hosts %v, and the part %v", whole, part)
		}
	})
}
