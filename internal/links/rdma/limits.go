package rdma

import (
	"fmt"

	"github.com/sennit-go/sennit/internal/links/rdma/nic"
)

const (
	mostDevices   = 8
	mostAddresses = 16 // of a node
	mostRails     = 4  // that work, to one peer. As many again may be on their way out.
	mostPaths     = 16 // that are tried, to one peer

	mostReceives  = 512 // slots of a device. It has half as many for sending, and rails for eight times as many peers.
	leastReceives = 16
	mostSends     = 32 // that one rail has posted

	rangeBytes     = 512 << 10
	window         = 8         // ranges under way on one rail, in each direction
	mostRegistered = 256 << 20 // bytes of a node's, in each direction
)

// A budget shares out the memory that the process may lock: a quarter for the devices' slots, a quarter
// for bulk data in each direction, and the rest for the queues themselves.
type budget struct{ limit, devices int }

func (b budget) receives() int {
	n := mostReceives
	for n > leastReceives && sizeFor(n).Slots*nic.SlotBytes*b.devices > b.limit/4 {
		n /= 2
	}
	return n
}

func (b budget) bulkBytes() int { return min(mostRegistered, b.limit/4) }

// enough gives the limit at which the slots are all there, and one peer can fill a window on each rail.
func (b budget) enough() int {
	return 4 * max(sizeFor(mostReceives).Slots*nic.SlotBytes*b.devices, min(b.devices, mostRails)*window*rangeBytes)
}

func (b budget) low() bool { return b.limit < b.enough() }

func (b budget) note() string {
	return fmt.Sprintf("RLIMIT_MEMLOCK (ulimit -l) is %d KiB; raise it to at least %d KiB, or to unlimited", b.limit>>10, b.enough()>>10)
}

// sizeFor has one more slot, in which inline messages are put together. The completion queue cannot overflow: it has
// room for every receive, for one send and one read of every rail, and for the spare requests that they share.
func sizeFor(receives int) nic.Size {
	return nic.Size{
		Slots: receives + receives/2 + 1, Receives: receives,
		Completions: receives + 2*railsFor(receives) + sparesFor(receives),
		Sends:       mostSends, Reads: window,
	}
}

func railsFor(receives int) int  { return 8 * receives }
func sparesFor(receives int) int { return 4 * receives }
