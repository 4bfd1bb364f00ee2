package progress

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
)

// A bulkSource moves one chunk for each that its peer has posted. Like a full ring, it asks for a move at
// every poll until it has moved them all.
type bulkSource struct {
	*source
	left   uint64
	during func()
	waiter *Waiter
}

func (s *bulkSource) Poll() bool {
	if s.left > 0 {
		s.slot.WantMove()
	}
	return false
}

func (s *bulkSource) Claim() bool { return s.posted.Load() > s.taken }

func (s *bulkSource) Move() int {
	s.during()
	return turnBytes / 10
}

func (s *bulkSource) Complete() {
	s.taken++
	if s.left--; s.left == 0 {
		s.waiter.Fire()
	}
}

// awaitBulk starts a caller for each of so many links, and returns once they all wait.
func awaitBulk(ctx context.Context, e *Engine, callers *sync.WaitGroup, links int, chunks uint64, during func()) (sources []*bulkSource) {
	for range links {
		s := &bulkSource{source: &source{engine: e}, left: chunks, during: during}
		s.slot = e.Add(s)
		s.armed.Store(true)
		sources = append(sources, s)
		callers.Go(func() {
			e.acquire()
			s.waiter = e.Waiter()
			e.Await(ctx, s.waiter, s.slot)
			(*Lock)(e).Leave(false)
		})
	}
	awaitQuiet(e, sources)
	return sources
}

// awaitQuiet returns once every caller is asleep, apart from one that never sleeps.
func awaitQuiet(e *Engine, sources []*bulkSource) {
	for quiet := false; !quiet; runtime.Gosched() {
		e.acquire()
		quiet = e.tenders == 0
		for _, s := range sources {
			w := s.waiter
			quiet = quiet && w != nil && s.taken == s.posted.Load() && (w.parked || e.mode == Poll && e.watching && e.caller == w)
		}
		e.release()
	}
}

// supply posts chunks to every link in one step.
func supply(e *Engine, sources []*bulkSource, chunks uint64) {
	e.acquire()
	for _, s := range sources {
		s.posted.Add(chunks)
	}
	e.release()
	for _, s := range sources {
		if s.armed.Swap(false) {
			s.slot.Wake()
		}
	}
}

// No move ends until one is under way on every link. The links stall, and the callers sleep, between batches.
func TestEveryMoveOverlapsWithOneOnEachOtherLink(t *testing.T) {
	eachEngine(t, func(t *testing.T, ctx context.Context, e *Engine) {
		const links, batches, batch = 3, 5, 35
		var callers sync.WaitGroup
		var begun atomic.Int64
		sources := awaitBulk(ctx, e, &callers, links, batches*batch, func() {
			for all := (begun.Add(1) + links - 1) / links * links; begun.Load() < all && ctx.Err() == nil; {
				runtime.Gosched()
			}
		})
		for i := 0; i < batches && ctx.Err() == nil; i++ {
			awaitQuiet(e, sources)
			supply(e, sources, batch)
		}
		if callers.Wait(); begun.Load() != links*batches*batch || e.awaited != 0 || e.tenders != 0 {
			t.Errorf("after %d moves, %d links are awaited and %d tended", begun.Load(), e.awaited, e.tenders)
		}
	})
}

func TestAStalledLinkWakesNobody(t *testing.T) {
	eachEngine(t, func(t *testing.T, ctx context.Context, e *Engine) {
		var callers sync.WaitGroup
		waits, giveUp := context.WithCancel(ctx)
		defer callers.Wait()
		defer giveUp()
		sources := awaitBulk(waits, e, &callers, 2, 100, func() {})
		supply(e, sources, 10)
		awaitQuiet(e, sources)
		e.acquire()
		defer e.release()
		for range 100 {
			for _, s := range sources {
				s.slot.Heat()
			}
			if e.pollAll() || e.tenders != 0 {
				t.Fatal("a link with nothing to move was given a tender")
			}
		}
	})
}

func TestALoneCallerIsNotWokenForItsMoves(t *testing.T) {
	eachEngine(t, func(t *testing.T, ctx context.Context, e *Engine) {
		var callers sync.WaitGroup
		var tenders atomic.Int64
		sources := awaitBulk(ctx, e, &callers, 1, 50, func() {
			e.acquire()
			defer e.release()
			tenders.Add(int64(e.tenders))
		})
		supply(e, sources, 50)
		if callers.Wait(); tenders.Load() != 0 {
			t.Errorf("%d moves were a tender's", tenders.Load())
		}
	})
}
