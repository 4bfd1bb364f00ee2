package progress

import (
	"context"
	"runtime"
	"sync/atomic"

	"github.com/sennit-go/sennit/internal/base/await"
	"github.com/sennit-go/sennit/internal/base/chain"
)

// Waiter is one caller's wait. Whoever finishes its operation calls Fire.
type Waiter struct {
	// Options, if set before Await, apply to that wait.
	Options *WaitOptions

	ctx    context.Context
	engine *Engine
	fired  bool
	tends  bool // it has been given link's bulk moves
	noted  bool // the engine refers to it: see tend.go
	parked bool
	slept  bool  // in this wait
	link   *Slot // that it expects to hear from, or nil
	inLink chain.Link[Waiter]
	epoch  uint64
	signal chan struct{}
	next   *Waiter

	awaited awaitedWord
	duties
}

// WaitOptions add to what a wait does.
type WaitOptions struct {
	// Abort is a second context that ends the wait. It must not be nil.
	Abort context.Context
	// BeforeSleep, if set, is called without the lock just before the caller first parks.
	BeforeSleep func()
}

// ended reports whether one of the wait's contexts has. It needs no lock.
func (w *Waiter) ended() bool {
	return w.ctx.Err() != nil || w.Options != nil && w.Options.Abort.Err() != nil
}

// Waiter gives an unfired waiter, for one call of Await.
func (e *Engine) Waiter() *Waiter {
	w := e.free
	if w == nil {
		return &Waiter{engine: e, signal: make(chan struct{}, 1)}
	}
	e.free, w.fired, w.duties = w.next, false, duties{}
	return w
}

// Fire ends the wait.
func (w *Waiter) Fire() {
	w.fired = true
	w.rouse()
}

// roused reports whether the caller has something better to do than to spin or sleep.
func (w *Waiter) roused() bool { return w.fired || w.tends }

func (w *Waiter) rouse() {
	if e := w.engine; w.parked {
		w.parked, e.woke = false, true
		e.recent.remove(w.epoch)
		w.signal <- struct{}{}
	} else {
		e.interruptSpinner()
	}
}

// Await returns once w has fired or ctx has ended, and releases the lock meanwhile. hint is the
// link that the caller expects to hear from, or nil.
func (e *Engine) Await(ctx context.Context, w *Waiter, hint *Slot) {
	w.ctx, w.link = ctx, hint
	if e.leftAt != 0 {
		e.measureAbsence()
	}
	if e.mode != Block {
		e.expect(hint)
	}
	if e.mode != Block && !e.spinning {
		e.spin(w)
	}
	if !w.fired || w.noted {
		e.awaitEnrolled(w)
	}
	w.ctx, w.link, w.Options, e.heated = nil, nil, nil, true
}

// awaitEnrolled is the rest of a wait that spinning has not ended. The caller sleeps, except to tend its link.
func (e *Engine) awaitEnrolled(w *Waiter) {
	e.enrol(w)
	e.volunteer(w)
	for w.slept = false; ; {
		if e.park(w); w.tends {
			e.tend(w)
		} else if !w.due {
			break
		}
		if w.due {
			e.doDuties(w)
		}
		if !w.fired && !w.ended() && e.mode != Block && !e.spinning {
			e.spin(w)
		}
	}
	e.withdraw(w)
}

// Release takes back a waiter that nothing refers to any more.
func (e *Engine) Release(w *Waiter) { w.next, e.free = e.free, w }

func (e *Engine) expect(hint *Slot) {
	if hint == nil {
		hint = e.last
	}
	if hint != nil && !hint.hot {
		hint.Heat()
	}
}

// SpinOn spins on one word of s for a microsecond or so, and reports whether it is no
// longer old. It keeps the lock, so the caller need not register its wait, but stops if somebody wants it.
func (e *Engine) SpinOn(s *Slot, word *atomic.Uint64, old uint64, ready bool) bool {
	if !s.hot || e.spinning {
		return false
	}
	if s.used = true; e.leftAt != 0 {
		e.measureAbsence()
	}
	if ready {
		return true
	}
	looks := spinOnLooks
	if len(e.hot) > 1 || e.mode == Block || e.crowded {
		looks = 1
	}
	for range looks {
		if word.Load() != old {
			return true
		}
		if e.blocked.Load() != 0 {
			break
		}
	}
	return false
}

// Lag spins for about half a microsecond, if spinning is cheap. It keeps the lock, but stops if somebody wants it.
func (e *Engine) Lag() {
	if e.mode != Block && !e.crowded && !e.spinning {
		for left := lagLooks; left > 0 && e.blocked.Load() == 0; left-- {
		}
	}
}

// GiveWay releases the lock and yields the core, if other threads want that and have been giving it back soon.
// Otherwise it reports false. After their turn all code runs from cold caches, so this is much cheaper than Await.
func (e *Engine) GiveWay() bool {
	if e.blindYields == 0 || e.spinning || !e.ticking {
		return false
	}
	e.blindYields--
	e.release()
	yieldThread()
	e.acquire()
	return true
}

// Turn polls once, for a caller that will not wait. It may release the lock meanwhile.
func (e *Engine) Turn(hint *Slot) {
	if e.leftAt != 0 {
		e.measureAbsence()
	}
	// Polling an armed link is harmless, and a caller that only tests may starve the background.
	if hint != nil && !hint.hot && !hint.removed && hint.source.Poll() {
		hint.Heat()
	}
	e.pollAll()
	e.heated = true
}

// Asleep says that someone outside the engine, such as an event loop, now sleeps until an
// operation finishes.
func (e *Engine) Asleep() {
	e.recent.add(e)
	e.heated = true
}

// spinner is the role of the one waiting caller that polls the hot links for everyone.
type spinner struct {
	spinning    bool    // a caller has the role
	watching    bool    // and is reading watch without the lock
	crowded     bool    // other threads wanted the core when it last yielded
	woke        bool    // a parked caller has been woken since it last yielded
	caller      *Waiter // while spinning
	blindYields int     // that GiveWay may make before the spinner times one again
	watch       Watch
	pace        pace
}

// mostServed is how often a spinner wakes other callers before it parks. One of them had better have
// the role: the spinner may be waiting for something rare.
const mostServed = 2

func (e *Engine) spin(w *Waiter) {
	e.spinning, e.caller, e.woke = true, w, false
	for served, reads := 0, 0; ; {
		moved := e.pollAll()
		if w.roused() || w.isDue() {
			break
		}
		e.tickIfDue()
		e.watch.reset(&e.interrupts)
		if w.awaited.word != nil && w.awaited.watch(&e.watch, moved) {
			break
		}
		if moved {
			if e.woke {
				served++
			}
			if w.ended() || served > mostServed {
				break
			}
			e.yieldToWoken()
			if w.roused() {
				break
			}
			reads = 0 // a peer's next access may follow
			continue
		}
		for _, s := range e.hot {
			if !s.move.busy {
				s.source.Watch(&e.watch)
			}
		}
		if reads < directReads && w.awaited.word == nil && e.mayReadDirectly() {
			reads++
			continue
		}
		e.watching = true
		e.release()
		seen := e.idle(w)
		e.acquire()
		e.watching, e.crowded = false, e.pace.crowded != 0
		if e.blindYields = 0; e.crowded && seen == sawWork && e.pace.lastYield < hogSlice {
			e.blindYields = 64
		}
		if seen == sawDescriptor {
			e.poller.pollReady(e)
		} else if seen == sawNothing || w.roused() {
			break
		}
		if e.closed { // its poller's descriptor would look ready for ever
			break
		}
	}
	e.spinning = false
}

// directReads is how often the spinner reads a lone socket before it first asks whether that has anything.
// A message that comes meanwhile then costs one system call, and not two.
const directReads = 64

func (e *Engine) mayReadDirectly() bool {
	return len(e.hot) == 1 && e.watch.sockets.loneReader() && !e.crowded && e.pace.budget.Load() == int64(mostSpin) && e.blocked.Load() == 0
}

// yieldToWoken lets the callers that the spinner has woken run: they are queued on its processor.
func (e *Engine) yieldToWoken() {
	if !e.woke {
		e.letOthersIn()
		return
	}
	e.woke = false
	e.release()
	runtime.Gosched()
	e.acquire()
}

func (e *Engine) park(w *Waiter) {
	for !e.spinning && !w.roused() && !w.ended() && !w.isDue() && (e.pollAll() || !e.arm(false)) {
		e.letOthersIn()
	}
	if w.roused() || w.ended() || w.due {
		return
	}
	w.parked, w.away = true, await.HostOf(w.ctx) != nil
	e.counters.Parks++
	w.epoch = e.recent.add(e)
	since := e.recent.last
	e.release()
	signalled := w.sleep(!w.slept)
	e.acquire()
	w.slept, w.away = true, false
	if w.parked {
		w.parked = false
		e.recent.remove(w.epoch)
	} else if !signalled { // it was roused after its context had ended
		<-w.signal
	}
	e.visited = true
	e.pace.slept(e.now() - since)
}

// sleep reports whether it was rouse that ended it.
func (w *Waiter) sleep(first bool) bool {
	var aborted <-chan struct{}
	if o := w.Options; o != nil {
		aborted = o.Abort.Done()
		if o.BeforeSleep != nil && first {
			o.BeforeSleep()
		}
	}
	_, roused := await.Receive(w.ctx, w.signal, aborted)
	return roused
}
