package proto

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/sennit-go/sennit/internal/errs"
	"github.com/sennit-go/sennit/internal/wire"
)

// A phase is how far a session is through the close exchange. It only ever advances.
type phase uint8

const (
	open phase = iota
	// byeSent follows StartClose, once this end's sends, and its receives and accesses under way, have finished.
	byeSent
	// byeReceived stops all messages. This end answers with its own Bye, if it has sent none.
	byeReceived
	// lingering begins when the peer has acknowledged all our messages, and End is sent. The session needs
	// nothing more, but on a channel that can lose frames it stays for the peer's End, as the peer may
	// still need our last acknowledgement.
	lingering
	// closed and cutOff are final: the session has gone, after the peer's Bye or without it.
	closed
	cutOff
)

type closeState struct {
	phase     phase
	requested bool  // by StartClose: no new sends, and offers that no receive waits for are refused
	err       error // why messages have stopped
	dropped   bool  // the messages that were waiting have been dropped too
}

var (
	errAborted = errors.New("it aborted the connection")
	errBreach  = errors.New("it found that this node broke the protocol; its own error says how")
	errGaveUp  = errors.New("it gave up on this node, as it does after its SENNIT_STALL_LIMIT or SENNIT_LOST_AFTER; its own error has the evidence")
)

// Err gives why the session ended, or nil.
func (s *Session) Err() error { return s.close.err }

// Closing reports whether the session is on its way out, or has ended.
func (s *Session) Closing() bool { return s.close.requested || s.close.err != nil }

// Lingering reports whether the session stays only for the peer's sake.
func (s *Session) Lingering() bool { return s.close.phase == lingering }

// Gone reports whether the session has let go of its channel, or is doing so.
func (s *Session) Gone() bool { return s.close.phase >= closed }

// Closed reports whether either side began the close exchange, as opposed to aborting or failing.
func (s *Session) Closed() bool { return s.close.requested || s.peerSaidBye() }

func (s *Session) peerSaidBye() bool { return s.close.phase >= byeReceived && s.close.phase != cutOff }

func (s *Session) closedHere() error { return &errs.ClosedError{Peer: s.peer, Local: true} }

// StartClose begins the exchange. Events.Gone says when it is over.
func (s *Session) StartClose() {
	begun := s.Closing()
	s.close.requested = true // which fixes the Outcome, even of a session that has ended
	if begun {
		return
	}
	for fl := range s.flows.all {
		fl.startClose(s.closedHere())
	}
	s.resume()
	s.touch()
}

// checkProgress moves flushes and the close exchange on.
func (s *Session) checkProgress() {
	if !s.flushes.Empty() {
		s.checkFlushes()
	}
	switch s.close.phase {
	case open:
		if s.close.requested && s.sends.count == 0 && s.pulls.count == 0 && s.requests.idle() && len(s.serving.transfers) == 0 {
			s.sayBye()
			s.close.phase = byeSent
		}
	case byeReceived:
		s.out.askChannel()
		if s.out.eagerAcked == s.out.eager {
			s.close.phase = lingering
			s.touch()
		}
	}
}

func (s *Session) onBye() {
	answered := s.close.phase == byeSent
	s.close.phase = byeReceived
	s.stopMessages(&errs.ClosedError{Peer: s.peer})
	if !answered {
		s.sayBye()
	}
}

func (s *Session) sayBye() {
	s.answerPuts()
	s.control(wire.Header{Kind: wire.Bye})
}

func (s *Session) onEnd(h *wire.Header) error {
	if err := s.onAck(h); err != nil {
		return err
	}
	switch {
	case h.Flags&wire.Breach != 0:
		s.peerLeft(&errs.LostError{Peer: s.peer, Cause: errBreach})
	case h.Flags&wire.GaveUp != 0:
		s.peerLeft(&errs.LostError{Peer: s.peer, Cause: errGaveUp})
	case h.Flags&wire.Aborted != 0:
		s.peerLeft(&errs.LostError{Peer: s.peer, Cause: errAborted})
	default:
		s.peerLeft(&errs.ClosedError{Peer: s.peer, Withdrawn: int(min(h.Tag, math.MaxInt32))})
	}
	return nil
}

// PeerClosed is for a peer that is found, when redialled, to have closed, holding received of our
// Eager frames.
func (s *Session) PeerClosed(received uint64) {
	s.out.confirm(received)
	s.peerLeft(&errs.ClosedError{Peer: s.peer})
}

// StopWaiting cuts the close exchange short. The peer sees a goodbye if the channel takes one last frame.
func (s *Session) StopWaiting(cause error) {
	if s.close.phase < byeReceived {
		s.sends.unanswered = cause
	}
	s.endAndTell(s.closedHere(), 0)
}

// Abort ends the session without a goodbye, and tells the peer if the channel takes one last frame.
func (s *Session) Abort(cause error) {
	flags := wire.Aborted
	if errors.Is(cause, errs.ErrPeerLost) {
		flags |= wire.GaveUp
	}
	s.endAndTell(cause, flags)
}

// peerLeft ends a session whose peer has gone, or no longer needs it.
func (s *Session) peerLeft(cause error) {
	if s.peerSaidBye() {
		s.endAndTell(cause, 0) // the peer may be lingering
	} else {
		s.end(cause)
	}
}

// stopMessages fails the session's operations with cause, apart from receives of messages that are
// here whole.
func (s *Session) stopMessages(cause error) {
	if s.close.err != nil {
		return
	}
	s.close.err = cause
	if s.close.requested && errors.Is(cause, errs.ErrPeerClosed) {
		s.close.err = s.closedHere()
	}
	s.core.deferring.Remove(&s.flows.deferring)
	s.flows.shutting = nil
	for _, fl := range slices.Collect(s.flows.all) {
		fl.stop(cause, s.close.err)
	}
	s.endRemotes()
	s.endRequests(cause)
	s.endServing()
	s.endSharing()
	s.touch()
	s.events.Ended()
}

// endAndTell is end, after one attempt to send an End frame.
func (s *Session) endAndTell(cause error, flags wire.Flags) {
	if s.Gone() {
		return
	}
	if s.peerSaidBye() && errors.Is(cause, errs.ErrPeerLost) { // leaving is not failing, even if its last words are lost
		cause = fmt.Errorf("%w, and went before it had acknowledged everything (%s)", &errs.ClosedError{Peer: s.peer}, cause.Error())
	}
	withdrawn := s.sends.count
	s.stopMessages(cause)
	if s.out.channel != nil {
		s.sendOverflow()
		s.finish(flags, withdrawn)
	}
	s.end(cause)
}

// finish gives the channel the End frame.
func (s *Session) finish(flags wire.Flags, withdrawn int) {
	h := wire.Header{Kind: wire.End, Flags: flags, Seq: s.in.seq, Space: s.in.eager, Tag: uint64(withdrawn)}
	h.Put(s.out.header[:])
	s.out.channel.Finish(&s.out.header)
}

// end takes the session to its final phase, and closes its channel.
func (s *Session) end(cause error) {
	if s.Gone() {
		return
	}
	s.stopMessages(cause)
	o := &s.out
	o.askChannel()
	if s.peerSaidBye() {
		s.close.phase = closed
	} else {
		s.close.phase = cutOff
	}
	if o.missing(o.eager) > 0 {
		s.sends.cutOff = cause
	}
	if o.channel != nil {
		o.channel.Close()
	}
	s.Port().Account(-o.memory)
	o.channel, o.rings, o.overflow = nil, nil, nil
	s.failUnsent(nil, cause)
	s.checkFlushes()
	for _, fl := range slices.Collect(s.flows.all) {
		fl.dropIfSpent()
	}
	s.events.Gone()
}
