package proto_test

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/sennit-go/sennit/internal/proto"
	"github.com/sennit-go/sennit/internal/wire"
)

// A sealingStream takes one byte more than it reports of a short write, as an encrypted socket does.
type sealingStream struct {
	*stream
	most int // that a write reports
	owed int
}

func (s *sealingStream) Write(bufs [][]byte) (int, error) {
	all := bytes.Join(bufs, nil)
	n := min(len(all), s.most)
	taken := min(len(all), n+1)
	s.out.Write(all[s.owed:taken])
	s.owed = taken - n
	return n, nil
}

func TestAnAckDoesNotCutIntoAShortWrite(t *testing.T) {
	const size, messages = 100, 40
	a, b := newEnd(2), newEnd(1)
	joinByStream(a, b, rand.New(rand.NewPCG(1, 0)))
	settle(a, b)
	a.link.Close()
	// The first write is of an Ack and one message, so it ends between two frames.
	link := &sealingStream{stream: a.stream, most: 2*wire.HeaderBytes + size}
	a.addStream(link)
	var receives []*proto.Op
	for i := range uint64(messages) {
		a.core.Space("").StartSend(a.session, proto.Send, i, contents(i, size), nil)
		receives = append(receives, b.core.Space("").StartRecv(proto.Recv, proto.Selector{Tag: i}, make([]byte, size), size))
	}
	for range 2 * messages {
		b.core.Space("").StartSend(b.session, proto.Send, 0, nil, nil)
	}
	b.session.Probe() // so that a has another Ack to write
	b.stream.whole, a.stream.whole = true, true
	b.core.Flush()
	settle(a, b)
	for i, op := range receives {
		if !op.Succeeded() || op.Len != size {
			t.Fatalf("message %d has not arrived: %v", i, b.session.Err())
		}
	}
}
