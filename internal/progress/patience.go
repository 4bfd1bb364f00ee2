package progress

import "time"

// Work that is not urgent may wait for the hand-over timer. If the timer finds that a peer has waited with it, the
// engine is pressed: it takes all work for urgent. That lasts for leastPressed, and longer each time that it soon recurs.

const leastPressed = 64 * time.Millisecond

// Work is what the engine asks of the node, with the lock.
type Work interface {
	// Urgent gives what [Lock.Leave] would be told.
	Urgent() bool
	// Stalls counts the times that a peer has been found waiting for the node.
	Stalls() uint64
}

type patience struct {
	work         Work
	pressed      bool
	pressedFor   time.Duration
	pressedUntil time.Duration
}

func (p *patience) urgent() bool { return p.work == nil || p.work.Urgent() }

func (p *patience) stalls() uint64 {
	if p.work == nil {
		return 0
	}
	return p.work.Stalls()
}

func (e *Engine) isPressed() bool {
	e.pressed = e.pressed && e.now() < e.pressedUntil
	return e.pressed
}

// pressIfStalled reports whether a peer has been found waiting since there were so many stalls.
func (e *Engine) pressIfStalled(before uint64) bool {
	if e.stalls() == before {
		return false
	}
	now := e.now()
	if now > e.pressedUntil+e.pressedFor {
		e.pressedFor = leastPressed
	} else if now >= e.pressedUntil {
		e.pressedFor = min(4*e.pressedFor, shortTime)
	}
	e.pressed, e.pressedUntil = true, now+e.pressedFor
	return true
}
