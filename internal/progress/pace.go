package progress

import (
	"runtime"
	"sync/atomic"
	"time"

	"github.com/sennit-go/sennit/internal/base/await"
	"github.com/sennit-go/sennit/internal/base/cpu"
)

const (
	spinOnLooks      = 2048
	lagLooks         = 1024
	tightLooks       = 256 // at memory, before the first yield: a few microseconds
	tightSocketLooks = 64  // at sockets: a loopback round trip or two

	leastSpin    = 10 * time.Microsecond
	mostSpin     = 300 * time.Microsecond // more than a wake-up takes, so that two sleepers find each other again
	quotaSpin    = 20 * time.Microsecond  // the most, when spinning uses up a CPU quota
	shortSleep   = 500 * time.Microsecond // a longer spin would have paid
	othersRan    = 3 * time.Microsecond   // a yield this slow gave the core to another thread
	yieldGoAfter = 30 * time.Microsecond

	// A thread that never yields keeps the core for a whole time slice, where a sleeper would have
	// been woken ahead of it. Losing hogLoss that way stops the yielding for hogRest.
	hogSlice = 700 * time.Microsecond
	hogLoss  = 10 * time.Millisecond
	hogRest  = 50 * time.Millisecond
)

// pace adapts the spin to how soon answers come and to how short cores are. Apart from budget,
// it belongs to the spinner.
type pace struct {
	budget    atomic.Int64 // a time.Duration: how long to spin after the last work
	most      time.Duration
	oneProc   bool          // GOMAXPROCS=1: no other goroutine runs unless the spinner lets it
	crowded   int           // how many more quick yields it takes to believe that the core is ours
	lost      time.Duration // to threads that never yield, less the time since
	lostAt    time.Duration
	lastYield time.Duration // how long it took
	restTill  time.Duration
}

func (p *pace) init() {
	p.most, p.oneProc = mostSpin, runtime.GOMAXPROCS(0) == 1
	if tightQuota() {
		p.most = quotaSpin
	}
	p.budget.Store(int64(p.most))
}

// slept learns from a wait that outlasted the spin.
func (p *pace) slept(asleep time.Duration) {
	if asleep < shortSleep {
		p.budget.Store(int64(p.most))
	} else {
		p.budget.Store(p.budget.Load() / 2)
	}
}

// yielded learns from how long a yield took.
func (p *pace) yielded(took, now time.Duration) {
	p.lastYield = took
	if took < othersRan {
		p.crowded = max(0, p.crowded-1)
		return
	}
	p.crowded = min(p.crowded+4, 16)
	if took > hogSlice {
		p.lost = max(0, p.lost-(now-took-p.lostAt)) + took
		if p.lostAt = now; p.lost > hogLoss {
			p.restTill = now + hogRest
		}
	}
}

type spinResult int

const (
	sawNothing    spinResult = iota
	sawWork                  // on a hot link, or an interrupt
	sawDescriptor            // an armed link has work
)

// idle spins, without the lock, until there may be work or it is time to park.
func (e *Engine) idle(waiter *Waiter) spinResult {
	w, p := &e.watch, &e.pace
	if !w.ready && w.indirect > 0 && w.indirect == len(w.words)-1 && len(w.sockets) == 0 && e.mode != Poll {
		return sawNothing
	}
	if w.ready || p.crowded == 0 && w.tight() {
		return sawWork
	}
	last := e.now()
	if last < p.restTill && e.mode != Poll {
		return sawNothing
	}
	budget := max(leastSpin, time.Duration(p.budget.Load()))
	endless := e.mode == Poll && waiter.awaited.word == nil
	if endless && await.HostOf(waiter.ctx) != nil {
		endless, budget = false, hostSpin
	}
	hotSockets := len(w.sockets) > 0
	w.sockets.addPoller(e.poller)
	for spent, round, yieldedGo := time.Duration(0), 1, false; spent < budget || endless; round++ {
		yieldThread()
		now := e.now()
		p.yielded(now-last, now)
		spent, last = spent+min(now-last, othersRan), now
		if w.changed() {
			return sawWork
		}
		if hotSockets || round%16 == 0 {
			if seen := w.sockets.look(e.poller); seen != sawNothing {
				return seen
			}
			last = e.now()
		}
		if waiter.ended() {
			break
		}
		// What the caller is waiting for may be a goroutine queued behind it.
		if p.oneProc || w.indirect > 0 || !yieldedGo && spent > yieldGoAfter*time.Duration(1+p.crowded/4) || round%1024 == 0 {
			yieldedGo = true
			runtime.Gosched()
			last = e.now()
		}
	}
	return sawNothing
}

// tight spins without giving up the core.
func (w *Watch) tight() bool {
	if len(w.sockets) > 0 {
		for range tightSocketLooks {
			if w.changed() || w.sockets.look(nil) != sawNothing {
				return true
			}
		}
		return false
	}
	for range tightLooks {
		if w.changed() {
			return true
		}
		cpu.Relax()
	}
	return false
}
