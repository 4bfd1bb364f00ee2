package proto

// A small message on a stream link is copied to the log at once, but its send completes only when
// the host has transmitted it. Being in the socket is not enough: the kernel resets a socket whose
// process exits with input unread, and drops what it had yet to transmit.
//
// Flush and Close need not wait for these sends, as they wait for the frames' acknowledgement.

// awaitTransmission holds back a send, which has begun, whose frame is the last in the log.
func (s *Session) awaitTransmission(op *Op, sp *Space) {
	op.state, op.space, op.mark, op.id = unsent, sp, s.log.Tail(), s.eagerOut
	s.unsent.Push(&op.queue, op)
}

// Sent gives the operation for the message that TrySend has just taken.
func (sp *Space) Sent(s *Session, tag uint64, n int) *Op {
	c := sp.core
	op := c.DoneSend(s, tag, n)
	if s.ring == nil {
		c.begin(op, unsent)
		s.awaitTransmission(op, sp)
	}
	return op
}

func (s *Session) finishUnsent(op *Op, err error) {
	s.unsent.Remove(&op.queue)
	s.core.complete(op, err)
}

// transmitted completes the sends whose frames end by a position in the log, and reports whether
// there were any.
func (s *Session) transmitted(position uint64) (some bool) {
	for op := s.unsent.Front(); op != nil && op.mark <= position; op = s.unsent.Front() {
		s.finishUnsent(op, nil)
		some = true
	}
	return some
}

// checkUnsent follows a round of writing on the primary link. While sends are left, the link waits
// for its stream as it does for room.
func (l *Link) checkUnsent() (moved bool) {
	s, out := l.session, &l.out
	if out.failure != nil {
		return false
	}
	left := l.stats.BytesSent - min(l.stats.BytesSent, uint64(l.stream.Unsent()))
	behind := out.logEnd - min(out.logEnd, left)
	if moved = s.transmitted(out.position - min(out.position, behind)); !s.unsent.Empty() && !l.more {
		l.wrote(false, true)
	}
	return moved
}

// failUnsent ends the waiting of the sends in sp, or of all if sp is nil. Their messages may yet
// arrive, so Flush and Close still go by the acknowledgements.
func (s *Session) failUnsent(sp *Space, cause error) {
	for op := s.unsent.Front(); op != nil; {
		next := op.queue.Next()
		if op.id <= s.eagerAcked {
			s.finishUnsent(op, nil)
		} else if sp == nil || op.space == sp {
			s.finishUnsent(op, cause)
		}
		op = next
	}
}
