package faultlab

import (
	"fmt"
	"strings"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/testing/netlab"
)

// A pair is two connected nodes. The dialler is a.
type pair struct {
	t     *Trial
	a, b  *node
	cable netlab.Cable // if they are on two hosts
}

// twoHosts are 10.0.0.1 and 10.0.0.2.
func (t *Trial) twoHosts() (a, b *netlab.Host, cable netlab.Cable) {
	a, b = t.lab.Host("a"), t.lab.Host("b")
	return a, b, t.lab.Join(a.Port("eth0", "10.0.0.1/24"), b.Port("eth0", "10.0.0.2/24"))
}

// pair connects two nodes over "shm" on one host, or over "tcp" on two.
func (t *Trial) pair(transport string, a, b options) pair {
	t.Helper()
	var p pair
	if transport == "shm" {
		p = t.onOneHost(a, b)
	} else {
		hostA, hostB, cable := t.twoHosts()
		p = t.connect(t.start(hostA, a), t.start(hostB, b))
		p.cable = cable
	}
	p.wantTransport(transport)
	return p
}

func (t *Trial) onOneHost(a, b options) pair {
	host := t.lab.Host("a")
	return t.connect(t.start(host, a), t.start(host, b))
}

func (t *Trial) connect(a, b *node) pair {
	t.Helper()
	p, _ := t.connectAt(a, b, b.addr)
	return p
}

func (t *Trial) connectAt(a, b *node, addr string) (pair, time.Duration) {
	t.Helper()
	before := map[*node]int{a: a.status().Arrivals, b: b.status().Arrivals}
	dialled := a.dial(addr)
	if dialled.Failure.Text != "" {
		t.Fatalf("%s: %s", a.Name, dialled.Failure.Text)
	}
	for n, arrivals := range before {
		t.until(n.Name+" to see its peer arrive", func() bool { return n.status().Arrivals == arrivals+1 })
	}
	return pair{t: t, a: a, b: b}, dialled.Took
}

func (p pair) both() []*node { return []*node{p.a, p.b} }

func (p pair) wantTransport(transport string) {
	p.t.Helper()
	for _, n := range p.both() {
		if stats := n.stats(); stats.Transport != transport {
			p.t.Fatalf("%s should use %s: %+v", n.Name, transport, stats)
		}
	}
}

// never checks that neither side has found the other in any of these healths.
func (p pair) never(healths ...sennit.Health) {
	p.t.Helper()
	p.a.never(healths...)
	p.b.never(healths...)
}

// awaitLostAfter checks that both sides lose each other by LostAfter, which is limit, after a fault at
// the given time. early and late are how far from the limit that should be, on a quiet machine.
func (p pair) awaitLostAfter(at, limit, early, late time.Duration) {
	p.t.Helper()
	for _, n := range p.both() {
		took := n.awaitLost(at, "SENNIT_LOST_AFTER", limit.String())
		// The silence counts from the last answer, which is up to a keepalive probe before the fault.
		if took < limit-1500*time.Millisecond {
			p.t.Errorf("%s lost its peer after only %v", n.Name, took)
		}
		name := fmt.Sprintf("Lost, with LostAfter %v s", limit.Seconds())
		p.t.record(Figure{Name: name, Unit: "ms", Value: milliseconds(took), Least: milliseconds(limit - early), Most: milliseconds(limit + late)})
	}
}

// awaitSockets waits until a pair with one path has all its sockets. The exit socket is made before the probe.
func (p pair) awaitSockets() {
	p.t.Helper()
	p.t.until("three sockets", func() bool {
		return strings.Count(p.a.host.Run("ss", "--tcp", "--numeric", "--no-header", "state", "established"), "\n") == 3
	})
}

// exchange starts traffic both ways, and returns once it flows.
func (p pair) exchange(load Load) {
	p.t.Helper()
	p.a.send(load)
	p.b.send(load)
	p.awaitTraffic()
}

func (p pair) awaitTraffic() {
	p.t.Helper()
	p.a.awaitMessages()
	p.b.awaitMessages()
}

// drain stops the traffic, and checks that just what was sent has arrived, with no error.
func (p pair) drain() {
	p.t.Helper()
	for _, n := range p.both() {
		n.do("StopSending")
	}
	for from, to := range map[*node]*node{p.a: p.b, p.b: p.a} {
		sender := from.await("its sends to finish", func(s Status) bool { return !s.Sending })
		if sender.SendFailure.Text != "" {
			p.t.Fatalf("%s could not send: %s", from.Name, from.describe(sender))
		}
		receiver := to.await("every message", func(s Status) bool { return s.Received >= sender.Sent || s.RecvFailure.Text != "" })
		if receiver.Received != sender.Sent || receiver.RecvFailure.Text != "" {
			p.t.Fatalf("%s was sent %d messages: %s", to.Name, sender.Sent, to.describe(receiver))
		}
	}
}

// finish drains the pair, and checks that it closes in good order.
func (p pair) finish() {
	p.t.Helper()
	p.drain()
	p.a.do("Close")
	if s := p.b.await("the goodbye", Status.ended); !s.RecvFailure.Closed {
		p.t.Fatalf("%s should have had a goodbye: %s", p.b.Name, p.b.describe(s))
	}
	p.b.do("Close")
}

// works checks that messages flow both ways, and finishes.
func (p pair) works() {
	p.t.Helper()
	p.exchange(light)
	p.finish()
}

// finishAlive checks that neither side has been taken for gone, and that nothing was lost.
func (p pair) finishAlive() {
	p.t.Helper()
	for _, n := range p.both() {
		n.await("alive", func(s Status) bool { return s.health() == sennit.Alive })
		n.never(sennit.Unreachable, sennit.Lost)
	}
	p.finish()
}
