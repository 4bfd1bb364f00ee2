package proto

import (
	"github.com/sennit-go/sennit/internal/links/shm/ring"
	"github.com/sennit-go/sennit/internal/proto/match"
	"github.com/sennit-go/sennit/internal/wire"
)

// Shortcuts for the commonest frame on a ring: a small message, on the same flow as the one before,
// with credit to spare and a receive to go to. Each changes nothing unless all of that holds, and
// then does just what onEager would.

const linePayloadBytes = ring.LineFrameBytes - wire.HeaderBytes

// readLines delivers such messages to posted receives, and reports whether there were any.
func (l *Link) readLines() (moved bool) {
	s, r := l.session, l.reader
	c, fl := s.core, s.flowIn
	if fl == nil || fl.stopped {
		return false
	}
	posted := &fl.space.posted
	for range ringTurnFrames {
		frame := r.Line()
		if frame == nil {
			frame = r.Longer()
		}
		n := len(frame) - wire.HeaderBytes
		if n < 0 || !wire.IsEager(frame, n, s.seqIn+1, fl.id) || !fl.ample(charge(n)) {
			break
		}
		tag := wire.TagOf(frame)
		op := posted.First(s.number, tag)
		if op == nil || op.kind != Recv || n > op.left {
			break
		}
		posted.DropFirst()
		c.satisfied = op.Notify != nil && posted.Len() == 0
		copy(op.buf, frame[wire.HeaderBytes:])
		op.Session, op.Tag, op.Len = s, tag, n
		s.countLine(fl, n)
		c.pending--
		op.state, op.buf = done, nil
		op.notify()
		if moved = true; r.Advance() {
			l.driver.Bell()
		}
		if posted.Len() == 0 {
			break
		}
	}
	return moved
}

func (s *Session) countLine(fl *flow, n int) {
	s.seqIn++
	s.eagerIn++
	fl.slotsIn.promised--
	fl.bytesIn.promised -= charge(n)
	s.stats.BytesReceived += uint64(n)
}

// Direct gives the ring from s if the next message on it, should it match, is a new receive's
// to take: in sp, nothing waits and nothing is posted.
func (sp *Space) Direct(s *Session) *ring.Reader {
	if fl := s.flowIn; s.ring == nil || fl == nil || fl.space != sp || fl.stopped || sp.posted.Len() > 0 || !sp.waiting.Empty() || fl.search != nil {
		return nil
	}
	return s.ring.reader
}

// TakeDirect receives the next frame of the ring that Direct has just given, with no operation.
// It gives the message's tag and length, or a length of -1 if it has done nothing.
func (s *Session) TakeDirect(want, ignore uint64, buf []byte) (tag uint64, n int) {
	fl, r := s.flowIn, s.ring.reader
	frame := r.Line()
	if frame == nil {
		frame = r.Longer()
	}
	if n = len(frame) - wire.HeaderBytes; n < 0 || n > len(buf) || !wire.IsEager(frame, n, s.seqIn+1, fl.id) || !fl.ample(charge(n)) {
		return 0, -1
	}
	if tag = wire.TagOf(frame); (tag^want)&^ignore != 0 {
		return 0, -1
	}
	copy(buf, frame[wire.HeaderBytes:])
	s.countLine(fl, n)
	if r.SetNote(s.eagerIn); r.Advance() {
		s.ring.driver.Bell()
	}
	return tag, n
}

// TryPost is StartRecv for a plain receive from s that has to wait, on the flow used last.
// Otherwise it gives nil.
func (sp *Space) TryPost(s *Session, tag uint64, buf []byte) *Op {
	c := sp.core
	op := c.freeOps
	if fl := s.flowIn; op == nil || fl == nil || fl.space != sp || fl.stopped || !sp.waiting.Empty() || fl.search != nil {
		return nil
	}
	c.reuse(op, Recv, s, tag)
	c.begin(op, posted)
	op.buf, op.left, op.space = buf, len(buf), sp
	sp.posted.Add(&op.receive, match.Pattern{Peer: s.number, Tag: tag})
	return op
}
