// Package proto is the messaging protocol: matching, credit, rendezvous, buffers, regions, flushing and the
// close exchange. It is a state machine. It starts no goroutine, holds no socket, reads no clock
// of its own and never blocks, and its caller serialises all calls.
//
// A Core is one node. It has a Session for each peer and a Space for each world of tags; a flow
// is where one of each meet. A session's frames and bulk data go through its link.Channel.
package proto

import (
	"maps"
	"slices"
	"time"

	"github.com/sennit-go/sennit/internal/base/chain"
	"github.com/sennit-go/sennit/internal/wire"
)

// Limits that a peer cannot move.
const (
	// MaxForeignSpaces is how many spaces that this node has not opened can hold a peer's messages.
	MaxForeignSpaces = 4096
	// LeastBufferBytes is the smallest budget that a Core works with.
	LeastBufferBytes = 1 << 20

	slotBytes = 256 // what one waiting message costs, apart from its payload
)

// Core is the protocol state of one node.
type Core struct {
	dirty     chain.List[Session] // have something to write
	pending   int                 // operations under way
	stalls    uint64              // see urgency.go
	load      int                 // of the operations and grants: see urgency.go
	eagerIn   uint64              // Eager frames from all peers
	satisfied bool                // a waiting caller has its result, and nothing else in that space is posted
	tick      uint32              // the time of the last Beat, in tickTime

	freeOps      *Op
	freeOpCount  int
	freeMessages []*Message
	payloads     payloadPool
	batchedOps   int
	idleOps      idleness[Op]
	idleMessages idleness[Message]

	bytes, slots pool
	starved      chain.List[flow] // were refused credit
	frameBytes   int              // that channels and sessions have taken for frames on their way out
	budget       int

	spaces      map[uint64]*Space
	spacesPeak  int
	closedNames closedNames
	deferring   chain.List[Session]  // have flows that were given no room
	standIns    map[wire.ID]*Session // by the peers that they stand for
	sessions    uint64
	closed      error

	pool     bufferPool
	regions  regions
	accesses chain.List[Op] // the operations on regions that are under way

	payload [8 * wire.MaxTags]byte // of the control frame that is being emitted
	now     func() time.Duration

	// Locked runs work as a call of the Core, and then flushes. A device's goroutines call it.
	Locked func(work func())
}

// New makes a Core that buffers at most budget bytes: five eighths for the records of waiting
// messages, a quarter for their payloads, and an eighth for frames on their way out. now is a monotonic clock.
func New(budget int, now func() time.Duration) *Core {
	return &Core{
		bytes:       pool{size: budget / 4, leastWindow: 128 << 10, mostWindow: 8 << 20, retryStep: 64 << 10},
		slots:       pool{size: budget / 8 * 5 / slotBytes, leastWindow: 128, mostWindow: 16 << 10, retryStep: 64},
		payloads:    payloadPool{room: budget / 32},
		budget:      budget,
		spaces:      map[uint64]*Space{},
		closedNames: closedNames{has: map[uint64]bool{}},
		regions:     regions{byNumber: map[uint64]*Region{}},
		now:         now,
	}
}

// Buffered gives the bytes that count against the budget now.
func (c *Core) Buffered() int { return c.bytes.held + c.slots.held*slotBytes + c.frameBytes }

// Dirty reports whether Flush has anything to do.
func (c *Core) Dirty() bool { return !c.dirty.Empty() }

// Flush writes what the calls since the last Flush have left to write, as far as the channels take
// it. Call it, or Gather, after any other method.
func (c *Core) Flush() (moved bool) {
	for s := c.dirty.Front(); s != nil; s = c.dirty.Front() {
		c.dirty.Remove(&s.dirty)
		moved = s.pump() || moved
	}
	return moved
}

// Close fails every receive that is left and forgets every message. All sessions must have gone.
func (c *Core) Close(cause error) {
	c.closed = cause
	for _, sp := range slices.Collect(maps.Values(c.spaces)) {
		sp.Shut(cause)
	}
	c.closeRegions()
	c.FreeIdle()
	c.freeOps, c.freeOpCount, c.freeMessages, c.payloads = nil, 0, nil, payloadPool{}
}
