package proto

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/sennit-go/sennit/internal/errs"
	"github.com/sennit-go/sennit/internal/wire"
)

// The close exchange:
//
//	closing   no new sends; offers that no receive waits for are refused
//	Bye       sent when our sends, and the receives under way, have finished, or on the peer's Bye
//	End       sent when we have the peer's Bye and it has acknowledged all our messages
//	gone      on the peer's End
//
// Between End and gone the session lingers: it needs nothing, but the peer may still need our last
// acknowledgement, and a link may break before that has arrived. A ring cannot, so it does not linger.

var (
	errAborted = errors.New("it aborted the connection")
	errBreach  = errors.New("it found that this node broke the protocol; its own error says how")
	errGaveUp  = errors.New("it gave up on this node, as it does after its SENNIT_STALL_LIMIT or SENNIT_LOST_AFTER; its own error has the evidence")
)

func (s *Session) closedHere() error { return &errs.ClosedError{Peer: s.peer, Local: true} }

// StartClose begins the exchange. Events.Gone says when it is over.
func (s *Session) StartClose() {
	if s.Closing() {
		s.closing = true // which fixes the Outcome
		return
	}
	s.closing = true
	for fl := s.flowList.Front(); fl != nil; fl = fl.inSession.Next() {
		if fl.sendErr == nil {
			fl.sendErr = s.closedHere()
		}
		if s.refuseOffers(fl); fl.starved.Linked() {
			s.schedule(fl)
		}
	}
	s.resume()
	s.touch()
}

// Closing reports whether the session is on its way out, or has ended.
func (s *Session) Closing() bool { return s.closing || s.err != nil }

// Lingering reports whether the session stays only for the peer's sake.
func (s *Session) Lingering() bool { return s.endDue && !s.gone }

// checkProgress moves flushes and the close exchange on.
func (s *Session) checkProgress() {
	if !s.flushes.Empty() {
		s.checkFlushes()
	}
	if s.gone {
		return
	}
	if s.closing && s.sends == 0 && s.pulling == 0 {
		s.sayBye()
	}
	if s.byeGot && !s.endDue {
		s.readNote()
		s.endDue = s.eagerAcked == s.eagerOut
	}
}

func (s *Session) sayBye() {
	if !s.byeSent {
		s.byeSent = true
		s.control(wire.Header{Kind: wire.Bye})
	}
}

func (s *Session) onBye() {
	s.byeGot = true
	s.end(&errs.ClosedError{Peer: s.peer})
	s.sayBye()
}

func (s *Session) onEnd(h *wire.Header) error {
	if err := s.onAck(h.Seq, h.Space); err != nil {
		return err
	}
	if h.Flags&wire.Breach != 0 {
		s.Drop(&errs.LostError{Peer: s.peer, Cause: errBreach})
	} else if h.Flags&wire.GaveUp != 0 {
		s.Drop(&errs.LostError{Peer: s.peer, Cause: errGaveUp})
	} else if h.Flags&wire.Aborted != 0 {
		s.Drop(&errs.LostError{Peer: s.peer, Cause: errAborted})
	} else {
		s.Drop(&errs.ClosedError{Peer: s.peer, Withdrawn: int(min(h.Tag, math.MaxInt32))})
	}
	return nil
}

// Farewell is for a peer that is found, when redialled, to have closed, holding received of our
// Eager frames.
func (s *Session) Farewell(received uint64) {
	s.eagerAcked = max(s.eagerAcked, min(received, s.eagerOut))
	s.Drop(&errs.ClosedError{Peer: s.peer})
}

// end stops all messages. Operations fail with cause, apart from receives of messages that are
// here whole.
func (s *Session) end(cause error) {
	if s.err != nil {
		return
	}
	s.err = cause
	if s.closing && errors.Is(cause, errs.ErrPeerClosed) {
		s.err = s.closedHere()
	}
	s.core.deferring.Remove(&s.deferring)
	s.shutting = nil
	for _, fl := range s.allFlows() {
		s.stopFlow(fl, cause, s.err)
	}
	s.touch()
	s.events.Ended()
}

// GiveUp cuts the close exchange short. The peer sees a goodbye if a link takes one last frame.
func (s *Session) GiveUp(cause error) {
	if !s.byeGot {
		s.unanswered = cause
	}
	s.leave(s.closedHere(), 0)
}

// Abort ends the session without a goodbye, and tells the peer if a link takes one last frame.
func (s *Session) Abort(cause error) {
	flags := wire.Aborted
	if errors.Is(cause, errs.ErrPeerLost) {
		flags |= wire.GaveUp
	}
	s.leave(cause, flags)
}

func (s *Session) leave(cause error, flags wire.Flags) {
	if s.gone {
		return
	}
	if s.byeGot && errors.Is(cause, errs.ErrPeerLost) { // leaving is not failing, even if its last words are lost
		cause = fmt.Errorf("%w, and went before it had acknowledged everything (%s)", &errs.ClosedError{Peer: s.peer}, cause.Error())
	}
	withdrawn := s.sends
	s.end(cause)
	if l := s.primary; l != nil {
		l.writeLast(s.endHeader(flags, withdrawn))
	}
	s.drop(cause)
}

func (s *Session) endHeader(flags wire.Flags, withdrawn int) wire.Header {
	return wire.Header{Kind: wire.End, Flags: flags, Seq: s.seqIn, Space: s.eagerIn, Tag: uint64(withdrawn)}
}

// Drop ends a session whose peer has gone, or no longer needs it.
func (s *Session) Drop(cause error) {
	if s.byeGot {
		s.leave(cause, 0) // the peer may be lingering
	} else {
		s.drop(cause)
	}
}

func (s *Session) drop(cause error) {
	if s.gone {
		return
	}
	s.end(cause)
	s.readNote()
	s.gone = true
	if s.eagerAcked < s.eagerOut {
		s.cutOff = cause
	}
	for len(s.links) > 0 {
		s.links[0].Close()
	}
	s.failUnsent(nil, cause)
	s.core.logBytes -= s.log.Release()
	s.checkFlushes()
	for _, fl := range s.allFlows() {
		s.dropIfSpent(fl)
	}
	s.events.Gone()
}

// cause says why messages are missing. failed is how many sends have failed, on fl or else on any flow.
func (s *Session) cause(fl *flow, failed int) error {
	var first error
	if failed > 0 {
		if first = s.failure; fl != nil {
			first = fl.failure
		}
	}
	last := cmp.Or(s.unanswered, s.cutOff)
	switch {
	case first == nil || s.unanswered != nil && errors.Is(first, errs.ErrClosed): // which GiveUp failed them with
		return last
	case last == nil || last == first:
		return first
	}
	return fmt.Errorf("%w, and later: %w", first, last)
}

// Outcome gives the result of Close, once the session has gone.
func (s *Session) Outcome() error {
	missing := s.undelivered + s.unconfirmed(s.eagerOut)
	if missing == 0 && s.unanswered == nil {
		return nil
	}
	return &errs.UndeliveredError{Peer: s.peer, Messages: missing, Cause: s.cause(nil, s.undelivered)}
}

// Closed reports whether either side began the close exchange, as opposed to aborting or failing.
func (s *Session) Closed() bool { return s.closing || s.byeGot }

// Gone reports whether the session has let go of its links, or is doing so.
func (s *Session) Gone() bool { return s.gone }
