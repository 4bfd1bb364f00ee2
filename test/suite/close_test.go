package suite

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/sennit-go/sennit"
)

// sendAndLeave sends a message of each size in Args, tagged with its index.
var sendAndLeave = newRole("sendAndLeave", func(c *child) error {
	c.hear()
	for i, size := range c.Args {
		c.peer.StartSend(sennit.Tag(i), payload(i, size))
	}
	c.say("closing")
	return c.node.Close(c.ctx)
})

func closeAndExit(t *testing.T, s setup, sizes []int, backwards bool) {
	p := s.spawn(t, sendAndLeave, sizes...)
	for range 20 { // never received
		must(t, p.peer.Send(p.ctx, 999, payload(0, 1000)))
	}
	p.tell()
	p.hear()
	order := slices.All(sizes)
	if backwards {
		order = slices.Backward(sizes)
	}
	for i, size := range order {
		must(t, receive(p.ctx, p.peer, sennit.Tag(i), i, size))
	}
	is(t, errOf(p.peer.Recv(p.ctx, 0, nil)), sennit.ErrPeerClosed)
	equal(t, "health", p.peer.Health(), sennit.Closed)
	p.wait()
	must(t, p.node.Close(p.ctx))
}

func TestCloseThenExitLosesNothing(t *testing.T) {
	each(t, func(t *testing.T, s setup) {
		sizes := []int{1, 1000, 16 << 10, 64 << 10, 64<<10 + 1, 1 << 20, 0, 9 << 20, 8}
		closeAndExit(t, s, sizes, false)
		closeAndExit(t, s, sizes, true)
	})
}

func TestCloseThenExitWith256MiB(t *testing.T) {
	eachTransport(t, func(t *testing.T, s setup) { closeAndExit(t, s, []int{1, 256 << 20, 1}, true) })
}

func TestReceiverStartsAfterSenderHasExited(t *testing.T) {
	each(t, func(t *testing.T, s setup) {
		sizes := slices.Repeat([]int{1, 0, 100, 16 << 10}, 100)
		node := s.node(t)
		p := s.spawnFor(t, node, sendAndLeave, sizes...)
		p.tell()
		p.hear()
		p.wait()
		for i, size := range slices.Backward(sizes) {
			must(t, receive(p.ctx, p.peer, sennit.Tag(i), i, size))
		}
		is(t, errOf(p.peer.Recv(p.ctx, 0, nil)), sennit.ErrPeerClosed)
	})
}

var flushAndWait = newRole("flushAndWait", func(c *child) error {
	for i := range 50 {
		if err := c.peer.Send(c.ctx, 1, payload(i, small)); err != nil {
			return err
		}
	}
	if err := c.peer.Flush(c.ctx); err != nil {
		return err
	}
	c.peer.StartSend(2, payload(0, c.Args[0]))
	c.say("flushed")
	c.hear()
	return nil
})

func TestSenderKilledInMidMessage(t *testing.T) {
	each(t, func(t *testing.T, s setup) {
		const size = 32 << 20
		p := s.spawn(t, flushAndWait, size)
		p.hear()
		space := p.node.Space("")
		must(t, errOf(space.Peek(p.ctx, sennit.Match{Tag: 2})))
		p.freeze()
		matched := space.StartRecv(sennit.Match{Tag: 2}, make([]byte, size))
		wildcard := space.StartRecv(sennit.Match{Tag: 3}, nil)
		unmatched := p.peer.StartRecv(3, nil)
		send := p.peer.StartSend(4, payload(0, large))
		p.kill()

		info, err := matched.Wait(p.ctx)
		is(t, err, sennit.ErrPeerLost)
		mentions(t, err, p.peer.ID().String())
		equal(t, "lost peer", as[*sennit.LostError](t, err).Peer, p.peer.ID())
		equal(t, "info", info, sennit.Info{Peer: p.peer, Tag: 2, Len: size})
		is(t, errOf(unmatched.Wait(p.ctx)), sennit.ErrPeerLost)
		is(t, errOf(send.Wait(p.ctx)), sennit.ErrPeerLost)
		pending(t, wildcard)
		equal(t, "health", p.peer.Health(), sennit.Lost)
		is(t, p.peer.Err(), sennit.ErrPeerLost)

		for i := range 50 {
			must(t, receive(p.ctx, p.peer, 1, i, small))
		}
		is(t, errOf(p.peer.Recv(p.ctx, 1, nil)), sennit.ErrPeerLost)
	})
}

var streamForEver = newRole("streamForEver", func(c *child) error {
	for buf := payload(1, c.Args[0]); ; {
		if err := c.peer.Send(c.ctx, 1, buf); err != nil {
			return err
		}
	}
})

func TestSenderKilledWhileDataFlows(t *testing.T) {
	each(t, func(t *testing.T, s setup) {
		const size = 8 << 20
		p := s.spawn(t, streamForEver, size)
		must(t, receive(p.ctx, p.peer, 1, 1, size))
		time.AfterFunc(rand.N(5*time.Millisecond), func() { _ = p.cmd.Process.Kill() })
		var err error
		for err == nil {
			err = receive(p.ctx, p.peer, 1, 1, size)
		}
		equal(t, "lost peer", as[*sennit.LostError](t, err).Peer, p.peer.ID())
	})
}

func TestCrossedCloses(t *testing.T) {
	each(t, func(t *testing.T, s setup) {
		a, b := s.node(t), s.node(t)
		ctx := deadline(t)
		for round := range 100 {
			ab, ba := connect(t, a, b)
			must(t, ab.Send(ctx, 1, payload(round, small)))
			must(t, ba.Send(ctx, 1, payload(-round, small)))
			other := background(func() error { return ba.Close(ctx) })
			pause(rand.N(100 * time.Microsecond))
			must(t, errors.Join(ab.Close(ctx), <-other))
			must(t, receive(ctx, ba, 1, round, small))
			must(t, receive(ctx, ab, 1, -round, small))
			equal(t, "health", [2]sennit.Health{ab.Health(), ba.Health()}, [2]sennit.Health{sennit.Closed, sennit.Closed})
		}
		must(t, errors.Join(a.Close(ctx), b.Close(ctx)))
	})
}

func TestCrossedNodeCloses(t *testing.T) {
	each(t, func(t *testing.T, s setup) {
		for range 30 {
			p := s.pair(t)
			must(t, errors.Join(p.ab.Send(p.ctx, 1, nil), p.ba.Send(p.ctx, 1, nil)))
			other := background(func() error { return p.a.Close(p.ctx) })
			must(t, errors.Join(p.b.Close(p.ctx), <-other))
			is(t, p.ab.Err(), sennit.ErrPeerClosed)
			is(t, p.ba.Err(), sennit.ErrPeerClosed)
		}
	})
}

// untilClosing returns once another goroutine's Close has begun.
func untilClosing(t *testing.T, send func() error) {
	until(t, "sends are refused", func() bool { return errors.Is(send(), sennit.ErrClosed) })
}

func TestCloseWaitsForAnAnnouncedMessage(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		send := p.ab.StartSend(1, payload(1, large))
		closed := background(func() error { return p.ab.Close(p.ctx) })
		untilClosing(t, func() error { return p.ab.Send(p.ctx, 2, nil) })
		must(t, errOf(p.ba.Ping(p.ctx)))
		equal(t, "results of Close so far", len(closed), 0)
		must(t, receive(p.ctx, p.ba, 1, 1, large))
		must(t, <-closed)
		must(t, errOf(send.Wait(p.ctx)))
	})
}

func TestCloseCountsWhatWasNotDelivered(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		must(t, p.ab.Send(p.ctx, 1, payload(1, small)))
		must(t, p.ab.Flush(p.ctx))
		for range 3 {
			p.ab.StartSend(2, payload(2, large))
		}
		for range 2 { // repeating it gives the same result
			err := p.ab.Close(brief(t))
			is(t, err, context.DeadlineExceeded)
			undelivered := as[*sennit.UndeliveredError](t, err)
			equal(t, "undelivered", undelivered.Messages, 3)
			equal(t, "peer", undelivered.Peer, p.b.ID())
		}
		equal(t, "links", len(p.ab.Stats().Links), 0)
		awaitDone(t, p.ba)
		must(t, receive(p.ctx, p.ba, 1, 1, small))
		err := errOf(p.ba.Recv(p.ctx, 2, make([]byte, large)))
		equal(t, "withdrawn", as[*sennit.ClosedError](t, err).Withdrawn, 3)
		must(t, p.a.Close(p.ctx)) // the loss has been reported
	})
}

func TestBothCloseWithAnnouncedMessages(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		p.ab.StartSend(1, payload(1, large))
		p.ba.StartSend(1, payload(1, large))
		other := background(func() error { return p.a.Close(p.ctx) })
		for _, err := range []error{p.b.Close(p.ctx), <-other} {
			is(t, err, sennit.ErrPeerClosed)
			equal(t, "undelivered", as[*sennit.UndeliveredError](t, err).Messages, 1)
		}
	})
}

func TestNodeCloseReportsAPeerThatLeftEarlier(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		p.ab.StartSend(1, payload(1, large))
		must(t, p.b.Close(p.ctx))
		awaitDone(t, p.ab)
		for range 2 {
			equal(t, "undelivered", as[*sennit.UndeliveredError](t, p.a.Close(p.ctx)).Messages, 1)
		}
	})
}

func TestAfterTheOtherSidesGoodbye(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		must(t, p.ba.Err())
		waiting := p.ba.StartRecv(1, nil)
		must(t, p.ab.Close(p.ctx))
		is(t, errOf(waiting.Wait(p.ctx)), sennit.ErrPeerClosed)
		awaitDone(t, p.ba)
		equal(t, "remote error", *as[*sennit.ClosedError](t, p.ba.Err()), sennit.ClosedError{Peer: p.a.ID()})
		equal(t, "local error", *as[*sennit.ClosedError](t, p.ab.Err()), sennit.ClosedError{Peer: p.b.ID(), Local: true})
		is(t, p.ba.Send(p.ctx, 1, nil), sennit.ErrPeerClosed)
		is(t, errOf(p.ba.Ping(p.ctx)), sennit.ErrPeerClosed)
		is(t, p.ab.Send(p.ctx, 1, nil), sennit.ErrClosed)
		must(t, errors.Join(p.ba.Flush(p.ctx), p.ba.Close(p.ctx), p.ba.Close(p.ctx), p.ab.Close(p.ctx)))
		equal(t, "peers", len(p.a.Peers())+len(p.b.Peers()), 0)
	})
}

func TestNodeCloseEndsWhatWaits(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		space := p.a.Space("other")
		calls := []<-chan error{
			background(func() error { return errOf(p.a.Recv(p.ctx, 1, nil)) }),
			background(func() error { return errOf(p.ab.Recv(p.ctx, 1, nil)) }),
			background(func() error { return errOf(p.a.Accept(p.ctx)) }),
			background(func() error { return errOf(space.Claim(p.ctx, sennit.Match{})) }),
		}
		request := space.StartPeek(sennit.Match{})
		p.roundTrip(t)
		must(t, p.a.Close(p.ctx))
		for _, call := range calls {
			is(t, <-call, sennit.ErrClosed)
		}
		is(t, errOf(request.Wait(p.ctx)), sennit.ErrClosed)
		is(t, errOf(p.a.Dial(p.ctx, p.b.Addr())), sennit.ErrClosed)
		is(t, errOf(p.a.Space("new").Recv(p.ctx, sennit.Match{}, nil)), sennit.ErrClosed)
		is(t, p.ab.Send(p.ctx, 1, nil), sennit.ErrClosed)
		equal(t, "buffered", p.a.Stats().BufferedBytes, 0)
	})
}

func TestAbort(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		must(t, errors.Join(p.ab.Send(p.ctx, 1, payload(1, small)), p.ba.Send(p.ctx, 1, payload(2, small))))
		p.roundTrip(t)
		send := p.ab.StartSend(2, payload(0, large))
		p.ab.Abort()
		p.ab.Abort()
		is(t, errOf(send.Wait(p.ctx)), sennit.ErrClosed)
		is(t, errOf(p.ab.Recv(p.ctx, 1, make([]byte, small))), sennit.ErrClosed)
		equal(t, "buffered", p.a.Stats().BufferedBytes, 0)
		awaitDone(t, p.ba)
		is(t, p.ba.Err(), sennit.ErrPeerLost)
		must(t, receive(p.ctx, p.ba, 1, 1, small))
		ab, ba := connect(t, p.a, p.b)
		exchange(t, ab, ba)
	})
}

// Whichever moment the receiver closes at, each message is either there or counted.
func TestNoLossIsSilent(t *testing.T) {
	each(t, func(t *testing.T, s setup) {
		a, b := s.node(t), s.node(t)
		ctx := deadline(t)
		for range 30 {
			ab, ba := connect(t, a, b)
			closed := background(func() error {
				pause(rand.N(300 * time.Microsecond))
				return ba.Close(ctx)
			})
			sent := 0
			for sent < 500 && ab.Send(ctx, 1, payload(sent, small)) == nil {
				sent++
			}
			missing := 0
			if err := ab.Close(ctx); err != nil {
				missing = as[*sennit.UndeliveredError](t, err).Messages
			}
			must(t, <-closed)
			for i := range sent - missing {
				if err := receive(ctx, ba, 1, i, small); err != nil {
					t.Fatalf("%d sent, %d reported missing: %v", sent, missing, err)
				}
			}
		}
	})
}
