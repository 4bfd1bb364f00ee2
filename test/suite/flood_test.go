package suite

import (
	"context"
	"errors"
	"testing"

	"github.com/sennit-go/sennit"
)

const floodTag, lateTag = 1, 2

// floodSink takes the late message, says its peak memory, and only then receives the flood.
var floodSink = newRole("floodSink", func(c *child) error {
	count, size := c.Args[0], c.Args[1]
	if _, err := c.peer.Recv(c.ctx, lateTag, nil); err != nil {
		return err
	}
	peak, err := peakBytes()
	if err != nil {
		return err
	}
	c.say(peak)
	c.say(c.node.Stats().BufferedBytes)
	bufs, requests := make([]byte, 500*size), make([]sennit.Request, 500)
	for range count / len(requests) {
		for i := range requests {
			requests[i] = c.peer.StartRecv(floodTag, bufs[i*size:][:size])
		}
		if err := errors.Join(sennit.WaitAll(c.ctx, requests), verify(bufs[:size], 1, size)); err != nil {
			return err
		}
	}
	return c.node.Close(c.ctx)
})

// With default settings, 500,000 messages that add up to 800 MB wait for a receiver.
func TestAFloodIsBoundedAndHoldsUpNoLaterTag(t *testing.T) {
	eachTransport(t, func(t *testing.T, s setup) {
		count, size := 500_000, 1600
		if raced {
			count, size = 20_000, 16_000
		}
		p := s.spawn(t, floodSink, count, size)
		buf := payload(1, size)
		for range count {
			p.peer.StartSend(floodTag, buf)
		}
		must(t, p.peer.Send(p.ctx, lateTag, nil))
		peak, buffered := p.hearNumber(), p.hearNumber()
		t.Logf("the receiver's peak is %d MiB, and it buffers %d MiB", peak>>20, buffered>>20)
		if buffered > 256<<20 || peak >= 300<<20 && !raced {
			t.Error("that is over the bound")
		}
		must(t, p.peer.Flush(p.ctx))
		p.wait()
	})
}

func TestAtTheBoundSendersWaitAndNothingIsDropped(t *testing.T) {
	each(t, func(t *testing.T, s setup) {
		s.BufferBytes, s.NoTimers = 1<<20, true
		p := s.pair(t)
		const count, size = 4000, 1000
		var sends []sennit.Request
		for i := range count {
			sends = append(sends, p.a.Space("flood").StartSend(p.ab, 1, payload(i, size)))
		}
		until(t, "eager credit runs out", func() bool { return p.ab.Stats().Announced > 1000 })
		is(t, errOf(sends[count-1].Wait(brief(t))), context.DeadlineExceeded)
		is(t, p.a.Space("flood").Send(brief(t), p.ab, 1, nil), context.DeadlineExceeded)

		exchange(t, p.ab, p.ba) // another space is not blocked, nor another peer in this one
		c := p.node(t)
		cb, bc := connect(t, c, p.b)
		send := c.Space("flood").StartSend(cb, 1, nil)
		must(t, errors.Join(errOf(p.b.Space("flood").Recv(p.ctx, sennit.Match{Peer: bc, Tag: 1}, nil)), errOf(send.Wait(p.ctx))))

		for i := range count {
			for _, node := range []*sennit.Node{p.a, p.b} {
				if stats := node.Stats(); stats.BufferedBytes > stats.BufferLimit {
					t.Fatalf("over the bound: %+v", stats)
				}
			}
			buf, _, err := p.b.Space("flood").RecvNew(p.ctx, sennit.Match{Tag: 1}, size)
			must(t, errors.Join(err, verify(buf, i, size)))
		}
		must(t, sennit.WaitAll(p.ctx, sends))
		nothingWaits(t, p.b.Space("flood"))
	})
}

func TestWhatDepartedPeersLeftCountsAgainstTheBound(t *testing.T) {
	eachTransport(t, func(t *testing.T, s setup) {
		s.BufferBytes = 1 << 20
		a, b, ctx := s.node(t), s.node(t), deadline(t)
		var left []*sennit.Peer
		for range 100 { // six times the bound
			ab, ba := connect(t, a, b)
			for i := range 4 {
				ab.StartSend(1, payload(i, 16<<10))
			}
			until(t, "all have gone or been announced", func() bool { return ab.Stats().MessagesSent+ab.Stats().Announced == 4 })
			must(t, ba.Close(ctx))
			if left = append(left, ba); b.Stats().BufferedBytes > s.BufferBytes {
				t.Fatalf("over the bound: %+v", b.Stats())
			}
		}
		must(t, receive(ctx, left[0], 1, 0, 16<<10))
		if held := b.Stats().BufferedBytes; held < 128<<10 {
			t.Fatalf("only %d bytes are counted", held)
		}
		for _, peer := range left {
			peer.Abort()
		}
		equal(t, "buffered", b.Stats().BufferedBytes, 0)
	})
}
