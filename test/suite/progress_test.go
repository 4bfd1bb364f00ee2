package suite

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"runtime"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/sennit-go/sennit"
)

// gap is a wait on either side of the point at which a spinning caller parks, which adapts
// between 10 and 300 µs, or now and then past the hand-over to the background.
func gap(random *rand.Rand) {
	d := time.Duration(random.Int64N(int64(3*time.Microsecond) << random.IntN(8)))
	if random.IntN(50) == 0 {
		d += time.Millisecond
	}
	for began := time.Now(); time.Since(began) < d; {
	}
}

// burst gives the messages of one round: mostly one, else about as many as the first credit
// covers, or as fill a ring.
func burst(random *rand.Rand) (count, size int) {
	switch random.IntN(40) {
	case 0:
		return 126 + random.IntN(5), 8
	case 1:
		return 6 + random.IntN(5), 16 << 10
	case 2:
		return 1 + random.IntN(2), 600 << 10
	case 3:
		return 1000 + random.IntN(50), 0
	}
	return 1, 8
}

// rally is one side of a ping-pong. Both sides draw the same bursts from seed.
func rally(c *child, seed, rounds, side int) error {
	shared, own := rand.New(rand.NewPCG(uint64(seed), 0)), rand.New(rand.NewPCG(uint64(seed), uint64(side+1)))
	buf := make([]byte, 600<<10)
	for round := range rounds {
		count, size := burst(shared)
		gap(own)
		for i := range count {
			var err error
			if round%2 == side {
				fill(buf[:size], round+i)
				err = c.peer.Send(c.ctx, 1, buf[:size])
			} else {
				err = receive(c.ctx, c.peer, 1, round+i, size)
			}
			if err != nil {
				return err
			}
		}
	}
	return c.peer.Close(c.ctx)
}

var returnRally = newRole("returnRally", func(c *child) error {
	c.say("ready")
	return rally(c, c.Args[0], c.Args[1], 1)
})

// mostRounds is lowered for slow devices.
var mostRounds = math.MaxInt

func playRally(t *testing.T, s setup, rounds int, storm bool) {
	rounds = min(rounds, mostRounds)
	if raced {
		rounds /= 4
	}
	seed := rand.IntN(1 << 30)
	t.Log("seed", seed)
	p := s.spawn(t, returnRally, seed, rounds)
	p.hear()
	var over atomic.Bool
	calm := background(func() error {
		for storm && !over.Load() { // Go handles SIGURG, so each one interrupts a system call
			_ = p.cmd.Process.Signal(syscall.SIGURG)
			_ = syscall.Kill(syscall.Getpid(), syscall.SIGURG)
			pause(20 * time.Microsecond)
		}
		return nil
	})
	err := rally(&child{ctx: p.ctx, peer: p.peer}, seed, rounds, 0)
	over.Store(true)
	must(t, errors.Join(err, <-calm))
	p.wait()
}

func TestNoWakeUpIsLost(t *testing.T) {
	t.Run("no timers", func(t *testing.T) {
		each(t, func(t *testing.T, s setup) {
			s.NoTimers = true
			playRally(t, s, 800, false)
		})
	})
	t.Run("least buffer", func(t *testing.T) {
		each(t, func(t *testing.T, s setup) {
			s.NoTimers, s.BufferBytes = true, 1<<20
			playRally(t, s, 400, false)
		})
	})
	t.Run("timers", func(t *testing.T) {
		each(t, func(t *testing.T, s setup) { playRally(t, s, 400, false) })
	})
	t.Run("one processor", func(t *testing.T) {
		t.Setenv("GOMAXPROCS", "1")
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
		each(t, func(t *testing.T, s setup) {
			s.NoTimers = true
			playRally(t, s, 300, false)
		})
	})
	t.Run("signals", func(t *testing.T) {
		each(t, func(t *testing.T, s setup) {
			s.NoTimers = true
			playRally(t, s, 300, true)
		})
	})
}

func TestBothNodesOnOneProcessor(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	each(t, func(t *testing.T, s setup) {
		s.NoTimers = true
		p := s.pair(t)
		other := background(func() error { return rally(&child{ctx: p.ctx, peer: p.ba}, 7, 200, 1) })
		must(t, errors.Join(rally(&child{ctx: p.ctx, peer: p.ab}, 7, 200, 0), <-other))
	})
}

var startAndCompute = newRole("startAndCompute", func(c *child) error {
	for range 200 { // so that this caller is trusted to be right back
		if _, err := c.peer.Ping(c.ctx); err != nil {
			return err
		}
	}
	in := make([]byte, 3<<20)
	requests := []sennit.Request{c.peer.StartRecv(1, in), c.peer.StartSend(2, payload(2, 3<<20))}
	for i := range 300 {
		requests = append(requests, c.peer.StartSend(3, payload(i, small)))
	}
	c.hear()
	for i := range 20 { // the end of a burst is not held back either
		if err := c.peer.Send(c.ctx, 4, payload(i, 8)); err != nil {
			return err
		}
	}
	c.hear()
	return errors.Join(sennit.WaitAll(c.ctx, requests), verify(in, 1, len(in)), c.node.Close(c.ctx))
})

func TestStartedOperationsFinishWithNoCaller(t *testing.T) {
	each(t, func(t *testing.T, s setup) {
		for _, s.NoTimers = range []bool{false, true} {
			p := s.spawn(t, startAndCompute)
			must(t, p.peer.Send(p.ctx, 1, payload(1, 3<<20)))
			must(t, receive(p.ctx, p.peer, 2, 2, 3<<20))
			for i := range 300 {
				must(t, receive(p.ctx, p.peer, 3, i, small))
			}
			p.tell()
			for i := range 20 {
				must(t, receive(p.ctx, p.peer, 4, i, 8))
			}
			p.tell()
			p.wait()
		}
	})
}

func TestAnIdleCallerParksAndIsWoken(t *testing.T) {
	each(t, func(t *testing.T, s setup) {
		s.NoTimers = true
		p := s.pair(t)
		before := p.b.Stats()
		if s.Progress == "poll" {
			is(t, errOf(p.ba.Recv(brief(t), 1, nil)), context.DeadlineExceeded)
		}
		got := background(func() error { return receive(p.ctx, p.ba, 1, 1, small) })
		if s.Progress != "poll" {
			until(t, "the receive parks", func() bool { return p.b.Stats().Parks > before.Parks })
		}
		must(t, p.ab.Send(p.ctx, 1, payload(1, small)))
		must(t, <-got)
		if after := p.b.Stats(); s.Progress == "poll" {
			equal(t, "parks", after.Parks, before.Parks)
		} else if after.Wakeups == before.Wakeups {
			t.Fatal("no wake-up was counted")
		}
	})
}

var echo = newRole("echo", func(c *child) error {
	for buf := make([]byte, large); ; {
		info, err := c.peer.Recv(c.ctx, 1, buf)
		if err == nil {
			err = c.peer.Send(c.ctx, 1, buf[:info.Len])
		}
		if errors.Is(err, sennit.ErrPeerClosed) {
			return c.node.Close(c.ctx)
		} else if err != nil {
			return err
		}
	}
})

func TestNoAllocationPerMessage(t *testing.T) {
	each(t, func(t *testing.T, s setup) {
		p := s.spawn(t, echo)
		for _, size := range []int{8, large} {
			out, in := make([]byte, size), make([]byte, size)
			requests := make([]sennit.Request, 2)
			for name, trip := range map[string]func(){
				"blocking": func() {
					must(t, p.peer.Send(p.ctx, 1, out))
					must(t, errOf(p.peer.Recv(p.ctx, 1, in)))
				},
				"requests": func() {
					requests[0], requests[1] = p.peer.StartRecv(1, in), p.peer.StartSend(1, out)
					must(t, sennit.WaitAll(p.ctx, requests))
				},
			} {
				// The average is rounded down, which leaves out the heartbeat's few.
				if allocations := testing.AllocsPerRun(100, trip); allocations != 0 {
					t.Errorf("%s, %d bytes: %v allocations a round trip", name, size, allocations)
				}
			}
		}
	})
}
