package proto_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"testing"

	"github.com/sennit-go/sennit/internal/proto"
)

// A holdingStream keeps what is written until the test lets it go, as a kernel may.
type holdingStream struct {
	*stream
	held bytes.Buffer
	wire *bytes.Buffer
}

func (s *holdingStream) Unsent() int    { return s.held.Len() }
func (s *holdingStream) transmit(n int) { s.wire.Write(s.held.Next(n)) }

// holdingPair gives two ends, of which the first has credit and a link that holds what it writes.
func holdingPair(random *rand.Rand) (a, b *end, link *holdingStream) {
	a, b = newEnd(2), newEnd(1)
	joinByStream(a, b, random)
	settle(a, b)
	a.link.Close()
	link = &holdingStream{wire: a.stream.out}
	link.stream = &stream{in: a.stream.in, out: &link.held, room: 100 << 10, random: random}
	a.addStream(link)
	return a, b, link
}

func TestASendCompletesOnlyOnceItsFrameIsTransmitted(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		a, b, link := holdingPair(random)
		var sends []*proto.Op
		for i := range uint64(40) {
			sends = append(sends, a.core.Space("").StartSend(a.session, proto.Send, i, contents(i, random.IntN(500)), nil))
		}
		// The receiver's answers stay unread, so no acknowledgement completes a send.
		link.in = new(bytes.Buffer)
		for done := 0; done < len(sends); {
			if !a.poll() && link.Unsent() == 0 && !a.blocked() {
				t.Fatalf("seed %d: send %d waits for nothing", seed, done)
			}
			for ; done < len(sends) && sends[done].Succeeded(); done++ {
			}
			for b.link.Poll() {
			}
			if arrived := b.received(); arrived < done {
				t.Fatalf("seed %d: %d sends have completed, and %d messages have left", seed, done, arrived)
			}
			link.transmit(random.IntN(700))
		}
	}
}

func TestASendThatIsStillHereEndsWithItsCause(t *testing.T) {
	cause := errors.New("the cause")
	for name, stop := range map[string]func(*end, *proto.Op){
		"abandoned":       func(e *end, op *proto.Op) { e.core.Abandon(op, cause) },
		"space aborted":   func(e *end, _ *proto.Op) { e.core.Space("").Shut(cause) },
		"session aborted": func(e *end, _ *proto.Op) { e.session.Abort(cause) },
	} {
		a, _, _ := holdingPair(rand.New(rand.NewPCG(1, 0)))
		op := a.core.Space("").StartSend(a.session, proto.Send, 1, contents(1, 8), nil)
		if settle(a); op.Done() || !a.blocked() || len(a.core.ListPending(nil, 10)) != 1 {
			t.Fatal("the send does not wait for its link")
		}
		if stop(a, op); !op.Done() || op.Err != cause || a.core.PendingCount() != 0 || a.core.Load() != 0 {
			t.Errorf("%s: done is %v, with %v", name, op.Done(), op.Err)
		}
	}
}
