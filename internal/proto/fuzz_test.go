package proto_test

import (
	"bytes"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sennit-go/sennit/internal/errs"
	"github.com/sennit-go/sennit/internal/proto"
	"github.com/sennit-go/sennit/internal/wire"
)

func frame(h wire.Header, words ...uint64) []byte {
	payload := make([]byte, 8*len(words))
	for i, word := range words {
		wire.PutWord(payload, i, word)
	}
	h.Len = uint32(len(payload))
	return append(h.Append(nil), payload...)
}

// A listener is an end whose peer is a script. It has a receive for tag 1, of 16 bytes, and sends
// that wait for credit.
type listener struct {
	*end
	ops    []*proto.Op
	memory []byte // the receive's buffer, between guards
}

func newListener() *listener { return listenOn(newEnd(1)) }

// newFullListener has no slot to spare, so that its flow is blocked after one message.
func newFullListener() *listener { return listenOn(newEndWith(1, 0)) }

func listenOn(e *end) *listener {
	l := &listener{end: e, memory: make([]byte, 48)}
	l.attach(&stream{in: new(bytes.Buffer), out: new(bytes.Buffer), room: math.MaxInt, random: rand.New(rand.NewPCG(1, 2))})
	space := l.core.Space("")
	l.ops = []*proto.Op{
		space.StartRecv(proto.Recv, proto.Selector{Session: l.session, Tag: 1}, l.memory[16:32], 16),
		space.StartSend(l.session, proto.SyncSend, 1, contents(0, 100), nil),
		space.StartSend(l.session, proto.Send, 1, contents(0, 100), nil),
		l.session.StartFlush(nil),
	}
	settle(l.end) // it has now sent frames 1 and 2: Credit and Want
	return l
}

func (l *listener) hear(frames ...[]byte) {
	for _, f := range frames {
		l.stream.in.Write(f)
		settle(l.end)
	}
}

func breaches() map[string][][]byte {
	announce := frame(wire.Header{Kind: wire.Announce, Seq: 1, Tag: 1}, 16)
	var flood [][]byte
	for i := range uint64(4097) {
		flood = append(flood, frame(wire.Header{Kind: wire.Eager, Seq: i + 1, Tag: 2}))
	}
	return map[string][][]byte{
		"unknown frame kind":       {make([]byte, wire.HeaderBytes)},
		"frame 2 after frame 0":    {frame(wire.Header{Kind: wire.Sync, Seq: 2})},
		"never sent":               {frame(wire.Header{Kind: wire.Ack, Seq: 99})},
		"where it has no credit":   {frame(wire.Header{Kind: wire.Eager, Seq: 1, Space: 5})},
		"announced a message of":   {frame(wire.Header{Kind: wire.Announce, Seq: 1}, 1<<63)},
		"impossible amount":        {frame(wire.Header{Kind: wire.Credit, Seq: 1}, 1<<40, 1)},
		"credit that it never had": {frame(wire.Header{Kind: wire.Return, Seq: 1}, 1<<40, 1)},
		"beyond the end":           {announce, frame(wire.Header{Kind: wire.Data, Seq: 3, Space: 1, Tag: 9}, 1)},
		"the end of its message":   {announce, frame(wire.Header{Kind: wire.Data, Seq: 3, Space: 1, Tag: math.MaxUint64 - 3}, 1)},
		"without credit":           flood,
		"that was not sought":      {frame(wire.Header{Kind: wire.Found, Seq: 1, Tag: 1}, 16)},
		"that was not early":       {announce, frame(wire.Header{Kind: wire.Place, Seq: 2, Tag: 1})},
	}
}

func TestABreachEndsTheSession(t *testing.T) {
	for reason, frames := range breaches() {
		t.Run(reason, func(t *testing.T) {
			l := newListener()
			l.hear(frames...)
			if err := l.session.Err(); !errors.Is(err, errs.ErrPeerLost) || !strings.Contains(err.Error(), reason) {
				t.Fatalf("the session's error is %v", err)
			}
			l.checkEnd(t)
		})
	}
}

func TestTheOtherSideIsToldOfABreach(t *testing.T) {
	p := newPair(t, 1, proto.LeastBufferBytes)
	p.settle()
	p.to.stream.in.Write(make([]byte, wire.HeaderBytes))
	p.to.stream.whole = true
	p.settle()
	if err := p.from.session.Err(); !errors.Is(err, errs.ErrPeerLost) || !strings.Contains(err.Error(), "broke the protocol") || strings.Contains(err.Error(), "SENNIT_") {
		t.Errorf("the other side's error is %v", err)
	}
}

func TestANodesOwnFramesNeverCountAgainstAPeer(t *testing.T) {
	p := newPair(t, 1, roomyBytes)
	var sends []*proto.Op
	for range 200_000 {
		sends = append(sends, p.out.StartSend(p.from.session, proto.SyncSend, 1, nil, nil))
	}
	p.settle()
	for _, op := range sends { // more Withdraws than the sender's budget and log together
		p.from.core.Abandon(op, errAbandoned)
	}
	p.to.session.SayDialed()
	p.to.poll()
	if p.settle(); p.from.session.Err() != nil || p.to.session.Buffered() > 8<<20 {
		t.Errorf("the error is %v, and %d bytes are buffered", p.from.session.Err(), p.to.session.Buffered())
	}
}

func (l *listener) checkEnd(t *testing.T) {
	l.session.DropMessages()
	if slices.ContainsFunc(l.ops, func(op *proto.Op) bool { return !op.Done() }) || l.core.PendingCount() != 0 || l.core.Load() != 0 {
		t.Error("an operation has outlived its session")
	}
	if l.ended != 1 || l.gone != 1 || l.core.Buffered() != 0 {
		t.Errorf("ended %d times, gone %d times, %d bytes buffered", l.ended, l.gone, l.core.Buffered())
	}
	if clear(l.memory[16:32]); !bytes.Equal(l.memory, make([]byte, len(l.memory))) {
		t.Error("memory beside a receive's buffer was written to")
	}
}

func TestDataMayComeInAnyOrderAndTwice(t *testing.T) {
	l := newListener()
	data := func(offset, word uint64) []byte {
		return frame(wire.Header{Kind: wire.Data, Seq: 3, Space: 1, Tag: offset}, word)
	}
	l.hear(frame(wire.Header{Kind: wire.Announce, Seq: 1, Tag: 1}, 16), data(8, 22), data(8, 22))
	if l.ops[0].Done() {
		t.Fatal("half a message, twice, completed its receive")
	}
	l.hear(data(0, 11), data(0, 33))
	if buf := l.memory[16:]; !l.ops[0].Done() || l.ops[0].Err != nil || wire.Word(buf, 0) != 11 || wire.Word(buf, 1) != 22 {
		t.Fatalf("got %+v and % x", l.ops[0].Result, buf[:16])
	}
}

func (l *listener) survive(t *testing.T, frames ...[]byte) {
	l.hear(frames...)
	l.session.Tick()
	if held := l.core.Buffered(); held > proto.LeastBufferBytes {
		t.Errorf("%d bytes are buffered", held)
	}
	l.stream.broken = true
	settle(l.end)
	l.session.Abort(errs.ErrPeerLost)
	l.checkEnd(t)
}

func FuzzSessionBytes(f *testing.F) {
	for _, frames := range breaches() {
		f.Add(bytes.Join(frames[:min(len(frames), 3)], nil))
	}
	f.Add(slices.Concat(frame(wire.Header{Kind: wire.Eager, Seq: 1, Tag: 1}, 7), frame(wire.Header{Kind: wire.Bye, Seq: 2}), frame(wire.Header{Kind: wire.End})))
	f.Fuzz(func(t *testing.T, input []byte) { newListener().survive(t, input) })
}

// Random bytes seldom get past the first header, so here each five make a frame that parses.
func FuzzSessionFrames(f *testing.F) {
	f.Add([]byte{byte(wire.Credit), 1, 0, 0, 200, byte(wire.Pull), 0, 0, 3, 0, byte(wire.Done), 0, 0, 3, 0, byte(wire.Bye), 0, 0, 0, 0})
	f.Add([]byte{byte(wire.Announce), 0, 0, 1, 16, byte(wire.Data), 0, 1, 0, 3, byte(wire.Withdraw), 0, 0, 1, 0, byte(wire.Shut), 0, 0, 0, 0})
	f.Add([]byte{byte(wire.Seek), 0, 0, 1, 0, byte(wire.Scan), 1, 0, 0, 0, byte(wire.Credit), 1, 0, 0, 1, byte(wire.Decline), 0, 0, 3, 0})
	f.Add([]byte{
		byte(wire.Want), 0, 0, 0, 9, byte(wire.Announce), 0, 0, 2, 9, byte(wire.Want), 0, 0, 0, 9,
		byte(wire.Tags), 0, 0, 4, 1, byte(wire.Found), 0, 0, 1, 9, byte(wire.Place), 0, 0, 5, 0,
	})
	f.Fuzz(func(t *testing.T, script []byte) {
		var frames [][]byte
		var seq uint64
		for ; len(script) >= 5; script = script[5:] {
			value := uint64(script[4])
			h := wire.Header{Kind: wire.Kind(script[0] % 32), Flags: wire.Flags(script[1] % 8), Seq: value, Space: uint64(script[2]), Tag: uint64(script[3])}
			if h.Kind.Sequenced() {
				seq++
				h.Seq = seq
			}
			words := map[wire.Kind]int{wire.Eager: 1, wire.Announce: 1, wire.Data: 1, wire.Want: 2, wire.Credit: 2, wire.Return: 2, wire.Seek: 1, wire.Found: 1, wire.Tags: 2}[h.Kind]
			frames = append(frames, frame(h, []uint64{value, value}[:words]...))
		}
		newListener().survive(t, frames...)
		newFullListener().survive(t, frames...)
	})
}
