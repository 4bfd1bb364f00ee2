package suite

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/wire"
)

// thresholds gives 0, and one byte either side of each size at which the protocol changes.
func thresholds() []int {
	sizes := []int{0}
	for _, edge := range []int{
		2, 16, // the least charge for a payload
		64 - 8 - wire.HeaderBytes, 256 - wire.HeaderBytes, // a ring's short and long records
		4<<10 - wire.HeaderBytes, 4 << 10, // the least resend log, and a stream's look ahead
		16 << 10, 32 << 10, wire.MaxEagerBytes, // the smallest ring's eager limit, and a ring's chunk
		128 << 10, 256 << 10, 512 << 10, // the first credit, a turn on a ring, and the ring
		1 << 20, 2 << 20, wire.MaxDataBytes, // a message's turn, and a stream's
	} {
		sizes = append(sizes, edge-1, edge, edge+1)
	}
	return sizes
}

func TestSizesAtEachThreshold(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) { sendThresholds(t, p.ab, p.ba, p.b) })
}

func sendThresholds(t *testing.T, ab, ba *sennit.Peer, b *sennit.Node) {
	ctx := deadline(t)
	for seed, size := range thresholds() {
		out, in := payload(seed, size), make([]byte, size+1)
		in[size] = 0x5a
		recv := ba.StartRecv(1, in)
		must(t, ab.Send(ctx, 1, out))
		info, err := recv.Wait(ctx)
		must(t, errors.Join(err, verify(in[:info.Len], seed, size)))
		equal(t, "the byte after the message", in[size], 0x5a)

		send := ab.StartSend(2, out)
		must(t, errOf(b.Space("").Peek(ctx, sennit.Match{Tag: 2})))
		must(t, receive(ctx, ba, 2, seed, size))
		must(t, errOf(send.Wait(ctx)))
	}
}

func TestMatchedInSendOrderWhateverTheSize(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		sizes := slices.Repeat([]int{large, 0, small, wire.MaxEagerBytes, wire.MaxEagerBytes + 1, 1}, 20)
		var sends []sennit.Request
		for seed, size := range sizes {
			sends = append(sends, p.ab.StartSend(^sennit.Tag(0), payload(seed, size)))
		}
		for seed, size := range sizes {
			must(t, receive(p.ctx, p.ba, ^sennit.Tag(0), seed, size))
		}
		must(t, sennit.WaitAll(p.ctx, sends))
		nothingWaits(t, p.b.Space(""))
	})
}

func TestManyGoroutinesOnOnePeer(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		var all sync.WaitGroup
		size := func(i int) int { return []int{8, 0, 3000, 8, 70 << 10}[i%5] }
		for g := range 16 {
			from, to, tag := p.ab, p.ba, sennit.Tag(g)
			if g%2 == 1 {
				from, to = to, from
			}
			for _, step := range []func(int) error{
				func(i int) error { return from.Send(p.ctx, tag, payload(g*1000+i, size(i))) },
				func(i int) error { return receive(p.ctx, to, tag, g*1000+i, size(i)) },
			} {
				all.Go(func() {
					for i := range 50 {
						if err := step(i); err != nil {
							t.Error(err)
							return
						}
					}
				})
			}
		}
		all.Wait()
	})
}

func TestTheEarliestPostedReceiveWins(t *testing.T) {
	eachSize(t, func(t *testing.T, p *pair, size int) {
		matches := []sennit.Match{
			{Ignore: sennit.AnyTag}, {Peer: p.ba, Tag: 0x15}, {Tag: 0x1f, Ignore: 0xf},
			{Tag: 0x15}, {Peer: p.ba, Ignore: sennit.AnyTag}, {Peer: p.ba, Tag: 0x15},
		}
		other := p.b.Space("").StartRecv(sennit.Match{Tag: 0x25, Ignore: 0xf}, nil)
		var recvs []sennit.Request
		var bufs [][]byte
		for i, match := range matches {
			bufs = append(bufs, make([]byte, size))
			recvs = append(recvs, p.b.Space("").StartRecv(match, bufs[i]))
		}
		for i, recv := range recvs {
			must(t, p.ab.Send(p.ctx, 0x15, payload(i, size)))
			info, err := recv.Wait(p.ctx)
			must(t, errors.Join(err, verify(bufs[i], i, size)))
			equal(t, "info", info, sennit.Info{Peer: p.ba, Tag: 0x15, Len: size})
		}
		pending(t, other)
	})
}

func TestAWildcardOutlastsDepartures(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		cb, bc := p.third(t)
		db, bd := p.third(t)
		wildcard := p.b.Space("").StartRecv(sennit.Match{Tag: 1}, nil)
		must(t, p.ab.Close(p.ctx))
		cb.Abort()
		awaitDone(t, bc)
		pending(t, wildcard)
		must(t, errors.Join(db.Send(p.ctx, 1, nil), db.Send(p.ctx, 1, nil), db.Close(p.ctx)))
		info, err := wildcard.Wait(p.ctx)
		must(t, err)
		equal(t, "sender", info.Peer, bd)
		info, err = p.b.Recv(p.ctx, 1, nil)
		must(t, err)
		equal(t, "sender", info.Peer, bd)
		is(t, errOf(p.b.Recv(brief(t), 1, nil)), context.DeadlineExceeded)
	})
}

func TestTruncationLeavesTheMessage(t *testing.T) {
	eachSize(t, func(t *testing.T, p *pair, size int) {
		early := p.ba.StartRecv(1, make([]byte, size-1))
		send := p.ab.StartSend(1, payload(1, size))
		for _, err := range []error{errOf(early.Wait(p.ctx)), errOf(p.ba.Recv(p.ctx, 1, make([]byte, size-1)))} {
			is(t, err, sennit.ErrTruncated)
			equal(t, "sizes", *as[*sennit.TruncatedError](t, err), sennit.TruncatedError{MessageBytes: size, BufferBytes: size - 1})
		}
		must(t, receive(p.ctx, p.ba, 1, 1, size))
		must(t, errOf(send.Wait(p.ctx)))
	})
}

func TestUnknownSizes(t *testing.T) {
	eachSize(t, func(t *testing.T, p *pair, size int) {
		space, match := p.b.Space(""), sennit.Match{Tag: 1}
		want := sennit.Info{Peer: p.ba, Tag: 1, Len: size}
		if _, found, err := space.TryClaim(match); found || err != nil {
			t.Fatalf("TryClaim with no message: %v, %v", found, err)
		}
		peek := space.StartPeek(match)
		var sends []sennit.Request
		for seed := range 4 {
			sends = append(sends, p.ab.StartSend(1, payload(seed, size)))
		}
		info, err := peek.Wait(p.ctx)
		must(t, err)
		equal(t, "peeked", info, want)
		info, _, err = space.TryPeek(match)
		must(t, err)
		equal(t, "peeked again", info, want)

		first, _, err := space.TryClaim(match)
		must(t, err)
		second, err := space.Claim(p.ctx, match)
		must(t, err)
		equal(t, "claimed", second.Info, want)
		_, info, err = space.RecvNew(p.ctx, match, size-1)
		is(t, err, sennit.ErrTruncated)
		equal(t, "too long", info, want)
		buf, _, err := space.RecvNew(p.ctx, match, size)
		must(t, errors.Join(err, verify(buf, 2, size)))

		is(t, errOf(first.Recv(p.ctx, buf[:size-1])), sennit.ErrTruncated)
		must(t, errors.Join(errOf(first.Recv(p.ctx, buf)), verify(buf, 0, size)))
		second.Discard()
		for _, spent := range []sennit.Message{first, second, {}} {
			spent.Discard()
			is(t, errOf(spent.Recv(p.ctx, buf)), sennit.ErrSpent)
			is(t, errOf(spent.StartRecv(buf).Wait(p.ctx)), sennit.ErrSpent)
		}
		must(t, receive(p.ctx, p.ba, 1, 3, size))
		must(t, sennit.WaitAll(p.ctx, sends))
	})
}

func TestGatheredSends(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		space := p.a.Space("")
		for seed, c := range []struct{ size, part int }{{0, 1}, {small, 7}, {wire.MaxEagerBytes, 999}, {large, 61}, {3 << 20, 1<<20 + 1}} {
			parts := [][]byte{nil}
			for part := range slices.Chunk(payload(seed, c.size), c.part) {
				parts = append(parts, bytes.Clone(part), []byte{})
			}
			got := background(func() error {
				return errors.Join(receive(p.ctx, p.ba, 1, seed, c.size), receive(p.ctx, p.ba, 1, seed, c.size))
			})
			must(t, space.SendParts(p.ctx, p.ab, 1, parts...))
			send := space.StartSendParts(p.ab, 1, parts...)
			clear(parts) // the list is the caller's again
			must(t, errors.Join(errOf(send.Wait(p.ctx)), <-got))
		}
		must(t, space.SendParts(p.ctx, p.ab, 1))
		must(t, receive(p.ctx, p.ba, 1, 0, 0))
	})
}

func TestSyncSendWaitsForItsReceive(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		space := p.a.Space("")
		for _, size := range []int{0, small, large} {
			is(t, space.SendSync(brief(t), p.ab, 1, payload(0, size)), context.DeadlineExceeded)
			send := space.StartSendSync(p.ab, 1, payload(1, size))
			p.roundTrip(t)
			must(t, errOf(p.b.Space("").Peek(p.ctx, sennit.Match{Tag: 1})))
			p.roundTrip(t)
			pending(t, send)
			must(t, receive(p.ctx, p.ba, 1, 1, size))
			must(t, errOf(send.Wait(p.ctx)))
		}
	})
}

func TestFlush(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		other := p.a.Space("other")
		must(t, errors.Join(p.ab.Flush(p.ctx), other.Flush(p.ctx, p.ab)))
		for range 1000 {
			p.ab.StartSend(1, nil)
		}
		must(t, p.ab.Flush(p.ctx))
		equal(t, "messages at the peer", p.ba.Stats().MessagesReceived, 1000)

		other.StartSend(p.ab, 2, payload(2, large))
		must(t, p.a.Space("").Flush(p.ctx, p.ab))
		for _, err := range []error{p.ab.Flush(brief(t)), other.Flush(brief(t), p.ab)} {
			is(t, err, context.DeadlineExceeded)
			equal(t, "undelivered", as[*sennit.UndeliveredError](t, err).Messages, 1)
		}
		flushed := background(func() error { return p.ab.Flush(p.ctx) })
		must(t, errOf(p.b.Space("other").Recv(p.ctx, sennit.Match{Tag: 2}, make([]byte, large))))
		must(t, <-flushed)
	})
}

func TestStats(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		must(t, p.ab.Send(p.ctx, 1, payload(1, small)))
		send := p.ab.StartSend(2, payload(2, large))
		must(t, receive(p.ctx, p.ba, 2, 2, large))
		must(t, errOf(send.Wait(p.ctx)))
		out, in := p.ab.Stats(), p.ba.Stats()
		equal(t, "sent", [3]uint64{out.MessagesSent, out.BytesSent, out.Announced}, [3]uint64{2, small + large, 1})
		equal(t, "received", [3]uint64{in.MessagesReceived, in.BytesReceived, in.MessagesSent}, [3]uint64{2, small + large, 0})
		equal(t, "transport", in.Transport, p.Transport)
		equal(t, "limit", p.b.Stats().BufferLimit, 256<<20)
		if len(out.Links) != 1 || out.Links[0].BytesSent <= small+large || in.BufferedBytes < small || out.TLS || len(out.Tried) == 0 {
			t.Fatalf("sender %+v, receiver %+v", out, in)
		}
		if p.Transport == "tcp" {
			equal(t, "remote address", out.Links[0].Remote, p.b.HostPort())
		}
	})
}

func TestAPeerOfAnotherNodeIsAnError(t *testing.T) {
	p := plain.pair(t)
	space := p.a.Space("")
	for _, peer := range []*sennit.Peer{nil, p.ba} {
		for _, err := range []error{
			space.Send(p.ctx, peer, 1, nil), space.SendSync(p.ctx, peer, 1, nil), space.SendParts(p.ctx, peer, 1),
			errOf(space.StartSend(peer, 1, nil).Wait(p.ctx)), space.Flush(p.ctx, peer),
			errOf(space.StartNotice(peer, 1, nil).Wait(p.ctx)),
		} {
			mentions(t, err, "another node")
		}
	}
	mentions(t, errOf(space.Recv(p.ctx, sennit.Match{Peer: p.ba}, nil)), "another node")
}

func TestHealthNames(t *testing.T) {
	equal(t, "names", fmt.Sprint(sennit.Alive, sennit.Stalled, sennit.Unreachable, sennit.Lost, sennit.Closed),
		"alive stalled unreachable lost closed")
}
