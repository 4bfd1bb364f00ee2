package progress

import "sync/atomic"

// Lock guards all of a node's state. There are two ways to hold it, and each releases it with every
// hot link in somebody's care:
//
//   - Enter and Leave are for a messaging call, which is likely to be followed by another.
//   - Lock and Unlock are for everything else.
type Lock Engine

// Lock takes the lock.
func (l *Lock) Lock() {
	l.acquire()
	l.heated = false
}

// Wrote says that the holder has sent something, whose answer must not wait for the hand-over timer.
func (l *Lock) Wrote() { l.heated = true }

// Unlock releases the lock. If the holder has given links work, or has written, it arms the hot links,
// or wakes the background for them.
func (l *Lock) Unlock() {
	e := (*Engine)(l)
	e.reap()
	if e.heated {
		e.settle()
	}
	e.release()
}

// Enter takes the lock.
func (l *Lock) Enter() {
	if !atomic.CompareAndSwapUint32(&l.state, unlocked, locked) {
		l.acquireSlowly()
	}
}

// Starting says that the holder may write, and will then leave without waiting. If it has come right back,
// it is in a burst, and its absence is timed afresh from when it leaves.
func (l *Lock) Starting() {
	if e := (*Engine)(l); e.leftAt != 0 && e.trusted && e.now()-e.leftAt < promptly {
		e.inBurst, e.quickLeave = true, false
	}
}

// Leave makes the bulk moves that are due, and releases the lock. If callers have been coming right
// back, it leaves the links hot. urgent says whether work is under way that should not wait for the timer.
func (l *Lock) Leave(urgent bool) {
	if !l.quickLeave || !atomic.CompareAndSwapUint32(&l.state, locked, unlocked) {
		l.leaveSlowly(urgent)
	}
}

func (l *Lock) leaveSlowly(urgent bool) {
	(*Engine)(l).prepareToLeave(urgent)
	l.release()
}

// prepareToLeave may release the lock meanwhile.
func (e *Engine) prepareToLeave(urgent bool) {
	if e.movesDue {
		e.runDueMoves()
	}
	e.tickIfDue()
	e.reap()
	e.visited = true
	if e.inBurst && e.leftAt != 0 {
		e.leftAt = e.now()
	}
	e.inBurst = false
	switch {
	case e.spinning || len(e.hot) == 0:
	case e.noTimer || e.recent.any(e):
		e.settle()
	case !e.trusted && (urgent || e.isPressed()):
		e.leftAt = e.now()
		e.settle()
	case !e.ticking:
		e.startTimer(handoverAfter)
	}
	e.quickLeave = e.ticking && e.trusted && e.recent.count == 0 && e.retired == nil
}
