package proto

import (
	"cmp"
	"fmt"
	"os"
	"slices"

	"github.com/sennit-go/sennit/internal/base/chain"
	"github.com/sennit-go/sennit/internal/base/memory"
	"github.com/sennit-go/sennit/internal/errs"
	"github.com/sennit-go/sennit/internal/wire"
)

// A node's pool has the segments that it has made for buffers, and keeps each for a while once it is
// idle, because making and mapping one costs more than a copy. The caller makes the memory, without the lock.

const idleTicks = 20 // for which an idle segment is kept

// PoolOptions are what a Core needs for buffers and regions.
type PoolOptions struct {
	// LimitBytes bounds the memory of the buffers that this node has made.
	LimitBytes int
	// MostSegments bounds the segments that it maps, its own and its peers'.
	MostSegments int
	// Later runs slow system calls without the lock, in the order given.
	Later func(func())
	// Accessed is told of each access that comes as a frame.
	Accessed func()
	// Random fills b with bytes that nobody can guess.
	Random func(b []byte)
}

type bufferPool struct {
	PoolOptions
	segments map[uint64]*segment
	views    []view     // by address
	idle     []*segment // by size, and then oldest first
	making   int        // segments that have been reserved
	stats    MemoryStats

	borrowerCount int
	borrowers     chain.List[Session]
	segmentsPeak  int
}

// A view is a place where a segment is mapped.
type view struct {
	start   uintptr
	segment *segment
}

// MemoryStats describe a node's buffers and regions. The fields are documented on sennit.MemoryStats.
type MemoryStats struct {
	PoolBytes, PoolLimit, IdleBytes, LentBytes, MappedBytes int
	Buffers, BufferBytes                                    int
	Regions, RegionBytes, Remotes                           int
	HandedOver, CopiedOnce                                  uint64
}

// SetPool must come before any use of buffers or regions.
func (c *Core) SetPool(options PoolOptions) {
	c.pool = bufferPool{PoolOptions: options, segments: map[uint64]*segment{}}
	c.pool.stats.PoolLimit = options.LimitBytes
}

// MemoryStats gives the figures now.
func (c *Core) MemoryStats() MemoryStats { return c.pool.stats }

// Segments counts those that the node maps.
func (c *Core) Segments() int { return len(c.pool.segments) }

// A Buffer is a hold on a segment, or on memory that cannot be shared. The zero Buffer is none.
type Buffer struct {
	Bytes    []byte
	ReadOnly bool
	segment  *segment
}

// Shared reports whether the buffer is in a segment.
func (b *Buffer) Shared() bool { return b.segment != nil }

// A Reservation is room in the pool, for memory that has yet to be made.
type Reservation struct {
	Bytes int
	// Private says that the node has too many segments, so the memory is to be on the heap.
	Private bool
}

func (c *Core) newBuffer(g *segment, bytes []byte) Buffer {
	c.pool.stats.Buffers++
	c.pool.stats.BufferBytes += len(bytes)
	return Buffer{Bytes: bytes, ReadOnly: g != nil && g.frozen, segment: g}
}

// Reuse gives the idle segment that fits size best, unless it would waste over an eighth of that.
func (c *Core) Reuse(size int) (_ Buffer, found bool) {
	p := &c.pool
	at := p.idleAbove(size - 1)
	if at == len(p.idle) || p.idle[at].size()-max(size, 1) >= max(size/8, os.Getpagesize()) {
		return Buffer{}, false
	}
	at = p.idleAbove(p.idle[at].size()) - 1 // the newest is the likeliest to be in a cache, and lets the others expire
	g := p.idle[at]
	p.idle = slices.Delete(p.idle, at, at+1)
	p.stats.IdleBytes -= g.size()
	g.holds++
	return c.newBuffer(g, g.memory.Bytes[:size:size]), true
}

// idleAbove gives the place of the first idle segment that is larger than size.
func (p *bufferPool) idleAbove(size int) int {
	at, _ := slices.BinarySearchFunc(p.idle, size, func(g *segment, size int) int { return cmp.Or(cmp.Compare(g.size(), size), -1) })
	return at
}

func (c *Core) addIdle(g *segment) {
	p := &c.pool
	g.idleSince = c.tick
	p.idle = slices.Insert(p.idle, p.idleAbove(g.size()), g)
	p.stats.IdleBytes += g.size()
}

// FreeIdle gives up the idle segments, and reports whether there were any.
func (c *Core) FreeIdle() bool { return c.freeIdle(func(*segment) bool { return true }) }

func (c *Core) freeIdle(chosen func(*segment) bool) (freed bool) {
	p := &c.pool
	p.idle = slices.DeleteFunc(p.idle, func(g *segment) bool {
		if !chosen(g) {
			return false
		}
		p.stats.IdleBytes -= g.size()
		c.disown(g)
		c.settle(g)
		freed = true
		return true
	})
	return freed
}

// Reserve makes room for a buffer of size bytes. Adopt or Unreserve must follow.
func (c *Core) Reserve(size int) (Reservation, error) {
	p, page := &c.pool, os.Getpagesize()
	if c.closed != nil {
		return Reservation{}, c.closed
	}
	// Small buffers leave most of the segments to large ones, which gain more from them.
	most, mapped := p.MostSegments, len(p.segments)+p.making
	if size <= wire.MaxEagerBytes {
		most /= 4
	}
	r := Reservation{Bytes: size, Private: mapped-len(p.idle) >= most}
	if !r.Private && size <= p.LimitBytes {
		r.Bytes = (max(size, 1) + page - 1) &^ (page - 1)
	}
	if inUse := p.stats.PoolBytes - p.stats.IdleBytes; r.Bytes > p.LimitBytes-inUse {
		return Reservation{}, fmt.Errorf("%w: %d bytes of the pool are in use, %d of them by peers, and SENNIT_POOL (or Config.PoolBytes) is %d",
			errs.ErrNoRoom, inUse, p.stats.LentBytes, p.LimitBytes)
	}
	c.freeIdle(func(*segment) bool {
		mapped--
		return r.Bytes > p.LimitBytes-p.stats.PoolBytes || !r.Private && mapped+1 >= p.MostSegments
	})
	p.stats.PoolBytes += r.Bytes
	p.making++
	return r, nil
}

// Unreserve is for memory that could not be made.
func (c *Core) Unreserve(r Reservation) {
	c.pool.stats.PoolBytes -= r.Bytes
	c.pool.making--
}

// Adopt gives a buffer of size bytes in the memory that has been made for r.
func (c *Core) Adopt(r Reservation, m *memory.Mapping, size int) Buffer {
	c.pool.making--
	if r.Private {
		return c.newBuffer(nil, m.Bytes)
	}
	var id [8]byte
	c.pool.Random(id[:])
	g := c.addSegment(wire.Word(id[:], 0)|1, m)
	g.own, g.holds = true, 1
	return c.newBuffer(g, m.Bytes[:size:size])
}

// Release ends the caller's hold on b.
func (c *Core) Release(b Buffer) {
	stats := &c.pool.stats
	stats.Buffers--
	stats.BufferBytes -= len(b.Bytes)
	if b.segment == nil {
		stats.PoolBytes -= len(b.Bytes)
	} else {
		c.letGo(b.segment)
	}
}

func (p *bufferPool) viewAt(address uintptr) (int, bool) {
	return slices.BinarySearchFunc(p.views, address, func(v view, address uintptr) int { return cmp.Compare(v.start, address) })
}

func (p *bufferPool) addView(g *segment, bytes []byte) {
	start := memory.Address(bytes)
	if at, found := p.viewAt(start); !found {
		p.views = slices.Insert(p.views, at, view{start, g})
	}
}

func (p *bufferPool) removeView(bytes []byte) {
	if at, found := p.viewAt(memory.Address(bytes)); found {
		p.views = slices.Delete(p.views, at, at+1)
	}
}

// find gives the segment that b lies in, and its offset there, or nil.
func (p *bufferPool) find(b []byte) (*segment, int) {
	address := memory.Address(b)
	at, _ := p.viewAt(address + 1)
	if at == 0 || len(b) == 0 {
		return nil, 0
	}
	v := p.views[at-1]
	if offset := address - v.start; offset+uintptr(len(b)) <= uintptr(v.segment.size()) {
		return v.segment, int(offset)
	}
	return nil, 0
}

// Borrowers lists the peers that owe this node word of a buffer.
func (c *Core) Borrowers() (sessions []*Session) {
	for s := c.pool.borrowers.Front(); s != nil; s = s.sharing.inBorrowers.Next() {
		sessions = append(sessions, s)
	}
	return sessions
}
