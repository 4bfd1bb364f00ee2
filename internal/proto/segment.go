package proto

import (
	"errors"
	"maps"
	"slices"

	"github.com/sennit-go/sennit/internal/base/chain"
	"github.com/sennit-go/sennit/internal/base/memory"
	"github.com/sennit-go/sennit/internal/base/shrink"
	"github.com/sennit-go/sennit/internal/wire"
)

// A segment is the shared memory of one buffer. It can pass through any number of nodes, and its maker
// reuses it once none of them holds it.
//
// To give or lend it is to make a loan, which the receiver ends with a Release frame. A node that had no part
// in the segment does so once it holds it no more, and its own loans are over. Any other does so at once. So the
// loans that last form a tree, whose root is the maker, however the buffer travels.
//
// If a session ends with a loan open, nobody can tell who holds the segment. It is tainted, and word of that goes
// up the tree. The maker then forgets it, and the kernel frees it with its last mapping.
type segment struct {
	id       uint64
	memory   *memory.Mapping
	readOnly []byte // its second view, once it has one
	own      bool   // it counts against this node's pool
	frozen   bool   // it has been lent, so nobody writes to it
	tainted  bool
	doomed   bool // a peer has unmapped it, so this node's other peers are to be told when it is not in use

	holds   int      // buffers, whole messages, sends and regions
	pins    int      // offers and remotes, which need only the mapping
	loans   int      // that this node has made
	lender  *Session // to which it owes a Release
	imports int      // sessions whose peer may name it
	exports chain.List[export]

	regions, writableRegions int
	idleSince                uint32
}

// An export is a segment that this node has passed to one peer.
type export struct {
	segment   *segment
	session   *Session
	mapSeq    uint64
	mapped    bool // the peer has said so
	loans     int
	inSegment chain.Link[export]
}

// mostUnmapped is how many Map frames may wait for their answer. It is no more than a link keeps descriptors for.
const mostUnmapped = 256

func (g *segment) size() int { return len(g.memory.Bytes) }

func (c *Core) addSegment(id uint64, m *memory.Mapping) *segment {
	g := &segment{id: id, memory: m}
	c.pool.segments[id] = g
	c.pool.addView(g, m.Bytes)
	return g
}

// viewOf gives the view that a new buffer has.
func (c *Core) viewOf(g *segment) []byte {
	if !g.frozen {
		return g.memory.Bytes
	}
	if g.readOnly == nil {
		g.readOnly = g.memory.ReadOnly()
		c.pool.addView(g, g.readOnly)
	}
	return g.readOnly
}

func (c *Core) letGo(g *segment) {
	g.holds--
	c.settle(g)
}

func (c *Core) unpin(g *segment) {
	g.pins--
	c.closeIfUnused(g)
}

// settle does what is due if g is no longer held or lent.
func (c *Core) settle(g *segment) {
	if g.holds+g.loans > 0 {
		return
	}
	if s := g.lender; s != nil {
		s.control(wire.Header{Kind: wire.Release, Flags: flagIf(g.tainted, wire.Tainted), Tag: g.id})
	}
	if g.own && (g.tainted || c.closed != nil) {
		c.disown(g)
	}
	g.lender, g.frozen, g.tainted = nil, false, false
	if g.own {
		c.addIdle(g)
		return
	}
	for e := g.exports.Front(); g.doomed && e != nil; e = g.exports.Front() {
		e.session.control(wire.Header{Kind: wire.Unmap, Tag: g.id})
		e.forget()
	}
	g.doomed = false
	c.closeIfUnused(g)
}

func flagIf(set bool, flag wire.Flags) wire.Flags {
	if set {
		return flag
	}
	return 0
}

// disown takes a segment that nobody here holds out of the pool.
func (c *Core) disown(g *segment) {
	if !g.tainted && !g.exports.Empty() { // a stopped peer would keep its mapping
		c.pool.Later(g.memory.Discard)
	}
	g.own, g.doomed = false, true
	c.pool.stats.PoolBytes -= g.size()
	c.pool.stats.MappedBytes += g.size()
}

func (c *Core) closeIfUnused(g *segment) {
	if g.own || g.holds+g.loans+g.pins+g.imports > 0 || !g.exports.Empty() {
		return
	}
	p := &c.pool
	shrink.Delete(&p.segments, g.id, &p.segmentsPeak)
	p.removeView(g.memory.Bytes)
	p.removeView(g.readOnly)
	p.stats.MappedBytes -= g.size()
	p.Later(g.memory.Close)
}

// export makes sure that the peer has been passed g, and gives nil if it cannot be.
func (s *Session) export(g *segment) *export {
	sh := s.sharing
	e := sh.exports[g.id]
	if e == nil && sh.unmapped < mostUnmapped && sh.link.Pass(g.memory) {
		e = &export{segment: g, session: s, mapSeq: s.control(wire.Header{Kind: wire.Map, Tag: g.id})}
		sh.exports[g.id] = e
		sh.unmapped++
		g.exports.Push(&e.inSegment, e)
	}
	return e
}

func (e *export) forget() {
	shrink.Delete(&e.session.sharing.exports, e.segment.id, &e.session.sharing.exportsPeak)
	e.segment.exports.Remove(&e.inSegment)
}

// addLoans counts n more loans to the peer, or fewer if n is negative.
func (e *export) addLoans(n int) {
	s, g := e.session, e.segment
	p, before := &s.core.pool, min(g.loans, 1)
	e.loans += n
	g.loans += n
	if s.sharing.loans += n; s.sharing.loans == 0 {
		p.borrowers.Remove(&s.sharing.inBorrowers)
		p.borrowerCount--
	} else if s.sharing.loans == n {
		p.borrowers.Push(&s.sharing.inBorrowers, s)
		p.borrowerCount++
	}
	if g.own {
		p.stats.LentBytes += (min(g.loans, 1) - before) * g.size()
	}
}

// borrow makes a hold of a loan from the peer.
func (s *Session) borrow(g *segment, flags wire.Flags) error {
	switch {
	case g.holds+g.loans > 0:
		s.control(wire.Header{Kind: wire.Release, Tag: g.id})
	case g.own:
		return errors.New("it gave a buffer that it does not hold")
	default:
		g.lender = s
	}
	g.holds++
	g.frozen = g.frozen || flags&wire.ReadOnly != 0
	return nil
}

func (s *Session) onSegmentFrame(h *wire.Header) error {
	sh := s.sharing
	if sh == nil {
		return errors.New("it shared memory over a link that has none")
	}
	switch h.Kind {
	case wire.Map:
		s.onMap(h)
	case wire.Unmap:
		if h.Flags&wire.OnDevice == 0 {
			s.dropImport(h.Tag)
		} else if sh.neighbour != nil {
			sh.neighbour.Forget(h.Tag)
		}
	case wire.Mapped:
		sh.unmapped = max(0, sh.unmapped-1)
		e := sh.exports[h.Tag]
		if e == nil || e.mapSeq != h.Space { // it has been unmapped since
			break
		}
		if e.mapped = h.Flags&wire.Refused == 0; !e.mapped {
			s.dropExport(e)
		}
	case wire.Release:
		return s.onRelease(h)
	}
	return nil
}

// onRelease changes nothing if it fails.
func (s *Session) onRelease(h *wire.Header) error {
	e := s.sharing.exports[h.Tag]
	if e == nil || e.loans == 0 {
		return errors.New("it released a buffer that it does not hold")
	}
	e.addLoans(-1)
	e.segment.tainted = e.segment.tainted || h.Flags&wire.Tainted != 0
	s.core.settle(e.segment)
	return nil
}

func (s *Session) onMap(h *wire.Header) {
	c, sh := s.core, s.sharing
	g := c.pool.segments[h.Tag]
	if m := sh.link.Passed(g == nil && len(c.pool.segments)+c.pool.making < c.pool.MostSegments && !memory.Crowded()); m != nil {
		g = c.addSegment(h.Tag, m)
		c.pool.stats.MappedBytes += g.size()
	}
	if g != nil && sh.imports[g.id] == nil {
		sh.imports[g.id] = g
		g.imports++
	}
	s.control(wire.Header{Kind: wire.Mapped, Flags: flagIf(g == nil, wire.Refused), Space: h.Seq, Tag: h.Tag})
}

func (s *Session) dropImport(id uint64) {
	g := s.sharing.imports[id]
	if g == nil {
		return
	}
	shrink.Delete(&s.sharing.imports, id, &s.sharing.importsPeak)
	if g.imports--; g.lender == s {
		g.lender = nil
	}
	if !g.own { // or else nodes that have passed it to each other would keep it for ever
		g.doomed = true
		s.core.settle(g)
	}
}

func (s *Session) dropExport(e *export) {
	g := e.segment
	if e.forget(); e.loans == 0 {
		s.core.closeIfUnused(g)
		return
	}
	e.addLoans(-e.loans)
	g.tainted = true
	s.core.settle(g)
}

// endSharing is for a session whose messages have stopped. What the peer has given stays.
func (s *Session) endSharing() {
	sh := s.sharing
	if sh == nil {
		return
	}
	for _, id := range slices.Sorted(maps.Keys(sh.exports)) {
		s.dropExport(sh.exports[id])
	}
	for _, id := range slices.Sorted(maps.Keys(sh.imports)) {
		s.dropImport(id)
	}
	if sh.boards = nil; sh.neighbour != nil {
		sh.neighbour.Close()
	}
}
