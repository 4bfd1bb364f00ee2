package faultlab

import (
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/sennit-go/sennit/internal/testing/netlab"
)

const (
	// patience is the deadline for anything that should happen.
	patience  = 40 * time.Second
	pollEvery = 25 * time.Millisecond

	lostAfter = 2 * time.Second
	// manyTimes is how long a fault lasts that must not make a peer Lost.
	manyTimes = 4 * lostAfter
	// neverLost is for scenarios in which LostAfter must play no part.
	neverLost = "SENNIT_LOST_AFTER=1h"
)

// A Scenario is a fault, and what must come of it.
type Scenario struct {
	Name string
	// Timed says that it gives figures.
	Timed bool
	// Alone says that it needs the processors, or takes them from others. The rest mostly wait.
	Alone bool

	run func(*Trial)
}

// Scenarios lists them all.
func Scenarios() []Scenario {
	return slices.Concat(slowScenarios(), deathScenarios(), partitionScenarios(), firewallScenarios(), resetScenarios(), connectScenarios(), pathScenarios(), memoryScenarios(), chaosScenarios())
}

// A Reporter is told what went wrong. A [testing.TB] is one.
type Reporter interface {
	netlab.Reporter
	Errorf(format string, args ...any)
}

// Run fails only for a wrong outcome. Whether the figures are within bounds is the caller's to judge.
func (s Scenario) Run(r Reporter) []Figure {
	t := &Trial{Reporter: r, lab: netlab.New(r)}
	s.run(t)
	return t.figures
}

// A Figure is a measurement, and the bounds that it should keep on a quiet machine.
type Figure struct {
	Name  string  `json:"name"`
	Unit  string  `json:"unit"`
	Value float64 `json:"-"`
	Least float64 `json:"least,omitempty"`
	Most  float64 `json:"most,omitempty"` // 0 for no bound
}

// A Trial is one run of a scenario.
type Trial struct {
	Reporter
	lab     *netlab.Lab
	nodes   int
	figures []Figure
}

func (t *Trial) record(f Figure) { t.figures = append(t.figures, f) }

func (t *Trial) timed(name string, took, most time.Duration) {
	t.record(Figure{Name: name, Unit: "ms", Value: milliseconds(took), Most: milliseconds(most)})
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

func (t *Trial) check(err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func (t *Trial) wantWords(text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("%q should say %q", text, word)
		}
	}
}

// anyMoment makes the next fault fall anywhere between heartbeats and keepalive probes.
func anyMoment() { time.Sleep(rand.N(time.Second)) }

// A pair is two connected nodes. The dialler is a.
type pair struct {
	t    *Trial
	a, b *node
	link netlab.Link // if they are on two hosts
}

// twoHosts are 10.0.0.1 and 10.0.0.2.
func (t *Trial) twoHosts() (a, b *netlab.Host, link netlab.Link) {
	a, b = t.lab.Host("a"), t.lab.Host("b")
	return a, b, t.lab.Join(a.Port("eth0", "10.0.0.1/24"), b.Port("eth0", "10.0.0.2/24"))
}

// pair connects two nodes over "shm" on one host, or over "tcp" on two.
func (t *Trial) pair(transport string, a, b options) pair {
	t.Helper()
	var p pair
	if transport == "shm" {
		host := t.lab.Host("a")
		p = t.connect(t.start(host, a), t.start(host, b))
	} else {
		hostA, hostB, link := t.twoHosts()
		p = t.connect(t.start(hostA, a), t.start(hostB, b))
		p.link = link
	}
	p.wantTransport(transport)
	return p
}

func (t *Trial) connect(a, b *node) pair {
	t.Helper()
	p, _ := t.connectAt(a, b, b.addr)
	return p
}

func (t *Trial) connectAt(a, b *node, addr string) (pair, time.Duration) {
	t.Helper()
	before := map[*node]int{a: a.status().Arrivals, b: b.status().Arrivals}
	dialled := ask[Dialled](a, "Dial", Dialling{Addr: addr, Limit: patience / 2})
	if dialled.Failure.Text != "" {
		t.Fatalf("%s: %s", a.name, dialled.Failure.Text)
	}
	for n, arrivals := range before {
		t.until(n.name+" to see its peer arrive", func() bool { return n.status().Arrivals == arrivals+1 })
	}
	return pair{t: t, a: a, b: b}, dialled.Took
}

func (t *Trial) until(what string, test func() bool) {
	t.Helper()
	for began := now(); !test(); time.Sleep(pollEvery) {
		if now()-began > patience {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}

func (p pair) both() []*node { return []*node{p.a, p.b} }

func (p pair) wantTransport(transport string) {
	p.t.Helper()
	for _, n := range p.both() {
		if stats := n.stats(); stats.Transport != transport {
			p.t.Fatalf("%s should use %s: %+v", n.name, transport, stats)
		}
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
	p.flowing()
}

func (p pair) flowing() {
	p.t.Helper()
	p.a.awaitMessages()
	p.b.awaitMessages()
}

// drain stops the traffic, and checks that just what was sent has arrived, with no error.
func (p pair) drain() {
	p.t.Helper()
	for _, n := range p.both() {
		ask[None](n, "StopSending", None{})
	}
	for from, to := range map[*node]*node{p.a: p.b, p.b: p.a} {
		sender := from.await("its sends to finish", func(s Status) bool { return !s.Sending })
		if sender.SendFailure.Text != "" {
			p.t.Fatalf("%s could not send: %s", from.name, from.describe(sender))
		}
		receiver := to.await("every message", func(s Status) bool { return s.Received >= sender.Sent || s.RecvFailure.Text != "" })
		if receiver.Received != sender.Sent || receiver.RecvFailure.Text != "" {
			p.t.Fatalf("%s was sent %d messages: %s", to.name, sender.Sent, to.describe(receiver))
		}
	}
}

// finish drains the pair, and checks that it closes in good order.
func (p pair) finish() {
	p.t.Helper()
	p.drain()
	ask[None](p.a, "Close", None{})
	if s := p.b.await("the goodbye", Status.ended); !s.RecvFailure.Closed {
		p.t.Fatalf("%s should have had a goodbye: %s", p.b.name, p.b.describe(s))
	}
	ask[None](p.b, "Close", None{})
}

// works checks that messages flow both ways, and finishes.
func (p pair) works() {
	p.t.Helper()
	p.exchange(light)
	p.finish()
}

// overBoth gives a scenario for each transport.
func overBoth(s Scenario, run func(t *Trial, transport string)) []Scenario {
	var each []Scenario
	for _, transport := range []string{"shm", "tcp"} {
		each = append(each, Scenario{s.Name + "/" + transport, s.Timed, s.Alone, func(t *Trial) { run(t, transport) }})
	}
	return each
}
