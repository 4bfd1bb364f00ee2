package job

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/sennit-go/sennit"
)

func TestARefusedPutOfARevokedGroupHidesNoOtherLoss(t *testing.T) {
	for _, closed := range []bool{false, true} {
		for _, lose := range []bool{false, true} {
			inSim(t, 2, func(c *cluster) {
				windows, _ := c.exposeAll(8)
				ctx, heal := c.Context(), c.net.Cut(c.processes[0].Host(), c.processes[1].Host())
				for rank, g := range c.groups {
					g.Revoke()
					_ = windows[rank].Remote(0).Put(ctx, 0, []byte{1}) // rank 1's crosses with the close
					if rank == 0 || closed {
						_ = windows[rank].Close(ctx)
					}
				}
				heal()
				next := make([]*Group, 2)
				c.all(func(ctx context.Context, g *Group) error { next[g.Rank()] = must(g.Shrink(ctx)); return nil })
				if lose {
					must(next[1].StartSend(ctx, 0, 5, make([]byte, 1<<20))) // it is never received
				}
				limited, cancel := context.WithTimeout(ctx, 30*time.Second)
				defer cancel()
				err := next[1].Leave(limited)
				if loss, ok := errors.AsType[*sennit.UndeliveredError](err); lose && (!ok || loss.Messages != 1) || !lose && err != nil {
					t.Errorf("window closed %v, message lost %v: Leave gave %v", closed, lose, err)
				}
			})
		}
	}
}

func TestARevocationExcusesNoPutOutsideItsWindows(t *testing.T) {
	inSim(t, 2, func(c *cluster) {
		c.all(func(ctx context.Context, g *Group) error {
			other := must(g.Dup(ctx))
			other.Revoke()
			return other.Leave(ctx)
		})
		ctx := c.Context()
		region := must(c.groups[0].Node().Expose(make([]byte, 8), sennit.ReadWrite))
		remote := must(must(c.groups[1].Peer(ctx, 0)).Open(ctx, region.Key()))
		if err := errors.Join(region.Close(ctx), remote.Put(ctx, 0, []byte{1})); err != nil {
			t.Fatal(err)
		}
		if err := c.groups[1].Leave(ctx); !errors.Is(err, sennit.ErrNoRegion) {
			t.Errorf("Leave gave %v", err)
		}
	})
}

func TestAStalledTransferDoesNotHoldUpARevokedWindow(t *testing.T) {
	inSim(t, 3, func(c *cluster) {
		windows, _ := c.exposeAll(16 << 20)
		windows[2].Remote(1).StartGet(0, make([]byte, 16<<20))
		time.Sleep(time.Millisecond) // of simulated time, in which the transfer begins
		defer c.processes[2].Pause()()
		c.groups[1].Revoke()
		began := time.Now()
		if err := windows[1].Close(c.Context()); !errors.Is(err, ErrRevoked) || time.Since(began) > time.Second {
			t.Errorf("Close gave %v, after %v", err, time.Since(began))
		}
		if regions := c.groups[1].Node().Stats().Memory.Regions; regions != 0 {
			t.Errorf("%d regions are open", regions)
		}
	})
}
