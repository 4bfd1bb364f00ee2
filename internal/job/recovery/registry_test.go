package recovery

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"
)

// kept counts what rank 0 holds once no more messages are under way.
func (c *cluster) kept() (groups, agreements, watchers, relays int) {
	time.Sleep(time.Second)
	w := c.groups[0].World
	w.Lock()
	defer w.Unlock()
	return len(w.groups.byID), len(w.agreements.byKey), len(w.groups.watchers), len(w.relays.all)
}

func TestGroupsThatAreLeftAreFreed(t *testing.T) {
	const rounds = mostEarly + 100
	simulated(t, 2, 1, func(c *cluster) {
		c.all(func(ctx context.Context, g *Group) error {
			for round := range uint64(rounds) {
				part := dup(g, round)
				if round%3 == 0 {
					part.Revoke()
				}
				_, err := part.Agree(ctx, true)
				if err := errors.Join(err, part.Leave(ctx)); err != nil {
					return fmt.Errorf("round %d: %w", round, err)
				}
			}
			return nil
		})
		if groups, agreements, watchers, relays := c.kept(); groups > 1 || agreements > 0 || watchers > 0 || relays > mostStrayRelays+2 {
			c.Errorf("%d groups, %d agreements, %d watchers and %d relays are kept", groups, agreements, watchers, relays)
		}
	})
}

func TestGroupsThatAreShrunkAreFreed(t *testing.T) {
	for _, whole := range []bool{true, false} {
		simulated(t, 3, 1, func(c *cluster) {
			c.all(func(ctx context.Context, first *Group) (err error) {
				if !whole {
					first = dup(first, 0)
				}
				g := first
				for range 50 {
					g.Revoke()
					if g, err = g.Shrink(ctx); err != nil {
						return err
					}
				}
				// The first can still be used to agree.
				if _, err = first.Agree(ctx, true); err != nil || whole {
					return err
				}
				time.Sleep(time.Second) // until every rank has the outcome
				return g.Leave(ctx)
			})
			if groups, agreements, watchers, relays := c.kept(); groups > 3 || agreements > 3 || watchers > 3 || relays > 3 {
				c.Errorf("%d groups, %d agreements, %d watchers and %d relays are kept", groups, agreements, watchers, relays)
			}
		})
	}
}

func TestTheRecordOfGroupsThatWereLeftIsBounded(t *testing.T) {
	var d departed
	for id := range uint64(5 * mostDeparted) {
		if d.add(id); !d.has(id) || !d.has(id-min(id, mostDeparted)) || len(d.newer)+len(d.older) > 2*mostDeparted {
			t.Fatalf("after %d, it holds %d and %d", id, len(d.newer), len(d.older))
		}
	}
}

func TestMembersThatWereLeftOutAreForgotten(t *testing.T) {
	simulated(t, 6, 1, func(c *cluster) {
		c.processes[1].Kill()
		c.processes[2].Host().PowerOff()
		c.all(func(ctx context.Context, g *Group) error {
			shrunk, err := g.Shrink(ctx)
			if err != nil {
				return err
			}
			_, err = shrunk.Agree(ctx, true)
			w := g.World
			w.Lock()
			defer w.Unlock()
			if known := w.exits.list(); g.Rank == 0 && (w.Kept(1) != nil || w.Kept(2) != nil || len(w.exits.byMember) > 4 || !known.Direct.Has(1) || known.Direct.Has(2) || w.Member(2).Departure() == nil) {
				return fmt.Errorf("it keeps %v and %v, and knows of %+v", w.Kept(1), w.Kept(2), known)
			}
			return err
		})
	})
}
