package mesh

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/sennit-go/sennit/internal/base/chain"
	"github.com/sennit-go/sennit/internal/base/safe"
	"github.com/sennit-go/sennit/internal/base/sys"
	"github.com/sennit-go/sennit/internal/links/tcp"
	"github.com/sennit-go/sennit/internal/mesh/handshake"
	"github.com/sennit-go/sennit/internal/mesh/liveness"
	"github.com/sennit-go/sennit/internal/wire/address"
)

var (
	errNoAnswer   = errors.New("no answer")
	errFellSilent = errors.New("it connected, then fell silent")
	errExcluded   = errors.New("SENNIT_INTERFACES leaves out the interface that leads there")
)

// A tcpOutgoing is a dialled TCP connection during its handshake. It has no time limit: a stopped
// process answers when it continues, and one connection that waits for it does not fill its accept
// queue as many would. It ends if the other kernel has been silent for its patience.
type tcpOutgoing struct {
	mesh       *Mesh
	conn       tcp.Conn
	x          *handshake.Exchange
	to         netip.AddrPort
	serverName string
	connect    time.Duration // how long that took
	patience   time.Duration
	silence    liveness.Socket
	beats      int
	ends       ends
	socket     tcp.Socket // once granted
	unwatch    func() bool
	released   bool
	link       chain.Link[tcpOutgoing]
}

// places gives the addresses that a "host:port" stands for.
func (m *Mesh) places(ctx context.Context, candidate string) ([]netip.AddrPort, error) {
	host, port, err := address.Split(candidate)
	if err != nil {
		return nil, err
	}
	if host == "" {
		host = "127.0.0.1"
	}
	ips, err := m.resolve(ctx, host)
	var places []netip.AddrPort
	for _, ip := range ips {
		switch {
		case ip == netip.IPv4Unspecified():
			ip = netip.AddrFrom4([4]byte{127, 0, 0, 1})
		case ip == netip.IPv6Unspecified():
			ip = netip.IPv6Loopback()
		case ip.Is6() && ip.IsLinkLocalUnicast() && ip.Zone() == "":
			locals, _ := m.network.Locals() // without them, the error below says so
			for _, l := range locals {
				if l.IP.Is6() && l.IP.IsLinkLocalUnicast() {
					places = append(places, netip.AddrPortFrom(ip.WithZone(l.Interface), port))
				}
			}
			continue
		}
		places = append(places, netip.AddrPortFrom(ip, port))
	}
	if err == nil && len(places) == 0 {
		err = errors.New("no interface here has a link-local address")
	}
	return places, err
}

// allowed checks the way to an address against SENNIT_INTERFACES.
func (m *Mesh) allowed(to netip.AddrPort) error {
	if m.settings.Interfaces.Empty() {
		return nil
	}
	from, err := m.network.Route(to)
	if err == nil && !m.settings.Interfaces.Allows(m.localOf(from)) {
		err = errExcluded
	}
	return err
}

// localOf finds the interface that has ip. Failing that, ip stands for it.
func (m *Mesh) localOf(ip netip.Addr) address.Local {
	locals, _ := m.network.Locals()
	if at := slices.IndexFunc(locals, func(l address.Local) bool { return l.IP == ip.WithZone("") }); at >= 0 && ip.Zone() == "" {
		return locals[at]
	}
	if ip.Zone() != "" {
		return address.Local{Interface: ip.Zone(), IP: ip.WithZone("")}
	}
	return address.Local{Interface: ip.String(), IP: ip}
}

// connect gives up after patience. From then on, ctx ending interrupts the connection.
func (m *Mesh) connect(ctx context.Context, to netip.AddrPort, patience time.Duration) (*tcpOutgoing, error) {
	if err := m.allowed(to); err != nil {
		return nil, err
	}
	began := time.Now()
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	conn, err := m.network.Dial(limited, to)
	if timeout := net.Error(nil); err != nil && (limited.Err() != nil || errors.As(err, &timeout) && timeout.Timeout()) {
		return nil, errNoAnswer
	} else if err != nil {
		return nil, err
	}
	c := &tcpOutgoing{mesh: m, conn: conn, to: to, connect: time.Since(began), patience: connectPatience, ends: endsOf(conn)}
	c.watch(ctx)
	m.Lock()
	defer m.Unlock()
	m.dialled.Push(&c.link, c)
	return c, nil
}

func (c *tcpOutgoing) watch(ctx context.Context) {
	c.unwatch = context.AfterFunc(ctx, func() { abort(c.conn) })
}

// greet runs the handshake as far as the proofs.
func (c *tcpOutgoing) greet(known handshake.Target) (err error) {
	c.x, err = handshake.Dial(c.conn, &c.mesh.local, known)
	return c.explain(err)
}

// ask leaves a socket in c if the verdict allows one.
func (c *tcpOutgoing) ask(r *request) (verdict, error) {
	r.From, r.To, r.Port = c.ends.local.Addr().WithZone(""), c.to.Addr().WithZone(""), c.ends.local.Port()
	v, err := ask(c.x, r)
	if err != nil || v.Status != statusOK || r.Kind == kindWhere {
		return v, c.explain(err)
	}
	c.ends.direct, c.ends.encrypted = v.At.IsValid(), c.x.Encrypted()
	if !c.release() {
		return v, c.explain(net.ErrClosed)
	}
	c.socket, err = detach(c.conn, c.x, r.Kind)
	return v, err
}

func (c *tcpOutgoing) join(p *Peer, r *request) { p.tcp.attach(c.socket, r, true, c.ends) }

func (c *tcpOutgoing) discard() {
	if c.socket != nil {
		c.mesh.discard(c.socket)
	}
}

func ask(x *handshake.Exchange, r *request) (v verdict, err error) {
	if err = x.Send(r); err == nil {
		err = x.Receive(&v)
	}
	v.Reason = safe.Clip(v.Reason, mostTextBytes)
	return v, err
}

func (c *tcpOutgoing) explain(err error) error {
	var wrong *handshake.WrongNodeError
	switch {
	case err == nil || final(err) || errors.As(err, &wrong) || errors.Is(err, handshake.ErrNotSennit):
		return err
	case errors.Is(err, net.ErrClosed):
		err = errFellSilent
	}
	return &brokenError{sys.Plain(err)}
}

// A brokenError is a connection that was accepted, and ended in the handshake.
type brokenError struct{ error }

func (e *brokenError) Error() string { return fmt.Sprintf("the handshake broke off: %v", e.error) }
func (e *brokenError) Unwrap() error { return e.error }

// release stops watching the connection, and reports whether its connection is still open.
func (c *tcpOutgoing) release() bool {
	c.mesh.Lock()
	defer c.mesh.Unlock()
	watched := c.link.Linked()
	c.mesh.dialled.Remove(&c.link)
	c.released = c.unwatch() && watched
	return c.released
}

// hangUp ends the connection, unless it has become a socket.
func (c *tcpOutgoing) hangUp() {
	if c.released {
		return
	}
	c.release()
	if c.x != nil {
		abort(c.conn)
	} else {
		_ = c.conn.Close() // which lets out the reason for a rejection
	}
}

// answers reports whether the connection shows the kernel of a process that has yet to accept it. One that
// is over within a beat does not: a proxy accepts and hangs up, with nothing behind it.
func (c *tcpOutgoing) answers() bool { return c != nil && c.link.Linked() && c.beats > 1 }

// beatOutgoing ends the connections that have fallen silent. Call it without the lock.
func (m *Mesh) beatOutgoing(step time.Duration) {
	var dialled []*tcpOutgoing
	m.Lock()
	for c := m.dialled.Front(); c != nil; c = c.link.Next() {
		dialled = append(dialled, c)
	}
	m.Unlock()
	for _, c := range dialled {
		r := c.conn.Sense()
		m.Lock()
		c.beats++
		c.silence.Observe(step, r.Silence, r.Acked, r.Waiting)
		if c.link.Linked() && time.Duration(c.silence.Silence) >= c.patience {
			m.dialled.Remove(&c.link)
			abort(c.conn) // its goroutine sees the error
		}
		m.Unlock()
	}
}
