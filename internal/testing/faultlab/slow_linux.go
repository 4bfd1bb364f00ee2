package faultlab

import (
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/sennit-go/sennit"
)

// A peer that is stopped, overloaded or behind a slow network is never taken for dead.

var slowScenarios = slices.Concat(
	[]Scenario{
		{Name: "stopped-past-heartbeats", run: stoppedPastHeartbeats},
		{Name: "stopped-and-reset/dialler", run: func(t *Trial) { stoppedAndReset(t, true) }},
		{Name: "stopped-and-reset/listener", run: func(t *Trial) { stoppedAndReset(t, false) }},
		{Name: "slow-link", run: slowLink},
		{Name: "observer-paused-in-a-cut", run: observerPausedInACut},
	},
	overBoth(Scenario{Name: "stopped", Timed: true}, stopped),
	overBoth(Scenario{Name: "stopped-behind-full-window", Timed: true}, stoppedBehindFullWindow),
	overBoth(Scenario{Name: "all-paused"}, allPaused),
	overBoth(Scenario{Name: "stall-limit"}, stallLimit),
	[]Scenario{
		{Name: "spinning-goroutines", Alone: true, run: func(t *Trial) { overloaded(t, Overload{Spinners: 1000}) }},
		// Unlike /tmp, /var/tmp is seldom in memory.
		{Name: "saturated-disk-and-cpu", Alone: true, run: func(t *Trial) { overloaded(t, Overload{Spinners: 4 * runtime.NumCPU(), DiskDir: "/var/tmp"}) }},
	},
)

// stall stops b for length, and calls meanwhile once a has noticed. Since b watches a too, this
// also shows that b does not mistake its own pause for a's silence.
func (p pair) stall(length time.Duration, meanwhile func()) {
	p.t.Helper()
	randomisePhase()
	at := p.b.pause()
	p.t.timed("Stalled", p.a.awaitHealth(sennit.Stalled, at), 2*time.Second)
	if meanwhile != nil {
		meanwhile()
	}
	time.Sleep(at + length - now())
	if s := p.a.status(); s.health() != sennit.Stalled {
		p.t.Fatalf("the peer should still be stalled: %s", p.a.describe(s))
	}
	p.a.awaitHealth(sennit.Alive, p.b.resume())
}

func stopped(t *Trial, transport string) {
	p := t.pair(transport, options{}, options{})
	p.exchange(light)
	p.stall(longFault, nil)
	p.awaitTraffic()
	p.finishAlive()
}

func stoppedBehindFullWindow(t *Trial, transport string) {
	p := t.pair(transport, options{}, options{})
	if transport == "shm" {
		p.a.send(bulk) // of which a ring holds a small part
		p.b.awaitMessages()
		p.stall(longFault, func() { p.a.do("StopSending") })
	} else {
		// The slow link keeps the sender in mid-message, with far more to write than the buffer holds.
		p.b.host.Sysctl("net/ipv4/tcp_rmem", "4096 131072 262144")
		p.cable.Shape(100)
		p.a.send(bulk)
		p.b.await("a message", func(s Status) bool { return s.Received > 0 })
		p.stall(longFault, func() {
			t.until("a closed window", func() bool { return strings.Contains(p.a.host.Run("ss", "--tcp", "--numeric", "--options"), "persist") })
		})
	}
	p.finishAlive()
}

// After 64 heartbeats with no answer, which take 26 s, only keepalive probes show the kernel.
func stoppedPastHeartbeats(t *Trial) {
	p := t.pair("tcp", options{}, options{})
	p.stall(0, func() {
		unread := func() string { return p.b.host.Run("ss", "--tcp", "--numeric", "state", "established") }
		time.Sleep(20 * time.Second)
		t.until("the heartbeats to end", func() bool {
			before := unread()
			time.Sleep(lostAfter)
			return unread() == before
		})
		time.Sleep(longFault)
	})
	p.exchange(light)
	p.finishAlive()
}

// With its sockets gone, only the stopped process's accept queue shows its kernel.
func stoppedAndReset(t *Trial, dialler bool) {
	p := t.pair("tcp", options{}, options{})
	if dialler {
		p.a, p.b = p.b, p.a
	}
	p.exchange(light)
	p.stall(0, func() {
		for _, n := range p.both() {
			t.reset(n.host)
			time.Sleep(longFault / 2)
		}
	})
	p.awaitTraffic()
	p.finishAlive()
}

func allPaused(t *Trial, transport string) {
	p := t.pair(transport, options{}, options{})
	p.exchange(light)
	p.a.pause()
	p.b.pause()
	time.Sleep(longFault)
	p.a.resume()
	p.b.resume()
	p.awaitTraffic()
	time.Sleep(lostAfter) // for a wrong verdict to come
	p.finishAlive()
}

// As when a machine sleeps: on waking, its kernel has heard nothing for longer than LostAfter.
func observerPausedInACut(t *Trial) {
	const limit = 10 * time.Second
	p := t.pair("tcp", with("SENNIT_LOST_AFTER="+limit.String()), with(neverLost))
	p.exchange(light)
	at := now()
	p.cable.Cut()
	p.a.awaitHealth(sennit.Unreachable, at) // so nothing is left for it to read when it wakes
	p.a.pause()
	time.Sleep(limit + 2*time.Second)
	p.a.resume()
	time.Sleep(time.Second) // for a wrong verdict to come
	p.cable.Heal()
	p.awaitTraffic()
	p.finish()
}

func stallLimit(t *Trial, transport string) {
	const limit = 4 * time.Second
	p := t.pair(transport, with("SENNIT_STALL_LIMIT="+limit.String()), options{})
	p.exchange(light)
	at := p.b.pause()
	p.a.awaitHealth(sennit.Stalled, at)
	if took := p.a.awaitLost(at, "SENNIT_STALL_LIMIT", limit.String()); took < limit/2 {
		t.Errorf("lost after only %v", took)
	}
	p.a.never(sennit.Unreachable)
	// The node that was given up on is told why, and may connect again.
	p.b.awaitLost(p.b.resume(), "gave up")
	t.connect(p.b, p.a).works()
}

// Heartbeats share a full queue with messages that take longer than LostAfter.
func slowLink(t *Trial) {
	p := t.pair("tcp", options{}, options{})
	p.cable.Shape(4)
	p.a.send(Load{Sizes: []int{2 << 20}, Single: true})
	p.b.await("a message", func(s Status) bool { return s.Received > 0 })
	p.finishAlive()
}

// overloaded loads one side of a pair over each transport, at once.
func overloaded(t *Trial, work Overload) {
	work.For = longFault
	shm, tcp := t.pair("shm", options{}, options{}), t.pair("tcp", options{}, options{})
	shm.exchange(light)
	tcp.exchange(light)
	shmWork, tcpWork := shm.b.Begin("Overload", work, &None{}), tcp.b.Begin("Overload", work, &None{})
	time.Sleep(lostAfter)
	t.reset(tcp.a.host) // so that it has to make new links too
	t.check(shm.b.finish(shmWork))
	t.check(tcp.b.finish(tcpWork))
	for _, p := range []pair{shm, tcp} {
		p.awaitTraffic()
		p.finishAlive()
	}
}
