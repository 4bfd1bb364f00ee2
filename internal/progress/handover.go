package progress

import (
	"sync/atomic"
	"time"
)

const (
	// These bound how long hot links go unpolled when a trusted caller does not come back. Each tick
	// takes a core from a caller for a while, so the period grows from the first to the second while
	// callers keep coming, unless one has left urgent work waiting within shortTime.
	handoverAfter  = time.Millisecond
	latestHandover = 8 * time.Millisecond
	shortTime      = time.Second
	// promptly is how soon a caller must wait again to be trusted.
	promptly = 100 * time.Microsecond
	// briefRounds is how many turns the links get from the goroutine that was woken.
	briefRounds = 4
)

// handover decides whether the hot links can wait for a caller that has left to come back.
type handover struct {
	noTimer    bool
	timer      *time.Timer
	ticking    bool
	tickDue    atomic.Bool // the timer has left its tick to the lock's holder
	period     time.Duration
	shortUntil time.Duration // the period does not grow until then

	visited     bool          // a caller has come since the last tick
	trusted     bool          // callers have been coming right back
	leftAt      time.Duration // when a caller was last seen to be away, or 0
	timerWorked bool          // and the timer had urgent work to do in its place
	inBurst     bool          // the lock's holder has not been away since leftAt
	armOwed     bool          // somebody has tried to arm a link while its data was moving
	recent      recent
	patience
}

// startTimer sets the next tick. When cores are short, a link that has been idle for a time slice
// may still be in use.
func (e *Engine) startTimer(period time.Duration) {
	if e.crowded {
		period = latestHandover
	} else if e.now() < e.shortUntil || e.isPressed() {
		period = handoverAfter
	}
	e.ticking, e.period = true, min(period, latestHandover)
	e.timer.Reset(e.period)
}

// settle arms the hot links, and wakes the background for those that have work already.
func (e *Engine) settle() {
	if !e.spinning && !e.arm(false) {
		notify(e.workLeft)
	}
}

// measureAbsence decides, as a caller starts to wait, whether it came back soon enough to be trusted.
func (e *Engine) measureAbsence() {
	now := e.now()
	if e.timerWorked && now-e.leftAt > handoverAfter {
		e.shortUntil = now + shortTime
	}
	e.trusted = now-e.leftAt < promptly
	e.leftAt, e.quickLeave, e.timerWorked = 0, false, false
}

// serve works in the background until the links are armed, or a caller has taken them over.
func (e *Engine) serve() {
	for !e.serveOnce() {
		e.letOthersIn()
	}
}

// serveBriefly is serve for a goroutine that brings wake-ups. Were one busy link to keep it, the
// other links would not be heard, so it leaves a long run of work to the background goroutine.
func (e *Engine) serveBriefly() {
	for range briefRounds {
		if e.serveOnce() {
			return
		}
		e.letOthersIn()
	}
	notify(e.workLeft)
}

func (e *Engine) serveOnce() (finished bool) {
	moved := e.pollAll()
	if e.spinning {
		e.interruptSpinner()
		return true
	}
	return !e.attends(moved) && !moved && (e.expectsCaller() || e.arm(false))
}

// expectsCaller reports whether the hot links are left to the next caller and the timer. It may start that: a caller
// whose messages come while it computes never waits, so nothing else would stop each of them from waking the background.
func (e *Engine) expectsCaller() bool {
	if !e.visited || e.noTimer || e.recent.any(e) {
		return false
	}
	patient := !e.urgent() && !e.isPressed()
	if !e.ticking && patient && len(e.hot) > 0 {
		e.visited = false
		e.startTimer(handoverAfter)
		return true
	}
	return e.ticking && (e.trusted || patient)
}

// background does the work that no descriptor announces.
func (e *Engine) background() {
	defer e.timer.Stop()
	for {
		select {
		case <-e.stop:
			return
		case <-e.workLeft:
			e.acquire()
			e.serve()
		case <-e.timer.C:
			if !e.acquireForTick() {
				continue
			}
			e.tick(true)
		}
		e.release()
	}
}

// acquireForTick takes the lock, or else leaves the tick to its holder. To wait for a caller that is always
// right back would have that caller wake this goroutine many times over. The holder may not be one that
// looks for the tick, so the timer runs again, and then does wait.
func (e *Engine) acquireForTick() bool {
	if e.tickDue.Swap(false) {
		e.acquire()
	} else if !e.tryAcquire() {
		e.timer.Reset(handoverAfter)
		e.tickDue.Store(true)
		e.slowRelease()
		return false
	}
	return true
}

// tickIfDue is for a caller that holds the lock.
func (e *Engine) tickIfDue() {
	if e.tickDue.Load() && e.tickDue.Swap(false) {
		e.timer.Stop()
		e.visited = true
		e.tick(false)
	}
}

// tick polls for as long as there is work only in the background.
func (e *Engine) tick(background bool) {
	e.quickLeave = false
	stalls := e.stalls()
	if !e.visited && !e.spinning {
		e.ticking = false
		if len(e.hot) > 0 {
			e.counters.Handovers++
			e.trusted = false
			e.serve()
			e.pressIfStalled(stalls)
		}
		return
	}
	e.visited, e.armOwed = false, false
	if !e.spinning {
		// A sample of how long callers stay away: the next to wait will measure it.
		if e.leftAt == 0 {
			e.leftAt = e.now()
		} else {
			e.trusted = false
		}
		for urgent := e.urgent(); !e.visited && e.pollAll() && background; {
			e.timerWorked = e.timerWorked || urgent && e.leftAt != 0
			e.letOthersIn()
		}
		if !background && e.leftAt != 0 { // the caller has been here, polling
			e.leftAt = e.now()
		}
	}
	if background && e.pressIfStalled(stalls) && !e.trusted || e.armOwed { // that is owed by a move of this tick's
		e.settle()
	}
	e.arm(true)
	e.quickLeave = false // a caller may have come while the lock was open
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
	e.quickLeave = false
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
