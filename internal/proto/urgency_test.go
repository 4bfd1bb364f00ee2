package proto_test

import (
	"testing"

	"github.com/sennit-go/sennit/internal/proto"
	"github.com/sennit-go/sennit/internal/wire"
)

type ignorer struct{}

func (ignorer) Fire() {}

func TestOnlyAFewSmallReceivesThatNobodyAwaitsAreNotUrgent(t *testing.T) {
	const large = wire.MaxEagerBytes + 1
	for name, c := range map[string]struct {
		kind                    proto.Kind
		count, bytes            int
		awaited, seldom, urgent bool
	}{
		"a few":               {kind: proto.Recv, count: 20, bytes: 100},
		"the longest":         {kind: proto.Recv, count: 1, bytes: wire.MaxEagerBytes},
		"two of those":        {kind: proto.Recv, count: 2, bytes: wire.MaxEagerBytes, urgent: true},
		"many empty ones":     {kind: proto.Recv, count: 200, urgent: true},
		"a large one":         {kind: proto.Recv, count: 1, bytes: large, urgent: true},
		"a probe":             {kind: proto.Peek, count: 1, urgent: true},
		"awaited":             {kind: proto.Recv, count: 1, awaited: true, urgent: true},
		"a seldom listener":   {kind: proto.Recv, count: 1, bytes: large, awaited: true, seldom: true},
		"a seldom one's peek": {kind: proto.Peek, count: 1, seldom: true},
	} {
		t.Run(name, func(t *testing.T) {
			a, b := meet(nil)
			space := b.core.Space("")
			space.Seldom = c.seldom
			for _, ending := range []string{"cancelled", "matched", "matched again"} {
				var ops []*proto.Op
				for range c.count {
					var op *proto.Op
					buf := make([]byte, c.bytes)
					if ending == "matched again" && c.kind == proto.Recv {
						op = space.TryPost(b.session, 1, buf)
					}
					if op == nil {
						op = space.StartRecv(c.kind, proto.Selector{Session: b.session, Tag: 1}, buf, len(buf))
					}
					if ops = append(ops, op); c.awaited {
						b.core.Attach(op, ignorer{})
					}
				}
				if b.core.Urgent() != c.urgent || b.core.Patience() < 0 != c.urgent {
					t.Errorf("before they are %s, urgent is %v and patience %d", ending, b.core.Urgent(), b.core.Patience())
				}
				for _, op := range ops {
					if ending == "cancelled" {
						b.core.Cancel(op)
					} else {
						a.core.Space("").StartSend(a.session, proto.Send, 1, contents(0, c.bytes), nil)
					}
				}
				settle(a, b)
				for _, op := range ops {
					b.core.Free(op)
				}
				if a.core.Load() != 0 || b.core.Load() != 0 {
					t.Errorf("once they are %s, the loads are %d and %d", ending, a.core.Load(), b.core.Load())
				}
				if c.kind == proto.Peek && ending != "cancelled" {
					break // its message is still there
				}
			}
		})
	}
}

func TestASmallReceiveIsUrgentOnceItPullsItsMessage(t *testing.T) {
	a, b := meet(nil)
	send := a.core.Space("").StartSend(a.session, proto.SyncSend, 1, contents(0, 8), nil)
	if settle(a, b); !a.core.Urgent() || b.core.Urgent() {
		t.Errorf("with a message announced, urgent is %v at the sender and %v at the receiver", a.core.Urgent(), b.core.Urgent())
	}
	b.core.Space("").StartRecv(proto.Recv, proto.Selector{Session: b.session, Tag: 1}, make([]byte, 8), 8)
	if !b.core.Urgent() {
		t.Error("a receive that its sender waits for is not urgent")
	}
	if settle(a, b); !send.Succeeded() || a.core.Load() != 0 || b.core.Load() != 0 {
		t.Errorf("the send ended with %+v, and the loads are %d and %d", send.Result, a.core.Load(), b.core.Load())
	}
}

func TestAStallIsCountedOnlyWhenASenderWaits(t *testing.T) {
	a, b := meet(nil)
	for i, c := range []struct {
		kind  proto.Kind
		stall bool
	}{{proto.Send, true}, {proto.Send, false}, {proto.SyncSend, true}} { // the first has to ask for credit
		before := b.core.Stalls()
		send := a.core.Space("other").StartSend(a.session, c.kind, 1, contents(0, 8), nil)
		settle(a, b)
		b.core.Space("other").StartRecv(proto.Recv, proto.Selector{Session: b.session, Tag: 1}, make([]byte, 8), 8)
		if settle(a, b); !send.Succeeded() || b.core.Stalls() > before != c.stall {
			t.Errorf("send %d ended with %+v after %d stalls", i, send.Result, b.core.Stalls()-before)
		}
	}
}
