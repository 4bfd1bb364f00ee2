// Package tcp carries a session over TCP sockets, which may break and be replaced. It reaches the
// host through a Network, of which System is the real one, and package simnet has the other.
package tcp

import (
	"context"
	"math"
	"net"
	"net/netip"
	"time"

	"github.com/sennit-go/sennit/internal/progress"
	"github.com/sennit-go/sennit/internal/wire/address"
)

// Network is all that a node asks of its host to reach others over TCP.
type Network interface {
	// Listen takes an invalid IP to mean every address.
	Listen(ip netip.Addr, port uint16) (Listener, error)
	Dial(ctx context.Context, to netip.AddrPort) (Conn, error)
	Resolve(ctx context.Context, host string) ([]netip.Addr, error)
	Locals() ([]address.Local, error)
	// Route gives the address that a connection to there would come from. It sends nothing.
	Route(to netip.AddrPort) (netip.Addr, error)
	// Sleep reports false if ctx ended first. In a paused process it lasts until the pause ends.
	Sleep(ctx context.Context, d time.Duration) bool
	Random(b []byte)
}

// Listener accepts connections.
type Listener interface {
	Accept() (Conn, error)
	Addr() netip.AddrPort
	Close() error
}

// Never is the Silence of a connection that is over.
const Never time.Duration = math.MaxInt64

// Reading is what the kernel knows of a connection.
type Reading struct {
	// Silence is the time since anything came from the other kernel, or Never if the
	// connection is over. Keepalive probes hold it near a second while the connection is idle.
	Silence time.Duration
	// Failing says that several tries in a row have had no answer.
	Failing bool
	// Acked counts the bytes that the other kernel has acknowledged.
	Acked uint64
	// Waiting says that some bytes which it has room for are not among them.
	Waiting bool
}

// Conn is a connection during its handshake. Its addresses are *net.TCPAddr.
type Conn interface {
	net.Conn
	// Sense never blocks, and is safe alongside any other method.
	Sense() Reading
	// SetLinger with 0 makes Close send a reset.
	SetLinger(seconds int) error
	// Detach turns the connection into a Socket, after which closing the Conn does nothing.
	Detach() (Socket, error)
}

// Socket is a connection that never blocks. Its methods need the engine's lock, apart from Wait.
type Socket interface {
	Stream
	Sense() Reading
	// Start makes the socket able to wake slot. One that is only read now and then needs no Start.
	Start(slot *progress.Slot) error
	// Arm, Woken and Watch are as in progress.Source. write says that room to write matters too.
	Arm(write bool) bool
	Woken()
	Watch(w *progress.Watch, write bool)
	// Close lets what was written go out, unless reset is set.
	Close(reset bool)
	// Wait returns when a closed socket has no goroutine left.
	Wait()
}

// AddrPort gives one end of a Conn, with an IPv4 address in its own form.
func AddrPort(addr net.Addr) netip.AddrPort {
	tcp, _ := addr.(*net.TCPAddr)
	end := tcp.AddrPort()
	return netip.AddrPortFrom(end.Addr().Unmap(), end.Port())
}
