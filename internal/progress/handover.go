package progress

import (
	"sync/atomic"
	"time"
)

const (
	// These bound how long hot links go unpolled when a trusted caller does not come back. Each tick
	// takes a core from a caller for a while, so the period grows from the first to the second while
	// callers keep coming, unless one has left work waiting within waryTime.
	handoverAfter  = time.Millisecond
	latestHandover = 8 * time.Millisecond
	waryTime       = time.Second
	// promptly is how soon a caller must wait again to be trusted.
	promptly = 100 * time.Microsecond
	// briefRounds is how many turns the links get from the goroutine that was woken.
	briefRounds = 4
)

// Leave releases the lock at the end of a call that may well be followed by another. pending says
// whether any operation is still under way.
func (e *Engine) Leave(pending bool) {
	if !e.easy || !atomic.CompareAndSwapUint32(&e.state, locked, unlocked) {
		e.leaveSlow(pending)
	}
}

func (e *Engine) leaveSlow(pending bool) {
	e.reap()
	e.visited = true
	switch {
	case e.spinning || len(e.hot) == 0:
	case e.noTimer || e.recent.any(e):
		e.settle()
	case pending && !e.trusted:
		e.leftAt = e.now()
		e.settle()
	case !e.ticking:
		e.startTimer(handoverAfter)
	}
	e.easy = e.ticking && e.trusted && e.recent.count == 0 && e.retired == nil
	e.Unlock()
}

// startTimer sets the next tick. When cores are short, a link that has been idle for a time slice
// may still be in use.
func (e *Engine) startTimer(period time.Duration) {
	if e.crowded {
		period = latestHandover
	} else if e.now() < e.waryUntil {
		period = handoverAfter
	}
	e.ticking, e.period = true, min(period, latestHandover)
	e.timer.Reset(e.period)
}

// Settle releases the lock, leaving no work for later.
func (e *Engine) Settle() {
	e.reap()
	e.settle()
	e.Unlock()
}

// settle arms the hot links, and wakes the background for those that have work already.
func (e *Engine) settle() {
	if !e.spinning && !e.arm(false) {
		notify(e.kick)
	}
}

// judge decides, as a caller starts to wait, whether it came back soon enough to be trusted.
func (e *Engine) judge() {
	now := e.now()
	if e.stoodIn && now-e.leftAt > handoverAfter {
		e.waryUntil = now + waryTime
	}
	e.trusted = now-e.leftAt < promptly
	e.leftAt, e.easy, e.stoodIn = 0, false, false
}

// Ready is the wake-up of a source that has no descriptor. Call it without the lock.
func (e *Engine) Ready(s *Slot) {
	e.Lock()
	e.wake(s)
	e.serveBriefly()
	e.Unlock()
}

func (e *Engine) wake(s *Slot) {
	if !s.removed {
		e.counters.Wakeups++
		s.Source.Woken()
		e.Heat(s)
	}
}

// serve works in the background until the links are armed, or a caller has taken them over.
func (e *Engine) serve() {
	for !e.serveOnce() {
		e.breathe()
	}
}

// serveBriefly is serve for a goroutine that brings wake-ups. Were one busy link to keep it, the
// other links would not be heard, so it leaves a long run of work to help.
func (e *Engine) serveBriefly() {
	for range briefRounds {
		if e.serveOnce() {
			return
		}
		e.breathe()
	}
	notify(e.kick)
}

func (e *Engine) serveOnce() (finished bool) {
	moved := e.pollAll()
	if e.spinning {
		e.nudge()
		return true
	}
	return !moved && (e.expectsCaller() || e.arm(false))
}

func (e *Engine) expectsCaller() bool {
	return e.ticking && e.trusted && e.visited && !e.recent.any(e)
}

// help is the background for work that no descriptor announces.
func (e *Engine) help() {
	defer e.timer.Stop()
	for {
		select {
		case <-e.stop:
			return
		case <-e.kick:
			e.Lock()
			e.serve()
		case <-e.timer.C:
			e.Lock()
			e.tick()
		}
		e.Unlock()
	}
}

func (e *Engine) tick() {
	e.easy = false
	if !e.visited && !e.spinning {
		e.ticking = false
		if len(e.hot) > 0 {
			e.counters.Handovers++
			e.trusted = false
			e.serve()
		}
		return
	}
	e.visited = false
	if !e.spinning {
		// A sample of how long callers stay away: the next to wait will judge it.
		if e.leftAt == 0 {
			e.leftAt = e.now()
		} else {
			e.trusted = false
		}
		for !e.visited && e.pollAll() {
			e.stoodIn = e.leftAt != 0
			e.breathe()
		}
	}
	e.arm(true)
	e.easy = false // a caller may have come while the lock was open
	if e.ticking = len(e.hot) > 0; e.ticking {
		e.startTimer(2 * e.period)
	}
}

// recent counts the callers that went to sleep within the last handoverAfter. They probably
// expect an answer soon, so it must not wait for the timer. One that has slept for longer, such
// as a listener for rare control messages, does not slow down the others' calls.
type recent struct {
	count int
	epoch uint64
	last  time.Duration
}

func (r *recent) add(e *Engine) (epoch uint64) {
	r.any(e)
	r.count++
	e.easy = false
	r.last = e.now()
	return r.epoch
}

func (r *recent) remove(epoch uint64) {
	if epoch == r.epoch {
		r.count--
	}
}

func (r *recent) any(e *Engine) bool {
	if r.count > 0 && e.now()-r.last > handoverAfter {
		r.count = 0
		r.epoch++
	}
	return r.count > 0
}
