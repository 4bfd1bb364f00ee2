package proto

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/sennit-go/sennit/internal/errs"
)

// A send that fails is counted until its sender has seen the error. So Flush and Close report every
// message that was not delivered, and of which nobody has been told.

// failures counts such sends, for a session or for a flow.
type failures struct {
	count int
	first error
}

func (f *failures) add(err error) {
	f.count++
	if f.count == 1 {
		f.first = err
	}
}

func (s *Session) countFailure(op *Op, err error) {
	op.unseen = true
	s.sends.failed.add(err)
	if op.flow != nil {
		op.flow.failed.add(err)
	}
}

// UnseenFailure is a failed send that is still counted.
type UnseenFailure struct {
	session *Session // nil if there is none
	flow    *flow    // nil if the session had forgotten it
}

// TakeUnseen is for a result that its caller will see only after Free.
func (op *Op) TakeUnseen() (f UnseenFailure) {
	if op.unseen {
		f = UnseenFailure{op.Session, op.flow}
	}
	op.unseen, op.flow = false, nil
	return f
}

// MarkSeen stops Close from reporting a failure that the sender saw before it called Close.
func (f UnseenFailure) MarkSeen() {
	if f.session == nil || f.session.close.requested || f.flow != nil && f.flow.space.closing {
		return
	}
	f.session.sends.failed.count--
	if f.flow != nil {
		f.flow.failed.count--
	}
}

// undelivered gives the error for count missing messages. failed of them are sends that have failed,
// on fl, or on any flow if that is nil.
func (s *Session) undelivered(count, failed int, fl *flow) error {
	var first error
	if failed > 0 && fl != nil {
		first = fl.failed.first
	} else if failed > 0 {
		first = s.sends.failed.first
	}
	cause := cmp.Or(s.sends.unanswered, s.sends.cutOff)
	switch {
	case first == nil || s.sends.unanswered != nil && errors.Is(first, errs.ErrClosed): // which StopWaiting failed them with
	case cause == nil || cause == first:
		cause = first
	default:
		cause = fmt.Errorf("%w, and later: %w", first, cause)
	}
	return &errs.UndeliveredError{Peer: s.peer, Messages: count, Cause: cause}
}

// Outcome gives the result of Close, once the session has gone.
func (s *Session) Outcome() error {
	failed := s.sends.failed.count
	missing := failed + s.out.missing(s.out.eager)
	if missing == 0 && s.sends.unanswered == nil {
		return nil
	}
	return s.undelivered(missing, failed, nil)
}
