package stream

import (
	"cmp"
	"context"
	"net"

	"github.com/sennit-go/sennit"
)

const network = "sennit"

type netAddr string

func (netAddr) Network() string  { return network }
func (a netAddr) String() string { return string(a) }

type netListener struct{ listener *Listener }

// Net gives the listener as a [net.Listener], whose connections are those of [Stream.Conn]. Its
// address is [sennit.Node.HostPort], or the node's identity if it only dials.
func (l *Listener) Net() net.Listener { return netListener{l} }

func (l netListener) Accept() (net.Conn, error) {
	s, err := l.listener.Accept(context.Background())
	if err != nil {
		return nil, &net.OpError{Op: "accept", Net: network, Addr: l.Addr(), Err: err}
	}
	return s.Conn(), nil
}

func (l netListener) Close() error {
	l.listener.Close()
	return nil
}

func (l netListener) Addr() net.Addr {
	node := l.listener.endpoint.node
	return netAddr(cmp.Or(node.HostPort(), node.ID().String()))
}

// Dialer makes a [net.Conn] to the listener with one name, on any node. All its connections to one
// node share a peer, which stays open when they have closed.
type Dialer struct {
	// Node is the one that dials. It is required, and need not listen.
	Node *sennit.Node
	// Name is the listener's.
	Name string
	// Config is for this side of each stream.
	Config Config
}

// Dial connects to the node at addr, which is its [sennit.Node.Addr] or a plain "host:port". As
// with TCP, it fails at once if no node listens there. It suits grpc.WithContextDialer.
func (d Dialer) Dial(ctx context.Context, addr string) (net.Conn, error) {
	var s *Stream
	peer, err := d.Node.TryDial(ctx, addr)
	if err == nil {
		s, err = d.Config.Open(ctx, d.Node, peer, d.Name)
	}
	if err != nil {
		return nil, &net.OpError{Op: "dial", Net: network, Addr: netAddr(addr), Err: err}
	}
	return s.Conn(), nil
}

// DialContext is [Dialer.Dial] in the form that http.Transport takes. It ignores the network.
func (d Dialer) DialContext(ctx context.Context, _, addr string) (net.Conn, error) {
	return d.Dial(ctx, addr)
}
