package faultlab

import (
	"time"

	"github.com/sennit-go/sennit"
)

// A peer is reported to have exited only on evidence, and the error states that evidence.

var deathScenarios = []Scenario{
	{Name: "killed/shm-idle", Timed: true, Alone: true, run: func(t *Trial) { killedOverShm(t, nil) }},
	{Name: "killed/shm-busy", Timed: true, Alone: true, run: func(t *Trial) { killedOverShm(t, &mixed) }},
	{Name: "killed/tcp-listener", Timed: true, run: func(t *Trial) { killedInTraffic(t.pair("tcp", with(neverLost), with(neverLost)), false) }},
	{Name: "killed/tcp-dialler", Timed: true, run: func(t *Trial) { killedInTraffic(t.pair("tcp", with(neverLost), with(neverLost)), true) }},
	{Name: "killed/tcp-same-host", Timed: true, run: killedOnThisHost},
	{Name: "killed/tcp-while-stopped", Timed: true, run: killedWhileStopped},
	{Name: "killed/tcp-two-paths", Timed: true, run: killedWithTwoPaths},
	{Name: "killed/tcp-dial-only", Timed: true, run: func(t *Trial) { killedInTraffic(t.pair("tcp", options{dialOnly: true}, with(neverLost)), true) }},
	{Name: "killed/tcp-after-dial", Timed: true, run: killedAfterDial},
	// Address translation keeps the dialler's port, and passes a FIN on.
	{Name: "killed/tcp-behind-nat", Timed: true, run: func(t *Trial) { killedInTraffic(t.pairWithNAT(options{}, with(neverLost)), true) }},
	{Name: "port-reused/at-once", run: func(t *Trial) { portReused(t, false) }},
	{Name: "port-reused/unseen", run: func(t *Trial) { portReused(t, true) }},
}

// timeExit kills a node that is reached over TCP, and records how long the observer takes to prove its exit.
func (t *Trial) timeExit(killed, observer *node) {
	t.Helper()
	t.timed("ErrPeerLost", observer.awaitLost(killed.kill(), "exited"), 2*time.Second)
}

func killedOverShm(t *Trial, load *Load) {
	p := t.pair("shm", with(neverLost), options{})
	if load != nil {
		p.exchange(*load)
	} else {
		time.Sleep(100 * time.Millisecond) // for the receiver to fall asleep
	}
	t.timed("ErrPeerLost", p.a.awaitLost(p.b.kill(), "exited"), 50*time.Millisecond)
}

// killedInTraffic kills one side of a TCP pair while messages flow both ways.
func killedInTraffic(p pair, dialler bool) {
	if dialler {
		p.a, p.b = p.b, p.a
	}
	p.exchange(light)
	randomisePhase()
	p.t.timeExit(p.b, p.a)
}

func killedOnThisHost(t *Trial) {
	o := with(neverLost, "SENNIT_TRANSPORTS=tcp")
	p := t.onOneHost(o, o)
	p.wantTransport("tcp")
	t.timeExit(p.b, p.a)
}

func killedWhileStopped(t *Trial) {
	p := t.pair("tcp", with(neverLost), options{})
	p.a.awaitHealth(sennit.Stalled, p.b.pause())
	t.timeExit(p.b, p.a)
}

func killedWithTwoPaths(t *Trial) {
	p, _ := t.twoPaths(100, 100, with(neverLost))
	p.a.send(bulk)
	p.a.awaitLinks(pathHosts...)
	t.timeExit(p.b, p.a)
}

func killedAfterDial(t *Trial) {
	hostA, hostB, _ := t.twoHosts()
	a, b := t.start(hostA, with(neverLost)), t.start(hostB, options{})
	if dialled := a.dial(b.addr); dialled.Failure.Text != "" {
		t.Fatalf("%s", dialled.Failure.Text)
	}
	at := b.kill()
	t.until("the peer to arrive", func() bool { return a.status().Arrivals == 1 })
	t.timed("ErrPeerLost", a.awaitLost(at, "exited"), 2*time.Second)
}

// If unseen, the network is down from before the death until the new process listens, and
// the FIN never comes.
func portReused(t *Trial, unseen bool) {
	p := t.pair("tcp", with(neverLost), options{port: 7000})
	p.exchange(light)
	var evidence []string
	if unseen {
		p.cable.Cut()
		p.b.host.Nft(dropFINs)
		evidence = []string{"10.0.0.2:7000", "another node"}
	}
	at := p.b.kill()
	successor := t.start(p.b.host, options{port: 7000})
	if unseen {
		p.cable.Heal()
	}
	p.a.awaitLost(at, evidence...)
	if s, stats := successor.status(), ask[sennit.NodeStats](successor, "NodeStats", None{}); s.Arrivals > 0 || stats.BufferedBytes > 0 {
		t.Fatalf("something reached the new process: %+v, %+v", s, stats)
	}
	old := p.a.tryDial(p.b.addr)
	t.wantWords(old.Tried["10.0.0.2:7000"], "another node")
	fresh, _ := t.connectAt(p.a, successor, "10.0.0.2:7000")
	fresh.works()
}
