package tcp

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"syscall"
	"time"

	"github.com/sennit-go/sennit/internal/base/sys"
	"github.com/sennit-go/sennit/internal/wire/address"
)

// System is the host's own network.
type System struct{}

// Keepalive probes are how the other kernel shows itself while its process is stopped.
var keepAlive = net.KeepAliveConfig{Enable: true, Idle: time.Second, Interval: time.Second, Count: keepAliveCount}

// Listen implements Network.
func (System) Listen(ip netip.Addr, port uint16) (Listener, error) {
	network, at := "tcp", fmt.Sprintf(":%d", port)
	if ip.IsValid() {
		at = netip.AddrPortFrom(ip, port).String()
	}
	if ip.Is4() {
		network = "tcp4"
	}
	config := net.ListenConfig{KeepAliveConfig: keepAlive}
	config.SetMultipathTCP(false)
	defer sys.CloseNextOnFork(&config.Control)()
	l, err := config.Listen(context.Background(), network, at)
	if err != nil {
		return nil, sys.Plain(err)
	}
	return listener{l.(*net.TCPListener)}, nil
}

type listener struct{ tcp *net.TCPListener }

func (l listener) Addr() netip.AddrPort { return AddrPort(l.tcp.Addr()) }
func (l listener) Close() error         { return l.tcp.Close() }

func (l listener) Accept() (Conn, error) {
	c, err := l.tcp.AcceptTCP()
	if err != nil {
		return nil, sys.Plain(err)
	}
	return newConn(c), nil
}

// Dial implements Network.
//
// The kernel may give a socket the very port that it dials, and it then connects to itself. So that
// this cannot keep a late server from that port, the socket shares its port and leaves no TIME_WAIT.
func (System) Dial(ctx context.Context, to netip.AddrPort) (Conn, error) {
	dialer := net.Dialer{KeepAliveConfig: keepAlive, Control: func(_, _ string, raw syscall.RawConn) (err error) {
		closed := raw.Control(func(fd uintptr) {
			err = errors.Join(syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1),
				syscall.SetsockoptLinger(int(fd), syscall.SOL_SOCKET, syscall.SO_LINGER, &syscall.Linger{Onoff: 1}))
		})
		return errors.Join(closed, err)
	}}
	defer sys.CloseNextOnFork(&dialer.Control)()
	c, err := dialer.DialTCP(ctx, "tcp", netip.AddrPort{}, to)
	if err != nil {
		return nil, sys.Plain(err)
	}
	if err = syscall.ECONNREFUSED; AddrPort(c.LocalAddr()) != AddrPort(c.RemoteAddr()) {
		err = c.SetLinger(-1)
	}
	if err != nil {
		_ = c.Close() // nothing was written
		return nil, sys.Plain(err)
	}
	return newConn(c), nil
}

// Resolve implements Network.
func (System) Resolve(ctx context.Context, host string) ([]netip.Addr, error) {
	return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
}

// Locals implements Network.
func (System) Locals() ([]address.Local, error) {
	interfaces, err := net.Interfaces()
	if err != nil {
		return nil, fmt.Errorf("listing interfaces: %w", sys.Plain(err))
	}
	var locals []address.Local
	for _, each := range interfaces {
		if each.Flags&net.FlagUp == 0 {
			continue
		}
		addrs, err := each.Addrs()
		if err != nil {
			return nil, fmt.Errorf("listing the addresses of %s: %w", each.Name, sys.Plain(err))
		}
		for _, addr := range addrs {
			if prefix, err := netip.ParsePrefix(addr.String()); err == nil {
				locals = append(locals, address.Local{Interface: each.Name, IP: prefix.Addr().Unmap()})
			}
		}
	}
	return locals, nil
}

// Route implements Network. Connecting a UDP socket only consults the routing table.
func (System) Route(to netip.AddrPort) (netip.Addr, error) {
	c, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(to))
	if err != nil {
		return netip.Addr{}, sys.Plain(err)
	}
	from := c.LocalAddr().(*net.UDPAddr).AddrPort().Addr().Unmap()
	return from, c.Close()
}

// Sleep implements Network.
func (System) Sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

// Random implements Network.
func (System) Random(b []byte) { _, _ = rand.Read(b) } // it never fails
