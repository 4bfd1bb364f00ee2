package proto

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/sennit-go/sennit/internal/base/chain"
	"github.com/sennit-go/sennit/internal/base/device"
	"github.com/sennit-go/sennit/internal/base/memory"
	"github.com/sennit-go/sennit/internal/errs"
	"github.com/sennit-go/sennit/internal/links/shm/ring"
	"github.com/sennit-go/sennit/internal/wire"
)

// Between nodes of one host, a message that lies in a segment need not cross the ring. A buffer that is given
// goes as an Eager frame that names the segment, if the peer has it mapped. Otherwise, and for a plain send, the
// Announce names the segment and a ticket.
//
// A ticket is a word of the sender's board that holds the Announce's number. The receiver clears it once it has
// copied the message, or to take the buffer. The sender clears it to cancel. Only one of them can, so neither
// waits for the other. A receiver that has no mapping, or finds the ticket gone, pulls the message as usual.

// A Sharer is what a link within one host offers beyond its channel.
type Sharer interface {
	// Boards, Pass and Passed are as for a shared-memory segment.
	Boards() *ring.Boards
	Pass(m *memory.Mapping) bool
	Passed(wanted bool) *memory.Mapping
	// WantCopy and DrainCopy are a link's WantMove and Drain for the session's Copier. They outlast the link.
	WantCopy()
	DrainCopy()
}

type sharing struct {
	link      Sharer
	boards    *ring.Boards // nil once the session has ended
	window    window
	copier    Copier
	neighbour device.Neighbour // nil until device memory is shared
	exports   map[uint64]*export
	imports   map[uint64]*segment
	unmapped  int // Map frames with no answer
	loans     int
	tickets   int
	gates     int
	nextWord  int

	inBorrowers              chain.Link[Session]
	exportsPeak, importsPeak int
}

const (
	mostTickets = 248
	mostGates   = ring.BoardWords - firstFreeWord - mostTickets
)

// Share lets the session use the memory of its host. The link runs the result as part of its Mover.
func (s *Session) Share(link Sharer) *Copier {
	s.sharing = &sharing{link: link, boards: link.Boards(), copier: Copier{session: s}, exports: map[uint64]*export{}, imports: map[uint64]*segment{}}
	return &s.sharing.copier
}

// claimWord sets a free word of this node's board, and gives its place. It gives -1 only if the peer is faulty.
func (sh *sharing) claimWord(value uint64) int {
	for range ring.BoardWords {
		if sh.nextWord = max(firstFreeWord, (sh.nextWord+1)%ring.BoardWords); sh.boards.Ours[sh.nextWord].CompareAndSwap(0, value) {
			return sh.nextWord
		}
	}
	return -1
}

// StartGive is StartSend of a buffer. If that succeeds, the peer has a hold of its own, or a copy. With lend,
// nobody writes to b again.
func (sp *Space) StartGive(s *Session, tag uint64, b *Buffer, lend bool) *Op {
	g := b.segment
	if g != nil && g.regions > 0 && !b.ReadOnly && (!lend || g.writableRegions > 0) {
		return sp.core.Failed(errors.New("the buffer has a region in it, which must be closed first"))
	}
	b.ReadOnly = b.ReadOnly || lend
	op := sp.core.newOp(Send, s, tag)
	if g != nil {
		if g.frozen = b.ReadOnly; s.sharing != nil {
			op.kind = give
		}
	}
	return sp.startSend(op, g, b.Bytes, nil)
}

// mayGiveWhole gives the export by which size bytes of g can go as an Eager frame, or nil.
func (s *Session) mayGiveWhole(g *segment, size int) *export {
	if e := s.sharing.exports[g.id]; e != nil && e.mapped && s.mayGiveAtOnce(e, size) {
		return e
	}
	return nil
}

// sendGiven emits such a frame, for which fl has a slot, unless the channel has no room.
func (fl *flow) sendGiven(e *export, tag uint64, size int) bool {
	s := fl.session
	h := wire.Header{Kind: wire.Eager, Flags: wire.Given | flagIf(e.segment.frozen, wire.ReadOnly), Len: 16, Seq: s.out.seq + 1, Space: fl.id, Tag: tag}
	if !s.out.send(&h, s.core.encode(uint64(size), e.segment.id)) {
		return false
	}
	s.countSent(fl, 0)
	s.stats.BytesSent += uint64(size)
	s.lend(e, size)
	s.flows.lastOut = fl
	return true
}

func (s *Session) lend(e *export, size int) {
	s.sharing.window.given += windowCharge(size)
	e.addLoans(1)
	s.core.pool.stats.HandedOver++
}

// announceShared announces op with a ticket, if its data lies in a segment that the peer can be passed.
func (s *Session) announceShared(op *Op) bool {
	sh := s.sharing
	g, offset := op.segment, 0
	if op.kind != give {
		if g, offset = s.core.pool.find(op.buffer.Bytes); g == nil || g.holds == 0 || op.Len != len(op.buffer.Bytes) || op.Len <= s.out.eagerLimit {
			return false
		}
	}
	if sh.tickets == mostTickets {
		return false
	}
	e := s.export(g)
	if e == nil {
		return false
	}
	ticket := sh.claimWord(s.out.seq + 1)
	if ticket < 0 {
		return false
	}
	h := wire.Header{Kind: wire.Announce, Flags: wire.Shared, Space: op.flow.id, Tag: op.Tag}
	if op.kind == give {
		h.Flags |= wire.Given | flagIf(g.frozen, wire.ReadOnly) | flagIf(s.mayGiveAtOnce(e, op.Len), wire.AtOnce)
	} else if op.segment == nil {
		op.segment = g
		g.holds++
	}
	sh.tickets++
	op.ticket = &sh.boards.Ours[ticket]
	s.announceAs(op, h, uint64(op.Len), g.id, uint64(offset), uint64(ticket))
	return true
}

// closeTicket ends the peer's right to a send's memory. It reports whether the peer has the message already.
func (s *Session) closeTicket(op *Op) (taken bool) {
	if op.ticket == nil {
		return false
	}
	taken, op.ticket = !op.ticket.CompareAndSwap(op.announcement, 0), nil
	s.sharing.tickets--
	if e := s.sharing.exports[op.segment.id]; taken && op.kind == give && e != nil {
		s.lend(e, op.Len)
	}
	return taken
}

// borrowGiven holds the segment that an Eager frame names. It changes nothing if it fails.
func (s *Session) borrowGiven(h *wire.Header, payload []byte) (*segment, int, error) {
	if s.sharing == nil || h.Flags&wire.Given == 0 || len(payload) != 16 {
		return nil, 0, errMalformedBuffer
	}
	size, g := wire.Word(payload, 0), s.sharing.imports[wire.Word(payload, 1)]
	if g == nil || size > uint64(g.size()) {
		return nil, 0, errors.New("it gave a buffer that is not mapped here")
	}
	return g, int(size), s.borrow(g, h.Flags)
}

var errMalformedBuffer = errors.New("it sent a malformed buffer")

// onGiven is onEager for a frame that has flags.
func (s *Session) onGiven(h *wire.Header, payload []byte) error {
	s.in.eager++
	g, size, err := s.borrowGiven(h, payload)
	if err != nil {
		return err
	}
	fl, err := s.flowFor(h)
	if fl != nil {
		err = fl.spend(0)
	}
	if fl == nil || err != nil {
		s.core.letGo(g)
		s.countTaken(size)
		return err
	}
	if s.stats.BytesReceived += uint64(size); fl.gaps == nil {
		s.flows.lastIn = fl
	}
	m := s.core.newMessage(fl, h.Tag, 0, size)
	m.segment, m.offset, m.loan = g, 0, true
	s.core.place(m)
	return nil
}

// checkAnnounce checks an Announce's flags against each other and its length.
func (s *Session) checkAnnounce(h *wire.Header) error {
	switch {
	case (h.Flags&^wire.Ahead == 0 || h.Flags == wire.Checked) && h.Len == 8:
	case h.Flags&(wire.Ahead|wire.Checked|wire.Shared) == wire.Shared && h.Len == 32 && s.sharing != nil && (h.Flags == wire.Shared || h.Flags&wire.Given != 0):
	default:
		return errors.New("it sent a malformed announcement")
	}
	return nil
}

// onShared notes where an offer lies, if that is mapped here, and takes a buffer that may be taken at once.
func (s *Session) onShared(m *Message, flags wire.Flags, payload []byte) error {
	g, offset, ticket := s.sharing.imports[wire.Word(payload, 1)], wire.Word(payload, 2), wire.Word(payload, 3)
	if g == nil {
		return nil
	}
	if m.size > g.size() || offset > uint64(g.size()-m.size) || ticket >= ring.BoardWords {
		return fmt.Errorf("it announced %d bytes that are not in their segment", m.size)
	}
	m.segment, m.offset, m.ticket, m.shareFlags = g, int(offset), uint16(ticket), flags
	if g.pins++; flags&wire.AtOnce != 0 {
		s.accept(m)
	}
	return nil
}

func (s *Session) ticketOf(m *Message) *atomic.Uint64 { return &s.sharing.boards.Theirs[m.ticket] }

// accept makes a whole message of an offer that is a buffer. If its ticket has gone, it is left as a plain offer.
func (s *Session) accept(m *Message) {
	g := m.segment
	if m.id == 0 || g == nil || m.shareFlags&wire.Given == 0 {
		return
	}
	if g.own && g.holds+g.loans == 0 || !s.ticketOf(m).CompareAndSwap(m.id, 0) { // the first is so once its giver has cancelled
		s.core.unshare(m)
		return
	}
	s.confirm(m)
	s.forgetOffer(m)
	m.id, m.loan = 0, true
	_ = s.borrow(g, m.shareFlags) // it fails only in the first case above
	g.pins--
}

// unshare ends a message's use of its segment.
func (c *Core) unshare(m *Message) {
	g := m.segment
	if m.segment = nil; m.id == 0 {
		c.letGo(g)
	} else {
		c.unpin(g)
	}
}

// TakeBuffer gives the buffer of a claimed message that was given or lent by a node of this host, which spends
// the message. For any other it reports false.
func (c *Core) TakeBuffer(m *Message) (_ Buffer, taken bool) {
	if m.state == void {
		return Buffer{}, false
	}
	if m.flow.session.accept(m); m.id != 0 || m.segment == nil {
		return Buffer{}, false
	}
	g := m.segment
	b := c.newBuffer(g, c.viewOf(g)[m.offset:][:m.size:m.size])
	m.segment = nil
	c.release(m)
	return b, true
}

// ErrBufferSpent is the error for a buffer that is no longer the caller's.
var ErrBufferSpent = fmt.Errorf("%w: the buffer has been released, or given away", errs.ErrSpent)
