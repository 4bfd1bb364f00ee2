package faultlab

import (
	"time"

	"github.com/sennit-go/sennit"
)

// A partition drops all packets. It makes a peer Unreachable, and Lost only after LostAfter.

var partitionScenarios = []Scenario{
	{Name: "cut-heals/idle", Timed: true, run: func(t *Trial) { cutHeals(t, with(neverLost), nil) }},
	{Name: "cut-heals/busy", Timed: true, run: func(t *Trial) { cutHeals(t, with(neverLost), &mixed) }},
	{Name: "cut-heals/dial-only", Timed: true, run: func(t *Trial) { cutHeals(t, options{env: []string{neverLost}, dialOnly: true}, &light) }},
	{Name: "cut-one-way", run: cutOneWay},
	{Name: "cut-while-stopped", run: cutWhileStopped},
	{Name: "cut-stays", Timed: true, run: cutStays},
	{Name: "given-up-on", run: givenUpOn},
}

func cutHeals(t *Trial, dialler options, load *Load) {
	p := t.pair("tcp", dialler, with(neverLost))
	if load != nil {
		p.cable.Shape(200)
		p.exchange(*load)
	}
	randomisePhase()
	at := now()
	p.cable.Cut()
	t.timed("Unreachable", max(p.a.awaitHealth(sennit.Unreachable, at), p.b.awaitHealth(sennit.Unreachable, at)), 2*time.Second)
	time.Sleep(5 * time.Second) // by when TCP has backed off to several seconds, and ARP has given up
	randomisePhase()
	at = now()
	p.cable.Heal()
	t.timed("Alive after healing", max(p.a.awaitHealth(sennit.Alive, at), p.b.awaitHealth(sennit.Alive, at)), 2*time.Second)
	if load == nil {
		p.exchange(light)
	} else {
		p.awaitTraffic()
		t.timed("messages after healing", now()-at, 0)
	}
	p.finish()
}

// b hears nothing. a hears b, but nothing that it says arrives.
func cutOneWay(t *Trial) {
	p := t.pair("tcp", with(neverLost), with(neverLost))
	p.exchange(light)
	at := now()
	p.cable.B.Drop()
	p.b.awaitHealth(sennit.Unreachable, at)
	time.Sleep(3 * time.Second)
	p.cable.B.Pass()
	p.awaitTraffic()
	p.finish()
}

func cutWhileStopped(t *Trial) {
	p := t.pair("tcp", with(neverLost), with(neverLost))
	p.exchange(light)
	p.a.awaitHealth(sennit.Stalled, p.b.pause())
	at := now()
	p.cable.Cut()
	p.a.awaitHealth(sennit.Unreachable, at)
	at = now()
	p.cable.Heal()
	p.a.awaitHealth(sennit.Stalled, at)
	p.a.awaitHealth(sennit.Alive, p.b.resume())
	p.awaitTraffic()
	p.finish()
}

func cutStays(t *Trial) {
	const limit = 4 * time.Second
	o := with("SENNIT_LOST_AFTER=" + limit.String())
	p := t.pair("tcp", o, o)
	p.exchange(light)
	randomisePhase()
	at := now()
	p.cable.Cut()
	p.a.awaitHealth(sennit.Unreachable, at)
	p.b.awaitHealth(sennit.Unreachable, at)
	p.awaitLostAfter(at, limit, time.Second/2, time.Second/2)
}

func givenUpOn(t *Trial) {
	p := t.pair("tcp", options{}, with(neverLost))
	p.exchange(light)
	at := now()
	p.cable.Cut()
	p.a.awaitLost(at, "SENNIT_LOST_AFTER")
	p.cable.Heal()
	p.b.awaitLost(at, "gave up", "SENNIT_LOST_AFTER")
	t.connect(p.b, p.a).works()
}
