package progress

import (
	"context"
	"runtime"
	"sync/atomic"
	"testing"
)

// A gatedSource has one move, which lasts until its gate opens.
type gatedSource struct {
	*source
	left          int
	began, gate   chan struct{}
	moving        atomic.Bool
	polledInAMove bool
	completed     func()
}

func newGatedSource(e *Engine) *gatedSource {
	s := &gatedSource{source: &source{engine: e}, left: 1, began: make(chan struct{}), gate: make(chan struct{})}
	s.slot = e.Add(s)
	return s
}

func (s *gatedSource) Poll() bool {
	s.polledInAMove = s.polledInAMove || s.moving.Load()
	if s.left > 0 {
		s.slot.WantMove()
	}
	return false
}

func (s *gatedSource) Arm() bool {
	s.polledInAMove = s.polledInAMove || s.moving.Load()
	return s.left == 0
}

func (s *gatedSource) Claim() bool {
	s.left--
	claimed := s.left == 0
	s.left = 0
	s.moving.Store(claimed)
	return claimed
}

func (s *gatedSource) Move() int {
	close(s.began)
	<-s.gate
	s.moving.Store(false)
	return 1
}

func (s *gatedSource) Complete() { s.completed() }

func TestOtherLinksGoOnDuringAMoveAndDrainWaitsForIt(t *testing.T) {
	for name, ask := range map[string]func(*Lock, *gatedSource){
		"by the caller that leaves": func(l *Lock, s *gatedSource) { l.Enter(); s.slot.WantMove(); l.Leave(true) },
		"by the background":         func(l *Lock, s *gatedSource) { l.Lock(); s.slot.WantMove(); l.Unlock() },
	} {
		t.Run(name, func(t *testing.T) {
			eachEngine(t, func(t *testing.T, ctx context.Context, e *Engine) {
				lock, bulk, other := (*Lock)(e), newGatedSource(e), newSource(e)
				completed, complete := context.WithCancel(ctx)
				bulk.completed = complete
				go ask(lock, bulk)
				<-bulk.began
				for range 20 {
					other.call(ctx)
				}
				other.poster.Wait()
				lock.Lock()
				go func() {
					runtime.Gosched()
					close(bulk.gate)
				}()
				if bulk.slot.Drain(); bulk.moving.Load() || bulk.polledInAMove {
					t.Errorf("after Drain, moving is %v; polled meanwhile is %v", bulk.moving.Load(), bulk.polledInAMove)
				}
				lock.Unlock()
				<-completed.Done()
			})
		})
	}
}

// The timer keeps a link hot for a caller that will be back, but not for one that has gone to sleep.
func TestALinkIsArmedForACallerThatParkedDuringTheTimersMove(t *testing.T) {
	e, _, err := New(Options{NoPoller: true})
	if err != nil {
		t.Fatal(err)
	}
	defer e.Close()
	bulk := newGatedSource(e)
	bulk.completed = func() {}
	hot := make(chan bool)
	go func() {
		e.acquire()
		defer e.release()
		bulk.slot.Heat()
		e.visited, e.period = true, latestHandover
		e.tick(true)
		hot <- bulk.slot.hot
	}()
	<-bulk.began
	ctx, stop := context.WithCancel(t.Context())
	e.acquire()
	w := e.Waiter()
	w.Options = &WaitOptions{Abort: ctx, BeforeSleep: func() {
		close(bulk.gate)
		if <-hot {
			t.Error("the link is still hot")
		}
		stop()
	}}
	e.Await(ctx, w, bulk.slot)
	e.release()
}
