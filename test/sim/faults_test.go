package sim

import (
	"slices"
	"time"

	"github.com/sennit-go/sennit/internal/testing/simnet"
)

// weather says which faults a seed has. Only deaths may make a peer Lost.
type weather int

const (
	calm    weather = iota
	resets          // only
	pauses          // only
	outages         // resets, pauses, partitions, one-way loss, rejecting firewalls, a change of speed
	deaths          // those, and crashes, and partitions that outlast LostAfter

	cleared weather = 8 // is added when the seed is over
)

func (k weather) String() string {
	return [...]string{"calm", "resets", "pauses", "outages", "deaths"}[k&^cleared]
}

// mostOutage bounds the sum of the times for which a peer may rightly seem Unreachable.
const mostOutage = lostAfter - 4*time.Second

func (w *world) startFaults() {
	for range 1 + w.IntN(6) {
		d, m := w.fork(), pick(w.dice, w.members...)
		if d.oneIn(3) {
			w.net.After(d.span(100*time.Microsecond, 2*time.Second), func() { w.strike(d, m, m.process.Host().ResetOne) })
		} else {
			w.trip(d, m, int(d.span(1, 400)))
		}
	}
	if w.weather != calm && w.weather != pauses && w.oneIn(4) {
		for i := range time.Duration(20) {
			w.net.After(i*100*time.Millisecond+w.span(time.Millisecond, 50*time.Millisecond), pick(w.dice, w.members...).process.Host().Reset)
		}
	}
}

// trip has a fault fall on one of m's next segments.
func (w *world) trip(d dice, m *member, count int) {
	m.process.Host().Trip(count, func(s simnet.Segment) { w.strike(d, m, s.Reset) })
}

// ambush may put a fault into the exchange that the actor is about to start.
func (a *actor) ambush(segments int) {
	for a.oneIn(3) {
		a.w.trip(a.fork(), a.m, 1+a.IntN(segments))
	}
}

// crashSoon may kill one end just after a send, before the other has read its ring.
func (a *actor) crashSoon(e *end) {
	w := a.w
	if w.weather != deaths || !e.shared || !a.oneIn(10) {
		return
	}
	d, within := a.fork(), 20*time.Microsecond
	if d.oneIn(2) {
		within = 50 * time.Millisecond
		w.briefly(d, time.Second, e.far.m.process.Pause)
	}
	w.net.After(d.span(within/1000, within), func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.weather&cleared == 0 {
			w.kill(d, pick(d, e, e, e.far))
		}
	})
}

func (w *world) strike(d dice, m *member, reset func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	e := pick(d, m.ends...)
	if d.oneIn(2) {
		e = e.far
	}
	here, there := e.m.process.Host(), e.far.m.process.Host()
	switch kind := d.IntN(12); {
	case w.weather == calm || w.weather&cleared != 0:
	case w.weather == pauses:
		w.net.After(d.span(time.Millisecond, 2*lostAfter), e.m.process.Pause())
	case w.weather == deaths && d.oneIn(3):
		w.kill(d, e)
	case w.weather == resets || kind < 3:
		pick(d, reset, reset, here.Reset, here.ResetOne)()
	case kind < 5 && e.m.canBeRedialled() && d.oneIn(4):
		w.net.After(d.span(lostAfter, 2*lostAfter), e.m.process.Pause())
	case kind < 5:
		w.briefly(d, 3*time.Second, e.m.process.Pause)
	case kind < 7:
		w.briefly(d, 4*time.Second, func() func() { return w.net.Partition(here, there) })
	case kind < 9:
		w.briefly(d, 4*time.Second, func() func() { return w.net.Cut(here, there) })
	case kind < 10:
		w.briefly(d, 4*time.Second, func() func() { return w.net.Partition(here, there, pick(d, w.lans...)) })
	case kind < 11 && d.oneIn(3):
		w.briefly(d, 4*time.Second, here.Reject)
		reset()
	case kind < 11:
		w.tally["firewall"]++
		w.briefly(d, 4*time.Second, func() func() { return w.net.Firewall(here, there) })
	default:
		pick(d, w.lans...).SetSpeed(pick(d, 2e6, 50e6, 1e9))
	}
}

// canBeRedialled reports whether the member's peers can still reach its kernel after a reset. A simulated
// process has no identity, so a connection from loopback may be a tunnel's, and proves no address.
func (m *member) canBeRedialled() bool {
	return m.listens && all(m.ends, func(e *end) bool { return e.shared || e.far.m.process.Host() != m.process.Host() })
}

func (w *world) briefly(d dice, most time.Duration, fault func() (end func())) {
	if lasts := d.span(most/pick[time.Duration](d, 3, 1000), most); w.outage+lasts <= mostOutage {
		w.outage += lasts
		w.net.After(lasts, fault())
	}
}

func (w *world) kill(d dice, e *end) {
	m, host := e.m, e.m.process.Host()
	if m.dead() || m.left {
		return
	}
	there := e.far.m.process.Host()
	crossing := slices.DeleteFunc(slices.Clone(w.ends), func(each *end) bool {
		return each.shared || each.m.process.Host() != host || each.far.m.process.Host() != there
	})
	if d.oneIn(4) && !e.shared && all(crossing, func(each *end) bool { return each.peer != nil && each.far.peer != nil }) {
		for _, each := range crossing {
			each.doomed = true
		}
		block := pick(d, func() func() { return w.net.Partition(host, there) }, func() func() { return w.net.Cut(host, there) },
			func() func() { return w.net.Firewall(host, there) })
		w.net.After(d.span(lostAfter/2, 2*lostAfter), block())
		return
	}
	m.doom(d)
	restart := d.span(10*time.Microsecond, 2*time.Second)
	if d.oneIn(3) {
		for _, other := range w.members {
			if other != m && other.process.Host() == host {
				other.doom(d)
			}
		}
		w.net.After(restart-1, host.PowerOff())
	} else {
		m.process.Kill()
	}
	if m.listens && d.oneIn(2) {
		w.net.After(restart, func() { w.takePort(m) })
	}
	w.broadcast()
}

// doom records that the member is about to die.
func (m *member) doom(d dice) {
	for _, e := range m.ends {
		e.doomed, e.drops = true, true
		e.far.m.process.After(d.span(time.Second, 3*time.Second), e.far.stopDialling)
	}
}

// takePort starts a new node where a dead one listened. Nothing that was meant for that may reach it.
func (w *world) takePort(dead *member) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.weather&cleared == 0 {
		w.tally["port taken over"]++
		config := w.config()
		config.Listen = dead.port
		w.heirs = append(w.heirs, must(dead.process.Host().Start().Node(config)))
	}
}
