package bootstrap

import (
	"testing"
	"time"

	"github.com/sennit-go/sennit"
)

// startInOrder makes each host's relay its first rank, and so the parent in the tree of the ranks that it serves.
// It starts the last rank once fault has been given the first host's relay.
func (c *cluster) startInOrder(root string, fault func(relay *member)) (others []*member) {
	for rank := range largeSize - 1 {
		others = append(others, c.startAs(rank, sennit.Config{}, root))
		time.Sleep(2 * time.Millisecond)
	}
	time.Sleep(time.Second)
	relay := find(others, 0, true)
	fault(others[relay])
	return without(append(others, c.startAs(largeSize-1, sennit.Config{}, root)), relay)
}

func TestARelayThatDiesWithTheTableSplitsNoJob(t *testing.T) {
	joined := 0
	for step := range time.Duration(20) {
		simulateLarge(t, 1, func(c *cluster) {
			_, root := c.serveRoot(largeSize)
			others := outcomes(c.startInOrder(root, func(relay *member) { c.net.After(32150*time.Microsecond+step*20*time.Microsecond, relay.Kill) })...)
			for _, o := range others {
				if (o.err == nil) != (others[0].err == nil) {
					c.Fatalf("at step %d, one rank has the error %v, and another %v", step, others[0].err, o.err)
				}
			}
			if others[0].err == nil {
				joined++
			}
		})
	}
	if joined == 0 || joined == 20 {
		t.Errorf("%d of 20 jobs joined, so the deaths missed the moment", joined)
	}
}

func TestAStoppedRelayOnlyDelaysTheRanksBelowIt(t *testing.T) {
	simulateLarge(t, 1, func(c *cluster) {
		_, root := c.serveRoot(largeSize)
		others := c.startInOrder(root, func(relay *member) { c.net.After(time.Minute, relay.Pause()) })
		c.wantEndedBy(20*time.Second, others)
		for _, o := range outcomes(others...) {
			if o.err != nil {
				c.Error(o.err)
			}
		}
	})
}
