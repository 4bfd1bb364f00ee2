package proto

import (
	"errors"

	"github.com/sennit-go/sennit/internal/errs"
	"github.com/sennit-go/sennit/internal/proto/match"
)

// An announced message whose data will never come leaves a gap, unless its sender withdrew it. Whole
// messages may have arrived after it. A receive that matches the gap never gets one of those: if it
// names the peer, it fails. One from any peer fails once for each gap, and then passes that peer over.

// mostUnreported is how many gaps a space keeps for receives from any peer to fail on.
const mostUnreported = 1024

type gap struct {
	place   match.Message[gap]
	session *Session
	size    int
	cause   error
}

func newGap(in *match.Waiting[gap], m *Message, cause error) *gap {
	g := &gap{session: m.flow.session, size: m.size, cause: cause}
	g.place.Value = g
	in.StampAs(&g.place, g.session.number, m.place.Tag(), m.place.Order())
	return g
}

// gaps are those of one flow.
type gaps struct {
	byTag match.Waiting[gap]
	count int
	rest  *gap // the earliest of those that were too many to keep. It matches every receive.
}

// leaveGap records that m is about to be dropped.
func (s *Session) leaveGap(m *Message, cause error) {
	fl, sp := m.flow, m.flow.space
	if sp.err != nil || sp.gapless || fl.gapBefore(match.Pattern{Tag: m.place.Tag()}, m) != nil {
		return
	}
	if fl.gaps == nil {
		fl.gaps = new(gaps)
		sp.gapped++
		s.flows.lastIn = nil // which keeps the flow off the fast paths
	}
	if all := fl.gaps; all.count < s.core.slots.size {
		all.byTag.Add(&newGap(&all.byTag, m, cause).place)
		all.count++
	} else {
		all.rest = newGap(&all.byTag, m, cause)
	}
	// A receive that had matched m fails by itself, and a node knows what it has closed.
	if m.state == unmatched && !errors.Is(cause, errs.ErrClosed) {
		sp.unreported.Add(&newGap(&sp.unreported, m, cause).place)
		sp.unreportedCount++
		if sp.unreportedCount > mostUnreported {
			sp.dropUnreported(sp.unreported.Find(anything))
		}
	}
}

// IgnoreGaps lets receives pass over messages that will never come.
func (sp *Space) IgnoreGaps() {
	if sp.gapless {
		return
	}
	sp.gapless, sp.unreported, sp.unreportedCount = true, match.Waiting[gap]{}, 0
	for fl := sp.flows.Front(); fl != nil; fl = fl.inSpace.Next() {
		fl.forgetGaps()
	}
}

var anything = match.Pattern{Ignore: ^uint64(0)}

func (sp *Space) dropUnreported(g *gap) {
	sp.unreported.Remove(&g.place)
	sp.unreportedCount--
}

func (fl *flow) forgetGaps() {
	if fl.gaps != nil {
		fl.gaps = nil
		fl.space.gapped--
	}
}

// gapBefore gives the flow's first gap that matches, if it is earlier than m or m is nil.
func (fl *flow) gapBefore(want match.Pattern, m *Message) *gap {
	if fl.gaps == nil {
		return nil
	}
	for _, g := range [...]*gap{fl.gaps.byTag.Find(want), fl.gaps.rest} {
		if g != nil && (m == nil || g.place.Order() < m.place.Order()) {
			return g
		}
	}
	return nil
}

// dropUnreachable frees a stopped flow's messages that follow a gap with their own tag.
func (fl *flow) dropUnreachable() {
	s := fl.session
	if fl.gaps == nil || fl.slotsIn.held == 0 {
		return
	}
	for _, m := range fl.space.waiting.List(s.number) {
		if fl.gapBefore(match.Pattern{Tag: m.place.Tag()}, m) != nil {
			s.core.unplace(m)
			s.core.release(m)
		}
	}
}

// checkGaps is given the first waiting message that matches a new receive, or nil. It gives the one
// that the receive may have, or else the gap that fails it.
func (sp *Space) checkGaps(s *Session, want match.Pattern, m *Message) (*Message, *gap) {
	if s != nil {
		if fl := s.flows.bySpace[sp.id]; fl != nil {
			return m, fl.gapBefore(want, m)
		}
		return m, nil
	}
	if m != nil && m.flow.gapBefore(want, m) != nil {
		m = sp.firstBeforeGaps(want)
	}
	for g := sp.unreported.Find(want); g != nil && (m == nil || g.place.Order() < m.place.Order()); g = sp.unreported.Find(want) {
		sp.dropUnreported(g)
		if !g.session.close.dropped {
			return nil, g
		}
	}
	return m, nil
}

func (sp *Space) firstBeforeGaps(want match.Pattern) (first *Message) {
	for fl := sp.flows.Front(); fl != nil; fl = fl.inSpace.Next() {
		if fl.slotsIn.held == 0 {
			continue
		}
		want.Peer = fl.session.number
		if m := sp.waiting.Find(want); m != nil && fl.gapBefore(want, m) == nil && (first == nil || m.place.Order() < first.place.Order()) {
			first = m
		}
	}
	return first
}

func (c *Core) failOnGap(op *Op, g *gap) {
	op.Session, op.Tag, op.Len = g.session, g.place.Tag(), g.size
	c.complete(op, g.cause)
}

// takerInOrder is taker for a message that is early, or whose flow has gaps. It stops at a receive
// whose pattern sought does not cover, and gives that as the obstacle.
func (sp *Space) takerInOrder(m *Message, sought match.Pattern) (op *Op, obstacle *match.Receive[Op]) {
	s, tag := m.flow.session, m.place.Tag()
	for {
		r := sp.posted.Find(s.number, tag)
		if r == nil || !sought.Covers(r.Pattern()) {
			return nil, r
		}
		sp.posted.Remove(r)
		if g := m.flow.gapBefore(r.Pattern(), m); g != nil {
			sp.core.failOnGap(r.Value, g)
		} else if sp.offer(r.Value, s, tag, m.size) {
			return r.Value, nil
		}
	}
}
