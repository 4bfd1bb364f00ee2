package progress

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// withTicking gives a test a hot link that a trusted caller has left to the timer, in virtual time.
func withTicking(t *testing.T, name string, test func(*testing.T, *Engine, *Lock, *source)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			e, lock, err := New(Options{NoPoller: true})
			if err != nil {
				t.Fatal(err)
			}
			defer e.Close()
			s := newSource(e)
			s.onWork = func() {}
			lock.Enter()
			s.slot.Heat()
			e.trusted = true
			lock.Leave(true)
			test(t, e, lock, s)
		})
	})
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func TestATickThatIsLeftToTheHolderHappens(t *testing.T) {
	for name, way := range map[string]struct {
		release func(*Engine, *Lock)
		within  time.Duration
	}{
		"Leave":   {func(_ *Engine, l *Lock) { l.Leave(true) }, 0},
		"Unlock":  {func(_ *Engine, l *Lock) { l.Unlock() }, handoverAfter},
		"release": {func(e *Engine, _ *Lock) { e.release() }, handoverAfter},
		"late":    {func(e *Engine, _ *Lock) { pass(latestHandover); e.release() }, 0},
		"a spin": {func(e *Engine, _ *Lock) {
			e.SpinUntil(context.Background(), nil, new(atomic.Uint64), 0)
			e.release()
		}, 0},
		"GiveWay and Leave": {func(e *Engine, l *Lock) { // whose quick path is then open again
			e.blindYields = 1
			e.GiveWay()
			l.Leave(true)
		}, handoverAfter},
	} {
		withTicking(t, name, func(t *testing.T, e *Engine, lock *Lock, s *source) {
			lock.Lock()
			s.post()
			if pass(handoverAfter); !e.quickLeave || !e.tickDue.Load() || e.blocked.Load() != 0 {
				t.Error("the timer has not left its tick to a holder that could leave quickly")
			}
			way.release(e, lock)
			pass(way.within)
			lock.Lock()
			if s.taken != 1 || e.tickDue.Load() || e.period != 2*handoverAfter {
				t.Errorf("the link has done %d pieces of work, and the period is %v", s.taken, e.period)
			}
			lock.Unlock()
			pass(3 * latestHandover)
			lock.Lock()
			defer lock.Unlock()
			if !s.armed.Load() || e.ticking {
				t.Error("with no caller, the link stays hot or the timer goes on")
			}
		})
	}
}

func TestGiveWayNeedsYieldsThatPayAndATimer(t *testing.T) {
	for name, c := range map[string]struct {
		prepare func(*Engine)
		want    int
	}{
		"allowed":        {func(*Engine) {}, 3},
		"not crowded":    {func(e *Engine) { e.blindYields = 0 }, 0},
		"with a spinner": {func(e *Engine) { e.spinning = true }, 0},
		"with no timer":  {func(e *Engine) { e.ticking = false }, 0},
	} {
		withTicking(t, name, func(t *testing.T, e *Engine, _ *Lock, _ *source) {
			e.acquire()
			defer e.release()
			e.blindYields = 3
			c.prepare(e)
			e.slowRelease() // so a release leaves a token
			gave := 0
			for gave < 10 && e.GiveWay() {
				gave++
			}
			if released := len(e.sleepers) > 0; gave != c.want || released != (gave > 0) || e.tryAcquire() {
				t.Errorf("it gave way %d times, want %d; having released the lock is %v", gave, c.want, released)
			}
		})
	}
}

func TestABurstOfStartsIsNoAbsence(t *testing.T) {
	start := func(l *Lock, takes time.Duration) {
		l.Enter()
		l.Starting()
		pass(takes)
		l.Leave(true)
	}
	for name, c := range map[string]struct {
		then    func(*Lock)
		trusted bool
	}{
		"a wait at once":        {func(*Lock) {}, true},
		"a long write":          {func(l *Lock) { start(l, 3*promptly) }, true},
		"computing":             {func(*Lock) { pass(promptly) }, false},
		"computing and a start": {func(l *Lock) { pass(promptly); start(l, 0) }, false},
		"computing and a call":  {func(l *Lock) { pass(promptly); l.Enter(); l.Leave(true) }, false},
	} {
		withTicking(t, name, func(t *testing.T, e *Engine, lock *Lock, _ *source) {
			for range 3 * handoverAfter / promptly { // with one tick in it
				pass(promptly / 2)
				start(lock, 0)
			}
			c.then(lock)
			lock.Enter()
			defer lock.Leave(false)
			if e.leftAt == 0 {
				t.Fatal("no tick has taken a sample")
			}
			if e.Turn(nil); e.trusted != c.trusted {
				t.Errorf("trusted is %v", e.trusted)
			}
		})
	}
}

func TestACallersOwnTickIsNoAbsence(t *testing.T) {
	withTicking(t, "a long poll", func(t *testing.T, e *Engine, lock *Lock, s *source) {
		lock.Enter()
		s.onWork = func() { time.Sleep(3 * promptly) }
		s.post()
		pass(handoverAfter)
		lock.Leave(true)
		lock.Enter()
		defer lock.Leave(false)
		if e.Turn(nil); s.taken != 1 || !e.trusted {
			t.Errorf("the link has done %d pieces of work, and trusted is %v", s.taken, e.trusted)
		}
	})
}

func TestAWokenLinkIsLeftToTheTimerOnlyWhileNothingIsUrgent(t *testing.T) {
	for name, urgent := range map[string]bool{"patient": false, "urgent": true} {
		withTicking(t, name, func(t *testing.T, e *Engine, lock *Lock, _ *source) {
			s := newSource(e)
			s.onWork = func() {}
			lock.Lock()
			e.trusted, e.work = false, &work{urgent: urgent}
			lock.Unlock()
			s.post()
			if synctest.Wait(); s.taken != 1 || s.armed.Load() != urgent {
				t.Errorf("the woken link has done %d pieces of work, and armed is %v", s.taken, s.armed.Load())
			}
			s.post()
			pass(3 * latestHandover)
			lock.Lock()
			defer lock.Unlock()
			if s.taken != 2 || !s.armed.Load() || e.ticking {
				t.Errorf("with no caller, it has done %d, armed is %v and ticking is %v", s.taken, s.armed.Load(), e.ticking)
			}
		})
	}
}

func TestACallerThatNeverWaitsDoesNotCostAWakeUpForEachMessage(t *testing.T) {
	withTicking(t, "patient", func(t *testing.T, e *Engine, lock *Lock, s *source) {
		lock.Lock()
		e.work = &work{}
		lock.Unlock()
		pass(3 * latestHandover)
		for _, called := range []bool{false, true} {
			if called {
				lock.Enter()
				lock.Leave(false)
			}
			s.post()
			if synctest.Wait(); s.armed.Load() == called {
				t.Errorf("called is %v, and so is armed", called)
			}
		}
		s.post()
		pass(handoverAfter)
		lock.Lock()
		defer lock.Unlock()
		if s.taken != 3 || !s.armed.Load() || e.ticking {
			t.Errorf("with no caller, it has done %d, armed is %v and ticking is %v", s.taken, s.armed.Load(), e.ticking)
		}
	})
}

func TestOnlyUrgentWorkKeepsTheTimersPeriodShort(t *testing.T) {
	for name, urgent := range map[string]bool{"patient": false, "urgent": true} {
		withTicking(t, name, func(t *testing.T, e *Engine, lock *Lock, s *source) {
			lock.Lock()
			e.work = &work{urgent: urgent}
			lock.Unlock()
			s.post()
			pass(3 * latestHandover)
			lock.Enter()
			defer lock.Leave(false)
			if e.Turn(nil); s.taken != 1 || (e.shortUntil != 0) != urgent {
				t.Errorf("the timer has done %d pieces of work, and its period is short until %v", s.taken, e.shortUntil)
			}
		})
	}
}

type work struct {
	urgent bool
	stalls uint64
}

func (w *work) Urgent() bool   { return w.urgent }
func (w *work) Stalls() uint64 { return w.stalls }

func TestAPeerThatHasWaitedForTheTimerMakesAllWorkUrgentForAWhile(t *testing.T) {
	for name, visited := range map[string]bool{"at a tick": true, "at a hand-over": false} {
		withTicking(t, name, func(t *testing.T, e *Engine, lock *Lock, s *source) {
			w := &work{}
			lock.Lock()
			e.work, e.trusted, e.visited, s.onWork = w, false, visited, func() { w.stalls++ }
			lock.Unlock()
			s.post()
			for _, c := range []struct {
				after time.Duration
				armed bool
			}{{handoverAfter, true}, {leastPressed, false}} {
				if pass(c.after); s.taken != 1 || !s.armed.Load() {
					t.Fatalf("the timer has done %d pieces of work, and armed is %v", s.taken, s.armed.Load())
				}
				lock.Enter()
				s.slot.Heat()
				e.trusted = false
				if lock.Leave(false); s.armed.Load() != c.armed {
					t.Errorf("after %v, a caller has left the link with armed %v", c.after, !c.armed)
				}
			}
		})
	}
}

func TestOnlyStallsThatRecurPressForLonger(t *testing.T) {
	withTicking(t, "stalls", func(t *testing.T, e *Engine, lock *Lock, _ *source) {
		for i, c := range []struct{ after, want time.Duration }{
			{0, leastPressed}, {leastPressed / 2, leastPressed}, {leastPressed, 4 * leastPressed},
			{5 * leastPressed, shortTime}, {shortTime, shortTime}, {3 * shortTime, leastPressed},
		} {
			pass(c.after)
			lock.Lock()
			if e.work = (&work{stalls: 1}); e.pressIfStalled(1) || !e.pressIfStalled(0) || e.pressedUntil-e.now() != c.want {
				t.Errorf("stall %d presses for %v, and not %v", i, e.pressedUntil-e.now(), c.want)
			}
			lock.Unlock()
		}
	})
}
