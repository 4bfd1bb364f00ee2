package progress

import (
	"runtime"
	"time"

	"github.com/sennit-go/sennit/internal/base/chain"
)

// While callers wait on several links, each link's bulk moves are given to one of its own waiters, its
// tender, so that the copies overlap. The link is then busy, just as during a move: it stays hot, and
// only the tender polls it. So a waiter that has been appointed must tend, however its wait ends.

const (
	// lingerTime is how long a tender stays with a link that has nothing to move. The peer needs about
	// that long to wake, and to answer or to make room.
	lingerTime = 100 * time.Microsecond
	// lingerPause leaves the lock to others between two polls. It is less than a chunk takes to copy.
	lingerPause = 2 * time.Microsecond
)

// tending is what an engine knows of its waiters' links. A wait that ends while it spins is not enrolled,
// unless it meets bulk data.
type tending struct {
	awaited int     // links that have an enrolled waiter
	tenders int     // waiters that have been appointed
	procs   int     // GOMAXPROCS
	matched *Waiter // has no link, and its data will come over the one that is being polled
	sample  Watch
}

// waiters is what a link knows of its own.
type waiters struct {
	enrolled chain.List[Waiter]
	tended   bool
	// stalled says that the link has asked for a move and had nothing to move, as a full one does at every
	// poll. That is no reason to wake anybody, until its wake-up comes or relief shows a change.
	stalled bool
	relief  Watch
	// bulky says that a tender should expect more data: some has moved since one last waited in vain.
	bulky bool
}

// ExpectBulk says, while a link is being polled, that w now waits for bulk data from that link.
func (w *Waiter) ExpectBulk() {
	if w.link == nil {
		w.engine.matched, w.noted = w, true
	}
}

// place gives the waiter that has been matched its link.
func (e *Engine) place(s *Slot) {
	e.matched.link = s
	e.enrol(e.matched)
	e.matched = nil
}

func (e *Engine) enrol(w *Waiter) {
	if s := w.link; s != nil {
		if s.enrolled.Empty() {
			e.awaited++
		}
		s.enrolled.Push(&w.inLink, w)
		w.noted = true
	}
}

func (e *Engine) withdraw(w *Waiter) {
	if w.noted = false; e.matched == w {
		e.matched = nil
	}
	if w.inLink.Linked() {
		if w.link.enrolled.Remove(&w.inLink); w.link.enrolled.Empty() {
			e.awaited--
		}
	}
}

// Shared reports whether callers wait on several of the engine's links.
func (s *Slot) Shared() bool {
	e := s.engine
	if e.awaited > 0 && e.spinning {
		e.enrol(e.caller)
	}
	return e.awaited > 1
}

// delegate gives s a tender if it should have one, and reports whether it has. The newest waiter is the
// likeliest to be awake, and to own the data.
func (e *Engine) delegate(s *Slot) bool {
	if s.tended || !s.Shared() || s.enrolled.Empty() || s.stalled && !s.relieved() {
		return false
	}
	var newest *Waiter
	for w := s.enrolled.Front(); w != nil; w = w.inLink.Next() {
		if !w.fired && !w.away {
			newest = w
		}
	}
	if newest != nil {
		e.appoint(newest)
	}
	return newest != nil
}

// stall notes that s had nothing to move. That matters only if there is a tender to spare a wake-up.
func (s *Slot) stall() {
	if s.stalled = !s.removed && s.Shared(); s.stalled && s.engine.mode != Block {
		s.relief.words, s.relief.sockets = s.relief.words[:0], s.relief.sockets[:0]
		s.source.Watch(&s.relief)
	}
}

func (s *Slot) relieved() bool { return s.relief.changed() || s.relief.sockets.look(nil) != sawNothing }

// volunteer appoints a waiter that would otherwise park, only to be woken for its data.
func (e *Engine) volunteer(w *Waiter) {
	s := w.link
	if s != nil && !s.removed && !s.move.busy && (s.move.wanted || s.bulky && e.mode != Block) && !w.fired && s.Shared() {
		e.appoint(w)
	}
}

func (e *Engine) appoint(w *Waiter) {
	s := w.link
	s.Heat()
	s.tended, s.move.busy, w.tends = true, true, true
	e.tenders++
	w.rouse()
}

// tend serves w's link until the wait is over, or the link has had nothing to move for a while.
func (e *Engine) tend(w *Waiter) {
	s := w.link
	e.settle() // w may have been the spinner
	bulky, lastMove := false, e.now()
	for !w.fired && !s.removed && !w.ended() && !w.isDue() {
		polled := s.source.Poll()
		if e.matched != nil {
			e.place(s)
		}
		moved := s.move.wanted && e.runMoves(s)
		if moved {
			bulky, lastMove = true, e.now()
		}
		if w.fired || s.removed || !moved && !e.lingers(s, e.now()-lastMove) {
			break
		}
		e.pause(!moved && !polled)
	}
	s.tended, s.move.busy, w.tends = false, false, false
	s.bulky = bulky
	e.tenders--
	s.Heat()
}

// lingers reports whether a tender should poll s again, after it has moved nothing for so long.
func (e *Engine) lingers(s *Slot, idle time.Duration) bool {
	if e.mode == Block || idle > min(lingerTime, max(leastSpin, time.Duration(e.pace.budget.Load()))) {
		return false
	}
	e.sample.reset(&e.interrupts)
	s.source.Watch(&e.sample)
	return e.sample.ready || e.sample.indirect == 0
}

// pause comes between a tender's turns. It sees to the other links, and lets other goroutines run.
func (e *Engine) pause(idle bool) {
	crowded := e.tenders >= e.procs // so no processor is left to hear a wake-up
	if crowded && !idle && e.poller != nil && e.poller.pollReady(e) {
		e.serveBriefly()
	}
	if !e.ticking { // the turn may have heated another link
		e.settle()
	}
	yield := crowded || e.woke
	if e.woke = false; !yield && !idle {
		e.letOthersIn()
		return
	}
	e.release()
	if yield {
		runtime.Gosched()
	}
	for until := e.now() + lingerPause; idle && e.now() < until; {
		yieldThread()
	}
	e.acquire()
}
