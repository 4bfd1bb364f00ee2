package proto

import (
	"github.com/sennit-go/sennit/internal/errs"
)

// flushState is what a flush or a ping waits for.
type flushState struct {
	sendsLeft int    // that were under way when it started
	failed    int    // sends that it will report
	reported  uint64 // Eager frames up to the last whose loss it would report
	syncSeq   uint64 // the frame whose acknowledgement it has asked for, or 0
}

// StartFlush starts an operation that completes when the peer holds every message sent to it
// before, in sp, or in any space if sp is nil. It then waits for puts too.
func (s *Session) StartFlush(sp *Space) *Op {
	if sp == nil {
		return s.startFlush(nil)
	}
	if sp.err != nil {
		return s.core.Failed(sp.err)
	}
	if fl := s.flows.bySpace[sp.id]; fl != nil {
		return s.startFlush(fl)
	}
	if s.close.err != nil {
		return s.startFlush(nil) // its flows are forgotten, so answer for them all
	}
	return s.core.newOp(flush, s, 0)
}

func (s *Session) startFlush(fl *flow) *Op {
	op := s.core.newOp(flush, s, 0)
	op.flow, op.order = fl, s.sends.order
	if fl == nil {
		op.flush, op.eagerCount = flushState{sendsLeft: s.sends.count + s.requests.puts, failed: s.sends.failed.count, reported: s.out.eager}, s.out.eager
	} else {
		op.flush, op.eagerCount = flushState{sendsLeft: fl.sends + fl.notifying, failed: fl.failed.count, reported: fl.lastMessage()}, fl.lastEager
	}
	s.await(op)
	return op
}

// StartPing starts an operation that completes when the peer's process has answered.
func (s *Session) StartPing() *Op {
	if s.close.err != nil {
		return s.core.Failed(s.close.err)
	}
	op := s.core.newOp(ping, s, 0)
	s.Probe() // even if nothing has been sent since the last Sync, or at all
	s.requestAck()
	op.flow, op.flush = nil, flushState{syncSeq: s.out.seq}
	s.await(op)
	return op
}

func (s *Session) await(op *Op) {
	s.core.begin(op, waiting)
	s.flushes.Push(&op.queue, op)
	s.checkFlushes()
}

// covers reports whether f is a flush that waits for a send on fl.
func (f *Op) covers(send *Op, fl *flow) bool {
	return f.kind == flush && send.order <= f.order && (f.flow == nil || f.flow == fl)
}

// sendFinished tells a flush about a send.
func (f *Op) sendFinished(send *Op, fl *flow, err error) {
	if !f.covers(send, fl) {
		return
	}
	f.flush.sendsLeft--
	if send.unseen {
		f.flush.failed++
	} else if err == nil && send.state == queued {
		if f.eagerCount = fl.lastEager; !send.bestEffort {
			f.flush.reported = fl.lastEager
		}
	}
}

// Unflushed gives the error for a flush that is about to be abandoned with cause.
func (s *Session) Unflushed(f *Op, cause error) error {
	s.out.askChannel()
	missing := f.flush.failed + f.flush.sendsLeft + s.out.missing(f.flush.reported)
	for fl := range s.flows.all {
		for _, send := range []*Op{fl.queue.Front(), fl.announced.Front()} {
			for ; send != nil; send = send.inFlow.Next() {
				if send.bestEffort && f.covers(send, fl) {
					missing--
				}
			}
		}
	}
	return &errs.UndeliveredError{Peer: s.peer, Messages: missing, Cause: cause}
}

func (s *Session) checkFlushes() {
	s.out.askChannel()
	for f := s.flushes.Front(); f != nil; {
		next := f.queue.Next()
		if finished, err := s.flushed(f); finished {
			s.core.Abandon(f, err)
		}
		f = next
	}
}

func (s *Session) flushed(f *Op) (bool, error) {
	if f.kind == ping {
		if s.out.seqAcked >= f.flush.syncSeq {
			return true, nil
		}
		return s.close.err != nil, s.close.err
	}
	// A space that is closing also lets the receives that are under way finish.
	if f.flush.sendsLeft > 0 || f.flow != nil && f.flow.space.closing && f.flow.pulls > 0 {
		return false, nil
	}
	if s.out.eagerAcked < f.eagerCount && !s.Gone() {
		if f.flush.syncSeq == 0 {
			s.requestAck()
			f.flush.syncSeq = s.out.seq
		}
		return false, nil
	}
	if missing := f.flush.failed + s.out.missing(f.flush.reported); missing > 0 {
		return true, s.undelivered(missing, f.flush.failed, f.flow)
	}
	return true, nil
}
