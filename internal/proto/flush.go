package proto

import (
	"github.com/sennit-go/sennit/internal/errs"
	"github.com/sennit-go/sennit/internal/wire"
)

// StartFlush starts an operation that completes when the peer holds every message sent to it
// before, in sp, or in any space if sp is nil.
func (s *Session) StartFlush(sp *Space) *Op {
	if sp == nil {
		return s.startFlush(nil)
	}
	if sp.err != nil {
		return s.core.Failed(sp.err)
	}
	if fl := s.flows[sp.id]; fl != nil {
		return s.startFlush(fl)
	}
	if s.err != nil {
		return s.startFlush(nil) // its flows are forgotten, so answer for them all
	}
	return s.core.newOp(flush, s, 0)
}

func (s *Session) startFlush(fl *flow) *Op {
	op := s.core.newOp(flush, s, 0)
	op.flow, op.order, op.id, op.left, op.Len = fl, s.order, 0, s.sends, s.undelivered
	op.mark = s.eagerOut
	if fl != nil {
		op.left, op.Len, op.mark = fl.sends, fl.undelivered, fl.lastEager
	}
	s.await(op)
	return op
}

// StartPing starts an operation that completes when the peer's process has answered.
func (s *Session) StartPing() *Op {
	if s.err != nil {
		return s.core.Failed(s.err)
	}
	op := s.core.newOp(ping, s, 0)
	s.Probe() // even if nothing has been sent since the last Sync, or at all
	s.sync()
	op.flow, op.id, op.left = nil, s.seqOut, 0
	s.await(op)
	return op
}

// Probe has the peer's process answer over the links, unless it has been asked already.
func (s *Session) Probe() {
	if s.syncSeq <= s.seqAcked {
		s.syncSeq = s.control(wire.Header{Kind: wire.Sync})
	}
}

func (s *Session) await(op *Op) {
	s.core.begin(op, waiting)
	s.flushes.Push(&op.queue, op)
	s.checkFlushes()
}

// sendFinished tells a flush about a send. Its Len counts the messages that failed.
func (f *Op) sendFinished(send *Op, fl *flow, err error) {
	if f.kind != flush || send.order > f.order || f.flow != nil && f.flow != fl {
		return
	}
	f.left--
	if send.unseen {
		f.Len++
	} else if err == nil && send.state == queued {
		f.mark = fl.lastEager
	}
}

// Unflushed gives the error for a flush that is about to be abandoned with cause.
func (s *Session) Unflushed(f *Op, cause error) error {
	s.readNote()
	return &errs.UndeliveredError{Peer: s.peer, Messages: f.Len + f.left + s.unconfirmed(f.mark), Cause: cause}
}

// unconfirmed counts the Eager frames up to mark that the peer has not acknowledged.
func (s *Session) unconfirmed(mark uint64) int { return int(mark - min(mark, s.eagerAcked)) }

// readNote learns, from a ring's reader, how many Eager frames it has taken.
func (s *Session) readNote() {
	if s.ring != nil && !s.gone {
		s.eagerAcked = max(s.eagerAcked, min(s.ring.writer.Note(), s.eagerOut))
	}
}

func (s *Session) checkFlushes() {
	s.readNote()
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
		if s.seqAcked >= f.id {
			return true, nil
		}
		return s.err != nil, s.err
	}
	// A space that is closing also lets the receives that are under way finish.
	if f.left > 0 || f.flow != nil && f.flow.space.closing && f.flow.pulls > 0 {
		return false, nil
	}
	missing := s.unconfirmed(f.mark)
	if missing > 0 && !s.gone {
		if f.id == 0 {
			s.sync()
			f.id = s.seqOut
		}
		return false, nil
	}
	if missing += f.Len; missing > 0 {
		return true, &errs.UndeliveredError{Peer: s.peer, Messages: missing, Cause: s.cause(f.flow, f.Len)}
	}
	return true, nil
}
