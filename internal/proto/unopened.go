package proto

import (
	"github.com/sennit-go/sennit/internal/base/shrink"
	"github.com/sennit-go/sennit/internal/wire"
)

// What a node keeps for the spaces that it does not have open: those that only its peers have used
// so far, and those that it has closed.
//
// A peer gets flows in MaxForeignSpaces that this node has not opened. Beyond that its flows are
// deferred: this node hands back their credit and keeps nothing, so their sends wait. A deferred flow
// tries again when it hears from this node in its space, or on a Resume.

// KeptNames is how many closed spaces a node remembers.
const KeptNames = 1 << 14

// deferFlow answers a Want or a Credit for which there is no room for a flow.
func (s *Session) deferFlow(h *wire.Header, bytes, slots uint64) {
	switch {
	case h.Kind == wire.Want && s.close.requested: // else two nodes that close could wait for each other
		s.control(wire.Header{Kind: wire.Credit, Flags: wire.Answer | wire.Full, Space: h.Space}, 0, 0)
		return
	case h.Kind == wire.Want:
		bytes, slots = 0, 0
	}
	s.core.deferring.Push(&s.flows.deferring, s)
	s.control(wire.Header{Kind: wire.Return, Flags: wire.Deferred, Space: h.Space}, bytes, slots)
}

// dropForeign counts off a flow whose space has been opened or forgotten.
func (s *Session) dropForeign() {
	s.flows.foreign--
	if s.flows.foreign <= MaxForeignSpaces/2 {
		s.resume()
	}
}

// resume has the peer's deferred flows try again.
func (s *Session) resume() {
	if s.flows.deferring.Linked() {
		s.core.deferring.Remove(&s.flows.deferring)
		s.control(wire.Header{Kind: wire.Resume})
	}
}

func (fl *flow) onDeferred() {
	fl.asked = false
	fl.session.flows.deferred.Push(&fl.deferred, fl)
}

func (s *Session) onResume() {
	for fl := s.flows.deferred.Front(); fl != nil; fl = s.flows.deferred.Front() {
		fl.undefer()
	}
}

func (fl *flow) undefer() {
	fl.session.flows.deferred.Remove(&fl.deferred)
	fl.active, fl.greeted = true, false
	fl.schedule()
}

// closedNames remembers the latest KeptNames closed spaces, and the default one for good.
type closedNames struct {
	has   map[uint64]bool
	order []uint64 // a circular list
	next  int      // in it, the oldest
}

func (n *closedNames) add(id uint64) {
	n.has[id] = true
	switch {
	case id == 0:
	case len(n.order) < KeptNames:
		n.order = append(n.order, id)
	default:
		delete(n.has, n.order[n.next])
		n.order[n.next], n.next = id, (n.next+1)%KeptNames
	}
}

// sayShut tells the peer that fl's space is closed here. Until it answers, it may use the credit that
// it has, however many spaces are closed meanwhile.
func (fl *flow) sayShut() {
	s := fl.session
	if s.close.err == nil && !fl.peerShut {
		s.flows.shutting[fl.id] = true
	}
	s.control(wire.Header{Kind: wire.Shut, Space: fl.id})
}

func (s *Session) onShutFrame(h *wire.Header) {
	if h.Flags&wire.Answer != 0 {
		shrink.Delete(&s.flows.shutting, h.Space, &s.flows.shuttingPeak)
		return
	}
	s.control(wire.Header{Kind: wire.Shut, Flags: wire.Answer, Space: h.Space})
	s.onShut(h.Space)
}
