package faultlab

import (
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/sennit-go/sennit"
)

// Slow is not dead.

func slowScenarios() []Scenario {
	return slices.Concat(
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
			{Name: "spinning-goroutines", Alone: true, run: func(t *Trial) { hogged(t, Hog{Spinners: 1000}) }},
			// Unlike /tmp, /var/tmp is seldom in memory.
			{Name: "saturated-disk-and-cpu", Alone: true, run: func(t *Trial) { hogged(t, Hog{Spinners: 4 * runtime.NumCPU(), DiskDir: "/var/tmp"}) }},
		},
	)
}

// carriesOn checks that neither side has been taken for gone, and that nothing was lost.
func (p pair) carriesOn() {
	p.t.Helper()
	for _, n := range p.both() {
		n.await("alive", func(s Status) bool { return s.Changes[len(s.Changes)-1].Health == sennit.Alive })
		n.never(sennit.Unreachable, sennit.Lost)
	}
	p.finish()
}

// stall stops b for that long, and runs meanwhile once a has noticed. As b is an observer too,
// this also shows that it does not hold its own pause against a.
func (p pair) stall(length time.Duration, meanwhile func()) {
	p.t.Helper()
	anyMoment()
	at := p.b.pause()
	p.t.timed("Stalled", p.a.awaitHealth(sennit.Stalled, at), 2*time.Second)
	if meanwhile != nil {
		meanwhile()
	}
	time.Sleep(at + length - now())
	if s := p.a.status(); s.Changes[len(s.Changes)-1].Health != sennit.Stalled {
		p.t.Fatalf("the peer should still be stalled: %s", p.a.describe(s))
	}
	p.a.awaitHealth(sennit.Alive, p.b.resume())
}

func stopped(t *Trial, transport string) {
	p := t.pair(transport, options{}, options{})
	p.exchange(light)
	p.stall(manyTimes, nil)
	p.flowing()
	p.carriesOn()
}

func stoppedBehindFullWindow(t *Trial, transport string) {
	p := t.pair(transport, options{}, options{})
	if transport == "shm" {
		p.a.send(bulk) // of which a ring holds a small part
		p.b.awaitMessages()
		p.stall(manyTimes, func() { ask[None](p.a, "StopSending", None{}) })
	} else {
		// The slow link keeps the sender in mid-message, with far more to write than the buffer holds.
		p.b.host.Sysctl("net/ipv4/tcp_rmem", "4096 131072 262144")
		p.link.Shape(100)
		p.a.send(bulk)
		p.b.await("a message", func(s Status) bool { return s.Received > 0 })
		p.stall(manyTimes, func() {
			t.until("a closed window", func() bool { return strings.Contains(p.a.host.Run("ss", "--tcp", "--numeric", "--options"), "persist") })
		})
	}
	p.carriesOn()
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
		time.Sleep(manyTimes)
	})
	p.exchange(light)
	p.carriesOn()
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
			time.Sleep(manyTimes / 2)
		}
	})
	p.flowing()
	p.carriesOn()
}

func allPaused(t *Trial, transport string) {
	p := t.pair(transport, options{}, options{})
	p.exchange(light)
	p.a.pause()
	p.b.pause()
	time.Sleep(manyTimes)
	p.a.resume()
	p.b.resume()
	p.flowing()
	time.Sleep(lostAfter) // for a wrong verdict to come
	p.carriesOn()
}

// As when a machine sleeps: on waking, its kernel has heard nothing for longer than LostAfter.
func observerPausedInACut(t *Trial) {
	const limit = 10 * time.Second
	p := t.pair("tcp", with("SENNIT_LOST_AFTER="+limit.String()), with(neverLost))
	p.exchange(light)
	at := now()
	p.link.Cut()
	p.a.awaitHealth(sennit.Unreachable, at) // so nothing is left for it to read when it wakes
	p.a.pause()
	time.Sleep(limit + 2*time.Second)
	p.a.resume()
	time.Sleep(time.Second) // for a wrong verdict to come
	p.link.Heal()
	p.flowing()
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
	p.link.Shape(4)
	p.a.send(Load{Sizes: []int{2 << 20}, Single: true})
	p.b.await("a message", func(s Status) bool { return s.Received > 0 })
	p.carriesOn()
}

// hogged loads one side of a pair over each transport, at once.
func hogged(t *Trial, hog Hog) {
	hog.For = manyTimes
	shm, tcp := t.pair("shm", options{}, options{}), t.pair("tcp", options{}, options{})
	shm.exchange(light)
	tcp.exchange(light)
	shmHog, tcpHog := shm.b.begin("Hog", hog, &None{}), tcp.b.begin("Hog", hog, &None{})
	time.Sleep(lostAfter)
	t.reset(tcp.a.host) // so that it has to make new links too
	t.check(shm.b.finish(shmHog))
	t.check(tcp.b.finish(tcpHog))
	for _, p := range []pair{shm, tcp} {
		p.flowing()
		p.carriesOn()
	}
}
