package faultlab

import (
	"time"

	"github.com/sennit-go/sennit"
)

// All packets are dropped.

func partitionScenarios() []Scenario {
	patient := with(neverLost)
	return []Scenario{
		{Name: "cut-heals/idle", Timed: true, run: func(t *Trial) { cutHeals(t, patient, nil) }},
		{Name: "cut-heals/busy", Timed: true, run: func(t *Trial) { cutHeals(t, patient, &mixed) }},
		{Name: "cut-heals/dial-only", Timed: true, run: func(t *Trial) { cutHeals(t, options{env: patient.env, dialOnly: true}, &light) }},
		{Name: "cut-one-way", run: cutOneWay},
		{Name: "cut-while-stopped", run: cutWhileStopped},
		{Name: "cut-stays", Timed: true, run: cutStays},
		{Name: "given-up-on", run: givenUpOn},
	}
}

func cutHeals(t *Trial, dialler options, load *Load) {
	p := t.pair("tcp", dialler, with(neverLost))
	if load != nil {
		p.link.Shape(200)
		p.exchange(*load)
	}
	anyMoment()
	at := now()
	p.link.Cut()
	t.timed("Unreachable", max(p.a.awaitHealth(sennit.Unreachable, at), p.b.awaitHealth(sennit.Unreachable, at)), 2*time.Second)
	time.Sleep(5 * time.Second) // by when TCP has backed off to several seconds, and ARP has given up
	anyMoment()
	at = now()
	p.link.Heal()
	t.timed("Alive after healing", max(p.a.awaitHealth(sennit.Alive, at), p.b.awaitHealth(sennit.Alive, at)), 2*time.Second)
	if load == nil {
		p.exchange(light)
	} else {
		p.flowing()
		t.timed("messages after healing", now()-at, 0)
	}
	p.finish()
}

// b hears nothing. a hears b, but nothing that it says arrives.
func cutOneWay(t *Trial) {
	p := t.pair("tcp", with(neverLost), with(neverLost))
	p.exchange(light)
	at := now()
	p.link.B.Drop()
	p.b.awaitHealth(sennit.Unreachable, at)
	time.Sleep(3 * time.Second)
	p.link.B.Pass()
	p.flowing()
	p.finish()
}

func cutWhileStopped(t *Trial) {
	p := t.pair("tcp", with(neverLost), with(neverLost))
	p.exchange(light)
	p.a.awaitHealth(sennit.Stalled, p.b.pause())
	at := now()
	p.link.Cut()
	p.a.awaitHealth(sennit.Unreachable, at)
	at = now()
	p.link.Heal()
	p.a.awaitHealth(sennit.Stalled, at)
	p.a.awaitHealth(sennit.Alive, p.b.resume())
	p.flowing()
	p.finish()
}

func cutStays(t *Trial) {
	const limit = 4 * time.Second
	o := with("SENNIT_LOST_AFTER=" + limit.String())
	p := t.pair("tcp", o, o)
	p.exchange(light)
	anyMoment()
	at := now()
	p.link.Cut()
	for _, n := range p.both() {
		n.awaitHealth(sennit.Unreachable, at)
		took := n.awaitLost(at, "SENNIT_LOST_AFTER", limit.String())
		// The silence counts from the last answer, which is up to a keepalive probe before the cut.
		if took < limit-1500*time.Millisecond {
			t.Errorf("%s lost its peer after only %v", n.name, took)
		}
		t.record(Figure{Name: "Lost, with LostAfter 4 s", Unit: "ms", Value: milliseconds(took), Least: milliseconds(limit - time.Second/2), Most: milliseconds(limit + time.Second/2)})
	}
}

func givenUpOn(t *Trial) {
	p := t.pair("tcp", options{}, with(neverLost))
	p.exchange(light)
	at := now()
	p.link.Cut()
	p.a.awaitLost(at, "SENNIT_LOST_AFTER")
	p.link.Heal()
	p.b.awaitLost(at, "gave up", "SENNIT_LOST_AFTER")
	t.connect(p.b, p.a).works()
}
