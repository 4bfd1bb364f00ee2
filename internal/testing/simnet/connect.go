package simnet

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"syscall"
	"time"

	"github.com/sennit-go/sennit/internal/links/tcp"
)

const mostSynRetries = 6

type listener struct {
	process  *Process
	addr     netip.AddrPort
	queue    []*endpoint
	acceptor *waiter
	bound    bool
	closed   bool
}

// Listen implements tcp.Network.
func (p *Process) Listen(ip netip.Addr, number uint16) (tcp.Listener, error) {
	p.net.mu.Lock()
	defer p.net.mu.Unlock()
	h := p.host
	if !ip.IsValid() || ip.IsUnspecified() {
		ip = netip.IPv4Unspecified()
	} else if !slices.ContainsFunc(h.ports, func(each *port) bool { return each.ip == ip }) {
		return nil, syscall.EADDRNOTAVAIL
	}
	if number == 0 {
		number = h.freePort()
	}
	l, err := p.bind(netip.AddrPortFrom(ip, number))
	if err != nil {
		return nil, err
	}
	return l, nil
}

func (p *Process) bind(at netip.AddrPort) (*listener, error) {
	if p.host.listenerAt(at) != nil {
		return nil, syscall.EADDRINUSE
	}
	l := &listener{process: p, addr: at}
	if !p.dead {
		l.bound, p.host.listeners[at.Port()] = true, append(p.host.listeners[at.Port()], l)
	}
	p.listeners = append(p.listeners, l)
	return l, nil
}

func (l *listener) Addr() netip.AddrPort { return l.addr }

// Accept serves one goroutine at a time.
func (l *listener) Accept() (tcp.Conn, error) {
	p := l.process
	p.net.mu.Lock()
	defer p.net.mu.Unlock()
	// Each connection is accepted at an instant of its own.
	for !l.closed {
		l.acceptor = p.waiter(p.key)
		if len(l.queue) > 0 {
			l.acceptor.wake(p.lag(p.key))
		}
		l.acceptor.wait(context.Background())
		if len(l.queue) > 0 {
			e := l.queue[0]
			l.queue = l.queue[1:]
			return p.adopt(e), nil
		}
	}
	return nil, net.ErrClosed
}

func (l *listener) Close() error {
	p := l.process
	p.net.mu.Lock()
	defer p.net.mu.Unlock()
	if l.closed {
		return net.ErrClosed
	}
	l.closed = true
	l.acceptor.wake(0)
	p.whenRunning(p.key, func() {
		l.unbind()
		p.listeners = slices.DeleteFunc(p.listeners, func(other *listener) bool { return other == l })
	})
	return nil
}

func (l *listener) unbind() {
	all, number := l.process.host.listeners, l.addr.Port()
	l.bound, all[number] = false, slices.DeleteFunc(all[number], func(other *listener) bool { return other == l })
	for _, e := range l.queue {
		e.close(true)
	}
	l.queue = nil
}

// Dial implements tcp.Network.
func (p *Process) Dial(ctx context.Context, to netip.AddrPort) (tcp.Conn, error) {
	p.net.mu.Lock()
	from, far := p.host.route(to.Addr())
	p.net.mu.Unlock()
	c, err := p.dial(ctx, from, far, to)
	if err != nil {
		return nil, err
	}
	return c, nil
}

// dial connects from one interface to another, as route gives them. Call it without the lock.
func (p *Process) dial(ctx context.Context, from, far *port, to netip.AddrPort) (*conn, error) {
	p.net.mu.Lock()
	defer p.net.mu.Unlock()
	if !p.sleep(ctx, 0, mix(p.key, hashText(to.String()))) {
		return nil, ctx.Err()
	} else if from == nil {
		return nil, syscall.ENETUNREACH
	}
	e := newEndpoint(p, from, far, netip.AddrPortFrom(from.ip, p.host.freePort()), to)
	p.host.sockets.Push(&e.inHost, e)
	e.reader = p.waiter(e.key)
	e.sendSyn(0)
	e.reader.wait(ctx)
	err := ctx.Err()
	if err == nil && e.state != established {
		if err = e.takeError(); err == nil {
			err = syscall.ECONNABORTED
		}
	}
	if err != nil {
		e.close(false)
		return nil, err
	}
	return p.adopt(e), nil
}

func (e *endpoint) sendSyn(tries int) {
	if e.state != opening {
		return
	}
	if tries > mostSynRetries {
		e.fail(syscall.ETIMEDOUT)
		return
	}
	e.transmit(packet{kind: syn})
	e.net.schedule(time.Second<<tries, e.key, nil, func() { e.sendSyn(tries + 1) })
}

// onSyn is the far kernel's answer to e's attempt to connect.
func (e *endpoint) onSyn() {
	h, at := e.far.host, e.remote
	if h.redirect != 0 && h != e.port.host {
		at = netip.AddrPortFrom(at.Addr(), h.redirect)
	}
	switch l := h.listenerAt(at); {
	case l == nil || h.rejecting > 0 && !e.isUnix():
		refusal := newEndpoint(e.process, e.far, e.port, e.remote, e.local)
		refusal.other, refusal.state = e, over
		refusal.transmit(packet{kind: reset})
	case len(l.queue) < e.net.config.Backlog:
		if e.other == nil {
			e.other = newEndpoint(l.process, e.far, e.port, at, e.local)
			e.other.other, e.other.listener = e, l
		}
		e.other.transmit(packet{kind: data})
	}
}

// establish takes the packet that ends this side's part in the three-way handshake. It reports
// false if the packet is to be dropped.
func (e *endpoint) establish() bool {
	h := e.port.host
	switch l := e.listener; {
	case l == nil:
		e.owesAck = true
		e.reader.wake(e.process.lag(e.key))
	case !l.bound:
		e.abort(syscall.ECONNRESET)
		return false
	case len(l.queue) >= e.net.config.Backlog:
		return false
	default:
		l.queue = append(l.queue, e)
		h.sockets.Push(&e.inHost, e)
		l.acceptor.wake(l.process.lag(e.key))
	}
	e.state = established
	e.net.schedule(keepAliveTime, e.key, nil, e.keepAlive)
	return true
}
