package proto

import (
	"crypto/subtle"
	"fmt"
	"maps"
	"slices"

	"github.com/sennit-go/sennit/internal/base/atomics"
	"github.com/sennit-go/sennit/internal/base/chain"
	"github.com/sennit-go/sennit/internal/base/device"
	"github.com/sennit-go/sennit/internal/base/memory"
	"github.com/sennit-go/sennit/internal/base/shrink"
	"github.com/sennit-go/sennit/internal/errs"
	"github.com/sennit-go/sennit/internal/links/shm/ring"
	"github.com/sennit-go/sennit/internal/wire"
)

// A Region is memory that this node has exposed. It goes from open to closing, when it refuses new accesses,
// and is closed once those under way have ended.
type Region struct {
	// Key is its number, and a secret.
	Key [wire.KeyBytes]byte

	core     *Core
	mem      []byte
	writable bool
	segment  *segment        // that mem lies in, or nil
	offset   int             // in that
	onDevice device.Transfer // that keeps its export valid; nil for host memory
	closing  bool
	closed   bool
	grants   chain.List[grant]
	closers  chain.List[Op]
}

// A grant is one peer's right to a region, which it has by showing the key.
type grant struct {
	region    *Region
	session   *Session
	gate      gate // its word is nil if the peer has to send frames
	gateAt    int
	boards    *ring.Boards // that the gate is on
	framed    bool         // the peer sends frames, so Core.load counts the grant
	transfers int
	inRegion  chain.Link[grant]
	inDoubt   chain.Link[grant]
}

// regions are those of a node that are not yet closed.
type regions struct {
	byNumber map[uint64]*Region
	last     uint64
	peak     int
	// inDoubt has the grants whose session has ended with an access in the gate, so that no frame will tell of its end.
	inDoubt chain.List[grant]
}

func (r *Region) number() uint64 { return wire.Word(r.Key[:], 0) }

// Expose makes a region of mem.
func (c *Core) Expose(mem []byte, writable bool) (*Region, error) {
	g, offset := c.pool.find(mem)
	switch {
	case c.closed != nil:
		return nil, c.closed
	case g == nil:
	case g.holds == 0:
		return nil, ErrBufferSpent
	case g.frozen && writable:
		return nil, fmt.Errorf("%w: it is in a buffer that has been lent", errs.ErrReadOnly)
	}
	all := &c.regions
	all.last++
	r := &Region{core: c, mem: mem, writable: writable, segment: g, offset: offset}
	if device.Holds(mem) {
		r.onDevice = device.Begin([][]byte{mem})
	}
	wire.PutWord(r.Key[:], 0, all.last)
	c.pool.Random(r.Key[8:])
	all.byNumber[all.last] = r
	r.count(1)
	return r, nil
}

// count adds the region to the counts that it is part of, or takes it off them.
func (r *Region) count(sign int) {
	stats := &r.core.pool.stats
	stats.Regions += sign
	stats.RegionBytes += sign * len(r.mem)
	if g := r.segment; g != nil {
		g.holds += sign
		if g.regions += sign; r.writable {
			g.writableRegions += sign
		}
	}
}

// StartClose starts an operation that completes when no peer can touch the region's memory again.
func (r *Region) StartClose() *Op {
	c := r.core
	op := c.newOp(closeRegion, nil, 0)
	if r.refuse(); r.closed {
		return op
	}
	if c.closed != nil { // so nothing would look again
		op.Err = r.Unfinished(c.closed)
		return op
	}
	op.useRequest().region, op.Len = r, len(r.mem)
	c.beginAccess(op, accessWaiting)
	r.closers.Push(&op.queue, op)
	return op
}

// refuse turns new accesses away.
func (r *Region) refuse() {
	r.closing = true
	for g := r.grants.Front(); g != nil; {
		next := g.inRegion.Next()
		g.close()
		g = next
	}
	r.closeIfUnused()
}

// Unfinished gives the error for a close that waits no longer.
func (r *Region) Unfinished(cause error) error {
	return fmt.Errorf("peer %v is in the middle of an access to the region: %w", r.grants.Front().session.peer, cause)
}

// CutOff fails the transfers that are under way. It cannot stop an access that is in a gate.
func (r *Region) CutOff() {
	for g := r.grants.Front(); g != nil; {
		next := g.inRegion.Next()
		for _, op := range g.session.transfers() {
			if op.request.grant == g {
				g.session.finishTransfer(op, wire.Refused)
			}
		}
		g = next
	}
}

func (r *Region) closeIfUnused() {
	if !r.closing || r.closed || !r.grants.Empty() {
		return
	}
	c := r.core
	atomics.Order()
	shrink.Delete(&c.regions.byNumber, r.number(), &c.regions.peak)
	if r.count(-1); r.segment != nil {
		c.settle(r.segment)
	}
	if r.onDevice != nil {
		r.onDevice.End()
	}
	r.closed, r.mem, r.segment = true, nil, nil
	for op := r.closers.Front(); op != nil; op = r.closers.Front() {
		r.closers.Remove(&op.queue)
		c.completeAccess(op, nil)
	}
}

// close ends the grant, or else has it end when its accesses have.
func (g *grant) close() {
	s, r := g.session, g.region
	ended := s.close.err != nil
	if g.gate.word != nil {
		if g.gate.close(); !g.gate.free() && (!ended || !g.boards.HungUp()) {
			if ended {
				g.boards.Watched = true
				s.core.regions.inDoubt.Push(&g.inDoubt, g)
			}
			return
		}
		g.gate.word, g.boards = nil, nil
		s.sharing.gates--
	}
	if g.transfers > 0 {
		return
	}
	if !ended {
		s.control(wire.Header{Kind: wire.Revoke, Space: r.number()})
	}
	if g.framed {
		s.core.load -= UrgentLoad
	}
	shrink.Delete(&s.serving.grants, r.number(), &s.serving.grantsPeak)
	s.core.regions.inDoubt.Remove(&g.inDoubt)
	r.grants.Remove(&g.inRegion)
	r.closeIfUnused()
}

// expectFrames keeps the node as attentive as it is while an operation is under way, so that the peer's accesses
// do not wait for the hand-over timer.
func (g *grant) expectFrames() {
	if !g.framed {
		g.framed = true
		g.session.core.load += UrgentLoad
	}
}

// reviewGrants looks again at the grants that are in doubt.
func (c *Core) reviewGrants() {
	for g := c.regions.inDoubt.Front(); g != nil; {
		next := g.inDoubt.Next()
		g.close()
		g = next
	}
}

// onOpen answers with the region's size, its properties, and its address modulo 8. For a region that the
// peer can reach by itself, it adds the gate's place and value, and either the segment and the offset in that, or an export.
func (s *Session) onOpen(h *wire.Header, key []byte) {
	r := s.core.regions.byNumber[wire.Word(key, 0)]
	if r == nil || r.closing || subtle.ConstantTimeCompare(r.Key[:], key) == 0 {
		s.reply(h, wire.Refused, nil)
		return
	}
	g := s.serving.grants[r.number()]
	if g == nil {
		g = &grant{region: r, session: s}
		if s.serving.grants == nil {
			s.serving.grants = map[uint64]*grant{}
		}
		s.serving.grants[r.number()] = g
		r.grants.Push(&g.inRegion, g)
		if sh := s.sharing; sh != nil && sh.gates < mostGates && (r.onDevice != nil || r.segment != nil && s.export(r.segment) != nil) {
			if g.gateAt = sh.claimWord(openValue(h.Seq)); g.gateAt >= 0 {
				g.gate, g.boards = gate{&sh.boards.Ours[g.gateAt], openValue(h.Seq)}, sh.boards
				sh.gates++
			}
		}
	}
	words := [openedWords]uint64{uint64(len(r.mem)), uint64(flagIf(r.writable, isWritable) | flagIf(r.onDevice != nil, isOnDevice)), uint64(memory.Address(r.mem) % 8)}
	var export []byte
	switch {
	case g.gate.word == nil:
		g.expectFrames()
	case r.onDevice != nil:
		export, words[5], words[6] = r.onDevice.Export(s.neighbour()), uint64(g.gateAt), g.gate.open
	default:
		words[3], words[4], words[5], words[6] = r.segment.id, uint64(r.offset), uint64(g.gateAt), g.gate.open
	}
	s.reply(h, 0, append(s.core.encode(words[:]...), export...))
}

// The properties of a region.
const (
	isWritable = 1 << iota
	isOnDevice
)

const openedWords = 7

// closeRegions is for a node that has closed.
func (c *Core) closeRegions() {
	for _, number := range slices.Sorted(maps.Keys(c.regions.byNumber)) {
		r := c.regions.byNumber[number]
		r.refuse()
		for op := r.closers.Front(); op != nil; op = r.closers.Front() {
			c.Abandon(op, r.Unfinished(c.closed))
		}
	}
}

// RegionInfo describes a region.
type RegionInfo struct {
	Number                    uint64
	Bytes                     int
	Writable, Shared, Closing bool
	Peers, DirectPeers        int
}

// ListRegions gives the regions that are not closed, oldest first.
func (c *Core) ListRegions() (list []RegionInfo) {
	for _, number := range slices.Sorted(maps.Keys(c.regions.byNumber)) {
		r := c.regions.byNumber[number]
		info := RegionInfo{Number: number, Bytes: len(r.mem), Writable: r.writable, Shared: r.segment != nil, Closing: r.closing}
		for g := r.grants.Front(); g != nil; g = g.inRegion.Next() {
			if info.Peers++; g.gate.word != nil {
				info.DirectPeers++
			}
		}
		list = append(list, info)
	}
	return list
}
