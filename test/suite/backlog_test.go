package suite

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/proto"
)

func TestEveryKindOfReceiveReachesPastAFullBuffer(t *testing.T) {
	each(t, func(t *testing.T, s setup) {
		s.BufferBytes, s.NoTimers = 1<<20, true
		p := s.pair(t)
		out, in, buf := p.a.Space(""), p.b.Space(""), make([]byte, large)
		const count = 5000 // twice what the buffer has slots for
		early := in.StartRecv(sennit.Match{Tag: 9}, buf)
		var sends []sennit.Request
		for i := range count {
			sends = append(sends, out.StartSend(p.ab, floodTag, payload(i, tiny)))
		}
		must(t, out.Send(p.ctx, p.ab, 9, payload(9, large)))
		must(t, errors.Join(errOf(early.Wait(p.ctx)), verify(buf, 9, large)))

		for tag := range sennit.Tag(6) {
			sends = append(sends, out.StartSend(p.ab, 16+tag, payload(int(tag), small)))
		}
		must(t, receive(p.ctx, p.ba, 19, 3, small))
		info, err := in.Peek(p.ctx, sennit.Match{Tag: 16, Ignore: 7})
		must(t, err)
		equal(t, "peeked tag", info.Tag, 16)
		until(t, "a probe finds it", func() bool { _, found, _ := in.TryPeek(sennit.Match{Tag: 21}); return found })
		until(t, "a claim finds it", func() bool {
			m, found, _ := in.TryClaim(sennit.Match{Peer: p.ba, Tag: 21})
			m.Discard()
			return found
		})
		for _, want := range []int{0, 1, 2, 4} {
			got, _, err := in.RecvNew(p.ctx, sennit.Match{Tag: 16, Ignore: 7}, small)
			must(t, errors.Join(err, verify(got, want, small)))
		}
		if stats := p.b.Stats(); stats.BufferedBytes > stats.BufferLimit {
			t.Fatalf("over the bound: %+v", stats)
		}
		for i := range count {
			must(t, receive(p.ctx, p.ba, floodTag, i, tiny))
		}
		must(t, sennit.WaitAll(p.ctx, sends))
		nothingWaits(t, in)
	})
}

func TestASenderMayRunFarAheadThroughSpaces(t *testing.T) {
	eachTransport(t, func(t *testing.T, s setup) {
		s.NoTimers = true
		p := s.pair(t)
		const count = proto.MaxForeignSpaces + 500
		sent := background(func() error {
			for i := range count {
				space := p.a.Space(fmt.Sprint(i))
				if err := errors.Join(space.Send(p.ctx, p.ab, 1, payload(i, tiny)), space.Close(p.ctx)); err != nil {
					return err
				}
			}
			return nil
		})
		until(t, "the limit is reached", func() bool { return p.ba.Stats().MessagesReceived == proto.MaxForeignSpaces })
		p.roundTrip(t)
		for i := count - 500; i < 2*count-500; i++ { // the last ones first
			space := p.b.Space(fmt.Sprint(i % count))
			got, _, err := space.RecvNew(p.ctx, sennit.Match{Tag: 1}, tiny)
			must(t, errors.Join(err, verify(got, i%count, tiny), space.Close(p.ctx)))
		}
		must(t, <-sent)
	})
}

var gapSender = newRole("gapSender", func(c *child) error {
	c.peer.StartSend(1, payload(1, small))
	c.peer.StartSend(1, payload(2, large))
	c.peer.StartSend(1, payload(3, small))
	c.peer.StartSend(2, payload(4, small))
	err := c.peer.Send(c.ctx, 3, nil)
	c.hear()
	return err
})

func TestAKillLeavesNoGap(t *testing.T) {
	eachTransport(t, func(t *testing.T, s setup) {
		p := s.spawn(t, gapSender)
		must(t, errOf(p.peer.Recv(p.ctx, 3, nil)))
		p.kill()
		awaitDone(t, p.peer)
		must(t, receive(p.ctx, p.peer, 1, 1, small))
		info, err := p.node.Recv(p.ctx, 1, make([]byte, large))
		is(t, err, sennit.ErrPeerLost)
		equal(t, "the missing message", info, sennit.Info{Peer: p.peer, Tag: 1, Len: large})
		is(t, receive(p.ctx, p.peer, 1, 3, small), sennit.ErrPeerLost)
		must(t, receive(p.ctx, p.peer, 2, 4, small))
	})
}

func TestBurstsLeaveLittleMemory(t *testing.T) {
	const count, rounds, allowed = 60_000, 3, 24 << 20
	for _, burst := range []string{"receives", "sends", "queued receives"} {
		t.Run(burst, func(t *testing.T) {
			p := plain.pair(t)
			queue, err := p.b.NewQueue()
			must(t, err)
			defer queue.Close()
			p.ba.StartRecv(count, nil) // one that stays, as a library's does
			before, random := liveHeap(), rand.New(rand.NewPCG(1, 2))
			for range rounds {
				requests := make([]sennit.Request, count)
				for i := range requests {
					if burst == "sends" {
						requests[i] = p.a.Space("").StartSendSync(p.ab, sennit.Tag(i), nil)
					} else if requests[i] = p.ba.StartRecv(sennit.Tag(i), nil); burst != "receives" {
						must(t, queue.Add(requests[i], 0))
					}
				}
				for _, i := range random.Perm(count) {
					if burst == "sends" {
						must(t, errOf(p.ba.Recv(p.ctx, sennit.Tag(i), nil)))
					} else {
						must(t, p.ab.Send(p.ctx, sennit.Tag(i), nil))
					}
				}
				if burst != "queued receives" {
					random.Shuffle(count, func(i, j int) { requests[i], requests[j] = requests[j], requests[i] })
					must(t, sennit.WaitAll(p.ctx, requests))
					continue
				}
				for left, out := count, make([]sennit.Completion, 100); left > 0; {
					n, err := queue.Wait(p.ctx, out)
					must(t, err)
					left -= n
				}
			}
			if held := liveHeap() - before; held > allowed {
				t.Errorf("%d MiB are still held", held>>20)
			}
			p.roundTrip(t)
		})
	}
}
