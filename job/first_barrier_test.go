package job

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sennit-go/sennit/internal/job/coll"
	"github.com/sennit-go/sennit/internal/testing/simnet"
)

func TestFirstBarriersOnAHostTakeFewConnections(t *testing.T) {
	const size = 70
	onHosts(t, size, size, simnet.Config{Seed: 1}, func(c *cluster) {
		var entered, connections atomic.Int64
		c.all(func(ctx context.Context, g *Group) error {
			for round := range 2 * coll.WarmUp { // past the change of algorithm
				if g.Rank() == round*9%size {
					time.Sleep(time.Millisecond)
				}
				entered.Add(1)
				if err := g.Barrier(ctx); err != nil {
					return err
				} else if got := entered.Load(); got < int64(round+1)*size {
					return fmt.Errorf("barrier %d ended after %d entries", round, got)
				}
				if round == 0 {
					connections.Add(int64(len(g.Node().Peers())))
				}
			}
			return nil
		})
		// A branch of the tree and a witness, each seen from both ends.
		if got := connections.Load(); got > 4*size {
			t.Errorf("after one barrier, the ranks had %d peers in all", got)
		}
	})
}
