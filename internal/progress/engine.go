// Package progress decides who moves a node's bytes, and when everyone may sleep.
//
// Every link is either armed or hot. An armed link wakes the background when it has work. A hot
// link wakes nobody, so someone must be bound to poll it:
//
//   - the one waiting caller that spins, which arms every hot link before it parks;
//   - the background, which arms them all before it sleeps; or
//   - a caller that has just left and is trusted to be right back. Arming between two calls would
//     cost more than a small message does. The hand-over timer gives such links to the background
//     if nobody comes.
//
// That timer runs only while a link is hot. It never looks at an armed one, so it cannot cover
// for a lost wake-up.
package progress

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Mode says how a caller waits.
type Mode int

// The modes.
const (
	Adaptive Mode = iota // spin briefly, then park
	Block                // never spin
	Poll                 // the first waiter never parks
)

// Source is a link as the engine sees it. Each method is called with the lock held, and none blocks.
type Source interface {
	// Poll does a bounded amount of work, and reports whether there was any.
	Poll() bool
	// Arm asks for a wake-up at the next work. It reports false if there is some already.
	Arm() bool
	// Disarm says that wake-ups are not needed for now.
	Disarm()
	// Woken says that the wake-up came.
	Woken()
	// Watch adds to w whatever shows, without the lock, that there may be work.
	Watch(w *Watch)
}

// Slot is a source's place in an engine.
type Slot struct {
	Source  Source
	hot     bool
	used    bool // since the last hand-over tick
	removed bool
}

// Options configure an engine.
type Options struct {
	Mode Mode
	// NoTimer arms the links whenever a caller leaves, so that the hand-over timer never runs.
	NoTimer bool
	// NoPoller is for an engine whose sources all call Ready, and have no descriptors.
	NoPoller bool
}

// Counters say how often the slow ways were taken.
type Counters struct {
	Parks     uint64 // a caller went to sleep
	Wakeups   uint64 // an armed link woke the background
	Handovers uint64 // the timer found that no caller had come back
}

// Engine is a node's lock, and the polling of its links. Methods need the lock unless they say otherwise.
type Engine struct {
	lock
	// easy says that Leave has nothing to do: the timer runs, callers are trusted, and one has been seen.
	easy bool

	hot     []*Slot
	retired []func() // frees what the spinner may be watching

	visited   bool // a caller has come since the last tick
	ticking   bool
	trusted   bool // callers have been coming right back
	spinning  bool // a caller has the spinner's role
	watching  bool // and is reading watch without the lock
	crowded   bool // other threads wanted the core when the spinner last yielded
	woke      bool // a parked caller has been woken since the spinner last yielded
	closed    bool
	mode      Mode
	noTimer   bool
	leftAt    time.Duration // when a caller was last seen to be away, or 0
	stoodIn   bool          // and the timer had work to do in its place
	period    time.Duration
	waryUntil time.Duration
	recent    recent
	free      *Waiter
	last      *Slot // the last to have work

	watch Watch
	pace  pace

	poller   *poller
	timer    *time.Timer
	kick     chan struct{}
	stop     chan struct{}
	stopped  sync.WaitGroup
	began    time.Time
	counters Counters

	_      [64]byte
	nudges atomic.Uint64 // tells the spinner to take the lock and look again
	_      [64]byte
}

// New starts an engine.
func New(options Options) (*Engine, error) {
	e := &Engine{
		mode:    options.Mode,
		noTimer: options.NoTimer || options.Mode == Block,
		timer:   time.NewTimer(time.Hour),
		kick:    make(chan struct{}, 1),
		stop:    make(chan struct{}),
		began:   time.Now(),
	}
	e.init()
	e.timer.Stop()
	if e.mode != Block {
		e.pace.init()
	}
	if !options.NoPoller {
		var err error
		if e.poller, err = newPoller(); err != nil {
			return nil, err
		}
	}
	if e.poller != nil {
		e.stopped.Go(func() { e.poller.run(e) })
	}
	e.stopped.Go(e.help)
	return e, nil
}

// Close stops the engine's goroutines, once all sources are removed. Call it once, without the lock.
func (e *Engine) Close() {
	close(e.stop)
	if e.poller != nil {
		e.poller.close(e)
	}
	e.stopped.Wait()
	e.Lock()
	e.closed = true
	for len(e.retired) > 0 && e.watching { // the spinner has been nudged, and is on its way in
		e.Unlock()
		runtime.Gosched()
		e.Lock()
	}
	e.reap()
	e.Unlock()
}

// Counters gives the counts so far.
func (e *Engine) Counters() Counters { return e.counters }

// now is never zero.
func (e *Engine) now() time.Duration { return time.Since(e.began) + 1 }

// Heat says that s has work, or waits for something that it was not armed for.
func (e *Engine) Heat(s *Slot) {
	s.used = true
	if !s.hot && !s.removed {
		s.hot = true
		e.hot = append(e.hot, s)
		s.Source.Disarm()
	}
	e.nudge()
}

func (e *Engine) nudge() {
	if e.watching {
		e.nudges.Add(1)
	}
}

// Remove stops polling s. free runs, with the lock held, once nothing can be reading s's memory.
func (e *Engine) Remove(s *Slot, free func()) {
	s.removed = true
	if s.hot {
		s.hot = false
		at := slices.Index(e.hot, s)
		e.hot = slices.Delete(e.hot, at, at+1)
	}
	if e.last == s {
		e.last = nil
	}
	e.retired, e.easy = append(e.retired, free), false
	e.nudge()
}

// reap must not run inside a source's Poll, which may be holding a frame.
func (e *Engine) reap() {
	if e.watching {
		return
	}
	for _, free := range e.retired {
		free()
	}
	e.retired = nil
}

// pollAll gives each hot link a turn. A link that is removed meanwhile can make another miss its
// turn; that one's Arm or Watch still shows its work.
func (e *Engine) pollAll() (moved bool) {
	for i := 0; i < len(e.hot); i++ {
		if s := e.hot[i]; s.Source.Poll() {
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
// whether none is left.
func (e *Engine) arm(idleOnly bool) bool {
	kept := e.hot[:0]
	for _, s := range e.hot {
		if idleOnly && s.used || !s.Source.Arm() {
			kept = append(kept, s)
		} else {
			s.hot = false
		}
		s.used = false
	}
	clear(e.hot[len(kept):])
	e.hot = kept
	return len(kept) == 0
}
