package proto_test

import (
	"bytes"
	"encoding/hex"
	"math/rand/v2"
	"testing"

	"github.com/sennit-go/sennit/internal/proto"
	"github.com/sennit-go/sennit/internal/testing/golden"
	"github.com/sennit-go/sennit/internal/wire"
)

// play takes an end through one entry of a transcript.
func (e *end) play(t *testing.T, pinned *golden.File, name string) {
	t.Helper()
	for _, line := range pinned.Lines(name) {
		if line[0] == '<' {
			e.stream.in.Write(golden.Hex(t, line[1:]))
		}
		if settle(e); line[0] == '>' {
			if got := e.written(t); !golden.Matches(line[1:], got) {
				t.Fatalf("%s: the session wrote %q, want\n%s\nIts error is %v", name, got, line, e.session.Err())
			}
		}
	}
}

// written gives the next frame, other than those that a session may send whenever it likes.
func (e *end) written(t *testing.T) string {
	for out := e.stream.out; out.Len() > 0; {
		var h wire.Header
		if err := h.Parse(out.Bytes()); err != nil {
			t.Fatal(err)
		}
		frame, unasked := out.Next(wire.HeaderBytes+int(h.Len)), h.Kind == wire.Credit && h.Flags == 0
		if h.Kind != wire.Ack && h.Kind != wire.Sync && !unasked {
			return hex.EncodeToString(frame)
		}
	}
	return ""
}

func TestGoldenSession(t *testing.T) {
	pinned := golden.Open(t, "session")
	start := func() (*end, *proto.Space) {
		e := newEnd(1)
		e.attach(&stream{in: new(bytes.Buffer), out: new(bytes.Buffer), room: 1 << 20, random: rand.New(rand.NewPCG(1, 1))})
		return e, e.core.Space("gradients")
	}

	e, space := start()
	send := func(name string, kind proto.Kind, tag uint64, text string) {
		op := space.StartSend(e.session, kind, tag, []byte(text), nil)
		if e.play(t, pinned, name); !op.Succeeded() {
			t.Errorf("%s: it has not succeeded: %v", name, op.Err)
		}
	}
	send("send a small message", proto.Send, 7, "hello")
	send("send an announced message", proto.SyncSend, 8, "pulled")
	e.session.StartClose()
	if e.play(t, pinned, "close"); !e.session.Gone() || e.session.Outcome() != nil {
		t.Errorf("the close has not succeeded: %v", e.session.Outcome())
	}

	e, space = start()
	receive := func(name string, tag uint64, text string) {
		buf := make([]byte, len(text))
		op := space.StartRecv(proto.Recv, proto.Selector{Session: e.session, Tag: tag}, buf, len(buf))
		if e.play(t, pinned, name); !op.Succeeded() || string(buf) != text {
			t.Errorf("%s: got %q: %v", name, buf, op.Err)
		}
	}
	receive("receive a small message", 7, "hello")
	receive("receive an announced message", 8, "pulled")
	receive("receive one that comes unasked", 9, "unasked")
}
