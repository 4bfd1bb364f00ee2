package proto

import (
	"errors"
	"fmt"
	"math"

	"github.com/sennit-go/sennit/internal/base/chain"
	"github.com/sennit-go/sennit/internal/base/shrink"
	"github.com/sennit-go/sennit/internal/errs"
	"github.com/sennit-go/sennit/internal/wire"
	"github.com/sennit-go/sennit/link"
)

// pulls is the receiving half of rendezvous. A message that has been announced is an offer. Its data
// goes straight into the buffer of the receive that pulls it, in any order and perhaps more than once.
type pulls struct {
	offers    map[uint64]*Message // by the sequence number of the announcement
	voided    map[*Message]error  // claimed, and then withdrawn or cut off
	sinks     map[uint64]*Op      // the transfers to and from regions whose data comes here, by its name
	due       chain.List[Op]      // their Pull is yet to be emitted
	fenced    chain.List[Op]      // have their message, and wait for their device
	count     int                 // of receives that are pulling
	overtaken uint64              // the latest announcement whose data has come before it, and been dropped

	offersPeak, voidedPeak int
}

// mostPieces bounds the gaps in one message. An honest sender has far fewer frames in flight.
const mostPieces = 16 << 10

// newOffer gives the message of an Announce or a Found, or nil if it is of no use.
func (fl *flow) newOffer(h *wire.Header, payload []byte) (*Message, error) {
	s := fl.session
	size := wire.Word(payload, 0)
	if size > math.MaxInt {
		return nil, fmt.Errorf("it announced a message of %d bytes", size)
	}
	m := s.core.newMessage(fl, h.Tag, h.Seq, int(size))
	if s.close.phase >= byeSent { // which will fail it
		s.leaveGap(m, s.closedHere())
		s.core.release(m)
		return nil, nil
	}
	s.pulls.offers[m.id], m.checked = m, h.Flags&wire.Checked != 0
	fl.offers.Push(&m.offer, m)
	s.noteSize(m.size)
	return m, nil
}

func (s *Session) onAnnounce(h *wire.Header, payload []byte) error {
	if err := s.checkAnnounce(h); err != nil {
		return err
	}
	fl, err := s.flowFor(h)
	if fl == nil {
		return err
	}
	if err := fl.spend(0); err != nil {
		return err
	}
	m, err := fl.newOffer(h, payload)
	if m == nil {
		return err
	}
	if h.Flags&wire.Shared != 0 {
		if err := s.onShared(m, h.Flags, payload); err != nil {
			return err
		}
	}
	s.core.place(m)
	if m.op == nil {
		return nil
	}
	if m.op.awaited = true; h.Flags&wire.Ahead != 0 && m.id > s.pulls.overtaken && !m.op.fencedReceive() {
		s.pulls.due.Remove(&m.op.queue)
		m.op.pull = wire.AheadPull
	}
	return nil
}

func (s *Session) startPull(op *Op, m *Message) {
	m.reserve(false)
	s.accept(m)
	op.state, op.message, op.pull, op.awaited = pulling, m, 0, false
	s.core.urge(op)
	s.core.stalls++
	op.spans.Reset()
	m.state, m.op = matched, op
	s.pulls.count++
	m.flow.pulls++
	if m.size == 0 {
		s.finishPull(op)
		return
	}
	if waiter, ok := op.Notify.(bulkNotifier); ok {
		waiter.ExpectBulk()
	}
	if op.kind == deviceRecv {
		s.pullToDevice(op)
	} else {
		s.fetch(op)
	}
}

// fetch has the data of a receive's message copied from its segment, or else sent.
func (s *Session) fetch(op *Op) {
	if op.message.segment != nil {
		s.sharing.copier.add(op)
		return
	}
	s.pulls.due.Push(&op.queue, op)
	s.touch()
}

// emitPulls waits for room, so that receives cancelled in a loop cannot fill the queue to a frozen peer.
func (s *Session) emitPulls() {
	for op := s.pulls.due.Front(); op != nil && s.out.hasRoom(); op = s.pulls.due.Front() {
		s.pulls.due.Remove(&op.queue)
		flags := flagIf(op.awaited, wire.Awaited) | flagIf(op.transfer != nil && op.direct, wire.Direct)
		op.pull = s.control(wire.Header{Kind: wire.Pull, Flags: flags, Tag: op.message.id})
	}
}

func (p *Port) Sink(r link.Range) *link.Buffer {
	if r.Message > p.in.seq && r.Message < wire.GetMessage { // it has come by another way than its announcement
		p.pulls.overtaken = max(p.pulls.overtaken, r.Message)
	}
	op := p.pulls.receiver(r)
	if op == nil {
		return nil
	}
	if r.Offset < 0 || r.Len < 0 || r.Len > op.Len-r.Offset {
		p.Fail(errors.New("it sent data beyond the end of its message"))
		return nil
	}
	return &op.buffer
}

// receiver gives the receive that a range is for, or nil if that pull is over.
func (p *pulls) receiver(r link.Range) *Op {
	if m := p.offers[r.Message]; m != nil && m.op != nil && m.op.pull == r.Pull && r.Pull != 0 {
		return m.op
	}
	if op := p.sinks[r.Message]; op != nil && op.pull == r.Pull {
		return op
	}
	return nil
}

func (p *Port) Arrived(r link.Range) {
	s, op := (*Session)(p), p.pulls.receiver(r)
	switch op.spans.Add(r.Offset, r.Len); {
	case op.spans.Pieces() > mostPieces:
		p.Fail(errors.New("it sent a message in too many separate pieces"))
	case op.spans.Bytes() < op.Len:
	case op.fromDevice():
		s.check(r.Message, r.Pull)
	default:
		s.finishArrival(op)
	}
}

// finishArrival is for an operation that has all its bulk data.
func (s *Session) finishArrival(op *Op) {
	switch op.kind {
	case servePut:
		s.finishTransfer(op, flagIf(op.deviceErr() != nil, wire.Refused|wire.Faulted))
	case get:
		s.transferred(op)
	default:
		s.finishPull(op)
	}
}

// confirm tells the sender that an offer has been received.
func (s *Session) confirm(m *Message) {
	s.stats.MessagesReceived++
	s.stats.BytesReceived += uint64(m.size)
	s.control(wire.Header{Kind: wire.Done, Tag: m.id})
}

func (s *Session) finishPull(op *Op) {
	if err := op.deviceErr(); err != nil {
		s.putBack(op, err)
		return
	}
	m := op.message
	if m.id != 0 {
		s.confirm(m)
	}
	if op.use != nil {
		if op.pull != 0 {
			s.out.channel.Release(&op.buffer) // it may be writing some of the data a second time
		}
		op.use(op.buffer.Bytes[:m.size])
	}
	s.endPull(op, nil)
	s.core.release(m)
}

// endPull completes a receive, after which the channel does not write to its buffer.
func (s *Session) endPull(op *Op, err error) {
	if op.pull != 0 {
		s.out.channel.Release(&op.buffer)
	}
	if op.copying {
		s.sharing.copier.remove(op)
	}
	op.leaveDevice()
	s.pulls.fenced.Remove(&op.inFlow)
	s.pulls.due.Remove(&op.queue)
	s.pulls.count--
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
	s.endPull(op, cause)
	s.giveBack(m)
}

// Unclaim leaves a claimed message to be matched again.
func (c *Core) Unclaim(m *Message) {
	if m.state == void {
		_ = c.Discard(m)
	} else {
		m.reserve(false)
		m.flow.session.giveBack(m)
	}
}

// giveBack is for a message that had been taken.
func (s *Session) giveBack(m *Message) {
	if !m.early {
		s.core.place(m)
	} else if s.close.requested || m.flow.space.closing {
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
		m.state, s.pulls.voided[m] = void, cause
		return
	case matched:
		s.endPull(m.op, cause)
	default:
		s.core.unplace(m)
	}
	s.core.release(m)
}

func (s *Session) forgetOffer(m *Message) {
	shrink.Delete(&s.pulls.offers, m.id, &s.pulls.offersPeak)
	m.flow.offers.Remove(&m.offer)
}

// dropOffers is for a flow that has stopped.
func (fl *flow) dropOffers(cause error) {
	for m := fl.offers.Front(); m != nil; m = fl.offers.Front() {
		if !m.early { // or else every whole message was sent before it
			fl.session.leaveGap(m, cause)
		}
		fl.session.dropOffer(m, cause)
	}
}

// refuseOffers tells the sender that no receive will come for what is not being pulled already.
func (fl *flow) refuseOffers() {
	s := fl.session
	for m := fl.offers.Front(); m != nil; {
		next := m.offer.Next()
		if m.state != matched && !m.reserved {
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
	if fl.session.close.requested {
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
	m := s.pulls.offers[h.Tag]
	switch {
	case m == nil:
		if op := s.serving.transfers[h.Tag]; op != nil {
			s.dropTransfer(op)
		}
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
