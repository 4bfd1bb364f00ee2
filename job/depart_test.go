package job

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/sennit-go/sennit"
)

// Every rank that the revoker tells has left: the group, or the job.
func TestARevocationPassesRanksThatLeft(t *testing.T) {
	for _, whole := range []bool{false, true} {
		for _, revokerLeaves := range []bool{false, true} {
			inSim(t, 8, func(c *cluster) {
				c.all(func(ctx context.Context, g *Group) error {
					if !whole {
						g = must(g.Dup(ctx))
					}
					switch g.Rank() {
					case 3:
						return matches(failure(g.Recv(ctx, AnySource, 1, nil)), ErrRevoked)
					case 0:
						time.Sleep(time.Second)
						if g.Revoke(); !revokerLeaves {
							return nil
						}
					}
					return g.Leave(ctx)
				})
			})
		}
	}
}

// The leaver goes before the others start to wait for it, or after. It stays in the job.
func TestAGroupCarriesOnAfterALeave(t *testing.T) {
	for _, leavers := range [][]int{{0}, {4}, {0, 1, 3}} {
		for _, delay := range []time.Duration{0, 2 * time.Second} {
			inSim(t, 5, func(c *cluster) {
				stayers := slices.DeleteFunc([]int{0, 1, 2, 3, 4}, func(rank int) bool { return slices.Contains(leavers, rank) })
				c.all(func(ctx context.Context, g *Group) error {
					part := must(g.Dup(ctx))
					if slices.Contains(leavers, g.Rank()) {
						time.Sleep(delay)
						return errors.Join(part.Leave(ctx), matches(failure(part.Agree(ctx, true)), sennit.ErrClosed), g.Barrier(ctx))
					}
					time.Sleep(time.Second)
					if ok, err := part.Agree(ctx, true); !ok {
						return fmt.Errorf("without %v, Agree gave false, %v", leavers, err)
					}
					next, err := part.Shrink(ctx)
					if err != nil {
						return err
					}
					return errors.Join(part.Leave(ctx), compare(next.Barrier(ctx), membersOf(next), stayers), next.Leave(ctx), g.Barrier(ctx))
				})
			})
		}
	}
}

func TestCallsThatNeedARankThatLeftAGroup(t *testing.T) {
	for i, call := range []func(context.Context, *Group) error{
		func(ctx context.Context, g *Group) error { return failure(g.Recv(ctx, 0, 1, nil)) },
		func(ctx context.Context, g *Group) error { return g.Send(ctx, 0, 1, make([]byte, 1<<20)) },
		func(ctx context.Context, g *Group) error { return Broadcast(ctx, g, 0, []int{0}) },
	} {
		for _, delay := range []time.Duration{0, 2 * time.Second} {
			t.Run(fmt.Sprint(i, " ", delay), func(t *testing.T) {
				inSim(t, 2, func(c *cluster) {
					c.all(func(ctx context.Context, g *Group) error {
						part := must(g.Dup(ctx))
						if g.Rank() == 0 {
							time.Sleep(delay)
							return part.Leave(ctx)
						}
						time.Sleep(time.Second)
						return matches(call(ctx, part), sennit.ErrPeerClosed)
					})
				})
			})
		}
	}
}

func TestLeavingAGroupEndsItsAgreement(t *testing.T) {
	inSim(t, 2, func(c *cluster) {
		c.all(func(ctx context.Context, g *Group) error {
			part := must(g.Dup(ctx))
			part.Revoke()
			if g.Rank() == 1 {
				return nil
			}
			left := make(chan error)
			time.AfterFunc(time.Second, func() { left <- part.Leave(ctx) })
			return errors.Join(matches(failure(part.Agree(ctx, true)), sennit.ErrClosed), <-left)
		})
	})
}

// The notice is sent in the background, and the closing of the group's spaces must not overtake it.
func TestTheCauseOutlivesALeave(t *testing.T) {
	joined(t, 2, "shm,tcp").all(func(ctx context.Context, g *Group) (err error) {
		for range 200 {
			part := must(g.Dup(ctx))
			if g.Rank() == 0 {
				part.Revoke()
			} else if failed := says(Broadcast(ctx, part, 0, []int{0}), "it called Revoke"); err == nil {
				err = failed
			}
			if failed := part.Leave(ctx); failed != nil {
				return failed
			}
		}
		return err
	})
}

// Rank 1 sends its part of the Split, and gives up before rank 0's has come.
func TestASplitThatFailsOnOneRank(t *testing.T) {
	inSim(t, 2, func(c *cluster) {
		c.all(func(ctx context.Context, g *Group) error {
			err := errors.Join(g.Barrier(ctx), g.Barrier(ctx))
			if g.Rank() == 1 {
				short, cancel := context.WithTimeout(ctx, time.Second)
				defer cancel()
				return errors.Join(err, matches(failure(g.Dup(short)), context.DeadlineExceeded))
			}
			time.Sleep(time.Second - 10*time.Microsecond)
			part, failed := g.Dup(ctx)
			if failed != nil {
				return failed
			}
			return errors.Join(err, failure(part.Agree(ctx, true)), matches(part.Barrier(ctx), sennit.ErrPeerClosed))
		})
	})
}

// Rank 0's Leave waits for rank 1 to receive, which it does only when rank 2 has had its answer.
func TestFirstContactWithARankInLeave(t *testing.T) {
	inSim(t, 3, func(c *cluster) {
		long := letter(0, 1, 1<<18)
		c.all(func(ctx context.Context, g *Group) error {
			switch g.Rank() {
			case 0:
				must(g.StartSend(ctx, 1, 1, long))
				return g.Leave(ctx)
			case 1:
				return errors.Join(expect(ctx, g, 2, 2, 1, nil), expect(ctx, g, 0, 0, 1, long))
			}
			time.Sleep(time.Second)
			return errors.Join(matches(g.Send(ctx, 0, 1, nil), sennit.ErrPeerClosed), g.Send(ctx, 1, 1, nil))
		})
	})
}

// Ranks 0 and 1 go on without rank 2, which had lost only rank 0, and never met rank 1.
func TestAnExcludedRankMakesNoGroup(t *testing.T) {
	inSim(t, 3, func(c *cluster) {
		must(c.groups[2].Peer(c.Context(), 0))
		must(c.groups[0].Peer(c.Context(), 2)).Abort()
		c.all(func(ctx context.Context, g *Group) error {
			if g.Rank() == 2 {
				time.Sleep(time.Second)
				return matches(failure(g.Shrink(ctx)), ErrNoMajority)
			}
			return compare(nil, membersOf(must(g.Shrink(ctx))), []int{0, 1})
		})
	})
}
