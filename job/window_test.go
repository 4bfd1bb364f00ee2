package job

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/testing/simnet"
)

// patterned gives bytes that differ with the salt and the place.
func patterned(size, salt int) []byte {
	data := make([]byte, size)
	for i := range data {
		data[i] = byte(i*7 + i>>8 + salt + 1)
	}
	return data
}

func memoryOf(g *Group) sennit.MemoryStats { return g.Node().Stats().Memory }

func noRegions(g *Group) error {
	if m := memoryOf(g); m.Regions != 0 {
		return fmt.Errorf("%d regions are still open", m.Regions)
	}
	return nil
}

// exposeAll gives each rank's window on so many bytes of its heap, and those bytes.
func (c *cluster) exposeAll(size int) (windows []*Window, mems [][]byte) {
	windows, mems = make([]*Window, len(c.groups)), make([][]byte, len(c.groups))
	c.all(func(ctx context.Context, g *Group) (err error) {
		mems[g.Rank()] = make([]byte, size)
		windows[g.Rank()], err = g.Expose(ctx, mems[g.Rank()], sennit.ReadWrite)
		return err
	})
	return windows, mems
}

// putEverywhere has each rank count itself at every rank, and put a block there that only Close flushes.
func putEverywhere(block int) call {
	return func(ctx context.Context, g *Group) error {
		b := must(g.Node().Alloc(8 + g.Size()*block))
		defer b.Release()
		w, err := g.Expose(ctx, b.Bytes(), sennit.ReadWrite)
		if err != nil {
			return err
		}
		var puts []sennit.Request
		for rank := range g.Size() {
			err = errors.Join(err, failure(w.Remote(rank).Add(ctx, 0, 1)))
			puts = append(puts, w.Remote(rank).StartPut(8+g.Rank()*block, patterned(block, g.Rank()+rank<<4)))
		}
		if err := errors.Join(err, w.Close(ctx), noRegions(g), w.Close(ctx)); err != nil {
			return err
		}
		if count := binary.NativeEndian.Uint64(b.Bytes()); count != uint64(g.Size()) {
			return fmt.Errorf("the counter is %d", count)
		}
		for rank := range g.Size() {
			if !bytes.Equal(b.Bytes()[8+rank*block:][:block], patterned(block, rank+g.Rank()<<4)) {
				return fmt.Errorf("rank %d's put is missing", rank)
			}
		}
		return sennit.WaitAll(ctx, puts)
	}
}

func TestClosingAWindowLosesNoPut(t *testing.T) {
	program := func(ctx context.Context, g *Group) error {
		return errors.Join(putEverywhere(5)(ctx, g), warmUp(ctx, g), g.Barrier(ctx), putEverywhere(70_000)(ctx, g), g.Barrier(ctx))
	}
	for _, hosts := range [][]int{{1}, {3}, {1, 1, 1}, {2, 1, 3}} {
		t.Run(fmt.Sprint(hosts), func(t *testing.T) { sharing(t, hosts, func(c *cluster) { c.all(program) }) })
	}
	t.Run("more ranks than are dialled at once", func(t *testing.T) { inSim(t, 19, func(c *cluster) { c.all(putEverywhere(5)) }) })
	for _, transports := range []string{"", "tcp"} {
		t.Run("loopback "+transports, func(t *testing.T) { joined(t, 3, transports).all(program) })
	}
}

func TestTheRegionsOfAWindowMayDiffer(t *testing.T) {
	inSim(t, 3, func(c *cluster) {
		c.all(func(ctx context.Context, g *Group) (err error) {
			mem := [][]byte{nil, patterned(10, 1), make([]byte, 20)}[g.Rank()]
			w := must(g.Expose(ctx, mem, []sennit.Access{sennit.ReadWrite, sennit.ReadOnly, sennit.ReadWrite}[g.Rank()]))
			for rank := range g.Size() {
				if size := w.Remote(rank).Len(); size != 10*rank {
					c.Errorf("rank %d's region has %d bytes", rank, size)
				}
			}
			got := make([]byte, 10)
			err = compare(w.Remote(1).Get(ctx, 0, got), got, patterned(10, 1))
			func() {
				defer func() { err = errors.Join(err, says(fmt.Errorf("%v", recover()), "no rank 3")) }()
				w.Remote(3)
			}()
			return errors.Join(err, matches(w.Remote(0).Put(ctx, 0, got), sennit.ErrOutOfRange), matches(w.Remote(1).Put(ctx, 0, got), sennit.ErrReadOnly), w.Close(ctx))
		})
	})
}

func TestANotificationIsAMessageOfTheGroup(t *testing.T) {
	sharing(t, []int{2, 1}, func(c *cluster) {
		c.all(func(ctx context.Context, world *Group) error {
			g, b := must(world.Split(ctx, 0, -world.Rank())), must(world.Node().Alloc(100))
			defer b.Release()
			w, previous := must(g.Expose(ctx, b.Bytes(), sennit.ReadWrite)), (g.Rank()+2)%3
			if err := w.Remote((g.Rank()+1)%3).PutNotify(ctx, 0, patterned(100, g.Rank()), 7); err != nil {
				return err
			}
			if info, err := g.Recv(ctx, AnySource, 7, nil); err != nil || info.Rank != previous {
				return fmt.Errorf("got %+v, %v", info, err)
			}
			return errors.Join(compare(nil, b.Bytes(), patterned(100, previous)), w.Close(ctx))
		})
	})
}

func TestAWindowIsReachedWhileItsOwnerIsStopped(t *testing.T) {
	sharing(t, []int{4}, func(c *cluster) {
		var resume func()
		stopped, windows := make(chan struct{}), make([]*Window, 4)
		c.all(func(ctx context.Context, g *Group) (err error) {
			b := must(g.Node().Alloc(8))
			defer b.Release()
			if windows[g.Rank()] = must(g.Expose(ctx, b.Bytes(), sennit.ReadWrite)); g.Rank() == 0 {
				resume = c.processes[0].Pause()
				close(stopped)
				return nil
			}
			<-stopped
			return failure(windows[g.Rank()].Remote(0).Add(ctx, 0, 1))
		})
		if count, err := windows[1].Remote(0).Add(c.Context(), 0, 0); count != 3 || err != nil {
			t.Errorf("the counter is %d, %v", count, err)
		}
		resume()
		c.all(func(ctx context.Context, g *Group) error { return windows[g.Rank()].Close(ctx) })
	})
}

func TestExposeFailsOnOneRank(t *testing.T) {
	for phrase, arguments := range map[string]func(*Group) ([]byte, sennit.Access){
		"not ReadOnly or ReadWrite": func(*Group) ([]byte, sennit.Access) { return nil, 9 },
		"has been released": func(g *Group) ([]byte, sennit.Access) {
			b := must(g.Node().Alloc(8))
			defer b.Release()
			return b.Bytes(), sennit.ReadWrite
		},
	} {
		sharing(t, []int{2, 2}, func(c *cluster) {
			c.all(func(ctx context.Context, g *Group) error {
				mem, access := make([]byte, 8), sennit.ReadWrite
				if g.Rank() == 3 {
					mem, access = arguments(g)
				}
				err := failure(g.Expose(ctx, mem, access))
				return errors.Join(matches(err, ErrRevoked), says(err, "rank 3", phrase), noRegions(g))
			})
		})
	}
}

// atEachMoment runs test on three hosts, and has it call trip to put a fault at one segment after another
// of the second host's. It stops once a run has ended before its fault.
func atEachMoment(t *testing.T, stride int, test func(c *cluster, trip func(fault func()))) {
	for at, early := 1, true; early; at += scaled(stride, 5*stride) {
		sharing(t, []int{2, 2, 1}, func(c *cluster) {
			c.all(putEverywhere(1)) // so that the moments are not spent on dials
			tripped := make(chan struct{})
			test(c, func(fault func()) {
				c.processes[2].Host().Trip(at, func(simnet.Segment) {
					close(tripped)
					fault()
				})
			})
			select {
			case <-tripped:
			default:
				if early = false; at == 1 {
					t.Error("there was no fault")
				}
			}
		})
	}
}

// useWindow gives the first error of a window's collectives.
func useWindow(ctx context.Context, g *Group) error {
	w, err := g.Expose(ctx, make([]byte, 40_000), sennit.ReadWrite)
	if err != nil {
		return err
	}
	for rank := range g.Size() {
		_ = w.Remote(rank).Put(ctx, 0, make([]byte, 1+rank%2*39_999)) // Close has the cause of a failure
	}
	return w.Close(ctx)
}

// recovers runs a collective that the death of rank 2 may interrupt, and then again among the survivors.
func recovers(program call, check func(*Group) error) call {
	return func(ctx context.Context, g *Group) error {
		err := program(ctx, g)
		if err != nil && matches(err, ErrRevoked, sennit.ErrPeerLost) != nil {
			return err
		}
		for finished := false; !finished; {
			if g, err = g.Shrink(ctx); err != nil {
				return err
			}
			if err = program(ctx, g); err != nil && !errors.Is(err, sennit.ErrPeerLost) {
				return err
			}
			if finished, err = g.Agree(ctx, err == nil); err != nil {
				return err
			}
		}
		return check(g)
	}
}

func TestARankDiesAtEachMomentOfAWindow(t *testing.T) {
	atEachMoment(t, 3, func(c *cluster, trip func(func())) {
		trip(c.processes[2].Kill)
		c.all(recovers(useWindow, noRegions))
	})
}

func TestAContextEndsAtEachMomentOfAWindow(t *testing.T) {
	atEachMoment(t, 2, func(c *cluster, trip func(func())) {
		ended, cancel := context.WithCancel(context.Background())
		defer cancel()
		trip(cancel)
		c.all(func(ctx context.Context, g *Group) error {
			if g.Rank() == 2 {
				ctx = ended
			}
			if err := useWindow(ctx, g); err != nil {
				return errors.Join(matches(err, ErrRevoked), says(err, "rank 2", "canceled"), noRegions(g))
			}
			return noRegions(g)
		})
	})
}

// Rank 1 has yet to hear that rank 0's region is closed, so its put is refused later.
func TestARevokedWindowClosesAndLeavesNoError(t *testing.T) {
	inSim(t, 2, func(c *cluster) {
		windows, _ := c.exposeAll(8)
		ctx, heal := c.Context(), c.net.Cut(c.processes[0].Host(), c.processes[1].Host())
		for rank, g := range c.groups {
			g.Revoke()
			if err := errors.Join(windows[rank].Remote(0).Put(ctx, 0, []byte{1}), matches(windows[rank].Close(ctx), ErrRevoked), noRegions(g)); err != nil {
				t.Error(err)
			}
		}
		heal()
		c.all(func(ctx context.Context, g *Group) error { return must(g.Shrink(ctx)).Leave(ctx) })
	})
}

func TestRevokingWakesACloseThatWaitsForAStoppedRank(t *testing.T) {
	inSim(t, 3, func(c *cluster) {
		windows, _ := c.exposeAll(8)
		defer c.processes[1].Pause()()
		c.net.After(time.Second, c.groups[2].Revoke)
		ctx := c.Context()
		if err := errors.Join(windows[0].Remote(1).Put(ctx, 0, []byte{1}), matches(windows[0].Close(ctx), ErrRevoked), noRegions(c.groups[0])); err != nil {
			t.Error(err)
		}
	})
}

func TestDisagreementOnWindows(t *testing.T) {
	expose := func(ctx context.Context, g *Group) error { return failure(g.Expose(ctx, nil, sennit.ReadOnly)) }
	closing := func(which int) call {
		return func(ctx context.Context, g *Group) error {
			var windows [2]*Window
			for i := range windows {
				windows[i] = must(g.Expose(ctx, nil, sennit.ReadOnly))
			}
			return windows[which].Close(ctx)
		}
	}
	for odd := range 3 {
		disagree(t, 3, odd, expose, barrier, "Expose", "Barrier")
		disagree(t, 3, odd, closing(0), closing(1), "Window.Close of window 1", "Window.Close of window 2")
	}
}

// The owner is stopped for longer than Leave waits for a rank that it has nothing for.
func TestLeavingWithAnOpenWindowLosesNoPut(t *testing.T) {
	inSim(t, 6, func(c *cluster) {
		windows, mems := c.exposeAll(200_000)
		ctx, want, resume := c.Context(), patterned(200_000, 0), c.processes[4].Pause()
		c.net.After(time.Minute, resume)
		small, large := windows[5].Remote(4).Put(ctx, 0, want[:10]), windows[5].Remote(4).StartPut(10, want[10:])
		if err := errors.Join(small, c.groups[5].Leave(ctx), failure(large.Wait(ctx)), windows[5].Close(ctx)); err != nil {
			t.Error(err)
		}
		c.all(func(ctx context.Context, g *Group) error { return errors.Join(g.Leave(ctx), noRegions(g)) })
		if !bytes.Equal(mems[4], want) {
			t.Error("a put was lost")
		}
	})
}

func TestLeaveReportsAPutToADeadRank(t *testing.T) {
	inSim(t, 3, func(c *cluster) {
		windows, _ := c.exposeAll(8)
		c.processes[2].Pause()
		c.net.After(time.Second, c.processes[2].Kill)
		ctx := c.Context()
		err := windows[0].Remote(2).Put(ctx, 0, []byte{1})
		left := c.groups[0].Leave(ctx)
		if err := errors.Join(err, matches(left, sennit.ErrPeerLost), says(left, "rank 2", "put"), c.groups[1].Leave(ctx)); err != nil {
			t.Error(err)
		}
	})
}

func TestLeavingASmallerGroupClosesItsRegions(t *testing.T) {
	inSim(t, 2, func(c *cluster) {
		left := make(chan struct{})
		c.all(func(ctx context.Context, world *Group) error {
			g, mem := must(world.Dup(ctx)), make([]byte, 1)
			w := must(g.Expose(ctx, mem, sennit.ReadWrite))
			if g.Rank() == 0 {
				defer close(left)
				return errors.Join(w.Remote(1).Put(ctx, 0, []byte{5}), g.Leave(ctx), noRegions(g), w.Close(ctx))
			}
			<-left
			refused := matches(w.Remote(0).Get(ctx, 0, make([]byte, 1)), sennit.ErrNoRegion)
			return errors.Join(refused, matches(w.Close(ctx), ErrRevoked, sennit.ErrPeerClosed), compare(nil, mem, []byte{5}), noRegions(g))
		})
	})
}

// The barrier goes through rank 0, and so overtakes the put.
func TestLeavingAfterABarrierTakesThePutsFromBeforeIt(t *testing.T) {
	inSim(t, 3, func(c *cluster) {
		windows, mems := c.exposeAll(1)
		c.net.After(time.Second, c.net.Cut(c.processes[1].Host(), c.processes[2].Host()))
		c.all(func(ctx context.Context, g *Group) error {
			err := errors.Join(windows[g.Rank()].Remote((g.Rank()+1)%3).Put(ctx, 0, []byte{9}), g.Barrier(ctx))
			return errors.Join(err, g.Leave(ctx))
		})
		if got := bytes.Join(mems, nil); !bytes.Equal(got, []byte{9, 9, 9}) {
			t.Errorf("the regions have %v", got)
		}
	})
}
