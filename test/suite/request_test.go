package suite

import (
	"context"
	"errors"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/sennit-go/sennit"
)

func TestACollectedRequestIsSpent(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		used := p.ab.StartSend(1, nil)
		must(t, errOf(used.Wait(p.ctx)))
		successor := p.ab.StartRecv(2, nil) // has the same memory
		for _, r := range []sennit.Request{used, {}} {
			r.Cancel()
			_, _, err := r.Test()
			is(t, err, sennit.ErrSpent)
			is(t, errOf(r.Wait(p.ctx)), sennit.ErrSpent)
			is(t, errOf(r.Abandon()), sennit.ErrSpent)
		}
		pending(t, successor)
		must(t, p.ba.Send(p.ctx, 2, nil))
		until(t, "the receive completes", func() bool {
			_, done, err := successor.Test()
			must(t, err)
			return done
		})
	})
}

func TestAbandonWakesAWaiter(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		r := p.ba.StartRecv(1, nil)
		waited := background(func() error { return errOf(r.Wait(p.ctx)) })
		until(t, "the other goroutine waits", func() bool {
			_, _, err := r.Test()
			return errors.Is(err, sennit.ErrSpent)
		})
		is(t, errOf(r.Abandon()), sennit.ErrCanceled)
		is(t, <-waited, sennit.ErrSpent)
		must(t, p.ctx.Err())
	})
}

func TestWaitAny(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		cb, bc := p.third(t)
		requests := []sennit.Request{p.ba.StartRecv(0, nil), bc.StartRecv(1, nil), {}, p.ba.StartRecv(3, nil)}
		i, _, err := sennit.WaitAny(brief(t), requests)
		is(t, err, context.DeadlineExceeded)
		equal(t, "index", i, -1)
		for _, want := range []int{1, 3, 0} {
			sent := background(func() error { return []*sennit.Peer{p.ab, cb, nil, p.ab}[want].Send(p.ctx, sennit.Tag(want), nil) })
			i, info, err := sennit.WaitAny(p.ctx, requests)
			must(t, errors.Join(err, <-sent))
			equal(t, "index and tag", [2]int{i, int(info.Tag)}, [2]int{want, want})
			equal(t, "collected request", requests[i], sennit.Request{})
		}
		_, _, err = sennit.WaitAny(p.ctx, requests)
		is(t, err, sennit.ErrSpent)
		_, _, err = sennit.WaitAny(p.ctx, []sennit.Request{p.ab.StartRecv(0, nil), p.ba.StartRecv(0, nil)})
		mentions(t, err, "one node")
	})
}

func TestWaitAllCanBeCalledAgain(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		requests := []sennit.Request{p.ab.StartSend(1, payload(1, small)), p.ba.StartRecv(1, nil), p.ba.StartRecv(2, nil)}
		p.roundTrip(t)
		err := sennit.WaitAll(brief(t), requests)
		is(t, err, sennit.ErrTruncated)
		is(t, err, context.DeadlineExceeded)
		must(t, p.ab.Send(p.ctx, 2, nil))
		must(t, sennit.WaitAll(p.ctx, requests))
		equal(t, "collected requests", [3]sennit.Request(requests), [3]sennit.Request{})
	})
}

// WaitAll looks ahead in a long list, where it may meet any kind of request.
func TestWaitAllLooksPastOtherRequests(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		for _, others := range []func() sennit.Request{
			func() sennit.Request { return sennit.Request{} },
			func() sennit.Request { return p.ba.StartRecv(1, nil) },
			func() sennit.Request { return p.ab.StartRecv(1, nil) },
		} {
			requests := []sennit.Request{p.ba.StartRecv(1, nil)}
			for range 20 {
				requests = append(requests, others())
			}
			is(t, sennit.WaitAll(brief(t), requests), context.DeadlineExceeded)
			for _, r := range requests {
				r.Cancel()
			}
			is(t, sennit.WaitAll(p.ctx, requests), sennit.ErrCanceled)
			equal(t, "collected requests", [21]sennit.Request(requests), [21]sennit.Request{})
		}
	})
}

func readable(t *testing.T, fd, milliseconds int) bool {
	for {
		n, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, milliseconds)
		if !errors.Is(err, unix.EINTR) {
			must(t, err)
			return n > 0
		}
	}
}

func newQueue(t *testing.T, node *sennit.Node) *sennit.Queue {
	q, err := node.NewQueue()
	must(t, err)
	t.Cleanup(q.Close)
	return q
}

func TestAnEventLoopSleepsOnTheQueuesDescriptor(t *testing.T) {
	each(t, func(t *testing.T, s setup) {
		for _, s.NoTimers = range []bool{false, true} {
			p := s.pair(t)
			q := newQueue(t, p.b)
			bufs := make([][]byte, 40)
			for i := range bufs {
				bufs[i] = make([]byte, []int{small, large}[i%2])
				must(t, q.Add(p.ba.StartRecv(sennit.Tag(i), bufs[i]), uint64(i)))
			}
			out := make([]sennit.Completion, 3)
			equal(t, "readable with no result", readable(t, q.FD(), 0), false)
			equal(t, "results", q.Poll(out), 0)
			sent := background(func() (err error) {
				for i := len(bufs) - 1; i >= 0 && err == nil; i-- {
					err = p.ab.Send(p.ctx, sennit.Tag(i), payload(i, len(bufs[i])))
				}
				return err
			})
			for next := len(bufs) - 1; next >= 0; {
				equal(t, "readable", readable(t, q.FD(), int(patience.Milliseconds())), true)
				n := q.Poll(out)
				equal(t, "a result once readable", n > 0, true)
				for _, c := range out[:n] {
					size := len(bufs[next])
					equal(t, "result", c, sennit.Completion{Token: uint64(next), Info: sennit.Info{Peer: p.ba, Tag: sennit.Tag(next), Len: size}})
					must(t, verify(bufs[next], next, size))
					next--
				}
			}
			must(t, <-sent)
			equal(t, "readable once empty", readable(t, q.FD(), 0), false)
		}
	})
}

func TestQueueGivesEveryKindOfEnd(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		q, out := newQueue(t, p.a), make([]sennit.Completion, 1)
		next := func(token uint64, want error) {
			t.Helper()
			must(t, errOf(q.Wait(p.ctx, out)))
			equal(t, "token", out[0].Token, token)
			is(t, out[0].Err, want)
		}
		var requests [4]sennit.Request
		for i := range requests {
			requests[i] = p.ab.StartRecv(sennit.Tag(i), nil)
			must(t, q.Add(requests[i], uint64(i)))
		}
		is(t, q.Add(requests[0], 9), sennit.ErrSpent)
		is(t, errOf(requests[0].Wait(p.ctx)), sennit.ErrSpent)
		mentions(t, q.Add(p.ba.StartRecv(7, nil), 9), "another node")
		is(t, errOf(q.Wait(brief(t), out)), context.DeadlineExceeded)

		must(t, q.Add(p.ab.StartSend(1, nil), 10))
		next(10, nil)
		requests[1].Cancel()
		next(1, sennit.ErrCanceled)
		is(t, errOf(requests[0].Abandon()), sennit.ErrCanceled)
		next(0, sennit.ErrCanceled)
		must(t, p.ba.Send(p.ctx, 2, nil))
		next(2, nil)
		must(t, p.a.Close(p.ctx))
		next(3, sennit.ErrClosed)
	})
}

func TestQueueCloseAbandonsItsRequests(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		q := newQueue(t, p.b)
		must(t, q.Add(p.ba.StartRecv(1, make([]byte, small)), 1))
		waited := background(func() error { return errOf(q.Wait(p.ctx, make([]sennit.Completion, 1))) })
		p.roundTrip(t)
		q.Close()
		is(t, <-waited, sennit.ErrClosed)
		is(t, q.Add(p.ba.StartRecv(2, nil), 2), sennit.ErrClosed)
		must(t, p.ab.Send(p.ctx, 1, payload(1, small)))
		must(t, receive(p.ctx, p.ba, 1, 1, small))
	})
}
