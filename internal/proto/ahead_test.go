package proto_test

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/sennit-go/sennit/internal/proto"
)

const aheadSize = 70 << 10 // announced, and within a stream's room

type transfer struct {
	*testing.T
	a, b       *end
	number     uint64
	send, recv *proto.Op
	buf        []byte
}

// awaitedOnce gives two ends after a message whose receive came first.
func awaitedOnce(t *testing.T) *transfer {
	x := &transfer{T: t, a: newEnd(2), b: newEnd(1)}
	joinByStream(x.a, x.b, rand.New(rand.NewPCG(1, 2)))
	x.post()
	x.start()
	x.finish()
	return x
}

func (x *transfer) post() {
	x.buf = make([]byte, aheadSize)
	x.recv = x.b.core.Space("").StartRecv(proto.Recv, proto.Selector{Session: x.b.session}, x.buf, aheadSize)
}

// start writes all that the sender will before it hears from the receiver, and gives how much.
func (x *transfer) start() (written int) {
	x.number++
	x.send = x.a.core.Space("").StartSend(x.a.session, proto.Send, 0, contents(x.number, aheadSize), nil)
	settle(x.a)
	return x.a.stream.out.Len()
}

func (x *transfer) finish() {
	x.Helper()
	settle(x.a, x.b)
	if !x.send.Succeeded() || !x.recv.Succeeded() || !bytes.Equal(x.buf, contents(x.number, aheadSize)) {
		x.Fatalf("message %d: sent %v, received %v", x.number, x.send.Succeeded(), x.recv.Succeeded())
	}
}

func TestDataGoesAheadOnlyWhileReceivesComeFirst(t *testing.T) {
	x := awaitedOnce(t)
	for i, step := range []struct{ late, ahead bool }{{false, true}, {true, true}, {true, false}, {false, false}, {false, true}} {
		if !step.late {
			x.post()
		}
		if ahead := x.start() > aheadSize; ahead != step.ahead {
			t.Fatalf("step %d: the data went ahead: %v", i, ahead)
		}
		if settle(x.b); step.late {
			x.post()
		} else if x.recv.Done() != step.ahead {
			t.Fatalf("step %d: received with no round trip: %v", i, x.recv.Done())
		}
		x.finish()
	}
}

func TestDataThatOvertakesItsAnnouncementIsPulledAgain(t *testing.T) {
	x := awaitedOnce(t)
	firstA, firstB := *x.a, *x.b
	joinByStream(x.a, x.b, rand.New(rand.NewPCG(3, 4)))
	x.post()
	if x.start() == 0 {
		t.Fatal("nothing went on the second link")
	}
	settle(x.a, x.b) // the second link alone, which does not carry the announcement
	settle(&firstA, &firstB, x.a, x.b)
	x.finish()
}
