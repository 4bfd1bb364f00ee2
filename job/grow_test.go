package job

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"testing"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/base/process"
	"github.com/sennit-go/sennit/internal/boot/bootstrap"
	"github.com/sennit-go/sennit/internal/testing/simnet"
)

// A latecomer is a simulated process, on a host of its own, that knocks at a job.
type latecomer struct {
	*simnet.Process
	config sennit.Config
	done   chan struct{}
	err    error
}

func (c *cluster) latecomer() *latecomer {
	started := c.net.Host(fmt.Sprint("late", c.latecomers.Add(1)), c.lan).Start()
	return &latecomer{Process: started, config: sennit.Config{LostAfter: lostAfter, Encrypt: "never"}, done: make(chan struct{})}
}

// run joins, runs a program and leaves, in the background.
func (l *latecomer) run(program func(context.Context, *Group) error, options ...Option) *latecomer {
	simulated := &bootstrap.Simulated{NewNode: l.Node, Process: process.Identity{Host: l.Host().String(), PID: os.Getpid()}}
	options = append(options, Option{func(o *bootstrap.Options) error { o.Simulated = simulated; return nil }})
	go func() {
		defer close(l.done)
		ctx, cancel := context.WithTimeout(l.Context(), patience)
		defer cancel()
		g, err := Join(ctx, l.config, options...)
		if l.err = err; err == nil {
			l.err = errors.Join(program(ctx, g), g.Leave(ctx))
		}
	}()
	return l
}

func (l *latecomer) wait() error {
	<-l.done
	return l.err
}

func (c *cluster) wantAll(late ...*latecomer) {
	c.Helper()
	for i, l := range late {
		if err := l.wait(); err != nil {
			c.Errorf("newcomer %d: %v", i, err)
		}
	}
}

// hasMembers gives a program that checks a group's world ranks, and that its collectives work.
func hasMembers(want ...int) func(context.Context, *Group) error {
	return func(ctx context.Context, g *Group) error {
		got := make([]int, g.Size())
		if err := AllGather(ctx, g, []int{g.WorldRank(g.Rank())}, got); err != nil {
			return err
		}
		_, err := g.Agree(ctx, true)
		return compare(compare(err, got, want), membersOf(g), want)
	}
}

func growing(size int, then func(context.Context, *Group) error) func(context.Context, *Group) error {
	return func(ctx context.Context, g *Group) error {
		grown, err := g.Grow(ctx, size)
		if err != nil {
			return err
		} else if grown.Rank() != g.Rank() || grown.Size() != size {
			return fmt.Errorf("it is now rank %d of %d", grown.Rank(), grown.Size())
		}
		return then(ctx, grown)
	}
}

func shrinking(then func(context.Context, *Group) error) func(context.Context, *Group) error {
	return func(ctx context.Context, g *Group) error {
		shrunk, err := g.Shrink(ctx)
		if err != nil {
			return err
		}
		return then(ctx, shrunk)
	}
}

func upTo(size int) (ranks []int) {
	for rank := range size {
		ranks = append(ranks, rank)
	}
	return ranks
}

func TestGrowAdmitsNewcomersThatComeBeforeOrAfter(t *testing.T) {
	for _, size := range []int{1, 3, 20} {
		inSim(t, size, func(c *cluster) {
			check, door := hasMembers(upTo(size+3)...), WithDoor(c.groups[size-1].Door())
			late := []*latecomer{c.latecomer().run(check, door), c.latecomer().run(check, door, WithID("simulated")), c.latecomer()}
			time.Sleep(time.Second)
			for rank, g := range c.groups {
				if g.Newcomers() != 2 {
					c.Errorf("rank %d of %d counts %d newcomers", rank, size, g.Newcomers())
				}
			}
			c.net.After(3*lostAfter, func() { late[2].run(check, door) })
			c.all(growing(size+3, func(ctx context.Context, g *Group) error {
				return compare(check(ctx, g), []int{g.Newcomers()}, []int{0})
			}))
			c.wantAll(late...)
		})
	}
}

func TestGrowAfterTheKeeperHasDied(t *testing.T) {
	for _, waitsFirst := range []bool{false, true} {
		inSim(t, 4, func(c *cluster) {
			check, door, late := hasMembers(1, 2, 3, 4), WithDoor(c.groups[0].Door()), c.latecomer()
			if waitsFirst {
				late.run(check, door)
				time.Sleep(time.Second)
			}
			began := time.Now()
			if c.processes[0].Kill(); !waitsFirst {
				late.run(check, door)
			}
			c.all(shrinking(growing(4, check)))
			if c.wantAll(late); time.Since(began) > 200*time.Millisecond {
				c.Errorf("healing took %v of virtual time", time.Since(began))
			}
		})
	}
}

func TestMembersThatDieInGrowKeepTheirRanks(t *testing.T) {
	inSim(t, 4, func(c *cluster) {
		check := func(ctx context.Context, g *Group) error {
			return errors.Join(matches(g.Barrier(ctx), ErrRevoked, sennit.ErrPeerLost), shrinking(hasMembers(1, 3, 4))(ctx, g))
		}
		door, first, second := WithDoor(c.groups[0].Door()), c.latecomer(), c.latecomer()
		c.net.After(time.Second, c.processes[0].Kill)
		c.net.After(2*time.Second, c.processes[2].Kill)
		c.net.After(3*time.Second, func() { second.run(check, door) })
		first.run(check, door)
		time.Sleep(time.Second / 2)
		first.Kill() // at the door, so it gets no rank
		time.Sleep(time.Second / 4)
		c.all(growing(5, check))
		c.wantAll(second)
		<-first.done
	})
}

func TestGrowLosesNoMessage(t *testing.T) {
	inSim(t, 2, func(c *cluster) {
		late := c.latecomer().run(func(ctx context.Context, g *Group) error {
			return errors.Join(g.Send(ctx, 0, 3, []byte("new")), g.Barrier(ctx))
		}, WithDoor(c.groups[0].Door()))
		c.all(func(ctx context.Context, old *Group) error {
			large, got := make([]byte, 1<<20), make([]byte, 3)
			request := must(old.StartSend(ctx, 0, 2, large))
			if old.Rank() == 0 {
				_, _ = request.Abandon()
				request = must(old.StartRecv(ctx, AnySource, 3, got))
			} else if err := old.Send(ctx, 0, 1, []byte("old")); err != nil {
				return err
			}
			g, err := old.Grow(ctx, 3)
			if err != nil {
				return err
			}
			if g.Rank() == 0 {
				small := make([]byte, 3)
				err = errors.Join(failure(g.Recv(ctx, 1, 2, large)), compare(failure(g.Recv(ctx, 1, 1, small)), small, []byte("old")))
			}
			info, waited := request.Wait(ctx)
			if g.Rank() == 0 && (info.Rank != 2 || string(got) != "new") {
				return fmt.Errorf("the old group's receive got %q, %+v, %v", got, info, waited)
			}
			return errors.Join(err, waited, says(old.Barrier(ctx), "has grown"), says(failure(old.Grow(ctx, 4)), "has grown"), g.Barrier(ctx))
		})
		c.wantAll(late)
	})
}

func TestAGrowThatTimesOutLeavesTheGroupAsItWas(t *testing.T) {
	inSim(t, 10, func(c *cluster) {
		check := hasMembers(upTo(12)...)
		door := WithDoor(c.groups[0].Door())
		first, second := c.latecomer().run(check, door), c.latecomer()
		c.net.After(time.Minute, func() { second.run(check, door) })
		c.all(func(ctx context.Context, g *Group) error {
			for attempt := range 5 { // all at once, one before the others, and with one member many calls behind
				wait := []time.Duration{time.Second, time.Duration(1+g.Rank()) * time.Second, time.Millisecond}[min(attempt, 2)]
				if attempt == 2 && g.Rank() == 9 {
					time.Sleep(time.Second)
				}
				brief, cancel := context.WithTimeout(ctx, wait)
				_, err := g.Grow(brief, 12)
				if cancel(); matches(err, ErrNotGrown) != nil || g.Rank() == 0 && attempt == 1 && says(err, "1 of 2 newcomers", "deadline") != nil {
					return fmt.Errorf("attempt %d gave %w", attempt, err)
				}
			}
			return errors.Join(hasMembers(upTo(10)...)(ctx, g), growing(12, check)(ctx, g))
		})
		c.wantAll(first, second)
	})
}

func TestARevocationEndsGrowThoughOthersNeverCallIt(t *testing.T) {
	for _, newcomerWaits := range []bool{false, true} {
		inSim(t, 4, func(c *cluster) {
			check, door, late := hasMembers(upTo(5)...), WithDoor(c.groups[0].Door()), c.latecomer()
			if newcomerWaits { // so that the others have voted
				late.run(check, door)
			} else {
				c.net.After(time.Minute, func() { late.run(check, door) })
			}
			c.all(func(ctx context.Context, g *Group) (err error) {
				if g.Rank() == 2 {
					time.Sleep(time.Second)
					g.Revoke()
				} else {
					err = matches(failure(g.Grow(ctx, 5)), ErrRevoked)
				}
				return errors.Join(err, shrinking(growing(5, check))(ctx, g))
			})
			c.wantAll(late)
		})
	}
}

func TestAGrowThatIsCancelledAfterItsVoteRevokes(t *testing.T) {
	inSim(t, 3, func(c *cluster) {
		recovers := func(ctx context.Context, g *Group) error {
			return errors.Join(matches(g.Barrier(ctx), ErrRevoked), shrinking(hasMembers(0, 1, 2, 3))(ctx, g))
		}
		late := c.latecomer().run(recovers, WithDoor(c.groups[0].Door()))
		time.Sleep(time.Second)
		// Rank 1 is cut off between its vote and the outcome, so the others grow.
		c.all(func(ctx context.Context, g *Group) error {
			if g.Rank() == 2 {
				time.Sleep(time.Second)
				c.net.After(2*time.Second, c.net.Partition(c.processes[0].Host(), c.processes[1].Host()))
				c.net.After(2*time.Second, c.net.Partition(c.processes[2].Host(), c.processes[1].Host()))
			}
			if g.Rank() != 1 {
				return growing(4, recovers)(ctx, g)
			}
			brief, cancel := context.WithTimeout(ctx, 2*time.Second)
			defer cancel()
			return errors.Join(matches(failure(g.Grow(brief, 4)), ErrRevoked, context.DeadlineExceeded), shrinking(hasMembers(0, 1, 2, 3))(ctx, g))
		})
		c.wantAll(late)
	})
}

func TestBadCallsOfGrow(t *testing.T) {
	inSim(t, 3, func(c *cluster) {
		late := c.latecomer().run(nil, WithDoor(c.groups[0].Door()))
		c.all(func(ctx context.Context, g *Group) error {
			same, err := g.Grow(ctx, 3)
			if same != g {
				return fmt.Errorf("growing to the same size gave another group, %w", err)
			}
			window := must(g.Expose(ctx, make([]byte, 8), sennit.ReadOnly))
			return errors.Join(
				says(failure(g.Grow(ctx, 4)), "close its windows"), window.Close(ctx),
				says(failure(g.Grow(ctx, 2)), "3 cannot grow to 2"), says(failure(g.Grow(ctx, 1<<40)), "the limit is 4096"),
				says(failure(must(g.Dup(ctx)).Grow(ctx, 4)), "only the job's own group"),
				matches(failure(g.Grow(ctx, 4+g.Rank()/2)), ErrMismatch, ErrRevoked), g.Leave(ctx))
		})
		if err := says(late.wait(), "the job has ended"); err != nil {
			c.Error(err)
		}
	})
}

func TestNewcomersGiveAMinorityNoMajority(t *testing.T) {
	inSim(t, 5, func(c *cluster) {
		var late []*latecomer
		for range 4 {
			late = append(late, c.latecomer().run(nil, WithDoor(c.groups[0].Door()), WithTimeout(time.Minute)))
		}
		time.Sleep(time.Second)
		c.divide([]bool{true, true, false, false, false})
		c.all(func(ctx context.Context, g *Group) error {
			if g.Rank() < 2 {
				return matches(failure(g.Grow(ctx, 9)), ErrNoMajority)
			}
			return shrinking(hasMembers(2, 3, 4))(ctx, g)
		})
		for _, l := range late {
			if err := says(l.wait(), "nobody admitted"); err != nil {
				c.Error(err)
			}
		}
	})
}

func TestAMinorityThatHasNoNewcomersDoesNotWaitForEver(t *testing.T) {
	for _, doorAt := range []int{0, 4} {
		inSim(t, 5, func(c *cluster) {
			late, side := c.latecomer(), []bool{doorAt == 0, doorAt == 0, true, doorAt == 4, doorAt == 4}
			for rank, majority := range side {
				if !majority {
					c.net.Partition(late.Host(), c.processes[rank].Host())
				}
			}
			c.divide(side)
			shrinks := func(ctx context.Context, g *Group) error {
				return shrinking(func(_ context.Context, g *Group) error { return compare(nil, []int{g.Size()}, []int{4}) })(ctx, g)
			}
			late.run(shrinks, WithDoor(c.groups[doorAt].Node().Addr()))
			c.all(func(ctx context.Context, g *Group) error {
				if !side[g.Rank()] {
					return matches(failure(g.Grow(ctx, 6)), ErrNoMajority)
				}
				return growing(6, shrinks)(ctx, g)
			})
			c.wantAll(late)
		})
	}
}

func TestNewsForTheGrownGroupReachesMembersThatAreStillGrowing(t *testing.T) {
	inSim(t, 3, func(c *cluster) {
		waits := func(ctx context.Context, g *Group) error {
			if g.Rank() == 0 {
				g.Revoke()
			}
			return matches(failure(g.Recv(ctx, g.Rank(), 1, nil)), ErrRevoked)
		}
		late := c.latecomer().run(waits, WithDoor(c.groups[0].Door()))
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
		time.Sleep(time.Second)
		c.all(func(ctx context.Context, g *Group) error {
			if g.Rank() == 2 { // rank 1 has voted, and then reads the outcome and the notice together
				time.Sleep(time.Second)
				c.net.After(250*time.Microsecond, func() { // after its acceptance
					late.Kill() // or it would pass the notice on later
					c.net.After(time.Second, c.processes[1].Pause())
				})
			}
			return growing(4, waits)(ctx, g)
		})
		<-late.done
	})
}

func TestAManagerThatWasAloneHearsFromNewcomers(t *testing.T) {
	inSim(t, 2, func(c *cluster) {
		c.processes[1].Kill()
		late := c.latecomer().run(func(ctx context.Context, g *Group) error {
			time.Sleep(time.Second)
			return g.Send(ctx, 0, 1, nil)
		}, WithDoor(c.groups[0].Door()))
		c.all(func(ctx context.Context, old *Group) error {
			return errors.Join(matches(failure(old.Recv(ctx, AnySource, 1, nil)), ErrAlone), failure(old.Grow(ctx, 3)), failure(old.Recv(ctx, AnySource, 1, nil)))
		})
		c.wantAll(late)
	})
}

func TestOfTwoEqualHostsTheFirstGoesOn(t *testing.T) {
	for _, each := range []int{1, 4, 9} {
		if raceDetector && each > 4 {
			break
		}
		overTrees(t, each > 4)
		for off := range 3 { // the first, the second, or neither, with the two cut apart
			onHosts(t, 2*each, each, simnet.Config{}, func(c *cluster) {
				first, second, began := c.processes[0].Host(), c.processes[each].Host(), time.Now()
				if off < 2 {
					[]*simnet.Host{first, second}[off].PowerOff()
				} else {
					c.net.Partition(first, second)
				}
				c.all(func(ctx context.Context, g *Group) error {
					if g.Rank() >= each {
						return matches(failure(g.Shrink(ctx)), ErrNoMajority)
					}
					err := shrinking(hasMembers(upTo(each)...))(ctx, g)
					if took := time.Since(began); took > 5*lostAfter/2 {
						return fmt.Errorf("it took %v of virtual time", took)
					}
					return err
				})
			})
		}
	}
}
