package faultlab

import (
	"fmt"
	"strings"
	"time"

	"github.com/sennit-go/sennit/internal/testing/netlab"
)

// Every network path is used.

var pathScenarios = []Scenario{
	{Name: "paths/equal", Timed: true, Alone: true, run: func(t *Trial) { speedUp(t, bulk, 400, 400, 1.7) }},
	{Name: "paths/slow-first", Timed: true, Alone: true, run: func(t *Trial) { speedUp(t, bulk, 10, 400, noWorse) }},
	{Name: "paths/slow-second", Timed: true, Alone: true, run: func(t *Trial) { speedUp(t, bulk, 400, 10, noWorse) }},
	{Name: "paths/equal-singly", Timed: true, Alone: true, run: func(t *Trial) { speedUp(t, single, 400, 400, 1.7) }},
	{Name: "paths/slow-singly", Timed: true, Alone: true, run: func(t *Trial) { speedUp(t, single, 10, 400, noWorse) }},
	{Name: "paths/lose-either", Timed: true, run: func(t *Trial) { loseEither(t, netlab.Cable.Cut, netlab.Cable.Heal) }},
	{Name: "paths/unplug-either", Timed: true, run: func(t *Trial) { loseEither(t, setState("down"), setState("up")) }},
	{Name: "paths/late", run: latePath},
}

// noWorse is a ratio of one, less the noise between two measurements of the same path.
const noWorse = 0.98

// pathHosts are b's end of each path.
var pathHosts = []string{"10.0.0.2", "10.1.0.2"}

func (t *Trial) twoCables(megabits ...int) (a, b *netlab.Host, cables []netlab.Cable) {
	a, b = t.lab.Host("a"), t.lab.Host("b")
	for i, speed := range megabits {
		name := fmt.Sprint("eth", i)
		cables = append(cables, t.lab.Join(a.Port(name, fmt.Sprintf("10.%d.0.1/24", i)), b.Port(name, pathHosts[i]+"/24")))
		cables[i].Shape(speed)
	}
	return a, b, cables
}

func (t *Trial) twoPaths(firstMegabits, secondMegabits int, o options) (pair, []netlab.Cable) {
	a, b, cables := t.twoCables(firstMegabits, secondMegabits)
	return t.connect(t.start(a, o), t.start(b, o)), cables
}

// megabits gives the speed of a transfer of at least 96 MiB on a new connection, so it includes
// finding the paths and measuring them.
func (p pair) megabits(load Load) float64 {
	began := now()
	p.a.send(load)
	s := p.b.await("the transfer", func(s Status) bool { return s.ReceivedBytes >= 96<<20 })
	return float64(s.ReceivedBytes) * 8 / 1e6 / (s.ReceivedAt - began).Seconds()
}

// carried gives the bytes that a has sent on its present link over a path.
func (p pair) carried(path int) uint64 {
	for _, l := range p.a.stats().Links {
		if strings.HasPrefix(l.Remote, pathHosts[path]+":") {
			return l.BytesSent
		}
	}
	return 0
}

// speedUp compares both paths with the faster alone.
func speedUp(t *Trial, load Load, first, second int, least float64) {
	hostA, hostB, _ := t.twoCables(first, second)
	fast := 0
	if second > first {
		fast = 1
	}
	one := t.connect(t.start(hostA, with(fmt.Sprint("SENNIT_INTERFACES=eth", fast))), t.start(hostB, options{}))
	alone := one.megabits(load)
	one.a.awaitLinks(pathHosts[fast])
	one.finish()

	two := t.connect(t.start(hostA, options{}), t.start(hostB, options{}))
	together := two.megabits(load)
	two.a.awaitLinks(pathHosts...)
	onFast, onOther := two.carried(fast), two.carried(1-fast)
	if first == second && min(onFast, onOther) < (onFast+onOther)/10 || first != second && onOther > onFast/2 {
		t.Errorf("the shares do not follow the speeds: %+v", two.a.stats())
	}
	two.finish()
	t.record(Figure{Name: "the fastest path alone", Unit: "Mbit/s", Value: alone})
	t.record(Figure{Name: fmt.Sprintf("%d + %d Mbit/s, over that", first, second), Unit: "times", Value: together / alone, Least: least})
}

func setState(state string) func(netlab.Cable) {
	return func(l netlab.Cable) { l.A.Host.Run("ip", "link", "set", "dev", l.A.Name, state) }
}

func (p pair) awaitUseOf(path int) {
	p.t.Helper()
	enough := p.carried(path) + mostBytes
	p.a.await("traffic to "+pathHosts[path], func(Status) bool { return p.carried(path) > enough })
}

// Each path in turn fails in mid-transfer, and is taken back when it returns.
func loseEither(t *Trial, fail, repair func(netlab.Cable)) {
	p, cables := t.twoPaths(400, 400, options{})
	p.a.send(bulk)
	p.b.send(light)
	for path, cable := range cables {
		p.awaitUseOf(0)
		p.awaitUseOf(1)
		fail(cable)
		t.timed("longest gap between messages", p.longestGap(func() bool { return len(p.a.links()) == 1 }), 0)
		p.a.awaitLinks(pathHosts[1-path])
		p.awaitTraffic()
		at := now()
		repair(cable)
		p.a.awaitLinks(pathHosts...)
		t.timed("path taken back", now()-at, 0)
		p.awaitUseOf(path)
	}
	p.finishAlive()
}

// longestGap watches what b receives until done, and then until its next message.
func (p pair) longestGap(done func() bool) (longest time.Duration) {
	last, over := p.b.status().ReceivedAt, false
	p.b.await("the other path to take over", func(s Status) bool {
		gap, wasOver := s.ReceivedAt-last, over
		longest, last, over = max(longest, gap), s.ReceivedAt, over || done()
		return wasOver && gap > 0
	})
	return longest
}

// A path that was down when the nodes met is used once it works.
func latePath(t *Trial) {
	hostA, hostB, cables := t.twoCables(100, 100)
	cables[0].Cut()
	p := t.connect(t.start(hostA, options{}), t.start(hostB, options{}))
	p.b.send(bulk) // the side that was dialled has the large messages
	p.a.await("a few messages", func(s Status) bool { return s.Received > 2 })
	p.a.awaitLinks(pathHosts[1])
	cables[0].Heal()
	p.a.awaitLinks(pathHosts...)
	p.finishAlive()
}
