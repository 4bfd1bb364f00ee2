package job

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/sennit-go/sennit/internal/job/joberr"
	"github.com/sennit-go/sennit/internal/testing/simnet"
)

// eachBlock runs test with a network that drops, and with one that rejects.
func eachBlock(t *testing.T, size int, test func(c *cluster, block func(a, b int) (heal func()))) {
	for _, rejecting := range []bool{false, true} {
		t.Run(fmt.Sprint("rejecting=", rejecting), func(t *testing.T) {
			inSim(t, size, func(c *cluster) {
				oneWay := func(from, to *simnet.Host) func() { return c.net.Cut(from, to) }
				if rejecting {
					oneWay = c.net.Firewall
				}
				test(c, func(a, b int) func() {
					there, back := oneWay(c.processes[a].Host(), c.processes[b].Host()), oneWay(c.processes[b].Host(), c.processes[a].Host())
					return func() { there(); back() }
				})
			})
		})
	}
}

// Rank 1 has rank 0's goodbye, and rank 2 asks it, while rank 0 still has a message to deliver.
func TestWordOfAGoodbyeLosesNoMessage(t *testing.T) {
	eachBlock(t, 3, func(c *cluster, block func(a, b int) func()) {
		c.net.After(lostAfter*7/10, block(0, 2))
		c.all(func(ctx context.Context, g *Group) (err error) {
			switch g.Rank() {
			case 0:
				_, err = g.StartSend(ctx, 2, 1, []byte("last"))
			case 1:
				time.Sleep(lostAfter)
			case 2:
				err = expect(ctx, g, 0, 0, 1, []byte("last"))
			}
			return errors.Join(err, g.Leave(ctx))
		})
	})
}

// Rank 2 has no FIN from rank 0, and rank 1 has.
func TestWordOfAnExitEndsAnUnreachableConnection(t *testing.T) {
	eachBlock(t, 3, func(c *cluster, block func(a, b int) func()) {
		defer block(0, 2)()
		c.processes[0].Kill()
		began := time.Now()
		if _, err := c.groups[2].Recv(c.Context(), 0, 1, nil); !joberr.ProvesExit(err) || time.Since(began) > lostAfter/2 {
			c.Errorf("after %v, got %v", time.Since(began), err)
		}
	})
}

// Rank 0 has the message, and rank 1 has yet to hear so.
func TestAReceiverThatLeavesInAnOutageConfirms(t *testing.T) {
	eachBlock(t, 2, func(c *cluster, block func(a, b int) func()) {
		c.all(func(ctx context.Context, g *Group) (err error) {
			if g.Rank() == 1 {
				err = g.Send(ctx, 0, 1, []byte("last"))
				time.Sleep(time.Second)
			} else {
				err = expect(ctx, g, 1, 1, 1, []byte("last"))
				c.net.After(lostAfter*7/10, block(0, 1))
			}
			return errors.Join(err, g.Leave(ctx))
		})
	})
}

func TestLeaveReportsADisagreementAcrossAnOutage(t *testing.T) {
	eachBlock(t, 2, func(c *cluster, block func(a, b int) func()) {
		c.all(func(ctx context.Context, g *Group) error { return Broadcast(ctx, g, g.Rank(), []int{1}) })
		c.net.After(lostAfter*7/10, block(0, 1))
		errs := c.each(func(ctx context.Context, g *Group) error {
			return g.Leave(ctx)
		})
		if err := matches(errors.Join(errs...), ErrMismatch); err != nil {
			c.Error(err)
		}
	})
}

// Ranks 0 and 1 go on without rank 9, which has never met them, and leave. Their witnesses are
// outside the group, and know only that they have left.
func TestNoSecondSubgroupAfterTheFirstHasFinished(t *testing.T) {
	const size, late = 15, 9
	inSim(t, size, func(c *cluster) {
		side := make([]bool, size)
		side[late] = true
		c.net.After(2*lostAfter, c.reject(side))
		c.all(func(ctx context.Context, whole *Group) error {
			if rank := whole.Rank(); rank > 1 && rank != late {
				return nil
			}
			g := must(whole.Subgroup("three", []int{0, 1, late}))
			if whole.Rank() != late {
				return errors.Join(failure(g.Shrink(ctx)), whole.Leave(ctx))
			}
			time.Sleep(3 * lostAfter)
			return matches(failure(g.Shrink(ctx)), ErrNoMajority)
		})
	})
}

// The rule blocks only pairs that have never met, so the late ranks have no sign of a partition.
func TestNoSecondSubgroupWhereOnlyStrangersAreBlocked(t *testing.T) {
	const size = 17
	early, late := []int{0, 1, 2}, []int{9, 10}
	for _, ending := range []string{"leave the job", "exit", "leave the group"} {
		t.Run(ending, func(t *testing.T) {
			eachBlock(t, size, func(c *cluster, block func(a, b int) func()) {
				for _, a := range early {
					for _, b := range late {
						if c.groups[a].state.Member(b).Known() != nil {
							c.Fatalf("ranks %d and %d have met", a, b)
						}
						if heal := block(a, b); ending == "leave the group" {
							c.net.After(2*lostAfter, heal)
						}
					}
				}
				c.all(func(ctx context.Context, whole *Group) error {
					rank, members := whole.Rank(), slices.Concat(early, late)
					if !slices.Contains(members, rank) {
						return nil
					}
					g := must(whole.Subgroup("five", members))
					if slices.Contains(late, rank) {
						time.Sleep(3 * lostAfter)
						return errors.Join(matches(failure(g.Agree(ctx, true)), ErrNoMajority), matches(failure(g.Shrink(ctx)), ErrNoMajority))
					}
					_, err := g.Agree(ctx, true)
					switch {
					case err != nil:
						return err
					case ending == "leave the group":
						return g.Leave(ctx)
					}
					if err := compare(nil, membersOf(must(g.Shrink(ctx))), early); err != nil || ending == "leave the job" {
						return errors.Join(err, whole.Leave(ctx))
					}
					c.processes[rank].Kill()
					return nil
				})
			})
		})
	}
}

// The late ranks first meet the early ones after those have agreed, and left the group.
func TestNoSecondOutcomeAfterAPartitionHeals(t *testing.T) {
	const size = 17
	early, late := []int{0, 1, 2}, []int{9, 10}
	inSim(t, size, func(c *cluster) {
		side := make([]bool, size)
		side[late[0]], side[late[1]] = true, true
		c.net.After(2*lostAfter, c.reject(side))
		c.all(func(ctx context.Context, whole *Group) error {
			rank, members := whole.Rank(), slices.Concat(early, late)
			if !slices.Contains(members, rank) {
				return nil
			}
			g := must(whole.Subgroup("five", members))
			if !side[rank] {
				return errors.Join(failure(g.Agree(ctx, true)), g.Leave(ctx))
			}
			time.Sleep(3 * lostAfter)
			return errors.Join(matches(failure(g.Agree(ctx, false)), ErrNoMajority), matches(failure(g.Shrink(ctx)), ErrNoMajority))
		})
	})
}

// The minority connects to the majority after a partition has healed, and then sees it exit.
func TestNoSecondGroupFromExitsAfterAPartitionHeals(t *testing.T) {
	const size, majority = 17, 9
	inSim(t, size, func(c *cluster) {
		side := slices.Concat(make([]bool, majority), slices.Repeat([]bool{true}, size-majority))
		c.net.After(2*lostAfter, c.reject(side))
		c.each(func(ctx context.Context, g *Group) error {
			if side[g.Rank()] {
				time.Sleep(3 * lostAfter)
				if err := matches(failure(g.Shrink(ctx)), ErrNoMajority); err != nil {
					c.Errorf("rank %d: %v", g.Rank(), err)
				}
				return nil
			}
			if _, err := g.Agree(ctx, true); err != nil {
				c.Errorf("rank %d: %v", g.Rank(), err)
			}
			time.Sleep(4 * lostAfter)
			c.processes[g.Rank()].Kill()
			return nil
		})
	})
}
