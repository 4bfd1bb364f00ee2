// Package progress decides who moves a node's bytes, and when everyone may sleep.
//
// Every link is either armed or hot. An armed link wakes the background when it has work. A hot
// link wakes nobody, so someone must be bound to poll it:
//
//   - the one waiting caller that spins, which arms every hot link before it parks;
//   - a waiting caller that tends that one link, to move its bulk data;
//   - the background, which arms them all before it sleeps, unless it expects a caller and so leaves them to the timer; or
//   - a caller that has just left and is trusted to be right back. Arming between two calls would
//     cost more than a small message does. The hand-over timer gives such links to the background
//     if nobody comes.
//
// That timer runs only while a link is hot. It never looks at an armed one, so it cannot cover
// for a lost wake-up.
package progress

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sennit-go/sennit/internal/lease"
)

// Mode says how a caller waits.
type Mode int

// The modes.
const (
	Adaptive Mode = iota // spin briefly, then park
	Block                // never spin
	Poll                 // the first waiter never parks
)

// Options configure an engine.
type Options struct {
	Mode Mode
	// Lingers is for the Block mode with event loops, which leave most of the work to the background: see attend.go.
	Lingers bool
	// NoTimer arms the links whenever a caller leaves, so that the hand-over timer never runs.
	NoTimer bool
	// NoPoller is for an engine whose sources all call Wake, and have no descriptors.
	NoPoller bool
	// If Work is nil, work is always urgent.
	Work Work
}

// Counters say how often the slow ways were taken.
type Counters struct {
	Parks     uint64 // a caller went to sleep
	Wakeups   uint64 // an armed link woke the background
	Handovers uint64 // the timer found that no caller had come back
}

// Engine polls a node's links. Its methods need the node's [Lock] unless they say otherwise.
type Engine struct {
	mutex
	// quickLeave says that Leave has nothing to do but release the lock. Only Leave sets it, and
	// whatever changes the hand-over's state, or gives Leave work, clears it.
	quickLeave bool
	heated     bool // since Lock, a link has become the holder's to arm
	movesDue   bool // a hot link may have asked for a bulk move

	hot     []*Slot
	last    *Slot    // the last to have work
	retired []func() // frees what the spinner may be watching
	free    *Waiter
	mode    Mode
	closed  bool

	handover
	spinner
	tending
	attention attention
	guest     *lease.Table // nil if the node has none

	poller   *poller
	workLeft chan struct{} // wakes the background
	stop     chan struct{}
	stopped  sync.WaitGroup
	began    time.Time
	counters Counters

	_          [64]byte
	interrupts atomic.Uint64 // tells the spinner to take the lock and look again
	_          [64]byte
}

// New starts an engine, and gives the lock that its methods need.
func New(options Options) (*Engine, *Lock, error) {
	e := &Engine{
		mode:     options.Mode,
		handover: handover{noTimer: options.NoTimer || options.Mode == Block, patience: patience{work: options.Work}, timer: time.NewTimer(time.Hour)},
		tending:  tending{procs: runtime.GOMAXPROCS(0)},
		workLeft: make(chan struct{}, 1),
		stop:     make(chan struct{}),
		began:    time.Now(),
	}
	e.init()
	e.timer.Stop()
	if e.attention.lingers = options.Lingers; e.mode != Block || options.Lingers {
		e.pace.init()
	}
	if !options.NoPoller {
		var err error
		if e.poller, err = newPoller(); err != nil {
			return nil, nil, err
		}
	}
	if e.poller != nil {
		e.stopped.Go(func() { e.poller.run(e) })
	}
	e.stopped.Go(e.background)
	return e, (*Lock)(e), nil
}

// Close stops the engine's goroutines, once all sources are removed. Call it once, without the lock.
func (e *Engine) Close() {
	close(e.stop)
	if e.poller != nil {
		e.poller.close(e)
	}
	e.stopped.Wait()
	e.acquire()
	e.closed = true
	for len(e.retired) > 0 && e.watching { // the spinner has been interrupted, and is on its way in
		e.release()
		runtime.Gosched()
		e.acquire()
	}
	e.reap()
	e.release()
}

// Counters gives the counts so far.
func (e *Engine) Counters() Counters { return e.counters }

// now is never zero.
func (e *Engine) now() time.Duration { return time.Since(e.began) + 1 }

func (e *Engine) interruptSpinner() {
	if e.watching {
		e.interrupts.Add(1)
	}
}

// reap must not run inside a source's Poll, which may be holding a frame.
func (e *Engine) reap() {
	if e.watching || e.guest != nil && e.guest.Watching.Load() != 0 {
		return
	}
	for _, free := range e.retired {
		free()
	}
	e.retired = nil
}

// pollAll gives each hot link a turn, and releases the lock for its bulk moves. A link that is removed
// or armed meanwhile can make another miss its turn; that one's Arm or Watch still shows its work.
func (e *Engine) pollAll() (moved bool) {
	for i := 0; i < len(e.hot); i++ {
		s := e.hot[i]
		if s.move.busy {
			continue
		}
		polled := s.source.Poll()
		if e.matched != nil {
			e.place(s)
		}
		if s.move.wanted && e.runMoves(s) || polled {
			moved, s.used = true, true
			if e.last != s && !s.removed {
				e.last = s
			}
		}
	}
	if e.retired != nil {
		e.reap()
	}
	return moved
}

// arm arms the hot links, or only those that were not used since the last tick. It reports
// whether none is left, apart from those that another goroutine is moving data on, and will poll next.
func (e *Engine) arm(idleOnly bool) bool {
	kept, moving := e.hot[:0], 0
	for _, s := range e.hot {
		if s.move.busy {
			moving++
			e.armOwed = e.armOwed || !idleOnly
		}
		if s.move.busy || idleOnly && s.used || !s.source.Arm() {
			kept = append(kept, s)
		} else {
			s.hot = false
		}
		s.used = false
	}
	clear(e.hot[len(kept):])
	e.hot = kept
	return len(kept) == moving
}
