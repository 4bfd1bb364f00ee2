package mesh

import (
	"io"
	"net"

	"github.com/sennit-go/sennit/internal/mesh/handshake"
)

// A transport is a way to connect. Each has its listener, and its incoming and outgoing connections. A
// registered link is not one, as it is set up over TCP.
type transport uint8

const (
	overTCP transport = iota
	overShm           // which a node's connection to itself counts as
)

type listener interface {
	io.Closer
	accept() (incoming, error)
}

// An incoming is an accepted connection during its handshake. Its methods are called in this order, without the lock.
type incoming interface {
	conn() net.Conn
	// begin reads what comes before the hello.
	begin() error
	// check gives a refusal if this connection cannot serve the request.
	check(m *Mesh, x *handshake.Exchange, r *request) (at ends, refusal *verdict)
	// join puts the connection to use, once the verdict has been sent.
	join(p *Peer, x *handshake.Exchange, r *request, at ends)
	// release frees whatever join has not taken.
	release()
}

// An outgoing is a dialled connection on which the peer has proved itself.
type outgoing interface {
	// ask sends the request and reads the verdict, without the lock.
	ask(r *request) (verdict, error)
	// join puts a connection that has been granted to use. discard frees one if there is no use for it.
	join(p *Peer, r *request)
	discard()
}
