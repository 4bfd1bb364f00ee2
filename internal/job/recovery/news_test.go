package recovery

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/sennit-go/sennit"
)

// A listener is a Subscriber that notes what it hears, and passes an abort on.
type listener struct {
	w      *World
	lost   []int
	aborts []int32
}

func (l *listener) Lost(rank int, _ error) { l.lost = append(l.lost, rank) }

func (l *listener) Aborted(_ int, status int32) {
	l.aborts = append(l.aborts, status)
	l.w.Background.Go(func() { l.w.Abort(l.w.Running, status) })
}

func (c *cluster) subscribe() []*listener {
	listeners := make([]*listener, len(c.groups))
	c.all(func(ctx context.Context, g *Group) error {
		listeners[g.Rank] = &listener{w: g.World}
		g.World.Subscribe(ctx, listeners[g.Rank])
		return nil
	})
	return listeners
}

// wantHeard checks, a second later, what every living rank has heard.
func (c *cluster) wantHeard(listeners []*listener, lost []int, aborts ...int32) {
	time.Sleep(time.Second)
	c.all(func(_ context.Context, g *Group) error {
		g.World.Lock()
		defer g.World.Unlock()
		l := listeners[g.Rank]
		if !slices.Equal(slices.Sorted(slices.Values(l.lost)), lost) || !slices.Equal(l.aborts, aborts) {
			return fmt.Errorf("it has heard of the losses %v and the aborts %v, want %v and %v", l.lost, l.aborts, lost, aborts)
		}
		return nil
	})
}

func TestEveryRankHearsOfEachDeathOnce(t *testing.T) {
	for _, each := range []int{1, 5} {
		for _, dead := range [][]int{{7}, {1, 2, 4, 8}, {0, 1, 2, 3, 4, 5, 6, 7, 8, 9}} {
			simulated(t, 20, each, func(c *cluster) {
				listeners := c.subscribe()
				for _, rank := range dead {
					c.processes[rank].Kill()
				}
				if len(dead) > 2*remoteWitnesses { // some have died with all their witnesses, which leaves no proof
					time.Sleep(3 * lostAfter)
				}
				time.Sleep(time.Second)
				c.wantHeard(listeners, dead)
				began := time.Now()
				c.all(func(ctx context.Context, g *Group) error {
					g.World.ExpectDepartures()
					if err := g.Leave(ctx); err != nil && !errors.Is(err, sennit.ErrPeerLost) {
						return err
					}
					return nil
				})
				if took := time.Since(began); took > lostAfter/2 {
					c.Errorf("with %v dead, leaving took %v", dead, took)
				}
			})
		}
	}
}

func TestALeaveIsALossUnlessItIsExpected(t *testing.T) {
	for _, expected := range []bool{false, true} {
		simulated(t, 12, 1, func(c *cluster) {
			listeners, lost := c.subscribe(), []int{3}
			for _, g := range c.groups {
				if expected {
					g.World.ExpectDepartures()
					lost = nil
				}
			}
			if err := c.groups[3].Leave(c.Context()); err != nil {
				c.Error(err)
			}
			c.processes[3].Kill()
			c.wantHeard(listeners, lost)
		})
	}
}

func TestADeathIsALossThoughDeparturesAreExpected(t *testing.T) {
	simulated(t, 12, 1, func(c *cluster) {
		listeners := c.subscribe()
		for _, g := range c.groups {
			g.World.ExpectDepartures()
		}
		c.processes[5].Kill()
		c.wantHeard(listeners, []int{5})
	})
}

// Rank 0 aborts and exits before any other rank has subscribed.
func TestNewsWaitsForItsSubscriber(t *testing.T) {
	simulated(t, 12, 1, func(c *cluster) {
		c.groups[0].World.Abort(c.Context(), 42)
		c.processes[0].Kill()
		time.Sleep(time.Second)
		c.wantHeard(c.subscribe(), []int{0}, 42)
	})
}

func TestAJobWithNoSubscriberSpreadsNoDeath(t *testing.T) {
	simulated(t, 6, 1, func(c *cluster) {
		c.processes[1].Kill()
		if _, _, _, relays := c.kept(); relays != 0 {
			c.Errorf("rank 0 has %d relays", relays)
		}
	})
}

// Rank 0 has no connection to rank 8, and dials it only to pass on the news of rank 19's death.
func TestNewsForASilentHostDoesNotHoldUpLeave(t *testing.T) {
	simulated(t, 20, 1, func(c *cluster) {
		c.subscribe()
		c.processes[8].Host().PowerOff()
		c.processes[19].Kill()
		time.Sleep(time.Second)
		c.wantPromptLeave(c.groups[0], 8)
	})
}

// Rank 0's neighbours have died, so the first rank that could take the news over is the silent one.
func TestASilentSuccessorDoesNotHoldUpLeave(t *testing.T) {
	simulated(t, 20, 1, func(c *cluster) {
		c.subscribe()
		c.processes[5].Host().PowerOff()
		for rank := 1; rank <= remoteWitnesses; rank++ {
			c.processes[rank].Kill()
		}
		time.Sleep(time.Second)
		c.wantPromptLeave(c.groups[0], 5)
	})
}

// wantPromptLeave checks that g is dialling a silent rank, and leaves well before that dial gives up.
func (c *cluster) wantPromptLeave(g *Group, silent int) {
	if !slices.Contains(g.World.describe().Connecting, silent) {
		c.Errorf("rank %d is not being dialled", silent)
	}
	g.World.ExpectDepartures()
	began := time.Now()
	err := g.Leave(c.Context())
	if took := time.Since(began); err != nil || took > 3*searchTime {
		c.Errorf("leaving took %v, and gave %v", took, err)
	}
}

func TestARankThatIsLeavingPassesOnAnAbort(t *testing.T) {
	simulated(t, 3, 1, func(c *cluster) {
		listeners, w := c.subscribe(), c.groups[0].World
		w.leave.handOnRelays(c.Context(), c.Context())
		w.Abort(c.Context(), 42)
		c.wantHeard(listeners, nil, 42)
		w.Lock()
		defer w.Unlock()
		w.leave.stage = working // so that the final Leave is the first
	})
}
