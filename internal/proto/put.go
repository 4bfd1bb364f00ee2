package proto

// A put is counted by the flushes of its session, as a send is. If it has a notification, the flushes of that one's space
// count it too. The notification goes in the put's own frame if it can, and otherwise the put becomes its send.

// putOver tells the session's flushes of a put, as sendFinished does of a send.
func (s *Session) putOver(order uint64, lost bool) {
	s.requests.puts--
	for f := s.flushes.Front(); f != nil; f = f.queue.Next() {
		if f.kind == flush && f.flow == nil && order <= f.order {
			if f.flush.sendsLeft--; lost {
				f.flush.failed++
			}
			s.touch()
		}
	}
}

// countLostPut is countFailure for a put that is about to fail.
func (s *Session) countLostPut(op *Op, err error) {
	q := op.request
	if q.remote.excused {
		return
	}
	if q.flow != nil && q.flow.space.err == nil {
		op.flow = q.flow
	}
	s.countFailure(op, err)
}

// expectNotification gives the flow on which a put's notification is to go, unless no send may start there.
func (s *Session) expectNotification(sp *Space) (*flow, error) {
	if sp.err != nil {
		return nil, sp.err
	}
	fl := s.flow(sp)
	if fl.sendErr != nil {
		return nil, fl.sendErr
	}
	fl.notifying++
	return fl, nil
}

// notificationOver tells the flow's flushes of a notification that will never be a send. sent says that it is the flow's last frame.
func (fl *flow) notificationOver(order uint64, sent, lost bool) {
	s := fl.session
	fl.notifying--
	for f := s.flushes.Front(); f != nil; f = f.queue.Next() {
		if f.kind != flush || order > f.order || f.flow != nil && f.flow != fl {
			continue
		}
		if sent {
			f.eagerCount, f.flush.reported = fl.lastEager, fl.lastEager
		}
		if s.touch(); f.flow == fl {
			if f.flush.sendsLeft--; lost {
				f.flush.failed++
			}
		}
	}
}

// completeRequest completes an access whose notification, if it has one, has not gone.
func (s *Session) completeRequest(op *Op, err error) {
	if q := op.request; q.flow != nil {
		q.flow.notificationOver(q.order, false, op.unseen)
	}
	s.core.completeAccess(op, err)
}

// notify makes an empty message of a put that has happened, even if a close has begun since the put did.
func (fl *flow) notify(op *Op) error {
	s := fl.session
	if fl.space.err != nil {
		return fl.space.err
	} else if fl.stopped || fl.refusal != nil {
		s.countLostPut(op, fl.sendErr)
		return fl.sendErr
	}
	s.requests.puts--
	fl.notifying--
	s.core.accesses.Remove(&op.inFlow)
	op.kind, op.state, op.Len, op.order = Send, queued, 0, op.request.order
	op.request.reset()
	fl.send(op)
	return nil
}
