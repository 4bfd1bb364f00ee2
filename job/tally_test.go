package job

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"
)

// No rank receives from one that differs, so all finish.
func TestLeaveReportsADisagreement(t *testing.T) {
	for name, differ := range map[string]call{
		"two roots": func(ctx context.Context, g *Group) error { return Broadcast(ctx, g, g.Rank(), []int{1}) },
		"no root":   func(ctx context.Context, g *Group) error { return Gather(ctx, g, 1-g.Rank(), []int{1}, nil) },
		"two kinds": func(ctx context.Context, g *Group) error {
			if g.Rank() == 0 {
				return Scan(ctx, g, Sum, []int{1})
			}
			return Reduce(ctx, g, NewOp("first", 1, func(dst, left, _ []int) { copy(dst, left) }), 0, []int{1})
		},
		"one call more": func(ctx context.Context, g *Group) error {
			if g.Rank() == 0 {
				return Broadcast(ctx, g, 0, []int{1})
			}
			return nil
		},
		"long ago": func(ctx context.Context, g *Group) (err error) {
			for i := 0; i < 300 && err == nil; i++ {
				err = Broadcast(ctx, g, g.Rank(), []int{1})
			}
			return err
		},
	} {
		for _, leaves := range []string{"the job", "the part", "the job and not the part"} {
			for _, gap := range []time.Duration{-time.Second, -150 * time.Microsecond, 0, 150 * time.Microsecond, time.Second} {
				t.Run(fmt.Sprint(name, "/", leaves, "/", gap), func(t *testing.T) {
					inSim(t, 2, func(c *cluster) {
						errs := c.each(func(ctx context.Context, whole *Group) error {
							g := whole
							if leaves != "the job" {
								g = must(whole.Subgroup("all", []int{0, 1}))
							}
							if err := differ(ctx, g); err != nil {
								c.Errorf("rank %d did not finish: %v", g.Rank(), err)
							}
							time.Sleep(2*time.Second + time.Duration(g.Rank())*gap)
							if leaves == "the part" {
								return g.Leave(ctx)
							}
							return whole.Leave(ctx)
						})
						later := 1
						if gap < 0 {
							later = 0
						}
						if !errors.Is(errs[later], ErrMismatch) || name != "one call more" && name != "long ago" && name != "two kinds" && !errors.Is(errs[1-later], ErrMismatch) {
							c.Errorf("Leave gave %v", errs)
						}
					})
				})
			}
		}
	}
}

// The others are in a collective that it never calls. That is their error, and not its.
func TestARankThatLeavesEarlyIsNotInError(t *testing.T) {
	for _, delay := range []time.Duration{0, time.Second} {
		inSim(t, 4, func(c *cluster) {
			c.all(func(ctx context.Context, g *Group) error {
				err := g.Barrier(ctx)
				if g.Rank() == 0 {
					time.Sleep(delay)
				} else if failed := AllReduce(ctx, g, Sum, []int{1}); !departure(failed) || errors.Is(failed, ErrMismatch) {
					return fmt.Errorf("AllReduce gave %v", failed)
				}
				return errors.Join(err, g.Leave(ctx))
			})
		})
	}
}

// Rank 1 leaves a message for rank 0, and the two then make the same number of calls again.
func TestAStrayMessageIsNeverData(t *testing.T) {
	for _, between := range []int{0, 255, 511} {
		inSim(t, 2, func(c *cluster) {
			c.each(func(ctx context.Context, g *Group) error {
				for range 1 + between {
					_ = Broadcast(ctx, g, g.Rank(), []int{-1}) // the last shows any failure
				}
				data := []int{g.Rank()}
				if err := Broadcast(ctx, g, 1, data); g.Rank() == 0 && !errors.Is(err, ErrMismatch) {
					c.Errorf("with %d calls between, got %v, %v", between, data, err)
				}
				return nil
			})
		})
	}
}

func TestADepartureDoesNotHideTheDisagreementBeforeIt(t *testing.T) {
	inSim(t, 2, func(c *cluster) {
		ctx, first, late := c.Context(), c.groups[0], c.groups[1]
		if err := errors.Join(Broadcast(ctx, first, 0, []int{1}), first.Leave(ctx)); err != nil {
			c.Fatal(err)
		}
		if err := matches(Broadcast(ctx, late, 1, []int{1}), ErrMismatch); err != nil {
			c.Error(err)
		}
	})
}

// Rank 1 makes a call of its own while rank 0 is in Leave, and waits there for a message to be taken.
func TestACallDuringAnotherRanksLeaveIsReported(t *testing.T) {
	delays := []time.Duration{time.Second}
	for delay := range 24 {
		delays = append(delays, time.Duration(delay)*50*time.Microsecond)
	}
	for _, part := range []bool{false, true} {
		for _, size := range []int{1, 1 << 20} {
			for _, delay := range delays {
				inSim(t, 2, func(c *cluster) {
					errs := c.each(func(ctx context.Context, g *Group) error {
						if part {
							g = must(g.Subgroup("all", []int{0, 1}))
						}
						if g.Rank() == 0 {
							must(g.StartSend(ctx, 1, 1, make([]byte, size)))
							return g.Leave(ctx)
						}
						time.Sleep(delay)
						err := Broadcast(ctx, g, 1, []int{1})
						time.Sleep(time.Second)
						if err == nil {
							must(g.Recv(ctx, 0, 1, make([]byte, size)))
						}
						return errors.Join(err, g.Leave(ctx))
					})
					if !errors.Is(errs[1], ErrMismatch) && !departure(errs[1]) {
						c.Errorf("in a part: %v, with %d bytes, after %v: got %v", part, size, delay, errs)
					}
				})
			}
		}
	}
}

// One rank has made two calls, and the other one. Rank 1 is stopped while rank 0 leaves the job.
func TestADisagreementWithAStoppedRankIsReported(t *testing.T) {
	for root := range 2 {
		inSim(t, 2, func(c *cluster) {
			ctx, ahead, behind := c.Context(), c.groups[root], c.groups[1-root]
			if err := errors.Join(Broadcast(ctx, ahead, root, []int{1}), Broadcast(ctx, ahead, root, []int{2}), Broadcast(ctx, behind, root, []int{0})); err != nil {
				c.Fatal(err)
			}
			time.Sleep(time.Second)
			c.net.After(10*time.Second, c.processes[1].Pause())
			errs := []error{c.groups[0].Leave(ctx), nil}
			time.Sleep(11 * time.Second)
			if errs[1] = c.groups[1].Leave(ctx); !errors.Is(errs[1-root], ErrMismatch) {
				c.Errorf("with root %d, Leave gave %v", root, errs)
			}
		})
	}
}
