package proto

import (
	"errors"
	"slices"

	"github.com/sennit-go/sennit/internal/proto/match"
	"github.com/sennit-go/sennit/internal/wire"
)

// A flow is blocked while its sender has asked for a slot and there is none. The message that a
// receive waits for may then be anywhere in the sender's queue, so the receiver searches that queue.
//
// It sends one Seek at a time, and the sender announces the first send that matches, with no slot:
// an early message. As that has overtaken others, it may go only to a receive for which it is sure to
// be the first, which is one whose pattern the Seek's covers. If an earlier receive with another
// pattern matches it, it is declined, and that pattern is sought first. If no receive matches, it is
// parked, so that a caller who polls will find it. Place says that its turn in the queue has come.
//
// Each new receive is sought once. For the sends that are queued later, and the receives from before
// the search began, the sender lists its queue's tags, and one that a receive matches is sought.
// So each receive and each send costs a constant amount, and a Seek that fails is not kept.

const (
	mostParked = 64
	mostLeads  = 4096 // beyond this, a new receive has all the tags listed again
)

// A lead is a reason to send a Seek: a new receive's pattern, or a tag from the sender's queue.
type lead struct {
	tag, ignore uint64
	listed      bool
}

func leadFor(p match.Pattern) lead { return lead{tag: p.Tag &^ p.Ignore, ignore: p.Ignore} }

type parking struct {
	message *Message
	sought  match.Pattern
}

type search struct {
	blocked bool

	urgent []lead // of receives that a declined message matched; the last goes first
	leads  []lead
	queued map[lead]bool // what leads has
	listed int           // how many of those are listed tags

	seeking   bool
	following lead
	sought    match.Pattern
	stale     bool // a message has gone back since the Seek, so its answer may not be the first

	scan   uint64 // the sequence number of the Scan that awaits its answer, or 0
	midway bool   // the sender has more to list
	relist bool   // and must then start again

	parked   []parking
	declined int // messages that the sender has yet to take back
}

func (fl *flow) searching() *search {
	if fl.search == nil {
		fl.search = &search{queued: map[lead]bool{}, relist: true}
		fl.space.searches.Push(&fl.inSearches, fl)
	}
	return fl.search
}

func (fl *flow) endSearch() {
	fl.search = nil
	fl.space.searches.Remove(&fl.inSearches)
}

// endIdleSearch is for Tick.
func (fl *flow) endIdleSearch() {
	if f := fl.search; f != nil && !f.blocked && !f.seeking && len(f.parked)+f.declined == 0 {
		fl.endSearch()
	}
}

func (f *search) add(l lead) {
	switch {
	case f.queued[l]:
		return
	case l.listed:
		f.listed++
	case len(f.leads) >= mostLeads:
		f.relist = true
		return
	}
	f.leads, f.queued[l] = append(f.leads, l), true
}

func (f *search) next() (l lead, ok bool) {
	if last := len(f.urgent) - 1; last >= 0 {
		l, f.urgent = f.urgent[last], f.urgent[:last]
		return l, true
	}
	if len(f.leads) == 0 {
		return l, false
	}
	l, f.leads = f.leads[0], f.leads[1:]
	delete(f.queued, l)
	if l.listed {
		f.listed--
	}
	return l, true
}

// advanceSearch moves the flow's search on, once grant has decided whether it is blocked.
func (fl *flow) advanceSearch(blocked bool) {
	f, posted := fl.searching(), &fl.space.posted
	if f.blocked = blocked; !blocked { // the leads keep until it is blocked again
		return
	}
	for !f.seeking && f.declined <= mostParked {
		l, ok := f.next()
		if !ok {
			break
		}
		fl.follow(l)
	}
	if posted.Len() == 0 || f.listed > wire.MaxTags {
		return
	}
	h := wire.Header{Kind: wire.Scan, Space: fl.id}
	switch {
	case f.relist && !f.midway:
		h.Flags, f.relist, f.midway = wire.Restart, false, true
	case f.scan != 0:
		return
	case !f.midway:
		h.Flags = wire.Wait
	}
	f.scan = fl.session.control(h)
}

// follow sends the Seek for a lead, unless that would be of no use.
func (fl *flow) follow(l lead) {
	s := fl.session
	f, want := fl.search, match.Pattern{Tag: l.tag, Ignore: l.ignore}
	if l.listed {
		r := fl.space.posted.Find(s.number, l.tag)
		if r == nil {
			return
		}
		want.Tag, want.Ignore = r.Pattern().Tag, r.Pattern().Ignore
	} else if fl.parkedFor(want) != nil {
		return
	}
	// The sender passes over what is early, so give back any that could be the first.
	for i := len(f.parked) - 1; i >= 0; i-- {
		if m := f.parked[i].message; want.Matches(s.number, m.place.Tag()) {
			s.decline(m)
		}
	}
	f.seeking, f.following, f.sought, f.stale = true, l, want, false
	s.control(wire.Header{Kind: wire.Seek, Space: fl.id, Tag: want.Tag}, want.Ignore)
}

// parkedFor gives the parked message that a new receive may take, or nil.
func (fl *flow) parkedFor(want match.Pattern) *Message {
	peer := fl.session.number
	for _, p := range fl.search.parked {
		if tag := p.message.place.Tag(); want.Matches(peer, tag) && p.sought.Covers(want) && fl.space.posted.Find(peer, tag) == nil {
			return p.message
		}
	}
	return nil
}

// seek is for a new receive that no waiting message matches. It gives a parked message for it, or
// else has the blocked flows searched.
func (sp *Space) seek(s *Session, want match.Pattern) *Message {
	if s != nil {
		if fl := s.flows.bySpace[sp.id]; fl != nil && fl.search != nil {
			return fl.seek(want)
		}
		return nil
	}
	for fl := sp.searches.Front(); fl != nil; fl = fl.inSearches.Next() {
		if m := fl.seek(want); m != nil {
			return m
		}
	}
	return nil
}

func (fl *flow) seek(want match.Pattern) *Message {
	m := fl.parkedFor(want)
	if m == nil {
		fl.search.add(leadFor(want))
		if fl.search.blocked {
			fl.schedule()
		}
	}
	return m
}

func (s *Session) onSearchFrame(h *wire.Header, payload []byte) error {
	fl, err := s.flowFor(h)
	if fl == nil {
		return err
	}
	switch h.Kind {
	case wire.Seek:
		fl.onSeek(match.Pattern{Tag: h.Tag, Ignore: wire.Word(payload, 0)})
	case wire.Scan:
		fl.onScan(h)
	case wire.Tags:
		fl.onTags(h.Tag, payload)
	case wire.Found:
		return fl.onFound(h, payload)
	case wire.Place:
		return fl.onPlace(h.Tag)
	}
	return nil
}

func (fl *flow) onTags(scan uint64, tags []byte) {
	f := fl.search
	if f == nil || f.scan != scan || scan == 0 { // a later Scan has replaced that one
		return
	}
	f.scan, f.midway = 0, len(tags) == 8*wire.MaxTags
	for i := range len(tags) / 8 {
		if tag := wire.Word(tags, i); fl.space.posted.Find(fl.session.number, tag) != nil {
			f.add(lead{tag: tag, listed: true})
		}
	}
	fl.schedule()
}

func (fl *flow) onFound(h *wire.Header, payload []byte) error {
	s := fl.session
	f, nothing := fl.search, h.Flags&wire.Nothing != 0
	if f == nil || !f.seeking || !nothing && !f.sought.Matches(s.number, h.Tag) {
		return errors.New("it found a message that was not sought")
	}
	f.seeking = false
	fl.schedule()
	if nothing {
		return nil
	}
	m, err := fl.newOffer(h, payload)
	if m == nil {
		return err
	}
	if m.early = true; f.stale {
		s.decline(m)
	} else if s.placeEarly(m, f.sought) && !f.following.listed {
		return nil
	}
	f.add(f.following) // more receives may wait for the same
	return nil
}

// placeEarly is Core.place for a message that a Seek has just found. It reports whether it is parked.
func (s *Session) placeEarly(m *Message, sought match.Pattern) bool {
	fl, f := m.flow, m.flow.search
	op, obstacle := fl.space.takerInOrder(m, sought)
	switch {
	case op != nil:
		s.core.take(op, m)
	case obstacle != nil:
		f.urgent = append(f.urgent, leadFor(obstacle.Pattern()))
		s.decline(m)
	case s.close.requested || fl.space.closing:
		s.refuseUnwanted(m)
	default:
		if len(f.parked) == mostParked {
			s.decline(f.parked[0].message)
		}
		m.state, f.parked = parked, append(f.parked, parking{m, sought})
		return true
	}
	return false
}

// decline gives an early message back. Its record stays until the sender has answered with Withdraw,
// in case a Place is on its way.
func (s *Session) decline(m *Message) {
	s.core.unplace(m)
	m.state, m.op = declined, nil
	m.Generation++
	m.flow.searching().declined++
	s.control(wire.Header{Kind: wire.Decline, Tag: m.id})
}

// declineTaken is for an early message whose receive has been given up. Those that were found since
// may have been behind it.
func (s *Session) declineTaken(m *Message) {
	s.decline(m)
	f := m.flow.search
	for len(f.parked) > 0 {
		s.decline(f.parked[0].message)
	}
	f.stale, f.relist = true, true
	m.flow.schedule()
}

// unplace takes a message out of wherever it waits.
func (c *Core) unplace(m *Message) {
	fl := m.flow
	switch m.state {
	case unmatched:
		fl.space.waiting.Remove(&m.place)
	case parked:
		fl.search.parked = slices.DeleteFunc(fl.search.parked, func(p parking) bool { return p.message == m })
	case declined:
		fl.search.declined--
		if fl.search.declined == mostParked && !fl.stopped {
			fl.schedule()
		}
	default:
		return
	}
	m.state = unplaced
}

// onPlace makes an early message an ordinary one, if it is still here.
func (fl *flow) onPlace(id uint64) error {
	s := fl.session
	if err := fl.spend(0); err != nil {
		return err
	}
	m := s.pulls.offers[id]
	if m == nil {
		return nil
	}
	if !m.early || m.flow != fl {
		return errors.New("it placed a message that was not early")
	}
	m.early = false
	fl.space.waiting.Stamp(&m.place, s.number, m.place.Tag())
	s.core.unplace(m)
	if m.state == unplaced {
		s.core.place(m)
	}
	return nil
}
