package proto

import (
	"slices"

	"github.com/sennit-go/sennit/internal/base/chain"
	"github.com/sennit-go/sennit/internal/base/device"
	"github.com/sennit-go/sennit/internal/base/shrink"
	"github.com/sennit-go/sennit/internal/errs"
	"github.com/sennit-go/sennit/internal/proto/match"
	"github.com/sennit-go/sennit/internal/wire"
	"github.com/sennit-go/sennit/link"
)

// Message is a message that has arrived, whole or only announced, and is not yet received.
type Message struct {
	// Generation changes when the message is used up or goes back to wait.
	Generation uint64

	place    match.Message[Message]
	flow     *flow
	offer    chain.Link[Message] // in flow.offers
	id       uint64              // of its announcement; 0 if it came whole
	size     int
	payload  []byte
	op       *Op // the receive that is pulling it
	state    messageState
	early    bool // a Seek found it, and its turn has not come
	reserved bool // a Take has claimed it
	checked  bool // it is in its sender's device memory
	loan     bool // it was given, and counts against its giver's window

	// Where it lies, if it is shared. A whole message holds the segment, and an offer pins it.
	shareFlags wire.Flags
	ticket     uint16
	segment    *segment
	offset     int
}

type messageState uint8

const (
	unplaced  messageState = iota
	unmatched              // among its space's waiting messages
	parked                 // early, and kept for a receive that may come
	declined               // early, and given back
	claimed
	matched
	void // claimed, and then withdrawn or cut off: pulls.voided has the cause
)

func (m *Message) taken() bool { return m.state == claimed || m.state == matched }

// reserve has the message count as a receive that is under way, or stop counting.
func (m *Message) reserve(reserved bool) {
	if m.reserved == reserved {
		return
	}
	change := -1
	if m.reserved = reserved; reserved {
		change = 1
	}
	m.flow.pulls += change
	m.flow.session.pulls.count += change
	m.flow.session.touch()
}

// Selector says which messages a receive takes. A nil Session means any.
type Selector struct {
	Session     *Session
	Tag, Ignore uint64
}

// StartRecv starts an operation of kind Recv, Peek, Claim or Take. A message longer than limit fails it,
// and stays receivable. For Recv, limit is len(buf).
func (sp *Space) StartRecv(kind Kind, from Selector, buf []byte, limit int) *Op {
	op := sp.core.newOp(kind, from.Session, from.Tag)
	if device.Holds(buf) {
		sp.receiveOnDevice(op, buf)
	}
	return sp.post(op, from, buf, limit)
}

// StartView starts an operation of kind View.
func (sp *Space) StartView(from Selector, buf []byte, use func([]byte)) *Op {
	if device.Holds(buf) {
		return sp.core.Failed(errViewOnDevice)
	}
	op := sp.core.newOp(View, from.Session, from.Tag)
	op.use = use
	return sp.post(op, from, buf, len(buf))
}

// StartPackedRecv starts a receive of up to limit bytes, which to stores as they come.
func (sp *Space) StartPackedRecv(from Selector, to link.Packer, limit int) *Op {
	op := sp.core.newOp(View, from.Session, from.Tag)
	op.buffer.Packer = to
	return sp.post(op, from, nil, limit)
}

func (sp *Space) post(op *Op, from Selector, buf []byte, limit int) *Op {
	c, s := sp.core, from.Session
	pattern := match.Pattern{Tag: from.Tag, Ignore: from.Ignore}
	if s != nil {
		pattern.Peer = s.number
	}
	op.buffer.Bytes, op.limit = buf, limit
	c.beginWith(op, posted, sp.loadOf(op.kind, limit))
	var m *Message
	if !sp.waiting.Empty() {
		m = sp.waiting.Find(pattern)
	}
	if sp.gapped|sp.unreportedCount != 0 {
		var g *gap
		if m, g = sp.checkGaps(s, pattern, m); g != nil {
			c.failOnGap(op, g)
			return op
		}
	}
	if m == nil && !sp.searches.Empty() {
		m = sp.seek(s, pattern)
	}
	if m != nil {
		if !sp.offer(op, m.flow.session, m.place.Tag(), m.size) {
			return op
		}
		if m.state == parked {
			c.unplace(m)
		} else {
			sp.waiting.Remove(&m.place)
		}
		c.take(op, m)
		return op
	}
	if sp.err != nil {
		c.complete(op, sp.err)
		return op
	}
	if s != nil {
		if fl := s.flows.lastIn; fl == nil || fl.space != sp || fl.stopped {
			if err := s.openForReceiving(sp); err != nil {
				c.complete(op, err)
				return op
			}
		}
	}
	op.space = sp
	sp.posted.Add(&op.receive, pattern)
	return op
}

// openForReceiving makes sure of a flow, through which we learn if the peer closes the space.
func (s *Session) openForReceiving(sp *Space) error {
	if s.close.err != nil {
		return s.close.err
	}
	fl := s.flow(sp)
	if fl.stopped {
		return fl.shutError()
	}
	if fl.gaps == nil {
		s.flows.lastIn = fl
	}
	return nil
}

// offer shows a matching message to op, and reports whether op takes it. If not, op is complete.
func (sp *Space) offer(op *Op, s *Session, tag uint64, size int) bool {
	op.Session, op.Tag, op.Len = s, tag, size
	switch {
	case op.kind == Peek:
		sp.core.complete(op, nil)
	case size > op.limit && !sp.Discarding:
		sp.core.complete(op, &errs.TruncatedError{MessageBytes: size, BufferBytes: op.limit})
	default:
		return true
	}
	return false
}

// taker finds the earliest posted operation that takes a message.
func (sp *Space) taker(s *Session, tag uint64, size int) *Op {
	for {
		if op := sp.posted.Take(s.number, tag); op == nil || sp.offer(op, s, tag, size) {
			return op
		}
	}
}

// take gives m to op.
func (c *Core) take(op *Op, m *Message) {
	switch {
	case m.size > op.limit:
		_ = c.Discard(m) // it fails only for a claimed message that is void
		c.complete(op, &errs.TruncatedError{MessageBytes: op.Len, BufferBytes: op.limit})
	case op.kind == Claim || op.kind == Take:
		m.state, op.message = claimed, m
		m.reserve(op.kind == Take)
		c.complete(op, nil)
	case m.id != 0 || m.segment != nil || op.kind == deviceRecv:
		m.flow.session.startPull(op, m)
	default:
		op.deliver(m.payload)
		c.release(m)
		c.complete(op, nil)
	}
}

func (s *Session) onEager(h *wire.Header, payload []byte) error {
	s.in.eager++
	s.core.eagerIn++
	fl := s.flows.lastIn
	if fl == nil || fl.id != h.Space || fl.stopped {
		var err error
		if fl, err = s.flowFor(h); fl == nil {
			return err
		}
		if fl.gaps == nil {
			s.flows.lastIn = fl
		}
	}
	c, sp := s.core, fl.space
	if err := fl.spend(charge(len(payload))); err != nil {
		return err
	}
	s.stats.BytesReceived += uint64(len(payload))
	var op *Op
	if fl.gaps == nil {
		op = sp.taker(s, h.Tag, len(payload))
	}
	if op != nil && op.receives() && len(payload) <= op.limit {
		op.deliver(payload)
		c.satisfied = op.Notify != nil && sp.posted.Len() == 0
		c.complete(op, nil)
		return nil
	}
	m := c.newMessage(fl, h.Tag, 0, len(payload))
	m.payload = c.payloads.get(len(payload))
	copy(m.payload, payload)
	c.bytes.hold(&fl.bytesIn, cap(m.payload))
	switch {
	case op != nil:
		c.take(op, m)
	case fl.gaps != nil:
		c.place(m)
	default:
		m.state = unmatched
		sp.waiting.Add(&m.place)
	}
	return nil
}

func (c *Core) newMessage(fl *flow, tag, id uint64, size int) *Message {
	var m *Message
	if last := len(c.freeMessages) - 1; last >= 0 {
		m, c.freeMessages[last], c.freeMessages = c.freeMessages[last], nil, c.freeMessages[:last]
	} else {
		m = new(Message)
		m.place.Value = m
	}
	m.flow, m.id, m.size, m.state, m.early, m.checked = fl, id, size, unplaced, false, false
	fl.space.waiting.Stamp(&m.place, fl.session.number, tag)
	c.slots.hold(&fl.slotsIn, 1)
	return m
}

// release is done with a message that is not among its space's waiting ones.
func (c *Core) release(m *Message) {
	fl, cost := m.flow, cap(m.payload)
	m.reserve(false)
	if m.loan {
		m.loan = false
		fl.session.countTaken(m.size)
	}
	if m.id != 0 {
		fl.session.forgetOffer(m)
	}
	if m.segment != nil {
		c.unshare(m)
	}
	c.payloads.put(m.payload)
	m.flow, m.payload, m.op = nil, nil, nil
	m.Generation++
	if len(c.freeMessages) < keptMessages {
		c.freeMessages = append(c.freeMessages, m)
	}
	c.unhold(fl, cost)
}

// place gives a message to the earliest receive that takes it, or leaves it to wait.
func (c *Core) place(m *Message) {
	s, sp := m.flow.session, m.flow.space
	m.state, m.op = unplaced, nil
	m.Generation++
	var op *Op
	if m.flow.gaps == nil {
		op = sp.taker(s, m.place.Tag(), m.size)
	} else {
		op, _ = sp.takerInOrder(m, anything)
	}
	if op != nil {
		c.take(op, m)
	} else if m.id != 0 && (s.close.requested || sp.closing) {
		s.refuseUnwanted(m)
	} else if sp.err != nil {
		c.release(m)
	} else {
		m.state = unmatched
		sp.waiting.Add(&m.place)
	}
}

// Receive starts the receive of a claimed message. If buf is too small, it stays claimed.
func (c *Core) Receive(m *Message, buf []byte) *Op {
	op := c.newOp(Recv, m.flow.session, m.place.Tag())
	op.buffer.Bytes, op.limit = buf, len(buf)
	if device.Holds(buf) {
		m.flow.space.receiveOnDevice(op, buf)
	}
	return c.receive(op, m)
}

// ReceivePacked is Receive as StartPackedRecv is StartRecv.
func (c *Core) ReceivePacked(m *Message, to link.Packer, limit int) *Op {
	op := c.newOp(View, m.flow.session, m.place.Tag())
	op.buffer.Packer, op.limit = to, limit
	return c.receive(op, m)
}

func (c *Core) receive(op *Op, m *Message) *Op {
	c.begin(op, posted)
	if m.state == void {
		c.complete(op, c.Discard(m))
	} else if m.flow.space.offer(op, op.Session, op.Tag, m.size) {
		m.Generation++
		c.take(op, m)
	}
	return op
}

// Discard drops a claimed message. For its sender, that counts as received. If the message had
// ceased to exist, Discard gives the cause.
func (c *Core) Discard(m *Message) (cause error) {
	s := m.flow.session
	if m.state == void {
		cause = s.pulls.voided[m]
		shrink.Delete(&s.pulls.voided, m, &s.pulls.voidedPeak)
	} else if m.id != 0 {
		s.control(wire.Header{Kind: wire.Done, Tag: m.id})
	}
	c.release(m)
	return cause
}

// DropMessages forgets the waiting messages of a session that has ended.
func (s *Session) DropMessages() {
	s.close.dropped = true
	for _, fl := range slices.Collect(s.flows.all) {
		if fl.slotsIn.held == 0 {
			continue
		}
		for _, m := range fl.space.waiting.List(s.number) {
			s.core.unplace(m)
			s.core.release(m)
		}
	}
}
