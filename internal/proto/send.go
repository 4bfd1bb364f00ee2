package proto

import (
	"github.com/sennit-go/sennit/internal/base/shrink"
	"github.com/sennit-go/sennit/internal/errs"
	"github.com/sennit-go/sennit/internal/wire"
)

// TrySend sends a small message at once if nothing is in its way. Otherwise it does nothing.
func (sp *Space) TrySend(s *Session, tag uint64, buf []byte) bool {
	ln := s.laneOut
	if ln == nil || ln.space != sp {
		if ln = s.lanes[sp.id]; ln == nil || ln.space != sp {
			return false
		}
		s.laneOut = ln
	}
	if ln.sendErr != nil || !ln.queue.Empty() || len(buf) > s.eagerLimit || ln.slots == 0 || ln.bytes < charge(len(buf)) {
		return false
	}
	if l := s.ring; l != nil && len(buf) <= linePayloadBytes && s.log.Len() == 0 {
		if frame := l.writer.Line(); frame != nil {
			s.seqOut++
			wire.PutEager(frame[:], len(buf), s.seqOut, ln.id, tag)
			copy(frame[wire.HeaderBytes:], buf)
			if l.writer.CommitLine(wire.HeaderBytes + len(buf)) {
				l.driver.Bell()
			}
			s.countEager(ln, len(buf))
			return true
		}
	}
	return s.sendEager(ln, tag, len(buf), buf, nil)
}

// StartSend starts a send of kind Send or SyncSend. Its payload is buf, or else parts joined.
func (sp *Space) StartSend(s *Session, kind Kind, tag uint64, buf []byte, parts [][]byte) *Op {
	c := sp.core
	op := c.newOp(kind, s, tag)
	op.Len = len(buf)
	switch {
	case s.err != nil:
		return s.stillborn(op, sp, s.err)
	case sp.err != nil:
		op.Err = sp.err
		return op
	}
	ln := s.lane(sp)
	if ln.peerShut {
		return s.stillborn(op, sp, ln.shutError()) // the space's name may not have been known then
	} else if ln.refusal != nil && ln.sendErr == ln.refusal {
		return s.stillborn(op, sp, ln.refusal)
	} else if ln.sendErr != nil {
		op.Err = ln.sendErr
		return op
	}
	for _, part := range parts {
		op.Len += len(part)
	}
	s.order++
	s.sends++
	ln.sends++
	op.buf, op.parts, op.lane, op.order = buf, append(op.parts, parts...), ln, s.order
	op.pull, op.retracted, op.excused = 0, false, false
	c.begin(op, queued)
	ln.enqueue(op)
	if ln.queue.Front() != op || !s.emitQueued(ln) {
		s.schedule(ln)
	}
	return op
}

// stillborn fails a send to a peer that has left. Flush and Close count it just as they would
// if it had started a moment earlier.
func (s *Session) stillborn(op *Op, sp *Space, err error) *Op {
	if op.Err = err; s.closing || sp.closing {
		return op
	}
	op.lane = s.lanes[sp.id]
	s.owe(op, err)
	return op
}

// owe counts a send's failure for Flush and Close.
func (s *Session) owe(op *Op, err error) {
	op.owed = true
	if s.undelivered++; s.undelivered == 1 {
		s.failure = err
	}
	if ln := op.lane; ln != nil {
		if ln.undelivered++; ln.undelivered == 1 {
			ln.failure = err
		}
	}
}

func (s *Session) small(op *Op) bool { return op.kind == Send && op.Len <= s.eagerLimit }

// emitQueued sends or announces what it can of ln's queue. It reports false if it stopped for
// want of room on the link.
func (s *Session) emitQueued(ln *lane) bool {
	for op := ln.queue.Front(); op != nil; op = ln.queue.Front() {
		small, cost := s.small(op) && !op.early, 0
		if small {
			cost = charge(op.Len)
		}
		switch {
		case ln.slots == 0 || ln.bytes < cost && !ln.dry:
			s.ask(ln, cost)
			return ln.backlog.scan == 0 || s.listTags(ln)
		case small && ln.bytes >= cost:
			if !s.sendEager(ln, op.Tag, op.Len, op.buf, op.parts) {
				return false
			}
			s.finishSend(op, nil)
		case !s.hasRoom():
			return false
		case op.early:
			ln.slots--
			ln.settleEarly(op)
			s.control(wire.Header{Kind: wire.Place, Space: ln.id, Tag: op.id})
		default:
			ln.slots--
			ln.dequeue(op)
			s.announce(op)
		}
	}
	return ln.backlog.scan == 0 || s.listTags(ln)
}

// sendEager emits a message for which ln has credit, unless the link has no room.
func (s *Session) sendEager(ln *lane, tag uint64, n int, buf []byte, parts [][]byte) bool {
	h := wire.Header{Kind: wire.Eager, Len: uint32(n), Seq: s.seqOut + 1, Space: ln.id, Tag: tag}
	if l := s.ring; l != nil {
		if s.log.Len() > 0 {
			return false
		}
		frame := l.writer.Reserve(wire.HeaderBytes + n)
		if frame == nil {
			return false
		}
		h.Put(frame)
		l.writer.Fill(frame[wire.HeaderBytes:], buf)
		rest := frame[wire.HeaderBytes+len(buf):]
		for _, part := range parts {
			l.writer.Fill(rest, part)
			rest = rest[len(part):]
		}
		l.commit()
	} else {
		if !s.hasRoom() {
			return false
		}
		s.keep(&h, buf, parts)
	}
	s.seqOut++
	s.countEager(ln, n)
	return true
}

func (s *Session) countEager(ln *lane, n int) {
	s.eagerOut++
	ln.lastEager = s.eagerOut
	ln.slots--
	ln.bytes -= charge(n)
	s.stats.BytesSent += uint64(n)
}

// finishSend completes a send that is queued or announced.
func (s *Session) finishSend(op *Op, err error) {
	ln := op.lane
	if op.state == queued || op.early {
		ln.dequeue(op)
	}
	if op.state == announced {
		shrink.Delete(&s.announced, op.id, &s.peaks.announced)
		ln.announced.Remove(&op.inLane)
		s.stopPush(op)
	}
	s.sends--
	ln.sends--
	if !op.owed {
		op.lane = nil
	}
	if clear(op.parts); cap(op.parts) > keptParts {
		op.parts = nil
	}
	op.parts = op.parts[:0]
	for f := s.flushes.Front(); f != nil; f = f.queue.Next() {
		f.sendFinished(op, ln, err)
	}
	if err == nil && op.state == queued && s.ring == nil {
		s.awaitTransmission(op, ln.space)
	} else {
		s.core.complete(op, err)
	}
	if s.closing || !s.flushes.Empty() {
		s.touch()
	}
}

// failSend completes a send that its sender did not give up, and counts it for Flush and Close.
func (s *Session) failSend(op *Op, err error) {
	if !op.excused {
		s.owe(op, err)
	}
	s.finishSend(op, err)
}

func (s *Session) failSends(ln *lane, err error) {
	for op := ln.announced.Front(); op != nil; op = ln.announced.Front() {
		s.failSend(op, err)
	}
	for op := ln.queue.Front(); op != nil; op = ln.queue.Front() {
		s.failSend(op, err)
	}
}

// withdraw gives up a send. If the peer has all of it already, it still arrives.
func (s *Session) withdraw(op *Op, cause error) {
	if op.state == announced {
		s.control(wire.Header{Kind: wire.Withdraw, Tag: op.id})
	}
	if op.lane.queue.Front() == op {
		s.schedule(op.lane) // the next in the queue may need less
	}
	s.finishSend(op, cause)
}

func (s *Session) retract(op *Op) {
	if !op.retracted {
		op.retracted = true
		s.control(wire.Header{Kind: wire.Retract, Tag: op.id})
	}
}

// onVerdict handles the receiver's frames about a message that we announced. We may have
// withdrawn it meanwhile.
func (s *Session) onVerdict(h *wire.Header) {
	op := s.announced[h.Tag]
	switch {
	case op == nil:
	case h.Kind == wire.Pull:
		op.lane.awaited = h.Flags&wire.Awaited != 0
		s.startPush(op, h.Seq)
	case h.Kind == wire.Stop:
		s.stopPush(op)
	case h.Kind == wire.Done:
		s.stats.MessagesSent++
		s.stats.BytesSent += uint64(op.Len)
		s.finishSend(op, nil)
	case h.Flags&wire.Canceled != 0 && op.retracted:
		s.finishSend(op, errs.ErrCanceled)
	default:
		s.failSend(op, op.lane.refusalError(h.Flags))
	}
}
