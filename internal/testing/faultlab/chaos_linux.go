package faultlab

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/sennit-go/sennit"
)

// Faults overlap, and everything finishes once they stop.

var chaosScenarios = []Scenario{
	{Name: "chaos/plain", run: func(t *Trial) { chaos(t, with(neverLost)) }},
	{Name: "chaos/tls", run: func(t *Trial) { chaos(t, with(append(t.newAuthority().issue(), neverLost)...)) }},
}

// A toggle is a fault that lasts until it is undone.
type toggle struct {
	name     string
	do, undo func()
	done     bool
}

func chaos(t *Trial, o options) {
	const megabits = 100
	p, cables := t.twoPaths(megabits, megabits, o)
	var faults []*toggle
	add := func(name string, do, undo func()) { faults = append(faults, &toggle{name: name, do: do, undo: undo}) }
	for i, n := range p.both() {
		reset := func() {
			_, err := n.host.Reset()
			t.check(err)
		}
		add("reset "+n.host.Name, reset, reset)
		add("pause "+n.host.Name, func() { n.pause() }, func() { n.resume() })
		cable := cables[i]
		add(fmt.Sprint("drop at a on path ", i), cable.A.Drop, cable.A.Pass)
		add(fmt.Sprint("drop at b on path ", i), cable.B.Drop, cable.B.Pass)
		add(fmt.Sprint("slow path ", i), func() { cable.Shape(2) }, func() { cable.Shape(megabits) })
	}
	var history []string
	survived := false
	defer func() {
		if !survived {
			t.Errorf("the faults, each done or undone in turn, were %q", history)
		}
	}()
	flip := func(f *toggle) {
		history = append(history, fmt.Sprintf("%.3f %s", now().Seconds(), f.name))
		f.done = !f.done
		if f.done {
			f.do()
		} else {
			f.undo()
		}
	}

	p.exchange(mixed)
	for range 3 {
		// Only four kinds of fault are used at a time, or the nodes would hardly ever have a link to break.
		rand.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
		for range 8 {
			flip(faults[rand.N(4)])
			time.Sleep(rand.N(time.Second) >> rand.N(4))
		}
		for _, f := range faults {
			if f.done {
				flip(f)
			}
		}
		p.awaitTraffic()
	}
	p.a.awaitLinks(pathHosts...)
	p.never(sennit.Lost)
	p.finish()
	survived = true
}
