package call

import "time"

// The reader runs the task that it has just admitted, because waking another goroutine would take longer
// than a small call does. It hands its role to a new goroutine first, unless the handler has lately been
// quick. In that case it keeps the role, and a timer hands it off if the task is still running at two
// ticks in a row. The timer runs only while there are such tasks.
const (
	quickRun    = 10 * time.Microsecond
	handoffTick = time.Millisecond

	// A handler's score goes up by one for each quick run. From quickScore on, the reader keeps its role.
	quickScore     = 16
	mostScore      = 256
	slowRunPenalty = 16
	timeoutPenalty = 512 // for a run that the timer had to step in for
)

type handoff struct {
	inline  *task // what the reader is running while it keeps its role
	seen    *task // inline, as of the last tick
	used    bool  // inline has been set since the last tick
	ticking bool
	timer   *time.Timer
}

// handOff is called by the reader before it runs t.
func (e *endpoint) handOff(t *task) {
	if t.queue.handler.score < quickScore {
		go e.read()
		return
	}
	h := &e.handoff
	if h.timer == nil {
		h.timer = time.AfterFunc(handoffTick, e.tick)
	} else if !h.ticking {
		h.timer.Reset(handoffTick)
	}
	h.inline, h.used, h.ticking = t, true, true
}

// tick takes the lock.
func (e *endpoint) tick() {
	e.mu.Lock()
	defer e.mu.Unlock()
	h := &e.handoff
	if h.inline != nil && h.inline == h.seen {
		h.inline.queue.handler.score -= timeoutPenalty
		h.inline = nil
		go e.read()
	}
	h.seen, h.ticking, h.used = h.inline, h.used, false
	if h.ticking {
		h.timer.Reset(handoffTick)
	}
}

func (h *handler) scoreRun(took time.Duration) {
	if took < quickRun {
		h.score = min(h.score+1, mostScore)
	} else if h.score > 0 {
		h.score -= slowRunPenalty
	}
}
