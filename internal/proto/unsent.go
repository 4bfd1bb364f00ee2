package proto

// A channel with a queue takes a small message at once, but its send completes only when the host has
// transmitted it. Flush and Close need not wait for these sends, as they wait for the acknowledgement.

// awaitTransmission holds back a send, which has begun, whose frame is the last that the channel took.
func (s *Session) awaitTransmission(op *Op, sp *Space) {
	op.state, op.space, op.frameEnd, op.eagerCount = unsent, sp, s.out.bytes, s.out.eager
	s.sends.unsent.Push(&op.queue, op)
}

// Sent gives the operation for the message that TrySend has just taken.
func (sp *Space) Sent(s *Session, tag uint64, n int) *Op {
	c := sp.core
	op := c.DoneSend(s, tag, n)
	if s.out.queue != nil {
		c.begin(op, unsent)
		s.awaitTransmission(op, sp)
	}
	return op
}

// StartTransmitting gives a send that completes when the host has transmitted all the frames so far, such as a guest's.
func (sp *Space) StartTransmitting(s *Session) *Op {
	op := sp.Sent(s, 0, 0)
	if op.Done() {
		return op
	} else if s.close.err != nil {
		s.failUnsent(nil, s.close.err)
	} else if sp.err != nil {
		s.failUnsent(sp, sp.err)
	}
	s.touch()
	return op
}

func (s *Session) finishUnsent(op *Op, err error) {
	s.sends.unsent.Remove(&op.queue)
	s.core.complete(op, err)
}

func (p *Port) Transmitted(bytes uint64) (completed, waiting bool) {
	list := &p.sends.unsent
	for op := list.Front(); op != nil && op.frameEnd <= bytes; op = list.Front() {
		(*Session)(p).finishUnsent(op, nil)
		completed = true
	}
	return completed, !list.Empty()
}

// failUnsent ends the waiting of the sends in sp, or of all if sp is nil. Their messages may yet
// arrive, so Flush and Close still go by the acknowledgements.
func (s *Session) failUnsent(sp *Space, cause error) {
	for op := s.sends.unsent.Front(); op != nil; {
		next := op.queue.Next()
		if op.eagerCount <= s.out.eagerAcked {
			s.finishUnsent(op, nil)
		} else if sp == nil || op.space == sp {
			s.finishUnsent(op, cause)
		}
		op = next
	}
}
