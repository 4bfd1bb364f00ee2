package progress

import (
	"context"
	"sync/atomic"
)

// mostWordTurns is how often a caller that spins for a word serves the links. It then has to wait in a way
// that shows a peer's death, even if the links stay busy.
const mostWordTurns = 64

// An awaitedWord is shared memory that another process will raise to at least a value. Nobody wakes its waiter.
type awaitedWord struct {
	word  *atomic.Uint64 // nil if the waiter is an ordinary one
	value uint64
	turns int
	moved bool // a link has had work
}

// A Spin is what a caller may do by itself before it has the engine wait for a word.
type Spin uint8

// The spins.
const (
	NoSpin    Spin = iota // the caller is not to spin, or other threads keep the core for long
	TightSpin             // there are cores to spare
	LongSpin              // the same, and the links had no work during the last wait
	YieldSpin             // other threads want the core, and soon give it back
)

// SpinUntil takes the spinner's role, if that is free, until word reaches value or it is time to sleep.
// It releases the lock meanwhile.
func (e *Engine) SpinUntil(ctx context.Context, o *WaitOptions, word *atomic.Uint64, value uint64) Spin {
	if e.mode == Block || e.spinning {
		return NoSpin
	}
	if e.leftAt != 0 {
		e.measureAbsence()
	}
	w := e.Waiter()
	w.ctx, w.Options, w.awaited = ctx, o, awaitedWord{word: word, value: value}
	e.spin(w)
	quiet := !w.awaited.moved && word.Load() >= value
	w.ctx, w.Options, w.awaited, e.heated = nil, nil, awaitedWord{}, true
	e.Release(w)
	switch {
	case !e.crowded && quiet:
		return LongSpin
	case !e.crowded:
		return TightSpin
	case e.pace.lastYield < hogSlice && word.Load() >= value:
		return YieldSpin
	}
	return NoSpin
}

// watch adds the word to what the spinner looks at, or reports that the spin is over.
func (a *awaitedWord) watch(w *Watch, moved bool) (over bool) {
	now := a.word.Load()
	w.Word(a.word, now)
	a.turns, a.moved = a.turns+1, a.moved || moved
	return now >= a.value || a.turns > mostWordTurns
}

// Yield offers this core to any other thread that wants it.
func Yield() { yieldThread() }
