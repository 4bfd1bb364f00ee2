package progress

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/sennit-go/sennit/link"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A source counts the work posted to it, and wakes the engine only if it is armed.
type source struct {
	link.Mover
	engine *Engine
	slot   *Slot
	posted atomic.Uint64
	armed  atomic.Bool
	taken  uint64
	polls  int
	onWork func()
	poster sync.WaitGroup
}

func newSource(e *Engine) *source {
	s := &source{engine: e}
	s.slot = e.Add(s)
	s.armed.Store(true)
	return s
}

func (s *source) post() {
	if s.posted.Add(1); s.armed.Swap(false) {
		s.slot.Wake()
	}
}

func (s *source) Poll() bool {
	if s.polls++; s.posted.Load() == s.taken {
		return false
	}
	s.taken++
	s.onWork()
	return true
}

func (s *source) Arm() bool {
	s.armed.Store(true)
	return s.posted.Load() == s.taken
}

func (s *source) Disarm()        { s.armed.Store(false) }
func (s *source) Drain()         {}
func (s *source) Woken()         {}
func (s *source) Watch(w *Watch) { w.Word(&s.posted, s.taken) }

// call waits for work that comes after a random time.
func (s *source) call(ctx context.Context) {
	e := s.engine
	e.acquire()
	w := e.Waiter()
	s.onWork = w.Fire
	s.poster.Go(func() {
		for began, gap := time.Now(), rand.N(time.Microsecond<<rand.N(10)); time.Since(began) < gap; {
		}
		s.post()
	})
	e.Await(ctx, w, s.slot)
	e.Release(w)
	(*Lock)(e).Leave(false)
}

func eachEngine(t *testing.T, test func(*testing.T, context.Context, *Engine)) {
	for _, options := range []Options{{Mode: Adaptive}, {Mode: Adaptive, NoTimer: true}, {Mode: Block}, {Mode: Poll}, {Mode: Poll, NoTimer: true}} {
		t.Run(fmt.Sprintf("%+v", options), func(t *testing.T) {
			e, _, err := New(options)
			if err != nil {
				t.Fatal(err)
			}
			defer e.Close()
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			if test(t, ctx, e); ctx.Err() != nil {
				t.Fatal("a wake-up was lost")
			}
		})
	}
}

func TestEveryWaiterIsWoken(t *testing.T) {
	eachEngine(t, func(_ *testing.T, ctx context.Context, e *Engine) {
		var callers sync.WaitGroup
		for range 4 {
			callers.Go(func() {
				for s, i := newSource(e), 0; i < 300 && ctx.Err() == nil; i++ {
					s.call(ctx)
				}
			})
		}
		callers.Wait()
	})
}

func TestWorkIsDoneAfterTheLastCallerHasLeft(t *testing.T) {
	eachEngine(t, func(_ *testing.T, ctx context.Context, e *Engine) {
		s := newSource(e)
		for range 20 {
			for range rand.N(30) {
				s.call(ctx)
			}
			done, finish := context.WithCancel(ctx)
			e.acquire()
			s.onWork = finish
			(*Lock)(e).Leave(true)
			s.post()
			<-done.Done()
			finish()
		}
	})
}

func TestIdleLinksAreNotPolled(t *testing.T) {
	eachEngine(t, func(t *testing.T, ctx context.Context, e *Engine) {
		busy, idle := newSource(e), newSource(e)
		idle.call(ctx)
		idle.poster.Wait() // a spinner can take the work before its wake-up, which then heats the link
		e.acquire()
		e.arm(false)
		before := idle.polls
		e.settle()
		e.release()
		for range 200 {
			busy.call(ctx)
		}
		e.acquire()
		defer e.release()
		if idle.polls != before {
			t.Errorf("an armed link was polled %d times", idle.polls-before)
		}
	})
}

func TestTheSpinShrinksWithLongWaitsAndRestsWhenCrowded(t *testing.T) {
	var p pace
	p.init()
	for range 10 {
		p.slept(time.Second)
	}
	if budget := time.Duration(p.budget.Load()); budget > leastSpin {
		t.Errorf("after long sleeps the spin is %v", budget)
	}
	if p.slept(shortSleep / 2); time.Duration(p.budget.Load()) != p.most {
		t.Error("a short sleep does not restore the spin")
	}
	now := time.Second
	for range 5 {
		now += 4 * time.Millisecond
		p.yielded(4*time.Millisecond, now)
	}
	if p.crowded == 0 || p.restTill <= now {
		t.Errorf("after losing the core, crowded is %d and the rest ends at %v", p.crowded, p.restTill)
	}
}

func TestASecondContextEndsAWait(t *testing.T) {
	eachEngine(t, func(t *testing.T, ctx context.Context, e *Engine) {
		abort, end := context.WithCancel(context.Background())
		defer end()
		if e.mode == Poll { // which never sleeps
			defer time.AfterFunc(time.Millisecond, end).Stop()
		}
		e.acquire()
		defer e.release()
		w := e.Waiter()
		w.Options = &WaitOptions{Abort: abort, BeforeSleep: func() {
			e.acquire() // so the caller does not hold it
			defer e.release()
			end()
		}}
		if e.Await(ctx, w, nil); w.fired || abort.Err() == nil || w.Options != nil {
			t.Errorf("the wait ended with %+v", w)
		}
	})
}

func TestUnlockArmsTheLinksOnlyIfItsHolderHasWritten(t *testing.T) {
	e, lock, err := New(Options{NoPoller: true})
	if err != nil {
		t.Fatal(err)
	}
	defer e.Close()
	s := newSource(e)
	e.acquire()
	s.slot.Heat()
	e.release()
	for _, wrote := range []bool{false, true} {
		if lock.Lock(); wrote {
			lock.Wrote()
		}
		if lock.Unlock(); s.armed.Load() != wrote {
			t.Errorf("having written is %v, and armed is %v", wrote, !wrote)
		}
	}
}
