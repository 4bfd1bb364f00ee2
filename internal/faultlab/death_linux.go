package faultlab

import (
	"time"

	"github.com/sennit-go/sennit"
)

// Death needs evidence, and the error states it.

func deathScenarios() []Scenario {
	return []Scenario{
		{Name: "killed/shm-idle", Timed: true, Alone: true, run: func(t *Trial) { killedOverShm(t, nil) }},
		{Name: "killed/shm-busy", Timed: true, Alone: true, run: func(t *Trial) { killedOverShm(t, &mixed) }},
		{Name: "killed/tcp-listener", Timed: true, run: func(t *Trial) { killedOverTCP(t, false) }},
		{Name: "killed/tcp-dialler", Timed: true, run: func(t *Trial) { killedOverTCP(t, true) }},
		{Name: "killed/tcp-same-host", Timed: true, run: killedOnThisHost},
		{Name: "killed/tcp-while-stopped", Timed: true, run: killedWhileStopped},
		{Name: "killed/tcp-two-paths", Timed: true, run: killedWithTwoPaths},
		{Name: "killed/tcp-dial-only", run: killedDialOnly},
		{Name: "port-reused/at-once", run: func(t *Trial) { portReused(t, false) }},
		{Name: "port-reused/unseen", run: func(t *Trial) { portReused(t, true) }},
	}
}

func killedOverShm(t *Trial, load *Load) {
	p := t.pair("shm", with(byDefault), options{})
	if load != nil {
		p.exchange(*load)
	} else {
		time.Sleep(100 * time.Millisecond) // for the receiver to fall asleep
	}
	t.timed("ErrPeerLost", p.a.awaitLost(p.b.kill(), "exited"), 50*time.Millisecond)
}

func killedOverTCP(t *Trial, dialler bool) {
	p := t.pair("tcp", with(byDefault), with(byDefault))
	if dialler {
		p.a, p.b = p.b, p.a
	}
	p.exchange(light)
	anyMoment()
	t.timed("ErrPeerLost", p.a.awaitLost(p.b.kill(), "refused"), 2*time.Second)
}

func killedOnThisHost(t *Trial) {
	host, o := t.lab.Host("a"), with(byDefault, "SENNIT_TRANSPORTS=tcp")
	p := t.connect(t.start(host, o), t.start(host, o))
	p.wantTransport("tcp")
	t.timed("ErrPeerLost", p.a.awaitLost(p.b.kill(), "exited"), 2*time.Second)
}

func killedWhileStopped(t *Trial) {
	p := t.pair("tcp", with(byDefault), options{})
	p.a.awaitHealth(sennit.Stalled, p.b.pause())
	t.timed("ErrPeerLost", p.a.awaitLost(p.b.kill(), "refused"), 2*time.Second)
}

func killedWithTwoPaths(t *Trial) {
	p, _ := t.twoPaths(100, 100, with(byDefault))
	p.a.send(bulk)
	p.a.awaitLinks(pathHosts...)
	t.timed("ErrPeerLost", p.a.awaitLost(p.b.kill(), "refused"), 2*time.Second)
}

// A node that does not listen cannot refuse, so only LostAfter decides.
func killedDialOnly(t *Trial) {
	p := t.pair("tcp", options{dialOnly: true}, options{})
	p.exchange(light)
	p.b.awaitLost(p.a.kill(), "SENNIT_LOST_AFTER", "does not listen")
}

// If unseen, the network is down from before the death until the new process listens.
func portReused(t *Trial, unseen bool) {
	p := t.pair("tcp", with(byDefault), options{port: 7000})
	p.exchange(light)
	var evidence []string
	if unseen {
		p.link.Cut()
		evidence = []string{"10.0.0.2:7000", "another node"}
	}
	at := p.b.kill()
	heir := t.start(p.b.host, options{port: 7000})
	if unseen {
		p.link.Heal()
	}
	p.a.awaitLost(at, evidence...)
	if s, stats := heir.status(), ask[sennit.NodeStats](heir, "NodeStats", None{}); s.Arrivals > 0 || stats.BufferedBytes > 0 {
		t.Fatalf("something reached the new process: %+v, %+v", s, stats)
	}
	old := ask[Dialled](p.a, "Dial", Dialling{Addr: p.b.addr, Once: true, Limit: patience / 2})
	t.wantWords(old.Tried["10.0.0.2:7000"], "another node")
	fresh, _ := t.connectAt(p.a, heir, "10.0.0.2:7000")
	fresh.works()
}
