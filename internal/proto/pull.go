package proto

import (
	"errors"
	"fmt"
	"math"

	"github.com/sennit-go/sennit/internal/base/shrink"
	"github.com/sennit-go/sennit/internal/errs"
	"github.com/sennit-go/sennit/internal/wire"
)

// The receiving half of a message that was announced: an offer. Its data goes straight into the
// buffer of the receive that pulls it, in any order and perhaps more than once.

// mostPieces bounds the gaps in one message. An honest sender has far fewer frames in flight.
const mostPieces = 4 * mostChunks

// newOffer gives the message of an Announce or a Found, or nil if it is of no use.
func (s *Session) newOffer(fl *flow, h *wire.Header, payload []byte) (*Message, error) {
	size := wire.Word(payload, 0)
	if size > math.MaxInt {
		return nil, fmt.Errorf("it announced a message of %d bytes", size)
	}
	m := s.core.newMessage(fl, h.Tag, h.Seq, int(size))
	if s.byeSent { // which will fail it
		s.leaveGap(m, s.closedHere())
		s.core.release(m)
		return nil, nil
	}
	s.offers[m.id] = m
	fl.offers.Push(&m.offer, m)
	s.noteSize(m.size)
	return m, nil
}

func (s *Session) onAnnounce(h *wire.Header, payload []byte) error {
	fl, err := s.flowFor(h)
	if fl == nil {
		return err
	}
	if err := s.spend(fl, 0); err != nil {
		return err
	}
	m, err := s.newOffer(fl, h, payload)
	if m == nil {
		return err
	}
	if s.core.place(m); m.op == nil {
		return nil
	}
	if m.op.awaited = true; h.Flags&wire.Ahead != 0 && m.id > s.overtaken {
		s.pulls.Remove(&m.op.queue)
		m.op.pull = wire.AheadPull
	}
	return nil
}

func (s *Session) startPull(op *Op, m *Message) {
	op.state, op.message, op.pull, op.awaited = pulling, m, 0, false
	op.spans.Reset()
	m.state, m.op = matched, op
	s.pulling++
	m.flow.pulls++
	if m.size == 0 {
		s.finishPull(op)
		return
	}
	s.pulls.Push(&op.queue, op)
	s.touch()
}

// emitPulls waits for room, so that receives cancelled in a loop cannot fill the log of a frozen peer.
func (s *Session) emitPulls() {
	for op := s.pulls.Front(); op != nil && s.hasRoom(); op = s.pulls.Front() {
		s.pulls.Remove(&op.queue)
		h := wire.Header{Kind: wire.Pull, Tag: op.message.id}
		if op.awaited {
			h.Flags = wire.Awaited
		}
		op.pull = s.control(h)
	}
}

// sink gives the receive that a Data frame is for, or nil if that pull is over.
func (s *Session) sink(h *wire.Header) (*Op, error) {
	if h.Space > s.seqIn { // on another link than its announcement
		s.overtaken = max(s.overtaken, h.Space)
	}
	m := s.offers[h.Space]
	if m == nil || m.op == nil || m.op.pull != h.Seq || h.Seq == 0 {
		return nil, nil
	}
	if h.Tag > uint64(m.size) || uint64(h.Len) > uint64(m.size)-h.Tag {
		return nil, errors.New("it sent data beyond the end of its message")
	}
	return m.op, nil
}

// arrived records data that is in op's buffer.
func (s *Session) arrived(op *Op, from, n int) error {
	op.spans.Add(from, n)
	if op.spans.Pieces() > mostPieces {
		return errors.New("it sent a message in too many separate pieces")
	}
	if op.spans.Bytes() == op.Len {
		s.finishPull(op)
	}
	return nil
}

func (s *Session) finishPull(op *Op) {
	m := op.message
	s.stats.MessagesReceived++
	s.stats.BytesReceived += uint64(m.size)
	s.control(wire.Header{Kind: wire.Done, Tag: m.id})
	if op.use != nil {
		op.use(op.buf[:m.size])
	}
	s.endPull(op, nil)
	s.core.release(m)
}

// endPull completes a receive, after which no link writes to its buffer.
func (s *Session) endPull(op *Op, err error) {
	for _, l := range s.links {
		if l.in.op == op {
			l.in.op = nil
		}
	}
	s.pulls.Remove(&op.queue)
	s.pulling--
	op.message.flow.pulls--
	op.message.op, op.message = nil, nil
	s.core.complete(op, err)
	s.touch()
}

// putBack gives up a receive that had matched. The sender still has the message.
func (s *Session) putBack(op *Op, cause error) {
	m := op.message
	if op.pull != 0 {
		s.control(wire.Header{Kind: wire.Stop, Tag: m.id})
	}
	if s.endPull(op, cause); !m.early {
		s.core.place(m)
	} else if s.closing || m.flow.space.closing {
		s.refuseUnwanted(m)
	} else {
		s.declineTaken(m)
	}
}

// dropOffer forgets an offer whose data will never come.
func (s *Session) dropOffer(m *Message, cause error) {
	switch m.state {
	case claimed:
		s.forgetOffer(m)
		m.state, s.voided[m] = void, cause
		return
	case matched:
		s.endPull(m.op, cause)
	default:
		s.core.unplace(m)
	}
	s.core.release(m)
}

func (s *Session) forgetOffer(m *Message) {
	shrink.Delete(&s.offers, m.id, &s.peaks.offers)
	m.flow.offers.Remove(&m.offer)
}

// dropOffers is for a flow that has stopped.
func (s *Session) dropOffers(fl *flow, cause error) {
	for m := fl.offers.Front(); m != nil; m = fl.offers.Front() {
		if !m.early { // or else every whole message was sent before it
			s.leaveGap(m, cause)
		}
		s.dropOffer(m, cause)
	}
}

// refuseOffers tells the sender that no receive will come for what is not being pulled already.
func (s *Session) refuseOffers(fl *flow) {
	for m := fl.offers.Front(); m != nil; {
		next := m.offer.Next()
		if m.state != matched {
			s.control(wire.Header{Kind: wire.Refuse, Flags: fl.closingFlags(), Tag: m.id})
			if m.early { // what has arrived since it was found was sent before it
				fl.space.waiting.Stamp(&m.place, s.number, m.place.Tag())
			}
			s.leaveGap(m, fl.sendErr)
			s.dropOffer(m, fl.sendErr)
		}
		m = next
	}
}

// refuse is for an offer that is not among its space's waiting messages.
func (s *Session) refuse(m *Message, flags wire.Flags) {
	s.control(wire.Header{Kind: wire.Refuse, Flags: flags, Tag: m.id})
	s.core.release(m)
}

// closingFlags tells the peer what is closing here, for its refusalError.
func (fl *flow) closingFlags() wire.Flags {
	if fl.session.closing {
		return 0
	}
	return wire.InSpace
}

func (fl *flow) refusalError(flags wire.Flags) error {
	if flags&wire.InSpace != 0 {
		return fl.shutError()
	}
	return &errs.ClosedError{Peer: fl.session.peer}
}

// refuseUnwanted is refuse for when this end is closing.
func (s *Session) refuseUnwanted(m *Message) {
	s.leaveGap(m, m.flow.sendErr)
	s.refuse(m, m.flow.closingFlags())
}

// onWithdrawal handles Withdraw and Retract. The message may have been received meanwhile.
func (s *Session) onWithdrawal(h *wire.Header) {
	m := s.offers[h.Tag]
	switch {
	case m == nil:
	case h.Kind == wire.Withdraw:
		var cause error
		if m.taken() {
			cause = fmt.Errorf("peer %v: %w", s.peer, errs.ErrWithdrawn)
		}
		s.dropOffer(m, cause)
	case !m.taken():
		s.core.unplace(m)
		s.refuse(m, wire.Canceled)
	}
}
