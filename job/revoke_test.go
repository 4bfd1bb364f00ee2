package job

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/job/coll"
	"github.com/sennit-go/sennit/internal/testing/simnet"
)

// stuck waits, in one of several ways, for something that a living rank is never going to do.
func stuck(ctx context.Context, g *Group, on int) error {
	switch g.Rank() % 5 {
	case 0:
		return failure(g.Recv(ctx, on, 1, nil))
	case 1:
		return failure(g.Recv(ctx, AnySource, 1, nil))
	case 2:
		return g.Send(ctx, on, 2, make([]byte, 1<<20))
	case 3:
		return ScatterV(ctx, g, on, nil, nil, []int{0})
	}
	request, err := g.StartRecv(ctx, on, 1, nil)
	if err != nil {
		return err
	}
	return failure(request.Wait(ctx))
}

func TestRevokeWakesEveryMember(t *testing.T) {
	for _, size := range []int{2, 7, 16} {
		for _, leaves := range []bool{false, true} {
			inSim(t, size, func(c *cluster) {
				revoker := size / 2
				c.all(func(ctx context.Context, g *Group) error {
					var err error
					if g.Rank() == revoker {
						time.Sleep(time.Second)
						g.Revoke()
						err = g.Err()
					} else {
						err = stuck(ctx, g, revoker)
					}
					var revoked *RevokedError
					if !errors.As(err, &revoked) || revoked.Rank != revoker || departure(err) || errors.Is(err, ErrMismatch) {
						return fmt.Errorf("got %v", err)
					}
					err = errors.Join(matches(g.Barrier(ctx), ErrRevoked), matches(g.Send(ctx, g.Rank(), 1, nil), ErrRevoked),
						matches(failure(g.Recv(ctx, 0, 1, nil)), ErrRevoked), matches(failure(g.StartSend(ctx, 0, 1, nil)), ErrRevoked))
					if leaves {
						err = errors.Join(err, g.Leave(ctx))
					}
					return err
				})
			})
		}
	}
}

// Only the first rank waits for a dead one. All those that it would tell first are dead too.
func TestADeathIsTheCauseOnEveryMember(t *testing.T) {
	for _, dead := range [][]int{{1}, {1, 2, 4, 8}, {1, 2, 3, 4, 5, 6, 7, 8}} {
		for _, leaves := range []bool{false, true} {
			inSim(t, 11, func(c *cluster) {
				for _, rank := range dead {
					c.processes[rank].Kill()
				}
				c.all(func(ctx context.Context, g *Group) error {
					var err error
					if g.Rank() == 0 {
						err = ScatterV(ctx, g, 1, nil, nil, []int{0})
					} else {
						err = failure(g.Recv(ctx, AnySource, 1, nil))
					}
					if err = matches(err, ErrRevoked, sennit.ErrPeerLost); leaves {
						err = errors.Join(err, g.Leave(ctx))
					}
					if err != nil {
						return fmt.Errorf("with %v dead, and leaving %v: %w", dead, leaves, err)
					}
					return nil
				})
			})
		}
	}
}

func TestRevokeAfterAFailedMessageGivesTheDeath(t *testing.T) {
	inSim(t, 7, func(c *cluster) {
		c.all(func(ctx context.Context, g *Group) error { return g.Barrier(ctx) })
		c.processes[6].Kill()
		c.all(func(ctx context.Context, g *Group) error {
			if g.Rank() != 5 {
				return matches(stuck(ctx, g, 5), ErrRevoked, sennit.ErrPeerLost)
			}
			err := errors.Join(matches(failure(g.Recv(ctx, 6, 1, nil)), sennit.ErrPeerLost), g.Err())
			g.Revoke()
			return err
		})
	})
}

func TestACancelledCollectiveRevokes(t *testing.T) {
	for _, k := range allKinds() {
		for i, after := range []time.Duration{0, 300 * time.Microsecond, 900 * time.Microsecond, time.Second} {
			inSim(t, 3, func(c *cluster) {
				c.all(func(ctx context.Context, g *Group) error {
					short, cancel := ctx, func() {}
					if g.Rank() == i%2 {
						short, cancel = context.WithTimeout(ctx, after)
					} else if g.Rank() == 2 {
						time.Sleep(2 * time.Second)
					}
					defer cancel()
					err := calling(k, summing[int64](), 0, 20_000)(short, g)
					if err == nil {
						err = g.Barrier(short)
					}
					if short != ctx {
						err = matches(err, ErrRevoked, context.DeadlineExceeded)
					} else if departure(err) || errors.Is(err, context.DeadlineExceeded) {
						err = fmt.Errorf("another rank's cancellation gave %w", err)
					} else {
						err = errors.Join(matches(err, ErrRevoked), says(err, "deadline"))
					}
					next := must(g.Shrink(ctx))
					if err = errors.Join(err, compare(next.Barrier(ctx), membersOf(next), []int{0, 1, 2}), next.Leave(ctx)); err != nil {
						return fmt.Errorf("%s, cancelled after %v: %w", k.String(), after, err)
					}
					return nil
				})
			})
		}
	}
}

func TestACancelledAgreementGoesOn(t *testing.T) {
	inSim(t, 3, func(c *cluster) {
		c.all(func(ctx context.Context, g *Group) error {
			for round, want := range []bool{false, true, true, false, true} {
				flag := want || g.Rank() != 1
				if g.Rank() == 2 {
					time.Sleep(2 * time.Second)
				} else {
					short, cancel := context.WithTimeout(ctx, time.Second)
					err := matches(failure(g.Agree(short, flag)), context.DeadlineExceeded)
					if cancel(); err != nil {
						return err
					}
				}
				if got, err := g.Agree(ctx, flag); err != nil || got != want {
					return fmt.Errorf("round %d gave %v, %v", round, got, err)
				}
			}
			return g.Barrier(ctx)
		})
	})
}

// One rank shrinks because it has seen a death. The others have seen none, and wait for it.
func TestShrinkWakesTheOthers(t *testing.T) {
	for _, connected := range []bool{true, false} {
		inSim(t, 5, func(c *cluster) {
			if connected {
				c.all(func(ctx context.Context, g *Group) error { return g.Barrier(ctx) })
			}
			c.processes[0].Kill()
			c.all(func(ctx context.Context, g *Group) error {
				var err error
				if g.Rank() == 4 {
					_, err = g.Recv(ctx, 0, 1, nil)
				} else {
					err = stuck(ctx, g, 4)
				}
				next := must(g.Shrink(ctx))
				return errors.Join(matches(err, sennit.ErrPeerLost), compare(next.Barrier(ctx), membersOf(next), []int{1, 2, 3, 4}),
					matches(g.Barrier(ctx), ErrRevoked), next.Leave(ctx))
			})
		})
	}
}

func TestAPausedRankIsNotDead(t *testing.T) {
	inSim(t, 4, func(c *cluster) {
		c.net.After(10*lostAfter, c.processes[2].Pause()) // before anyone has connected to it
		c.all(func(ctx context.Context, g *Group) error {
			c.processes[g.Rank()].Sleep(ctx, 0)
			return errors.Join(g.Barrier(ctx), g.Leave(ctx))
		})
	})
}

func TestAPartitionMakesOneGroup(t *testing.T) {
	for _, minority := range [][]int{{0}, {0, 1}, {3, 4}, {2}} {
		for _, connected := range []bool{true, false} {
			// The minority shrinks at once, or when the partition has healed and the majority has gone on.
			for _, late := range []bool{false, true} {
				t.Run(fmt.Sprint(minority, " connected ", connected, " late ", late), func(t *testing.T) {
					inSim(t, 5, func(c *cluster) { splitFive(c, minority, connected, late) })
				})
			}
		}
	}
}

func splitFive(c *cluster, minority []int, connected, late bool) {
	if connected {
		c.all(calling(coll.AllToAll, summing[int](), 0, 1))
	}
	side := make([]bool, 5)
	var majority []int
	for rank := range side {
		if side[rank] = slices.Contains(minority, rank); !side[rank] {
			majority = append(majority, rank)
		}
	}
	c.net.After(10*lostAfter, c.divide(side))
	c.all(func(ctx context.Context, g *Group) error {
		if side[g.Rank()] {
			if late {
				time.Sleep(11 * lostAfter)
			}
			return matches(failure(g.Shrink(ctx)), ErrNoMajority)
		}
		err := matches(g.Barrier(ctx), sennit.ErrPeerLost)
		next, failed := g.Shrink(ctx)
		if failed != nil {
			return failed
		}
		return errors.Join(err, compare(next.Barrier(ctx), membersOf(next), majority))
	})
}

// Every rank can reach the leader, so none has failed, but some pairs have lost each other for good.
func TestShrinkPartsRanksThatLostEachOther(t *testing.T) {
	for _, story := range []struct {
		pairs     [][2]int
		survivors []int
	}{
		{[][2]int{{2, 3}}, []int{0, 1, 2, 4}},
		{[][2]int{{1, 2}, {1, 3}, {1, 4}}, []int{0, 2, 3, 4}},
		{[][2]int{{1, 2}, {3, 4}}, []int{0, 1, 3}},
	} {
		inSim(t, 5, func(c *cluster) {
			c.all(calling(coll.AllToAll, summing[int](), 0, 1))
			for _, pair := range story.pairs {
				c.net.Partition(c.processes[pair[0]].Host(), c.processes[pair[1]].Host())
			}
			time.Sleep(2 * lostAfter)
			c.all(func(ctx context.Context, g *Group) error {
				next, err := g.Shrink(ctx)
				if !slices.Contains(story.survivors, g.Rank()) {
					return matches(err, ErrNoMajority)
				} else if err != nil {
					return err
				}
				return compare(next.Barrier(ctx), membersOf(next), story.survivors)
			})
		})
	}
}

func TestARevocationPassesStoppedRanks(t *testing.T) {
	onHosts(t, 24, 24, simnet.Config{}, func(c *cluster) {
		defer c.processes[8].Pause()()
		defer c.processes[16].Pause()()
		c.groups[0].Revoke()
		time.Sleep(lostAfter / 2)
		for rank, g := range c.groups {
			if rank != 8 && rank != 16 && g.Err() == nil {
				c.Errorf("rank %d has not heard", rank)
			}
		}
	})
}
