package simnet

import (
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/sennit-go/sennit/internal/base/chain"
)

// LAN is one subnet. Its hosts reach each other directly, and nothing is routed between subnets.
type LAN struct {
	net     *Net
	number  int
	latency time.Duration
	speed   float64
	ports   map[netip.Addr]*port
	cuts    map[[2]*Host]int // from, to: how many faults are dropping packets that way
}

// LAN adds a subnet. latency is one way, and the speed is that at which each host can send on it.
func (n *Net) LAN(latency time.Duration, bytesPerSecond float64) *LAN {
	n.mu.Lock()
	defer n.mu.Unlock()
	lan := &LAN{net: n, number: len(n.lans), latency: latency, speed: bytesPerSecond, ports: map[netip.Addr]*port{}, cuts: map[[2]*Host]int{}}
	n.lans = append(n.lans, lan)
	return lan
}

// Host is a machine and its kernel.
type Host struct {
	net          *Net
	name         string
	ports        []*port                // loopback first
	unix         *port                  // carries its Unix sockets
	listeners    map[uint16][]*listener // by port
	sockets      chain.List[endpoint]   // that a process or an accept queue has, oldest first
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
	h := &Host{net: n, name: name, lastPort: 32767, listeners: map[uint16][]*listener{}, firewalls: map[*Host]int{}}
	if n.hosts++; n.named[name] == nil {
		n.named[name] = h
	}
	loopback := &LAN{net: n, latency: n.config.LoopbackLatency, speed: 4e9}
	h.ports = append(h.ports, &port{host: h, lan: loopback, name: "lo", ip: netip.AddrFrom4([4]byte{127, 0, 0, 1})})
	h.unix = &port{host: h, lan: loopback, ip: netip.IPv6Unspecified()}
	for i, lan := range lans {
		ip := netip.AddrFrom4([4]byte{10, byte(lan.number), byte(n.hosts >> 8), byte(n.hosts)})
		lan.ports[ip] = &port{host: h, lan: lan, name: fmt.Sprint("eth", i), ip: ip}
		h.ports = append(h.ports, lan.ports[ip])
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
	return from, from.lan.ports[ip]
}

func (h *Host) freePort() uint16 {
	for {
		if h.lastPort = max(h.lastPort+1, 32768); len(h.listeners[h.lastPort]) == 0 {
			return h.lastPort
		}
	}
}

// listSockets gives a list that stays as it is while the sockets close.
func (h *Host) listSockets() (all []*endpoint) {
	for e := h.sockets.Front(); e != nil; e = e.inHost.Next() {
		all = append(all, e)
	}
	return all
}

func (h *Host) listenerAt(at netip.AddrPort) *listener {
	for _, l := range h.listeners[at.Port()] {
		if ip := l.addr.Addr(); ip == at.Addr() || ip.IsUnspecified() || at.Addr().IsUnspecified() {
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
	lost := p.blocked(to)
	net.schedule(p.freeAt-now+lan.latency, 0, nil, func() { done(!lost && !p.blocked(to)) })
}

func (p *port) blocked(to *port) bool {
	return to == nil || to.host.off || len(p.lan.cuts) > 0 && p.lan.cuts[[2]*Host{p.host, to.host}] > 0
}
