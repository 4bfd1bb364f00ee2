// Package fast lays out the memory that the MPI library's C shares with Go, for the calls that stay in C.
// The build writes C's declarations from these. See docs/internals/mpi-fast-path.md.
package fast

import (
	"sync/atomic"

	"github.com/sennit-go/sennit/internal/lease"
	"github.com/sennit-go/sennit/internal/links/shm/ring"
)

// The handles of the requests that C understands. They are of a kind that no table of package mpi has.
const (
	Requests = 15 << HandleNumberBits     // and up, by their IDs in the lease's table
	Sent     = Requests + 1<<lease.IDBits // any send that was done at its start
	NoSource = Sent + 1                   // any receive from MPI_PROC_NULL
	Unsent   = Sent + 2                   // within C, a send that is written and has yet to leave the host
)

// Collectives turns a communicator's handle, by exclusive or, into the lease's number for the space of its collectives.
// Their lanes then have other places than its own.
const Collectives = 1<<31 | lease.LanePlaces/2

const (
	// SendBytes is the size from which a send gains more from Go's ways of copying than the call costs.
	SendBytes = ring.LeastPartsBytes
	// Types is how many predefined datatypes there can be.
	Types = 256
	// Views is how many communicators can have a view. A handle's low bits give its only place.
	Views = 256
	// MostStored is how many persistent requests C can know. A handle's low bits give its only place.
	MostStored = 1024
	// GoRequests is the least handle of a request that is Go's, and all of those have its high bits.
	GoRequests = 5 << HandleNumberBits
	// HandleNumberBits is how many bits of a handle do not say its kind.
	HandleNumberBits = 26
)

// Shared is a variable of C's.
type Shared struct {
	Lease     lease.Table
	Running   atomic.Uint32 // between MPI_Init and MPI_Finalize
	TypeBytes [Types]uint8  // by the distance from MPI_DATATYPE_NULL; 0 for one with gaps
	Views     [Views]View
	Stored    [MostStored]Stored

	Ranks, Sizes Numbers
}

// Numbers has one for some communicators, by their handles' low bits. Its high half is the handle.
type Numbers [Views]atomic.Uint64

// Stored is a persistent send or receive.
type Stored struct {
	Handle    atomic.Uint64 // or 0
	Current   uintptr       // the handle of the request that its last start made, or MPI_REQUEST_NULL
	Type      uintptr
	CommFreed atomic.Uint32
	Call      lease.Request
}

// View has the address of what C knows of a communicator.
type View struct {
	Comm    atomic.Uint64 // its handle, or 0
	Address uintptr
}
