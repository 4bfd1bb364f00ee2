package simnet

import (
	"slices"
	"sync"
	"syscall"
)

// Faults that last give a function that ends them. They may overlap, and ending one twice does nothing.

// fault calls change with 1 now, and with -1 at the end.
func (n *Net) fault(change func(by int), format string, args ...any) (end func()) {
	apply := func(by int, prefix string) {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.note(prefix+format, args...)
		change(by)
	}
	apply(1, "fault: ")
	return sync.OnceFunc(func() { apply(-1, "end of fault: ") })
}

// Cut drops the packets from one host to another, on the given LANs or else on all. The other way
// still works.
func (n *Net) Cut(from, to *Host, on ...*LAN) (heal func()) {
	var numbers []int
	for _, lan := range on {
		numbers = append(numbers, lan.number)
	}
	return n.fault(func(by int) {
		if len(on) == 0 {
			on = n.lans
		}
		for _, lan := range on {
			lan.cuts[[2]*Host{from, to}] += by
		}
	}, "cut %v to %v %v", from, to, numbers)
}

// Partition is Cut in both directions.
func (n *Net) Partition(a, b *Host, on ...*LAN) (heal func()) {
	there, back := n.Cut(a, b, on...), n.Cut(b, a, on...)
	return func() {
		there()
		back()
	}
}

// SetSpeed changes how fast each host can send, from the next packet on.
func (l *LAN) SetSpeed(bytesPerSecond float64) {
	l.net.mu.Lock()
	defer l.net.mu.Unlock()
	l.net.note("LAN %d carries %.0f bytes a second", l.number, bytesPerSecond)
	l.speed = bytesPerSecond
}

// Reject makes a firewall refuse new connections to the host.
func (h *Host) Reject() (allow func()) {
	return h.net.fault(func(by int) { h.rejecting += by }, "%v rejects connections", h)
}

// Firewall answers each packet from one host to another with a reset, and lets only resets through.
// The other way still works.
func (n *Net) Firewall(from, to *Host) (allow func()) {
	return n.fault(func(by int) { from.firewalls[to] += by }, "a firewall resets %v to %v", from, to)
}

// Redirect makes a firewall hand all new connections from other hosts to one port.
func (h *Host) Redirect(port uint16) (end func()) {
	return h.net.fault(func(by int) { h.redirect = port * uint16(max(by, 0)) }, "%v redirects to port %d", h, port)
}

// DropFINs makes a firewall drop the FINs that the host sends.
func (h *Host) DropFINs() (allow func()) {
	return h.net.fault(func(by int) { h.droppingFINs += by }, "%v drops its FINs", h)
}

// ExhaustMemory keeps the process from making or mapping a shared segment.
func (p *Process) ExhaustMemory() (end func()) {
	return p.net.fault(func(by int) { p.memoryFaults += by }, "%v has no memory to share", p)
}

// destroy ends a connection with a reset. Nothing but its processes can end a Unix socket, so this only
// breaks off its handshake, as a crowded node does.
func (e *endpoint) destroy() {
	e.net.note("fault: reset %v", e)
	switch {
	case !e.isUnix():
		e.abort(syscall.ECONNABORTED)
	case e.socket == nil && (e.other == nil || e.other.socket == nil):
		e.abort(syscall.ECONNRESET)
	}
}

// Reset destroys all of the host's connections, as "ss -K" does, apart from doorbells.
func (h *Host) Reset() {
	h.net.mu.Lock()
	defer h.net.mu.Unlock()
	for _, e := range h.listSockets() {
		e.destroy()
	}
}

// ResetOne destroys one of the host's connections, chosen by the seed, if it has any.
func (h *Host) ResetOne() {
	h.net.mu.Lock()
	defer h.net.mu.Unlock()
	if all := h.listSockets(); len(all) > 0 {
		all[h.net.chance(0, len(all))].destroy()
	}
}

// PowerOff kills the host's processes without a word to anyone. Once it is on again, its kernel
// answers what is left of their connections with resets.
func (h *Host) PowerOff() (powerOn func()) {
	return h.net.fault(func(by int) {
		if h.off = by > 0; !h.off {
			return
		}
		for _, e := range h.listSockets() {
			e.fail(syscall.ECONNABORTED)
		}
		for _, p := range h.net.processes {
			if p.host == h {
				p.kill()
			}
		}
	}, "%v is off", h)
}

// Segment is data that is about to arrive on a socket, which may be a doorbell.
type Segment struct {
	From, To *Host
	// Reset destroys its connection at the receiving end, and the segment with it.
	Reset func()
}

type trip struct {
	host *Host
	left int
	f    func(Segment)
}

// Trip calls f, which must not block, just before the count'th segment from now that h sends or
// receives arrives. That puts a fault in the middle of an exchange, however brief.
func (h *Host) Trip(count int, f func(Segment)) {
	h.net.mu.Lock()
	defer h.net.mu.Unlock()
	h.net.trips = append(h.net.trips, &trip{h, count, f})
}

func (n *Net) spring(to *endpoint) {
	for i := 0; i < len(n.trips); i++ {
		t := n.trips[i]
		if t.host != to.port.host && t.host != to.far.host {
			continue
		}
		if t.left--; t.left > 0 {
			continue
		}
		n.trips = slices.Delete(n.trips, i, i+1)
		i--
		n.unlocked(func() {
			t.f(Segment{From: to.far.host, To: to.port.host, Reset: func() {
				n.mu.Lock()
				defer n.mu.Unlock()
				to.destroy()
			}})
		})
	}
}
