package proto

import (
	"github.com/sennit-go/sennit/internal/base/shrink"
	"github.com/sennit-go/sennit/internal/errs"
	"github.com/sennit-go/sennit/internal/wire"
)

// TrySend sends a small message at once if nothing is in its way. Otherwise it does nothing.
func (sp *Space) TrySend(s *Session, tag uint64, buf []byte) bool {
	fl := s.flowOut
	if fl == nil || fl.space != sp {
		if fl = s.flows[sp.id]; fl == nil || fl.space != sp {
			return false
		}
		s.flowOut = fl
	}
	if fl.sendErr != nil || !fl.queue.Empty() || len(buf) > s.eagerLimit || fl.slots == 0 || fl.bytes < charge(len(buf)) {
		return false
	}
	if l := s.ring; l != nil && len(buf) <= linePayloadBytes && s.log.Len() == 0 {
		if frame := l.writer.Line(); frame != nil {
			s.seqOut++
			wire.PutEager(frame[:], len(buf), s.seqOut, fl.id, tag)
			copy(frame[wire.HeaderBytes:], buf)
			if l.writer.CommitLine(wire.HeaderBytes + len(buf)) {
				l.driver.Bell()
			}
			s.countEager(fl, len(buf))
			return true
		}
	}
	return s.sendEager(fl, tag, len(buf), buf, nil)
}

// StartSend starts a send of kind Send or SyncSend. Its payload is buf, or else parts joined.
func (sp *Space) StartSend(s *Session, kind Kind, tag uint64, buf []byte, parts [][]byte) *Op {
	c := sp.core
	op := c.newOp(kind, s, tag)
	op.Len = len(buf)
	switch {
	case s.err != nil:
		return s.failAtStart(op, sp, s.err)
	case sp.err != nil:
		op.Err = sp.err
		return op
	}
	fl := s.flow(sp)
	if fl.peerShut {
		return s.failAtStart(op, sp, fl.shutError()) // the space's name may not have been known then
	} else if fl.refusal != nil && fl.sendErr == fl.refusal {
		return s.failAtStart(op, sp, fl.refusal)
	} else if fl.sendErr != nil {
		op.Err = fl.sendErr
		return op
	}
	for _, part := range parts {
		op.Len += len(part)
	}
	s.order++
	s.sends++
	fl.sends++
	op.buf, op.parts, op.flow, op.order = buf, append(op.parts, parts...), fl, s.order
	op.pull, op.retracted, op.bestEffort = 0, false, false
	c.begin(op, queued)
	fl.enqueue(op)
	if fl.queue.Front() != op || !s.emitQueued(fl) {
		s.schedule(fl)
	}
	return op
}

// failAtStart fails a send to a peer that has left. Flush and Close count it just as they would
// if it had started a moment earlier.
func (s *Session) failAtStart(op *Op, sp *Space, err error) *Op {
	if op.Err = err; s.closing || sp.closing {
		return op
	}
	op.flow = s.flows[sp.id]
	s.countFailure(op, err)
	return op
}

// countFailure counts a send's failure for Flush and Close.
func (s *Session) countFailure(op *Op, err error) {
	op.unseen = true
	if s.undelivered++; s.undelivered == 1 {
		s.failure = err
	}
	if fl := op.flow; fl != nil {
		if fl.undelivered++; fl.undelivered == 1 {
			fl.failure = err
		}
	}
}

func (s *Session) small(op *Op) bool { return op.kind == Send && op.Len <= s.eagerLimit }

// emitQueued sends or announces what it can of fl's queue. It reports false if it stopped for
// want of room on the link.
func (s *Session) emitQueued(fl *flow) bool {
	for op := fl.queue.Front(); op != nil; op = fl.queue.Front() {
		small, cost := s.small(op) && !op.early, 0
		if small {
			cost = charge(op.Len)
		}
		switch {
		case fl.slots == 0 || fl.bytes < cost && !fl.dry:
			s.ask(fl, cost)
			return fl.backlog.scan == 0 || s.listTags(fl)
		case small && fl.bytes >= cost:
			if !s.sendEager(fl, op.Tag, op.Len, op.buf, op.parts) {
				return false
			}
			s.finishSend(op, nil)
		case !s.hasRoom():
			return false
		case op.early:
			fl.slots--
			fl.settleEarly(op)
			s.control(wire.Header{Kind: wire.Place, Space: fl.id, Tag: op.id})
		default:
			fl.slots--
			fl.dequeue(op)
			s.announce(op)
		}
	}
	return fl.backlog.scan == 0 || s.listTags(fl)
}

// sendEager emits a message for which fl has credit, unless the link has no room.
func (s *Session) sendEager(fl *flow, tag uint64, n int, buf []byte, parts [][]byte) bool {
	h := wire.Header{Kind: wire.Eager, Len: uint32(n), Seq: s.seqOut + 1, Space: fl.id, Tag: tag}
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
	s.countEager(fl, n)
	return true
}

func (s *Session) countEager(fl *flow, n int) {
	s.eagerOut++
	fl.lastEager = s.eagerOut
	fl.slots--
	fl.bytes -= charge(n)
	s.stats.BytesSent += uint64(n)
}

// finishSend completes a send that is queued or announced.
func (s *Session) finishSend(op *Op, err error) {
	fl := op.flow
	if op.state == queued || op.early {
		fl.dequeue(op)
	}
	if op.state == announced {
		shrink.Delete(&s.announced, op.id, &s.peaks.announced)
		fl.announced.Remove(&op.inFlow)
		s.stopPush(op)
	}
	s.sends--
	fl.sends--
	if !op.unseen {
		op.flow = nil
	}
	if clear(op.parts); cap(op.parts) > keptParts {
		op.parts = nil
	}
	op.parts = op.parts[:0]
	for f := s.flushes.Front(); f != nil; f = f.queue.Next() {
		f.sendFinished(op, fl, err)
	}
	if err == nil && op.state == queued && s.ring == nil {
		s.awaitTransmission(op, fl.space)
	} else {
		s.core.complete(op, err)
	}
	if s.closing || !s.flushes.Empty() {
		s.touch()
	}
}

// failSend completes a send that its sender did not give up, and counts it for Flush and Close.
func (s *Session) failSend(op *Op, err error) {
	if !op.bestEffort {
		s.countFailure(op, err)
	}
	s.finishSend(op, err)
}

func (s *Session) failSends(fl *flow, err error) {
	for op := fl.announced.Front(); op != nil; op = fl.announced.Front() {
		s.failSend(op, err)
	}
	for op := fl.queue.Front(); op != nil; op = fl.queue.Front() {
		s.failSend(op, err)
	}
}

// withdraw gives up a send. If the peer has all of it already, it still arrives.
func (s *Session) withdraw(op *Op, cause error) {
	if op.state == announced {
		s.control(wire.Header{Kind: wire.Withdraw, Tag: op.id})
	}
	if op.flow.queue.Front() == op {
		s.schedule(op.flow) // the next in the queue may need less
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
		op.flow.awaited = h.Flags&wire.Awaited != 0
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
		s.failSend(op, op.flow.refusalError(h.Flags))
	}
}
