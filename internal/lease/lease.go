// Package lease lays out the memory through which a node lets a guest move small messages. The guest is code
// in this process that is not Go, and for which a call into Go would cost more than a message.
//
// The node copies the state of some links and flows to a [Table], and releases its lock as [Leased]. The guest
// takes the lock from that state, and puts it back in it. Whenever Go takes the lock instead, it first copies
// the state back, and starts the guest's posted requests as its own. That ends the lease.
//
// A table holds no Go pointer. Its fields need the lock unless they are atomic.
package lease

import "sync/atomic"

// The states of a node's lock.
const (
	Unlocked = iota
	Locked
	Contended // and somebody may be asleep, so the holder must release it through Go
	Leased    // unlocked, and the table is valid
)

// The sizes of a table.
const (
	MostLinks    = 32
	MostWords    = 32
	LanePlaces   = 1024
	MostRequests = 256
	// Probes is how many places a new request tries.
	Probes = 8
	// IDBits is the size of a request's ID, which is its place and then a count of that place's uses.
	IDBits = 20
)

// Table is all that the node and its guest share.
type Table struct {
	Lock uintptr // the address of the lock's state, a uint32

	// Watching is set, with the lock held, by the one guest thread that will read rings without it.
	// The node unmaps no ring until that thread has cleared it.
	Watching atomic.Uint32
	Looks    int32 // that a wait may take at memory before it yields or gives up
	Yields   int32 // that all waits together may make in this lease
	BellDue  bool  // the guest must release the lock through Go, which wakes a link's peer or goes on with its socket

	// PostBytes is how much more load may stay posted when a call returns. See proto.LoadOf.
	PostBytes int64

	// The posted requests, as a list of places, oldest first.
	First, Last uint8
	Posted      uint32
	Cursor      uint32 // where the search for a free place goes on

	Number               uint32 // of this lease
	LinkCount, WordCount uint32
	Turn, Tests          uint32 // the link that the guest polled last, and its tests that have found nothing
	Polls                uint32 // of all its links
	Sent, Received       uint64 // messages that the guest has moved, in all leases
	Posts                uint64 // requests that it has posted

	Links    [MostLinks]Link
	Words    [MostWords]Word
	Requests [MostRequests]Request
	Lanes    [LanePlaces]Lane
	Sockets  [MostSockets]Socket
}

// Ring is one end of a ring. The uintptr fields are addresses in it.
type Ring struct {
	Records, Consumed uintptr
	PeerAsleep        uintptr
	Bytes, Position   uint64
}

// Writer is the sending end of a ring.
type Writer struct {
	Ring               Ring
	Seen, Mixed, Owned uint64
}

// Reader is the receiving end of a ring.
type Reader struct {
	Ring         Ring
	Acknowledged uintptr
	PublishAt    uint64
}

// Link is a session over a pair of rings, or a socket.
type Link struct {
	Writer Writer
	Reader Reader

	SeqOut, SeqIn, EagerIn uint64
	BytesOut, BytesIn      uint64 // of payloads, in this lease
	LoneMark, BatchMark    uint64 // Table.Received at the last long frame, and at the last batch of short ones

	FirstLane uint16 // of those that receive, or NoLane
	Socket    uint8  // or NoSocket
	Hot       bool   // nobody is woken by its frames, so a wait has to look
	BellDue   bool
}

// Lane is a flow, or else all the flows of a space for a receive from any peer.
type Lane struct {
	// Key is the guest's name for it, or 0 if the lane is not leased. Its low half is [AnyPeer], or a number
	// for the peer. Its high half is a number for the space. See [Place].
	Key   uint64
	Space uint64 // on the wire

	SlotsOut, BytesOut int32  // credit in hand
	SlotsIn, BytesIn   int32  // how much the peer may use before it needs more
	LastSeq            uint64 // of the last frame sent, or 0

	Next     uint16 // of the same link that receives, or NoLane
	Link     uint8  // or NoLink
	Receives bool   // the node has no message or receive that should come before the guest's
}

// NoLane ends a list of lanes.
const NoLane = LanePlaces

// NoLink marks a lane whose messages only Go can move. The guest may post receives on it, and sends that the
// channel would hold back for a burst anyway. BytesOut is the room for those, with their headers.
const NoLink = MostLinks

// AnyPeer is the low half of the key for receives from any peer.
const AnyPeer = 1<<32 - 1

// SpaceStride spreads the spaces over the places.
const SpaceStride = 389

// Place gives the only place that a lane with this key can have.
func Place(key uint64) uint16 { return uint16((key + key>>32*SpaceStride) % LanePlaces) }

// Word is memory that changes from Old when a link that is not leased has work.
type Word struct {
	Address uintptr
	Old     uint64
}
