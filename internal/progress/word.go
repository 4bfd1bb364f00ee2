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
}

// SpinUntil takes the spinner's role, if that is free, until word reaches value or it is time to sleep.
// It releases the lock meanwhile, and reports whether there are cores to spare for spinning.
func (e *Engine) SpinUntil(ctx context.Context, o *WaitOptions, word *atomic.Uint64, value uint64) (roomy bool) {
	if e.mode == Block {
		return false
	}
	if !e.spinning {
		if e.leftAt != 0 {
			e.measureAbsence()
		}
		w := e.Waiter()
		w.ctx, w.Options, w.awaited = ctx, o, awaitedWord{word: word, value: value}
		e.spin(w)
		w.ctx, w.Options, w.awaited, e.heated = nil, nil, awaitedWord{}, true
		e.Release(w)
	}
	return !e.crowded && !e.pace.oneProc
}

// watch adds the word to what the spinner looks at, or reports that the spin is over.
func (a *awaitedWord) watch(w *Watch) (over bool) {
	now := a.word.Load()
	w.Word(a.word, now)
	a.turns++
	return now >= a.value || a.turns > mostWordTurns
}
