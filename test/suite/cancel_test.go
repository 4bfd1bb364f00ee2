package suite

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/sennit-go/sennit"
)

func soon(ctx context.Context) (context.Context, func()) {
	return context.WithTimeout(ctx, rand.N(20*time.Microsecond<<rand.N(8)))
}

var scribble = bytes.Repeat([]byte{0xee}, 2<<20)

func sizeOf(seed int) int { return []int{8, 5000, 64 << 10, 100 << 10, 700 << 10, 2 << 20}[seed%6] }

// Each message's tag is its seed. Both sides overwrite their buffer as soon as a call returns.
func TestCancellationAtRandomMoments(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		const messages = 150
		var sent, got [messages]bool
		sender := background(func() error {
			buf := make([]byte, len(scribble))
			for seed := range messages {
				out := buf[:sizeOf(seed)]
				fill(out, seed)
				ctx, cancel := soon(p.ctx)
				if seed%5 == 0 {
					ctx = p.ctx
				}
				err := p.ab.Send(ctx, sennit.Tag(seed), out)
				copy(out, scribble)
				cancel()
				if sent[seed] = err == nil; err != nil && !errors.Is(err, context.DeadlineExceeded) {
					return err
				}
			}
			return p.ab.Send(p.ctx, messages, nil)
		})
		bufs := [2][]byte{bytes.Clone(scribble), bytes.Clone(scribble)}
		for turn, last := 0, -1; last < messages; turn++ {
			must(t, p.ctx.Err())
			buf := bufs[turn%2]
			if !bytes.Equal(buf, scribble) {
				t.Fatal("a buffer was written to after its receive had returned")
			}
			ctx, cancel := soon(p.ctx)
			if turn%8 == 7 {
				ctx = p.ctx
			}
			info, err := p.b.Space("").Recv(ctx, sennit.Match{Peer: p.ba, Ignore: sennit.AnyTag}, buf)
			cancel()
			if seed := int(info.Tag); err == nil {
				if seed <= last {
					t.Fatalf("message %d came after %d", seed, last)
				}
				if last = seed; seed < messages {
					got[seed] = true
					must(t, verify(buf[:info.Len], seed, sizeOf(seed)))
				}
			} else if !errors.Is(err, context.DeadlineExceeded) {
				is(t, err, sennit.ErrWithdrawn)
			}
			copy(buf[:info.Len], scribble)
		}
		must(t, <-sender)
		for seed := range messages {
			if sent[seed] && !got[seed] {
				t.Errorf("message %d was sent, and never came", seed)
			}
		}
		exchange(t, p.ab, p.ba)
		must(t, p.ab.Close(p.ctx))
	})
}

func TestAnEndedContextStartsNothing(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		is(t, p.ab.Send(ended(), 1, nil), context.Canceled)
		must(t, p.ab.Send(p.ctx, 1, payload(1, small)))
		must(t, p.ab.Flush(p.ctx))
		is(t, errOf(p.ba.Recv(ended(), 1, make([]byte, small))), context.Canceled)
		must(t, receive(p.ctx, p.ba, 1, 1, small))
		nothingWaits(t, p.b.Space(""))
	})
}

var offerTwo = newRole("offerTwo", func(c *child) error {
	requests := []sennit.Request{
		c.peer.StartSend(1, payload(1, large)), c.peer.StartSend(1, payload(2, small)), c.peer.StartSend(2, nil),
	}
	c.hear()
	return errors.Join(sennit.WaitAll(c.ctx, requests), receive(c.ctx, c.peer, 4, 4, large), c.node.Close(c.ctx))
})

func TestCallsReturnWhileThePeerIsFrozen(t *testing.T) {
	each(t, func(t *testing.T, s setup) {
		p := s.spawn(t, offerTwo)
		must(t, errOf(p.peer.Recv(p.ctx, 2, nil)))
		p.freeze()
		abandoned := make([]byte, large)
		info, err := p.peer.StartRecv(1, abandoned).Abandon()
		is(t, err, sennit.ErrCanceled)
		equal(t, "matched length", info.Len, large)
		is(t, errOf(p.peer.Recv(brief(t), 1, abandoned)), context.DeadlineExceeded)
		is(t, p.peer.Send(brief(t), 4, payload(3, large)), context.DeadlineExceeded)
		is(t, errOf(p.peer.Ping(brief(t))), context.DeadlineExceeded)
		must(t, p.peer.Send(p.ctx, 5, nil))
		err = p.peer.Flush(brief(t))
		is(t, err, context.DeadlineExceeded)
		equal(t, "undelivered", as[*sennit.UndeliveredError](t, err).Messages, 1)
		p.thaw()

		must(t, receive(p.ctx, p.peer, 1, 1, large)) // back in its place, ahead of the small one
		must(t, receive(p.ctx, p.peer, 1, 2, small))
		must(t, errOf(p.peer.Ping(p.ctx)))
		p.tell()
		must(t, p.peer.Send(p.ctx, 4, payload(4, large)))
		p.wait()
		if !bytes.Equal(abandoned, make([]byte, large)) {
			t.Fatal("an abandoned buffer was written to")
		}
	})
}

func TestCloseGivesUpOnAFrozenPeer(t *testing.T) {
	each(t, func(t *testing.T, s setup) {
		p := s.spawn(t, echo)
		p.freeze()
		must(t, p.peer.Send(p.ctx, 2, nil))
		err := p.node.Close(brief(t))
		is(t, err, context.DeadlineExceeded)
		equal(t, "undelivered", as[*sennit.UndeliveredError](t, err).Messages, 1)
	})
}

var expectWithdrawal = newRole("expectWithdrawal", func(c *child) error {
	request := c.peer.StartRecv(1, make([]byte, large))
	c.say("posted")
	if info, err := request.Wait(c.ctx); !errors.Is(err, sennit.ErrWithdrawn) || info.Len != large {
		return fmt.Errorf("got %+v and %v, want a withdrawal", info, err)
	}
	return errors.Join(receive(c.ctx, c.peer, 1, 2, large), c.node.Close(c.ctx))
})

func TestACancelledSendFailsTheReceiveThatMatchedIt(t *testing.T) {
	each(t, func(t *testing.T, s setup) {
		p := s.spawn(t, expectWithdrawal)
		p.hear()
		must(t, errOf(p.peer.Ping(p.ctx)))
		p.freeze()
		is(t, errOf(p.peer.StartSend(1, payload(1, large)).Abandon()), sennit.ErrCanceled)
		p.thaw()
		must(t, p.peer.Send(p.ctx, 1, payload(2, large)))
		p.wait()
	})
}

func TestAWithdrawnMessageIsGone(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		space := p.b.Space("")
		first, second := p.ab.StartSend(1, payload(1, large)), p.ab.StartSend(1, payload(2, large))
		claimed, err := space.Claim(p.ctx, sennit.Match{Tag: 1})
		must(t, err)
		is(t, errOf(first.Abandon()), sennit.ErrCanceled)
		is(t, errOf(second.Abandon()), sennit.ErrCanceled)
		p.roundTrip(t)
		is(t, errOf(claimed.Recv(p.ctx, make([]byte, large))), sennit.ErrWithdrawn)
		nothingWaits(t, space)
		must(t, p.ab.Close(p.ctx))
	})
}

func TestCancelTakesOnlyWhatIsUnmatched(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		space := p.b.Space("")
		for _, r := range []sennit.Request{p.ba.StartRecv(1, nil), p.ab.StartSend(2, payload(0, large))} {
			r.Cancel()
			r.Cancel()
			is(t, errOf(r.Wait(p.ctx)), sennit.ErrCanceled)
		}
		nothingWaits(t, space)

		send := p.ab.StartSend(1, payload(1, large))
		claimed, err := space.Claim(p.ctx, sennit.Match{Tag: 1})
		must(t, err)
		send.Cancel()
		p.roundTrip(t)
		pending(t, send)
		buf := make([]byte, large)
		recv := claimed.StartRecv(buf)
		recv.Cancel()
		must(t, sennit.WaitAll(p.ctx, []sennit.Request{send, recv}))
		must(t, verify(buf, 1, large))
	})
}

func TestTheContextOfWaitEndsOnlyTheWait(t *testing.T) {
	eachSize(t, func(t *testing.T, p *pair, size int) {
		buf := make([]byte, size)
		recv := p.ba.StartRecv(1, buf)
		is(t, errOf(recv.Wait(brief(t))), context.DeadlineExceeded)
		must(t, p.ab.Send(p.ctx, 1, payload(1, size)))
		must(t, errOf(recv.Wait(p.ctx)))
		must(t, verify(buf, 1, size))
	})
}
