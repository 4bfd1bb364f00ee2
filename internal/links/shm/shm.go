// Package shm sets up shared memory between two processes of one user on one host.
//
// A node listens on an abstract Unix socket named after its identity. The dialler makes an
// anonymous, sealed segment and passes it over that socket, so nothing is ever on disk and no
// ptrace right is needed. After the handshake the socket stays as the doorbell: a byte on it wakes the
// other process, and its end shows that the other process has gone. It also carries the descriptors of
// any further memory that the two share.
package shm

import (
	"context"
	"errors"
	"net"

	"github.com/sennit-go/sennit/internal/base/memory"
	"github.com/sennit-go/sennit/internal/links/shm/ring"
	"github.com/sennit-go/sennit/internal/progress"
	"github.com/sennit-go/sennit/internal/wire"
)

// ErrAbsent is the error for dialling a node that has gone, is elsewhere, or accepts no shared memory.
var ErrAbsent = errors.New("no such node listens here")

// MostPassed is how many descriptors may wait for [Segment.Passed]. With more, the peer counts as gone.
const MostPassed = 256

// Network is all that a node asks of its host to reach others by shared memory.
type Network interface {
	// Listen starts listening for the node id.
	Listen(id wire.ID) (Listener, error)
	// Dial connects to the node id, and offers it a segment with rings of ringBytes, which is mapped
	// already on this side. The error is ErrAbsent if that node does not listen on this host.
	Dial(ctx context.Context, id wire.ID, ringBytes int) (Conn, error)
}

// System is the host's own shared memory.
type System struct{}

// Listen implements Network.
func (System) Listen(id wire.ID) (Listener, error) { return Listen(id) }

// Dial implements Network.
func (System) Dial(ctx context.Context, id wire.ID, ringBytes int) (Conn, error) {
	return Dial(ctx, id, ringBytes)
}

// Listener accepts connections from this host.
type Listener interface {
	// Accept gives the next connection. Call Receive on it first.
	Accept() (Conn, error)
	Close() error
}

// Conn is a connection during its handshake. Close only interrupts it; Release frees it.
type Conn interface {
	net.Conn
	// Receive takes the dialler's segment, but does not map it.
	Receive() error
	// Map checks the segment that was received, and maps it.
	Map() error
	// Detach ends the handshake.
	Detach() (Segment, error)
	// Release frees whatever Detach has not taken.
	Release()
}

// A Segment is mapped memory and its doorbell. Its methods need the engine's lock.
type Segment interface {
	// Rings gives this side's ends of the segment.
	Rings() (*ring.Reader, *ring.Writer)
	// Boards gives the segment's boards.
	Boards() *ring.Boards
	// Pass gives the peer the means to map m, and reports whether it could. Those outlast this process.
	Pass(m *memory.Mapping) bool
	// Passed takes the earliest of what the peer has passed, and maps it if it is wanted. It gives nil if not, or
	// if it cannot. It may take notifications too.
	Passed(wanted bool) *memory.Mapping
	// Start makes the doorbell, and the peer's exit, wake slot.
	Start(slot *progress.Slot) error
	// Notify rings the peer's doorbell.
	Notify()
	// ReadDoorbell takes the notifications that have come, and reports whether the peer is still there.
	ReadDoorbell() bool
	// Close unmaps the segment and hangs up.
	Close()
}
