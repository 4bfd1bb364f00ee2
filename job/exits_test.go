package job

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/job/joberr"
	"github.com/sennit-go/sennit/internal/testing/simnet"
)

const (
	promptly = 2 * time.Second

	// These are as the protocol documents them.
	witnesses   = 4
	witnessTime = 500 * time.Millisecond
	searchTime  = 2 * time.Second
)

// strangerTo gives a living rank that has never been connected to this one.
func (c *cluster) strangerTo(rank int) *Group {
	for other, g := range c.groups {
		if other != rank && !c.dead(other) && g.state.Member(rank).Known() == nil {
			return g
		}
	}
	c.Fatalf("all have met rank %d", rank)
	return nil
}

// seesExit has g receive from a rank that has gone, and checks that it soon has proof.
func seesExit(ctx context.Context, g *Group, rank int) error {
	began := time.Now()
	_, err := g.Recv(ctx, rank, 1, nil)
	if took := time.Since(began); !joberr.ProvesExit(err) || took > promptly {
		return fmt.Errorf("after %v, a receive from rank %d gave %v", took, rank, err)
	}
	return nil
}

func TestEveryRankSeesAnExit(t *testing.T) {
	for name, dead := range map[string][]int{"one": {7}, "a host": {0, 1, 2, 3, 4, 5}, "two hosts": {6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17}} {
		t.Run(name, func(t *testing.T) {
			onHosts(t, 24, 6, simnet.Config{}, func(c *cluster) {
				c.strangerTo(dead[1%len(dead)])
				for _, rank := range dead {
					c.processes[rank].Kill()
				}
				c.all(func(ctx context.Context, g *Group) error {
					began := time.Now()
					err := seesExit(ctx, g, dead[g.Rank()%len(dead)])
					if _, failed := g.Agree(ctx, true); failed != nil {
						return failed
					}
					if next := must(g.Shrink(ctx)); next.Size() != g.Size()-len(dead) || time.Since(began) > lostAfter/2 {
						return fmt.Errorf("after %v, Shrink gave %v", time.Since(began), membersOf(next))
					}
					return err
				})
			})
		})
	}
}

func TestTheLastOfEightGoesOn(t *testing.T) {
	for _, each := range []int{1, 4} {
		onHosts(t, 8, each, simnet.Config{}, func(c *cluster) {
			for rank := range 7 {
				if each == 1 || rank < 4 { // those beside it would be found in the process table, which the simulation lacks
					c.processes[rank].Kill()
				}
			}
			c.all(func(ctx context.Context, g *Group) error {
				next, err := g.Shrink(ctx)
				if err == nil && next.Size() != each {
					return fmt.Errorf("Shrink gave %v", membersOf(next))
				}
				return err
			})
		})
	}
}

// All but two leave, in some order, so the witnesses of most have gone too.
func TestRanksThatLeftCostNoWait(t *testing.T) {
	const size = 20
	for name, delay := range map[string]func(rank int) int{
		"at once":   func(int) int { return 0 },
		"upwards":   func(rank int) int { return rank },
		"downwards": func(rank int) int { return size - rank },
		"scattered": func(rank int) int { return rank * 7 % size },
	} {
		for _, each := range []int{1, 5, size} {
			t.Run(fmt.Sprint(name, each), func(t *testing.T) {
				onHosts(t, size, each, simnet.Config{}, func(c *cluster) {
					stayers := []int{3, 11}
					c.all(func(ctx context.Context, g *Group) (err error) {
						if !slices.Contains(stayers, g.Rank()) {
							time.Sleep(time.Duration(delay(g.Rank())) * 3 * time.Millisecond)
							began := time.Now()
							if err = g.Leave(ctx); time.Since(began) > witnessTime {
								err = fmt.Errorf("Leave took %v", time.Since(began))
							}
							return err
						}
						time.Sleep(time.Second)
						for rank := range size {
							if !slices.Contains(stayers, rank) {
								err = errors.Join(err, seesExit(ctx, g, rank))
							}
						}
						return errors.Join(err, failure(g.Agree(ctx, true)), compare(nil, membersOf(must(g.Shrink(ctx))), stayers))
					})
				})
			})
		}
	}
}

func TestARankWhoseWitnessesLeftFindsOthers(t *testing.T) {
	inSim(t, 20, func(c *cluster) {
		c.all(func(ctx context.Context, g *Group) error {
			if rank := g.Rank(); rank > 0 && rank <= witnesses || rank >= g.Size()-witnesses {
				return g.Leave(ctx)
			}
			return nil
		})
		time.Sleep(time.Second)
		c.processes[0].Kill()
		if err := seesExit(c.Context(), c.groups[10], 0); err != nil {
			c.Error(err)
		}
	})
}

func TestAFirstDialSurvivesAFirewall(t *testing.T) {
	for _, each := range []int{1, 10} {
		onHosts(t, 20, each, simnet.Config{}, func(c *cluster) {
			stranger := c.strangerTo(0)
			side := make([]bool, 20)
			if each > 1 {
				stranger = c.groups[slices.IndexFunc(c.groups, func(g *Group) bool { return g.Rank() >= each && g.state.Member(0).Known() == nil })]
			}
			for rank := range each {
				side[rank] = true
			}
			c.net.After(lostAfter*8/10, c.reject(side))
			ctx := c.Context()
			if err := errors.Join(stranger.Send(ctx, 0, 1, []byte("late")), expect(ctx, c.groups[0], stranger.Rank(), stranger.Rank(), 1, []byte("late"))); err != nil {
				c.Error(err)
			}
			c.all(func(ctx context.Context, g *Group) error { return errors.Join(g.Barrier(ctx), g.Leave(ctx)) })
		})
	}
}

// The majority finishes and exits, and the network heals before the others have given up, or begun.
func TestNoSecondGroupAfterTheFirstHasFinished(t *testing.T) {
	side := []bool{true, false, false, true, false, false, false, true}
	for _, rejecting := range []bool{false, true} {
		for _, late := range []time.Duration{0, lostAfter / 2, 20 * lostAfter} {
			for _, shrinks := range []bool{false, true} {
				t.Run(fmt.Sprint(rejecting, late, shrinks), func(t *testing.T) {
					inSim(t, len(side), func(c *cluster) {
						block := c.divide
						if rejecting {
							block = c.reject
						}
						heal, healed := block(side), false
						c.all(func(ctx context.Context, g *Group) error {
							if side[g.Rank()] {
								time.Sleep(late)
							}
							_, err := g.Agree(ctx, true)
							if shrinks && err == nil {
								_, err = g.Shrink(ctx)
							}
							if side[g.Rank()] {
								return matches(err, ErrNoMajority)
							} else if err != nil {
								return err
							}
							if g.Rank() == 1 {
								heal()
								healed = true
							}
							return g.Leave(ctx)
						})
						if !healed {
							c.Error("the majority did not finish")
						}
					})
				})
			}
		}
	}
}

func TestAStoppedWitnessDoesNotHoldUpLeave(t *testing.T) {
	inSim(t, 3, func(c *cluster) {
		resume := c.processes[1].Pause()
		began := time.Now()
		if err := c.groups[0].Leave(c.Context()); err != nil || time.Since(began) > 2*searchTime {
			c.Errorf("after %v, Leave gave %v", time.Since(began), err)
		}
		resume()
		if err := matches(failure(c.groups[1].Recv(c.Context(), 0, 1, nil)), sennit.ErrPeerClosed); err != nil {
			c.Error(err)
		}
	})
}

func TestARankThatLeftThisHostIsNotSaidToBeOnAnother(t *testing.T) {
	c := joined(t, 5, "shm,tcp")
	if err := c.groups[0].Leave(t.Context()); err != nil {
		t.Fatal(err)
	}
	err := c.groups[3].Send(t.Context(), 0, 1, nil)
	if says(err, "another host") == nil || errors.Join(matches(err, sennit.ErrPeerLost), says(err, "exited or left before the first contact")) != nil {
		t.Errorf("got %v", err)
	}
}
