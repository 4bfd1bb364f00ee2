package proto

import (
	"runtime"
	"sync/atomic"

	"github.com/sennit-go/sennit/internal/base/device"
	"github.com/sennit-go/sennit/internal/base/memory"
	"github.com/sennit-go/sennit/internal/links/shm/ring"
)

// A peer on the owner's host reaches a region that lies in a segment by loads and stores, through a gate. That is a
// word of the owner's board, which counts the peer's accesses that are under way:
//
//	bit 63  62      61 to 24          23 to 0
//	1       closed  the Open's number  accesses
//
// No access enters a closed gate, so the owner knows when the last has left, even if the peer is stopped. The peer never
// waits for its accesses. Their memory stays mapped, or is made blank, for as long as they can refer to it.
const (
	gateMark   = 1 << 63 // which no ticket has
	gateClosed = 1 << 62
	gateCount  = 1<<24 - 1
)

// A gate is a word, and its value while it is open and empty.
type gate struct {
	word *atomic.Uint64
	open uint64
}

func openValue(seq uint64) uint64 { return gateMark | seq<<24&(gateClosed-1) }

// update adds n to an open gate, and reports false if it is closed, or the word is no longer this gate.
func (g gate) update(n uint64) bool {
	for {
		if old := g.word.Load(); old&^gateCount != g.open {
			return false
		} else if g.word.CompareAndSwap(old, old+n) {
			return true
		}
	}
}

func (g gate) close() { g.update(gateClosed) }

// occupied reports whether an access is still in a closed gate.
func (g gate) occupied() bool {
	value := g.word.Load()
	return value&^gateCount == g.open|gateClosed && value&gateCount != 0
}

// free gives a closed gate's word back to the board, unless an access is still in it.
func (g gate) free() bool {
	if g.occupied() {
		return false
	}
	g.word.CompareAndSwap(g.open|gateClosed, 0) // which fails only if the peer is faulty
	return true
}

// Direct is a region that this process can reach by itself. Its methods need no lock.
type Direct struct {
	// Bytes may be touched only between Enter and Leave.
	Bytes []byte

	gate    gate
	boards  *ring.Boards
	mapping *memory.Mapping

	// These take the place of Bytes for a region in device memory.
	export    []byte
	neighbour device.Neighbour
}

// Enter reports false if the region has closed, or the session has ended.
func (d *Direct) Enter() bool {
	return d.gate.word.CompareAndSwap(d.gate.open, d.gate.open+1) || d.gate.update(1)
}

// Leave reports false if the gate has closed meanwhile. The caller must then call Remote.Left.
func (d *Direct) Leave() bool {
	left := d.gate.word.Add(^uint64(0))
	runtime.KeepAlive(d)
	return left&gateClosed == 0
}

// Open reports whether Enter would succeed.
func (d *Direct) Open() bool {
	open := d.gate.word.Load()&^gateCount == d.gate.open
	runtime.KeepAlive(d)
	return open
}
