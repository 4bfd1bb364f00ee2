package netlab

import (
	"fmt"
	"os/exec"
	"strings"
	"time"
)

// A Port is an interface of a host.
type Port struct {
	Host  *Host
	Name  string
	Addrs []string // each with its prefix length, such as "10.0.0.1/24"
}

// Port describes an interface, for [Lab.Join] or [Switch.Plug] to make. It will also have an IPv6
// link-local address.
func (h *Host) Port(name string, addrs ...string) Port { return Port{h, name, addrs} }

func (p Port) bringUp() {
	p.Host.lab.r.Helper()
	for _, addr := range p.Addrs {
		p.Host.Run("ip", "address", "add", addr, "dev", p.Name)
	}
	p.Host.Run("ip", "link", "set", "dev", p.Name, "up")
}

// awaitCarrier returns when the kernel has finished raising the interface, which it does in the
// background. Until then, packets are dropped and IPv6 has no routes.
func (p Port) awaitCarrier() {
	p.Host.lab.r.Helper()
	for began := time.Now(); ; time.Sleep(5 * time.Millisecond) {
		// Asking about one interface also hurries its pending change of state.
		state := p.Host.Run("ip", "address", "show", "dev", p.Name)
		if strings.Contains(state, "state UP") && strings.Contains(state, "inet6 fe80:") && !strings.Contains(state, "tentative") {
			return
		}
		if time.Since(began) > time.Minute {
			p.Host.lab.r.Fatalf("netlab: on host %s, an interface has not come up: %s", p.Host.Name, state)
		}
	}
}

// Drop silently discards all that arrives at the port, ARP included.
func (p Port) Drop() {
	p.Host.lab.r.Helper()
	p.Host.Nft(fmt.Sprintf("table netdev drop_%s { chain in { type filter hook ingress device %q priority 0; policy drop; }; }", p.Name, p.Name))
}

// Pass undoes Drop.
func (p Port) Pass() {
	p.Host.lab.r.Helper()
	p.Host.Nft("delete table netdev drop_" + p.Name)
}

// Shape limits what leaves by the port, behind a queue of 20 ms. It replaces any earlier limit.
func (p Port) Shape(megabitsPerSecond int) {
	p.Host.lab.r.Helper()
	// A burst of 4 ms rides out late timers.
	burstBytes := max(megabitsPerSecond*500, 8<<10)
	p.Host.Run("tc", "qdisc", "replace", "dev", p.Name, "root", "tbf",
		"rate", fmt.Sprintf("%dmbit", megabitsPerSecond), "burst", fmt.Sprint(burstBytes), "latency", "20ms")
}

// Nft loads firewall rules on the host.
func (h *Host) Nft(rules string) {
	h.lab.r.Helper()
	cmd := exec.Command("nft", "--file", "-")
	cmd.Stdin = strings.NewReader(rules + "\n")
	_, err := h.Output(cmd)
	h.lab.check(err)
}

// Bridge gives the host a bridge that leads nowhere, as a container runtime does.
func (h *Host) Bridge(name string, addrs ...string) {
	h.lab.r.Helper()
	h.Run("ip", "link", "add", "name", name, "type", "bridge", "mcast_snooping", "0")
	h.Port(name, addrs...).bringUp()
}

// A Cable joins two ports.
type Cable struct{ A, B Port }

// Join makes two ports and a cable between them, which works when Join returns.
func (l *Lab) Join(a, b Port) Cable {
	l.r.Helper()
	add := exec.Command("ip", "link", "add", "name", a.Name, "type", "veth", "peer", "name", b.Name, "netns", "/proc/self/fd/3")
	add.ExtraFiles = b.Host.namespaces[:1]
	_, err := a.Host.Output(add)
	l.check(err)
	a.bringUp()
	b.bringUp()
	a.awaitCarrier()
	b.awaitCarrier()
	return Cable{a, b}
}

// Cut drops all packets, both ways. Neither host is told.
func (c Cable) Cut() {
	c.A.Host.lab.r.Helper()
	c.A.Drop()
	c.B.Drop()
}

// Heal undoes Cut.
func (c Cable) Heal() {
	c.A.Host.lab.r.Helper()
	c.A.Pass()
	c.B.Pass()
}

// Shape limits the cable's speed, each way.
func (c Cable) Shape(megabitsPerSecond int) {
	c.A.Host.lab.r.Helper()
	c.A.Shape(megabitsPerSecond)
	c.B.Shape(megabitsPerSecond)
}

// A Switch joins any number of ports.
type Switch struct {
	host  *Host
	ports int
}

// Switch makes a switch with nothing plugged in.
func (l *Lab) Switch() *Switch {
	l.r.Helper()
	l.switches++
	s := &Switch{host: l.Host(fmt.Sprint("switch", l.switches))}
	s.host.Bridge("fabric")
	return s
}

// Plug makes a port, and a cable from it to the switch. The port is the cable's A.
func (s *Switch) Plug(p Port) Cable {
	s.host.lab.r.Helper()
	s.ports++
	cable := s.host.lab.Join(p, s.host.Port(fmt.Sprintf("port%d", s.ports)))
	s.host.Run("ip", "link", "set", "dev", cable.B.Name, "master", "fabric")
	return cable
}
