package stream

import (
	"github.com/sennit-go/sennit/internal/evented"
	"github.com/sennit-go/sennit/internal/node"
)

// On one host, a side that has sent kindInvite may be handed a part as a buffer. The buffer goes first, then a
// kindAttach for it, and last the message, whose table has that part as empty.

// attachments are the buffers of one message.
type attachments struct {
	buffers []*node.Buffer // by part, up to the last that has one
	bytes   int
}

func (a *attachments) release() {
	for _, b := range a.buffers {
		if b != nil {
			b.Release()
		}
	}
	*a = attachments{}
}

// fit reports whether a table has an empty part for each buffer.
func (a *attachments) fit(table []byte) bool {
	c := decoder{rest: table}
	if c.partCount() < len(a.buffers) || c.marked {
		return false
	}
	for _, b := range a.buffers {
		if n, _ := c.part(); b != nil && n > 0 {
			return false
		}
	}
	return true
}

// withAttached gives what a message costs with its buffers. They count up to the whole window, so one of any size can go.
func (l limits) withAttached(cost, attachedBytes int) int {
	return max(cost, min(cost+attachedBytes, l.windowBytes))
}

// attach hands over those of a message's buffers that can go at once. It gives the parts that are left, and the bytes that have gone.
func (s *Stream) attach(message evented.Message) (rest [][]byte, bytes int) {
	if message.Buffers == nil {
		return message.Parts, 0
	}
	m := s.mux
	rest = append(rest, message.Parts...)
	for i, b := range message.Buffers {
		if b != nil && (*node.Space)(m.endpoint.space).TryGive((*node.Peer)(m.peer), uint64(tagBuffer), b) {
			m.sendControl(kindAttach, s.id, numbers(uint64(i)))
			rest[i], bytes = nil, bytes+len(rest[i])
		}
	}
	return rest, bytes
}

func (m *mux) takeBuffer() *node.Buffer {
	b, _ := (*node.Space)(m.endpoint.space).TakeGiven(node.Match{Peer: (*node.Peer)(m.peer), Tag: uint64(tagBuffer)})
	return b
}

// onAttach takes the buffer even if the stream has ended, and so is nil.
func (m *mux) onAttach(s *Stream, body decoder) error {
	b := m.takeBuffer()
	if b == nil {
		if err := m.peer.Err(); err != nil { // which may have dropped it
			return err
		}
		return violation("attached a buffer that it had not given")
	}
	if s == nil {
		b.Release()
		return nil
	}
	a := &s.attached
	part := body.within(len(a.buffers), MaxParts-1)
	if body.bad || len(body.rest) > 0 || !s.takesBuffers || b.ReadOnly() || len(b.Bytes()) < LargePartBytes || len(b.Bytes()) > s.ours.messageBytes-a.bytes {
		b.Release()
		return violation("attached a buffer that it should not have")
	}
	a.buffers = append(append(a.buffers, make([]*node.Buffer, part-len(a.buffers))...), b)
	a.bytes += len(b.Bytes())
	return nil
}

// withAttached is assemble for a message that may have buffers.
func (in *inbound) withAttached() evented.Message {
	m := evented.Message{Parts: in.assemble()}
	if in.attached.buffers != nil {
		m.Buffers = make([]*node.Buffer, len(m.Parts))
		for i, b := range in.attached.buffers {
			if b != nil {
				m.Parts[i], m.Buffers[i] = b.Bytes(), b
			}
		}
	}
	return m
}
