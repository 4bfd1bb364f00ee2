package proto_test

import (
	"errors"
	"testing"

	"github.com/sennit-go/sennit/internal/errs"
	"github.com/sennit-go/sennit/internal/proto"
)

const (
	anyTag     = ^uint64(0)
	largeBytes = 1 << 20
)

// sendAroundAGap sends, by tag and size: (4, 1), (4, large), (4, 3), (5, 4), (9, 5).
func (p *pair) sendAroundAGap() {
	p.send(4, 1)
	p.send(4, largeBytes)
	p.send(4, 3)
	p.send(5, 4)
	p.send(9, 5)
	p.settle()
	p.wantSize(p.start(proto.Recv, p.named(4, 0)), 1)
}

func (p *pair) wantSize(op *proto.Op, size int) {
	p.Helper()
	if !op.Succeeded() || op.Len != size {
		p.Fatalf("done: %v, with %+v; want %d bytes", op.Done(), op.Result, size)
	}
}

func (p *pair) wantGap(op *proto.Op, cause error) {
	p.Helper()
	if !errors.Is(op.Err, cause) || op.Session != p.to.session {
		p.Fatalf("done: %v, with %+v; want %v", op.Done(), op.Result, cause)
	}
}

func (p *pair) wantNothing(op *proto.Op) {
	p.Helper()
	if op.Done() {
		p.Fatalf("got %+v", op.Result)
	}
	p.to.core.Abandon(op, errAbandoned)
}

func (p *pair) crash() { p.to.session.Abort(&errs.LostError{Cause: errors.New("killed")}) }

func (p *pair) pullLarge() *proto.Op {
	op := p.in.StartRecv(proto.Recv, p.named(4, 0), make([]byte, largeBytes), largeBytes)
	p.to.poll()
	p.from.poll()
	p.to.poll()
	return op
}

func TestNoReceiveGetsPastAGap(t *testing.T) {
	for name, way := range map[string]struct {
		cause error
		told  bool // a receive from any peer has nothing to learn
		open  func(*pair)
	}{
		"crash":               {errs.ErrPeerLost, false, (*pair).crash},
		"abort":               {errs.ErrPeerLost, false, func(p *pair) { p.from.session.Abort(errs.ErrClosed); p.drainWrites() }},
		"space aborted":       {errs.ErrPeerClosed, false, func(p *pair) { p.out.Shut(errs.ErrClosed); p.settle() }},
		"close that gives up": {errs.ErrPeerClosed, false, func(p *pair) { p.from.session.StopWaiting(errAbandoned); p.drainWrites() }},
		"closed here":         {errs.ErrClosed, true, func(p *pair) { p.to.session.StartClose(); p.settle() }},
		"half moved":          {errs.ErrPeerLost, true, func(p *pair) { op := p.pullLarge(); p.crash(); p.wantGap(op, errs.ErrPeerLost) }},
		"put back":            {errs.ErrPeerLost, false, func(p *pair) { p.to.core.Abandon(p.pullLarge(), errAbandoned); p.crash() }},
		"claimed": {errs.ErrPeerLost, true, func(p *pair) {
			claim := p.in.StartRecv(proto.Claim, p.named(4, 0), nil, largeBytes)
			p.crash()
			p.wantGap(p.to.core.Receive(claim.Claimed(), make([]byte, largeBytes)), errs.ErrPeerLost)
		}},
	} {
		for _, kind := range []proto.Kind{proto.Recv, proto.Peek, proto.Claim} {
			for _, ignore := range []uint64{0, 1, anyTag} {
				t.Run(name, func(t *testing.T) {
					p := newPair(t, 0, roomyBytes)
					p.sendAroundAGap()
					way.open(p)
					for range 2 {
						p.wantGap(p.start(kind, p.named(4, ignore)), way.cause)
					}
					if !way.told {
						p.wantGap(p.start(kind, proto.Selector{Tag: 4, Ignore: ignore}), way.cause)
					}
					p.wantNothing(p.start(kind, proto.Selector{Tag: 4, Ignore: ignore}))
					p.wantSize(p.start(proto.Recv, proto.Selector{Tag: 5}), 4)
					p.wantSize(p.start(proto.Recv, p.named(8, 1)), 5)
					if held := p.to.session.Buffered(); held != 0 {
						t.Errorf("%d bytes are still buffered", held)
					}
				})
			}
		}
	}
}

func (p *pair) drainWrites() {
	for p.to.poll() {
	}
}

func TestAReceiveFromAnyPeerGoesOnToOtherPeers(t *testing.T) {
	p := newPair(t, 0, roomyBytes)
	p.sendAroundAGap()
	p.crash()
	other, toOther := newEnd(3), &end{core: p.to.core}
	toOther.session = p.to.core.NewSession([16]byte{3}, toOther)
	joinByRing(other, toOther)
	other.core.Space("").StartSend(other.session, proto.Send, 4, contents(0, 7), nil)
	settle(other, toOther)
	p.wantGap(p.start(proto.Recv, proto.Selector{Ignore: anyTag}), errs.ErrPeerLost)
	p.wantSize(p.start(proto.Recv, proto.Selector{Ignore: anyTag}), 7)
	p.wantNothing(p.start(proto.Recv, proto.Selector{Ignore: anyTag}))
}

func TestAWithdrawnMessageLeavesNoGap(t *testing.T) {
	eachLink(t, roomyBytes, func(p *pair) {
		large := p.send(4, largeBytes)
		p.send(4, 3)
		p.settle()
		p.from.core.Abandon(large, errAbandoned)
		p.settle()
		p.crash()
		p.wantSize(p.start(proto.Recv, proto.Selector{Tag: 4}), 3)
	})
}

func TestAMessageThatArrivesAfterARefusalIsPastAGap(t *testing.T) {
	eachLink(t, roomyBytes, func(p *pair) {
		p.in.StartSend(p.to.session, proto.SyncSend, 0, nil, nil) // which keeps the close waiting
		p.to.session.StartClose()
		p.send(4, largeBytes)
		p.settle()
		wildcard, other := p.start(proto.Recv, proto.Selector{Tag: 4}), p.start(proto.Recv, p.named(5, 0))
		p.send(4, 3)
		p.send(5, 4)
		p.settle()
		p.wantGap(wildcard, errs.ErrClosed)
		p.wantSize(other, 4)
	})
}

func TestDroppingAPeersMessagesDropsItsGaps(t *testing.T) {
	p := newPair(t, 0, roomyBytes)
	p.sendAroundAGap()
	p.crash()
	p.to.session.DropMessages()
	p.wantNothing(p.start(proto.Recv, proto.Selector{Ignore: anyTag}))
}

func TestAMessageFoundEarlyHidesNoneThatWereSentBeforeIt(t *testing.T) {
	hidesNone(t, (*pair).crash, errs.ErrPeerLost)
	hidesNone(t, func(p *pair) { p.to.session.StartClose(); p.settle() }, errs.ErrClosed)
}

func hidesNone(t *testing.T, end func(*pair), cause error) {
	eachLink(t, fewSlotsBytes, func(p *pair) {
		for range 200 {
			p.send(1, 0)
		}
		p.send(2, 7)
		peek := p.start(proto.Peek, p.named(2, 0))
		p.settle()
		p.wantSize(peek, 7)
		first := p.to.received()
		for range first {
			p.wantSize(p.start(proto.Recv, p.named(1, 0)), 0)
		}
		p.settle()
		later := p.to.received() - first
		if end(p); later == 0 {
			p.Fatal("nothing came after the message that was found")
		}
		for range later {
			p.wantSize(p.start(proto.Recv, p.named(0, anyTag)), 0)
		}
		p.wantGap(p.start(proto.Recv, p.named(0, anyTag)), cause)
	})
}
