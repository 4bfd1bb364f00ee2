package progress

import (
	"context"
	"sync/atomic"
	"testing"
)

func TestSpinUntilServesTheLinksAndAlwaysEnds(t *testing.T) {
	const endless = 1 << 30
	for name, c := range map[string]struct{ work, value, want uint64 }{
		"reached already":       {work: endless, value: 0, want: 1},
		"raised by the work":    {work: endless, value: 5, want: 5},
		"never, and idle":       {work: 2, value: 3, want: 2},
		"never, and still busy": {work: endless, value: endless, want: mostWordTurns + 1},
	} {
		t.Run(name, func(t *testing.T) {
			eachEngine(t, func(t *testing.T, ctx context.Context, e *Engine) {
				var word atomic.Uint64
				s, want := newSource(e), c.want
				s.onWork = func() { word.Add(1) }
				e.acquire()
				s.slot.Heat()
				s.posted.Store(c.work)
				spin := e.SpinUntil(ctx, nil, &word, c.value)
				if e.mode == Block {
					want = 0
				}
				if word.Load() != want || e.spinning {
					t.Errorf("the link had %d turns, want %d; spinning is %v", word.Load(), want, e.spinning)
				}
				if e.mode == Block && spin != NoSpin || e.mode != Block && !e.crowded && spin != TightSpin { // never LongSpin, as the link had work
					t.Errorf("the caller is told to use spin %d", spin)
				}
				s.posted.Store(s.taken)
				e.release()
				s.call(ctx) // with the same waiter
			})
		})
	}
}

func TestSpinUntilYieldsOnlyIfThatHasJustPaid(t *testing.T) {
	eachEngine(t, func(t *testing.T, ctx context.Context, e *Engine) {
		var word atomic.Uint64
		e.acquire()
		defer e.release()
		e.crowded = true
		if spin := e.SpinUntil(ctx, nil, &word, 0); (spin == YieldSpin) != (e.mode != Block) {
			t.Errorf("after a quick yield, the spin is %d", spin)
		}
		e.pace.lastYield = hogSlice
		if spin := e.SpinUntil(ctx, nil, &word, 0); spin != NoSpin {
			t.Errorf("after a slow yield, the spin is %d", spin)
		}
		e.crowded = false
		if spin := e.SpinUntil(ctx, nil, &word, 0); (spin == LongSpin) != (e.mode != Block) {
			t.Errorf("with a core to spare and no work, the spin is %d", spin)
		}
		e.spinning = true
		if spin := e.SpinUntil(ctx, nil, &word, 1); spin != NoSpin || !e.spinning {
			t.Errorf("with another spinner, the spin is %d", spin)
		}
		e.spinning = false
	})
}

// A raiser changes the word just after the spinner has added that to its watch.
type raiser struct {
	*source
	word atomic.Uint64
}

func (r *raiser) Watch(*Watch) { r.word.Add(1) }

func TestSpinUntilWatchesItsWord(t *testing.T) {
	eachEngine(t, func(t *testing.T, ctx context.Context, e *Engine) {
		r := &raiser{source: &source{}}
		e.acquire()
		defer e.release()
		e.Add(r).Heat()
		if e.SpinUntil(ctx, nil, &r.word, 3); e.mode != Block && r.word.Load() != 3 {
			t.Errorf("the spin ended with the word at %d", r.word.Load())
		}
	})
}
