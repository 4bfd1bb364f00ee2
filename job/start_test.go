package job

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/base/sys/fpmode"
	"github.com/sennit-go/sennit/internal/job/coll"
)

// eachPath runs test on three ranks whose collectives go by messages, and on three that have a segment.
func eachPath(t *testing.T, test func(*cluster)) {
	t.Run("messages", func(t *testing.T) { inSim(t, 3, test) })
	t.Run("segment", func(t *testing.T) { withSegment(t, 3, test) })
}

// invocations gives one of each collective at each length.
func invocations(g *Group, lengths ...int) (all []invocation[uint64]) {
	for i, records := range lengths {
		for _, k := range startableKinds() {
			all = append(all, trial[uint64]{matrices(), (i + int(k)) % g.Size(), records, i}.invocation(k, g.Rank(), g.Size()))
		}
	}
	return all
}

func startAll[T Number](g *Group, calls []invocation[T]) (started []*Collective) {
	for _, v := range calls {
		started = append(started, v.start(g))
	}
	return started
}

func sumOf(g *Group, records int) invocation[int64] {
	return trial[int64]{summing[int64](), 0, records, 0}.invocation(coll.AllReduce, g.Rank(), g.Size())
}

// On a host that is shared, one of the started collectives makes the segment.
func TestStartedCollectivesMatchTheModel(t *testing.T) {
	for _, hosts := range [][]int{{1}, {1, 1, 1}, {4}, {2, 3}} {
		sharing(t, hosts, func(c *cluster) {
			program := func(ctx context.Context, g *Group) (err error) {
				for _, v := range invocations(g, 0, 1, 7, 3000) {
					err = errors.Join(err, v.check(v.start(g).Wait(ctx)))
				}
				return err
			}
			if hosts[0] > 1 {
				program = inSegment(program)
			}
			c.all(program)
		})
	}
}

func TestManyStartedCollectivesAreWaitedForInAnyOrder(t *testing.T) {
	needSegments(t)
	for _, transports := range []string{"tcp", "shm,tcp"} {
		joined(t, 3, transports).all(func(ctx context.Context, g *Group) error {
			calls := invocations(g, 1, 50, 2, 3000)
			started, errs := startAll(g, calls), make([]error, 3)
			var waiting sync.WaitGroup
			for waiter := range errs {
				waiting.Go(func() {
					for _, i := range rand.New(rand.NewPCG(uint64(g.Rank()), uint64(waiter))).Perm(len(calls)) {
						errs[waiter] = errors.Join(errs[waiter], calls[i].check(started[i].Wait(ctx)))
					}
				})
			}
			waiting.Wait()
			return errors.Join(errs...)
		})
	}
}

// Each rank chooses for itself which form to use.
func TestStartedAndBlockingCollectivesMix(t *testing.T) {
	eachPath(t, func(c *cluster) {
		c.all(func(ctx context.Context, g *Group) (err error) {
			calls, dice := invocations(g, 1, 3000, 5, 2), rand.New(rand.NewPCG(*firstSeed, uint64(g.Rank())))
			var underWay []*Collective
			for _, v := range calls {
				if dice.IntN(3) > 0 {
					underWay = append(underWay, v.start(g))
					continue
				}
				err = errors.Join(err, v.call(ctx, g))
				for _, earlier := range underWay {
					if done, failed := earlier.Test(); !done || failed != nil {
						return fmt.Errorf("%v returned, and one that was started before it gave %v, %v", v.kind, done, failed)
					}
				}
			}
			err = errors.Join(err, g.Barrier(ctx))
			for _, v := range calls {
				err = v.check(err)
			}
			return err
		})
	})
}

func TestAStartedCollectiveNeedsNoCallToGoOn(t *testing.T) {
	eachPath(t, func(c *cluster) {
		var others sync.WaitGroup
		others.Add(2)
		c.all(func(ctx context.Context, g *Group) error {
			v := sumOf(g, 100_000)
			if g.Rank() != 0 {
				defer others.Done()
				return v.check(v.call(ctx, g))
			}
			started := v.start(g)
			others.Wait()
			return v.check(started.Wait(ctx))
		})
	})
}

func TestWaitAndTestLeaveACollectiveUnderWay(t *testing.T) {
	eachPath(t, func(c *cluster) {
		c.all(func(ctx context.Context, g *Group) error {
			v := sumOf(g, 100)
			if g.Rank() != 0 {
				time.Sleep(3 * time.Second)
				return v.check(v.call(ctx, g))
			}
			brief, cancel := context.WithTimeout(ctx, time.Second)
			defer cancel()
			started := v.start(g)
			if err := errors.Join(matches(started.Wait(brief), context.DeadlineExceeded), matches(started.Wait(brief), context.DeadlineExceeded)); err != nil {
				return err
			}
			if done, err := started.Test(); done || err != nil || g.Err() != nil {
				return fmt.Errorf("before the others came, Test gave %v, %v, and the group's error was %v", done, err, g.Err())
			}
			err := started.Wait(ctx)
			if done, tested := started.Test(); !done || tested != nil {
				return fmt.Errorf("after Wait, Test gave %v, %v", done, tested)
			}
			// The result outranks an ended context, and there is nothing left to abandon.
			return v.check(errors.Join(err, started.Wait(brief), started.Abandon(), g.Err()))
		})
	})
}

func TestTestAloneSeesACollectiveThroughOnOneProcessor(t *testing.T) {
	c := joined(t, 2, "")
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	c.all(func(ctx context.Context, g *Group) (err error) {
		for i := 0; i < 2*coll.WarmUp && err == nil; i++ {
			v := sumOf(g, 100)
			for started, done := v.start(g), false; !done && ctx.Err() == nil; {
				done, err = started.Test()
			}
			err = v.check(err)
		}
		return err
	})
}

func TestAbandonDoesNotWaitForAFrozenRank(t *testing.T) {
	for _, abandoned := range []int{0, 2} { // the one that is running, or one that is queued
		eachPath(t, func(c *cluster) {
			g := c.groups[0]
			c.all(barrier)
			resume := c.processes[1].Pause()
			calls := []invocation[int64]{sumOf(g, 100_000), sumOf(g, 1), sumOf(g, 100)}
			started := startAll(g, calls)
			time.Sleep(time.Second)
			began := time.Now()
			err := started[abandoned].Abandon()
			if took := time.Since(began); took > atOnce {
				c.Errorf("Abandon took %v", took)
			}
			calls[abandoned].reuse()
			resume()
			c.all(func(ctx context.Context, g *Group) error {
				if g.Rank() == 0 {
					return errors.Join(matches(err, ErrRevoked), says(err, "abandoned"),
						matches(started[abandoned].Abandon(), ErrRevoked), matches(started[1].Wait(ctx), ErrRevoked))
				}
				v := sumOf(g, 100_000)
				err := v.call(ctx, g)
				return errors.Join(matches(err, ErrRevoked), says(err, "rank 0", "abandoned"))
			})
			time.Sleep(time.Second)
			if err := calls[abandoned].untouched(); err != nil {
				c.Error(err)
			}
		})
	}
}

func TestCountsMayBeReusedAfterStart(t *testing.T) {
	inSim(t, 3, func(c *cluster) {
		c.all(func(ctx context.Context, g *Group) (err error) {
			time.Sleep(time.Duration(g.Rank()) * time.Second) // so that most are still queued
			calls := invocations(g, 4, 4)
			started := startAll(g, calls)
			for _, v := range calls {
				clear(v.sendCounts)
				clear(v.recvCounts)
			}
			for i, v := range calls {
				err = errors.Join(err, v.check(started[i].Wait(ctx)))
			}
			return err
		})
	})
}

func TestAFailureReachesAllStartedCollectives(t *testing.T) {
	for name, test := range map[string]struct {
		cause error
		fail  func(c *cluster)
	}{
		"death":        {sennit.ErrPeerLost, func(c *cluster) { c.processes[2].Kill() }},
		"revocation":   {ErrRevoked, func(c *cluster) { c.groups[2].Revoke() }},
		"disagreement": {ErrMismatch, func(c *cluster) { _ = AllReduce(c.Context(), c.groups[2], Max, []int{1}) }},
		"bad argument": {ErrRevoked, func(c *cluster) { _ = StartBroadcast(c.groups[2], 3, []int{1}).Wait(c.Context()) }},
	} {
		t.Run(name, func(t *testing.T) {
			eachPath(t, func(c *cluster) {
				c.all(func(ctx context.Context, g *Group) (err error) {
					if g.Rank() == 2 {
						time.Sleep(time.Second)
						test.fail(c)
						return nil
					}
					for _, started := range slices.Backward(startAll(g, invocations(g, 1))) {
						err = errors.Join(err, matches(started.Wait(ctx), ErrRevoked, test.cause))
					}
					return errors.Join(err, matches(g.StartBarrier().Wait(ctx), ErrRevoked, test.cause))
				})
			})
		})
	}
}

// The blocking call is the one that fails, and so it revokes the group.
func TestAContextEndsABlockingCallThatIsQueued(t *testing.T) {
	eachPath(t, func(c *cluster) {
		g := c.groups[0]
		brief, cancel := context.WithTimeout(c.Context(), time.Second)
		defer cancel()
		started := g.StartBarrier()
		if err := errors.Join(matches(g.Barrier(brief), ErrRevoked, context.DeadlineExceeded), matches(started.Wait(c.Context()), ErrRevoked)); err != nil {
			c.Error(err)
		}
	})
}

func TestShrinkEndsTheStartedCollectives(t *testing.T) {
	eachPath(t, func(c *cluster) {
		c.all(func(ctx context.Context, g *Group) (err error) {
			var started []*Collective
			if g.Rank() == 0 {
				started = startAll(g, invocations(g, 1))
			}
			next := must(g.Shrink(ctx))
			for _, each := range started {
				err = errors.Join(err, matches(each.Wait(ctx), ErrRevoked))
			}
			v := sumOf(next, 100)
			return errors.Join(err, v.check(v.start(next).Wait(ctx)), next.Leave(ctx))
		})
	})
}

// eachLeave runs a program that ends with each way to leave its group.
func eachLeave(t *testing.T, program func(ctx context.Context, g *Group, leave func(context.Context) error) error) {
	for _, leaves := range []string{"the job", "the part", "the job and not the part"} {
		t.Run(leaves, func(t *testing.T) {
			eachPath(t, func(c *cluster) {
				c.all(func(ctx context.Context, whole *Group) error {
					g := whole
					if leaves != "the job" {
						g = must(whole.Subgroup("all", membersOf(whole)))
					}
					if leaves == "the part" {
						return program(ctx, g, g.Leave)
					}
					return program(ctx, g, whole.Leave)
				})
			})
		})
	}
}

func TestLeaveWaitsForTheStartedCollectives(t *testing.T) {
	eachLeave(t, func(ctx context.Context, g *Group, leave func(context.Context) error) error {
		time.Sleep(time.Duration(g.Rank()) * time.Second)
		calls := invocations(g, 100)
		startAll(g, calls)
		err := leave(ctx)
		for _, v := range calls {
			err = v.check(err)
		}
		return errors.Join(err, matches(g.StartBarrier().Wait(ctx), sennit.ErrClosed))
	})
}

// Rank 0 never looks at its collectives, rank 1 waits for one, and rank 2 makes the mistake.
func TestLeaveReportsAnErrorThatNobodyCollected(t *testing.T) {
	eachLeave(t, func(ctx context.Context, g *Group, leave func(context.Context) error) error {
		if g.Rank() == 2 {
			time.Sleep(time.Second)
			return errors.Join(matches(Broadcast(ctx, g, 7, []int{1}), ErrRevoked), leave(ctx))
		}
		g.StartBarrier()
		if second := g.StartBarrier(); g.Rank() == 1 {
			return errors.Join(matches(second.Wait(ctx), ErrRevoked), leave(ctx))
		}
		err := leave(ctx)
		return errors.Join(matches(err, ErrRevoked), says(err, "no rank 7"))
	})
}

func TestLeaveGivesTheBuffersBackWhenItsContextEnds(t *testing.T) {
	eachLeave(t, func(ctx context.Context, g *Group, leave func(context.Context) error) error {
		v := sumOf(g, 100_000)
		if g.Rank() != 0 {
			time.Sleep(3 * time.Second)
			return matches(v.call(ctx, g), ErrRevoked)
		}
		brief, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		started := v.start(g)
		err := matches(leave(brief), context.DeadlineExceeded)
		if done, failed := started.Test(); !done || failed == nil {
			return fmt.Errorf("after Leave, Test gave %v, %v", done, failed)
		}
		return err
	})
}

// The mode is the one at the call of Start, whatever it is while the collective runs or is waited for.
func TestAStartedReductionRunsInItsCallersMode(t *testing.T) {
	upward, known := map[string]fpmode.Mode{"amd64": 0x4000, "arm64": 0x400000}[runtime.GOARCH]
	if !known {
		t.Skip("this processor's modes are not kept")
	}
	eachPath(t, func(c *cluster) {
		c.all(func(ctx context.Context, g *Group) error {
			up := slices.Repeat([]float64{[]float64{1, 1e-20, 0}[g.Rank()]}, 100)
			nearest := slices.Clone(up)
			var first *Collective
			upward.Run(func() { first = StartAllReduce(g, Sum, up) })
			err := errors.Join(StartAllReduce(g, Sum, nearest).Wait(ctx), first.Wait(ctx))
			if err == nil && (slices.Min(up) <= 1 || slices.Max(nearest) != 1) {
				return fmt.Errorf("rounding up gave %v, and to the nearest %v", slices.Min(up), slices.Max(nearest))
			}
			return err
		})
	})
}
