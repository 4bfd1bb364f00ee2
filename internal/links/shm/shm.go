// Package shm sets up shared memory between two processes of one user on one host.
//
// A node listens on an abstract Unix socket named after its identity. The dialler makes an
// anonymous, sealed segment and passes it over that socket, so nothing is ever on disk and no
// ptrace right is needed. After the handshake the socket stays as the line: a byte on it wakes the
// other process, and its end shows that the other process has gone.
package shm

import (
	"errors"
	"net"

	"github.com/sennit-go/sennit/internal/links/shm/ring"
	"github.com/sennit-go/sennit/internal/progress"
)

// ErrAbsent is the error for dialling a node that has gone, is elsewhere, or accepts no shared memory.
var ErrAbsent = errors.New("no such node listens here")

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
	Detach() (Line, error)
	// Release frees whatever Detach has not taken.
	Release()
}

// Line is a mapped segment and the socket beside it. Its methods need the engine's lock.
type Line interface {
	// Rings gives this side's ends of the segment.
	Rings() (*ring.Reader, *ring.Writer)
	// Start makes the peer's bell, and its exit, wake slot.
	Start(slot *progress.Slot) error
	// Bell wakes the peer.
	Bell()
	// Answer takes the bells that have rung, and reports whether the peer is still there.
	Answer() bool
	// Close unmaps the segment and hangs up.
	Close()
}
