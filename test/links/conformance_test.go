package links

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"github.com/sennit-go/sennit/internal/errs"
	"github.com/sennit-go/sennit/internal/proto"
	"github.com/sennit-go/sennit/internal/testing/testkit"
)

// The conformance suite: what the protocol may ask of any link.

const largeBytes = 4 << 20

var (
	errTestOver  = errors.New("the test is over")
	errAbandoned = errors.New("abandoned")
)

// A transfer is a send and its receive.
type transfer struct {
	send, recv *proto.Op
	want, got  []byte
}

func startTransfer(from, to *side, number, size int) transfer {
	t := transfer{want: pattern(number, size), got: make([]byte, size)}
	t.recv = to.recvEither(number%4 == 3, t.got)
	switch {
	case number%3 == 2:
		t.send = from.send(1, nil, slices.Collect(slices.Chunk(t.want, 1+size/70))...)
	case number%5 == 3 && size > 2<<10:
		t.send = from.sendEither(true, t.want)
	default:
		t.send = from.send(1, t.want)
	}
	return t
}

// plainOrPacked gives the number of a transfer that has a packer at both ends for every other seed, and else at neither.
func (p *pair) plainOrPacked() int { return int(p.seed%2) * 3 }

func (s *side) sendEither(packed bool, buf []byte) *proto.Op {
	if packed {
		return s.space.StartPackedSend(s.session, 1, testkit.Packer(buf), len(buf))
	}
	return s.send(1, buf)
}

func (s *side) recvEither(packed bool, buf []byte) *proto.Op {
	if packed {
		return s.space.StartPackedRecv(proto.Selector{Session: s.session, Tag: 1}, testkit.Packer(buf), len(buf))
	}
	return s.recv(1, buf)
}

func (p *pair) wantDelivered(transfers ...transfer) {
	p.Helper()
	for i, t := range transfers {
		if !t.send.Succeeded() || !t.recv.Succeeded() || t.recv.Len != len(t.want) || !bytes.Equal(t.got, t.want) {
			p.Fatalf("message %d, of %d bytes: sent %v (%v), received %v (%v)", i, len(t.want), t.send.Done(), t.send.Err, t.recv.Done(), t.recv.Err)
		}
	}
}

func TestConformanceMessagesArriveOnceAndInOrder(t *testing.T) {
	sizes := []int{0, 1, 24, 25, 300, 2 << 10, 16 << 10, 16<<10 + 1, 64 << 10, 64<<10 + 1, 300 << 10}
	eachKind(t, 10, func(p *pair) {
		var transfers []transfer
		for number := range 150 {
			from := p.random.IntN(2)
			transfers = append(transfers, startTransfer(p.sides()[from], p.sides()[1-from], number, sizes[p.random.IntN(len(sizes))]))
			for range p.random.IntN(12) {
				p.sides()[p.random.IntN(2)].step()
			}
		}
		p.settle()
		p.wantDelivered(transfers...)
	})
}

func TestConformanceASenderThatFindsNoRoomIsWoken(t *testing.T) {
	eachKind(t, 1, func(p *pair) {
		var transfers []transfer
		for number := range 2000 {
			transfers = append(transfers, startTransfer(p.a, p.b, number, 2<<10))
		}
		if p.run(p.a); transfers[len(transfers)-1].send.Done() {
			p.Fatal("the link took everything")
		}
		p.settle()
		p.wantDelivered(transfers...)
	})
}

func TestConformanceBulkDataGoesThroughMoves(t *testing.T) {
	eachKind(t, 2, func(p *pair) {
		transfer := startTransfer(p.a, p.b, p.plainOrPacked(), largeBytes)
		p.settle()
		p.wantDelivered(transfer)
		for _, s := range p.sides() {
			moved := 0
			for _, h := range s.hosts {
				moved += h.movedBytes
			}
			// A stream may bring the start of a range together with its header.
			if moved < largeBytes*2/3 && (s == p.b || !p.oneSided) {
				p.Errorf("only %d of %d bytes moved outside the lock", moved, largeBytes)
			}
		}
	})
}

func TestConformanceFramesWaitForAMove(t *testing.T) {
	eachKind(t, 6, func(p *pair) {
		large := startTransfer(p.a, p.b, 0, largeBytes)
		mover := p.random.IntN(2)
		p.runUntilMoving(p.sides()[mover], p.random.IntN(8))
		small := transfer{want: pattern(1, 8), got: make([]byte, 8)}
		small.send, small.recv = p.sides()[mover].send(2, small.want), p.sides()[1-mover].recv(2, small.got)
		ping := p.sides()[mover].session.StartPing()
		for busy := true; busy && !small.recv.Done(); {
			busy = p.a.step()
			busy = p.b.step() || busy
		}
		if large.recv.Done() {
			p.Error("a small message waited for a large one")
		}
		p.settle()
		if p.wantDelivered(large, small); !ping.Succeeded() {
			p.Error("a ping was not answered")
		}
	})
}

func TestConformanceACancelledReceiveDrains(t *testing.T) {
	eachKind(t, 8, func(p *pair) {
		transfer := startTransfer(p.a, p.b, p.plainOrPacked(), largeBytes)
		p.runUntilMoving(p.b, p.random.IntN(8))
		if p.b.core.Abandon(transfer.recv, errAbandoned); transfer.recv.Err != errAbandoned {
			p.Fatalf("the receive gave %v", transfer.recv.Err)
		}
		abandoned := transfer.got
		clear(abandoned)
		transfer.got = make([]byte, largeBytes)
		transfer.recv = p.b.recv(1, transfer.got)
		p.settle()
		if p.wantDelivered(transfer); bytes.Count(abandoned, []byte{0}) != largeBytes {
			p.Error("the buffer was written to after its receive was abandoned")
		}
	})
}

func TestConformanceACancelledSendDrains(t *testing.T) {
	eachKind(t, 8, func(p *pair) {
		buf, got := bytes.Repeat([]byte{1}, largeBytes), make([]byte, largeBytes)
		send, recv := p.a.sendEither(p.seed%2 == 1, buf), p.b.recv(1, got)
		p.runUntilMoving(p.a, p.random.IntN(8))
		p.a.core.Abandon(send, errAbandoned)
		copy(buf, bytes.Repeat([]byte{2}, largeBytes))
		next := startTransfer(p.a, p.b, 0, 100<<10)
		p.settle()
		if p.wantDelivered(next); !errors.Is(recv.Err, errs.ErrWithdrawn) || slices.Contains(got, 2) {
			p.Errorf("the receive gave %v, or the buffer was read after its send was abandoned", recv.Err)
		}
	})
}

func TestConformanceAnAbortDrainsAndClosesEveryLink(t *testing.T) {
	eachKind(t, 8, func(p *pair) {
		transfer := startTransfer(p.a, p.b, 0, largeBytes)
		s := p.sides()[p.random.IntN(2)]
		p.runUntilMoving(s, p.random.IntN(8))
		s.session.Abort(errAbandoned)
		for _, h := range s.hosts {
			if !h.closed || h.claimed && !h.moved {
				p.Fatalf("a link is left: %+v", h)
			}
		}
		if p.settle(); s.core.PendingCount() != 0 || s.core.Urgent() || s.core.Buffered() != 0 || transfer.recv.Succeeded() {
			p.Errorf("an operation is left, or %d bytes", s.core.Buffered())
		}
	})
}

func TestConformanceWhatWasSentOutlivesItsSender(t *testing.T) {
	eachKind(t, 1, func(p *pair) {
		var transfers []transfer
		for number := range 100 {
			transfers = append(transfers, startTransfer(p.a, p.b, number, 100))
		}
		p.run(p.a) // and never again
		for _, h := range p.b.hosts {
			h.conn.Drain()
		}
		p.wantDelivered(transfers...)
	})
}

func TestConformanceADrainFinishesAMove(t *testing.T) {
	eachKind(t, 8, func(p *pair) {
		transfer := startTransfer(p.a, p.b, 0, largeBytes)
		s := p.sides()[p.random.IntN(2)]
		p.runUntilMoving(s, p.random.IntN(8))
		for _, h := range s.hosts {
			h.conn.Drain()
		}
		p.settle()
		p.wantDelivered(transfer)
	})
}

func TestConformanceThePeerHearsOfAnAbort(t *testing.T) {
	eachKind(t, 1, func(p *pair) {
		transfer := startTransfer(p.a, p.b, 0, 100)
		p.run(p.a)
		p.a.session.Abort(errAbandoned)
		p.settle()
		if p.wantDelivered(transfer); !errors.Is(p.b.session.Err(), errs.ErrPeerLost) || !p.b.session.Gone() {
			p.Errorf("the peer has %v", p.b.session.Err())
		}
	})
}

func TestConformanceCloseLosesNothing(t *testing.T) {
	eachKind(t, 4, func(p *pair) {
		var transfers []transfer
		for number := range 60 {
			transfers = append(transfers, startTransfer(p.a, p.b, number, 1<<p.random.IntN(20)))
		}
		flush := p.a.session.StartFlush(nil)
		p.a.session.StartClose()
		p.settle()
		p.wantDelivered(transfers...)
		for _, s := range p.sides() {
			if !flush.Succeeded() || !s.session.Gone() || s.session.Outcome() != nil || !errors.Is(s.session.Err(), errs.ErrPeerClosed) || s.core.Buffered() != 0 {
				p.Errorf("gone is %v, with %v and %v, and %d bytes", s.session.Gone(), s.session.Err(), s.session.Outcome(), s.core.Buffered())
			}
		}
	})
}

func TestConformanceATickHearsTraffic(t *testing.T) {
	eachKind(t, 1, func(p *pair) {
		p.b.session.Tick()
		if p.b.session.Tick() {
			p.Error("it heard a peer that had done nothing")
		}
		startTransfer(p.a, p.b, 0, 8)
		if p.settle(); !p.b.session.Tick() {
			p.Error("it did not hear a message")
		}
	})
}
