package simnet

import (
	"fmt"
	"net/netip"
	"slices"
	"time"
)

// LAN is one subnet. Its hosts reach each other directly, and nothing is routed between subnets.
type LAN struct {
	net     *Net
	number  int
	latency time.Duration
	speed   float64
	cuts    map[[2]*Host]int // from, to: how many faults are dropping packets that way
}

// LAN adds a subnet. latency is one way, and the speed is that at which each host can send on it.
func (n *Net) LAN(latency time.Duration, bytesPerSecond float64) *LAN {
	n.mu.Lock()
	defer n.mu.Unlock()
	lan := &LAN{net: n, number: len(n.lans), latency: latency, speed: bytesPerSecond, cuts: map[[2]*Host]int{}}
	n.lans = append(n.lans, lan)
	return lan
}

// Host is a machine and its kernel.
type Host struct {
	net          *Net
	name         string
	ports        []*port // loopback first
	unix         *port   // carries its Unix sockets
	listeners    []*listener
	sockets      []*endpoint // that a process or an accept queue has, oldest first
	lastPort     uint16
	rejecting    int
	redirect     uint16 // the port that takes new connections from other hosts, if not 0
	droppingFINs int
	firewalls    map[*Host]int // by destination: how many faults answer its packets with resets
	off          bool
}

// A port is a host's interface on a LAN.
type port struct {
	host   *Host
	lan    *LAN
	name   string
	ip     netip.Addr
	freeAt time.Duration // when it will have sent all that is queued
}

// Host adds a machine with a loopback interface, and eth0, eth1 and so on, one on each LAN. The
// first host's address on the first LAN made is 10.0.0.1, and the third's on the second 10.1.0.3.
func (n *Net) Host(name string, lans ...*LAN) *Host {
	n.mu.Lock()
	defer n.mu.Unlock()
	h := &Host{net: n, name: name, lastPort: 32767, firewalls: map[*Host]int{}}
	n.hosts = append(n.hosts, h)
	loopback := &LAN{net: n, latency: 5 * time.Microsecond, speed: 4e9}
	h.ports = append(h.ports, &port{host: h, lan: loopback, name: "lo", ip: netip.AddrFrom4([4]byte{127, 0, 0, 1})})
	h.unix = &port{host: h, lan: loopback, ip: netip.IPv6Unspecified()}
	for i, lan := range lans {
		ip := netip.AddrFrom4([4]byte{10, byte(lan.number), byte(len(n.hosts) >> 8), byte(len(n.hosts))})
		h.ports = append(h.ports, &port{host: h, lan: lan, name: fmt.Sprint("eth", i), ip: ip})
	}
	return h
}

func (h *Host) String() string { return h.name }

// IP gives the address of eth0.
func (h *Host) IP() netip.Addr { return h.ports[1].ip }

// route gives the interface that leads to ip, and the one that has it. Either may be nil.
func (h *Host) route(ip netip.Addr) (from, to *port) {
	at := slices.IndexFunc(h.ports, func(p *port) bool { return netip.PrefixFrom(p.ip, 16).Contains(ip) })
	if at < 0 {
		return nil, nil
	}
	if from = h.ports[at]; from.ip == ip {
		return from, from
	}
	for _, other := range h.net.hosts {
		for _, p := range other.ports {
			if p.lan == from.lan && p.ip == ip {
				return from, p
			}
		}
	}
	return from, nil
}

func (h *Host) freePort() uint16 {
	h.lastPort = max(h.lastPort+1, 32768)
	return h.lastPort
}

func (h *Host) listenerAt(at netip.AddrPort) *listener {
	for _, l := range h.listeners {
		if ip := l.addr.Addr(); l.addr.Port() == at.Port() && (ip == at.Addr() || ip.IsUnspecified() || at.Addr().IsUnspecified()) {
			return l
		}
	}
	return nil
}

const headerBytes = 60

// carry takes n bytes from one interface to another, and says at the time of arrival whether they
// got there. Packets from one interface stay in order.
func (p *port) carry(to *port, n int, done func(arrived bool)) {
	net, lan := p.host.net, p.lan
	now := net.Now()
	p.freeAt = max(p.freeAt, now) + 1 + time.Duration(float64(n+headerBytes)/lan.speed*1e9)
	blocked := func() bool { return to == nil || to.host.off || lan.cuts[[2]*Host{p.host, to.host}] > 0 }
	lost := blocked()
	net.schedule(p.freeAt-now+lan.latency, 0, nil, func() { done(!lost && !blocked()) })
}
