package progress

import (
	"math"
	"sync/atomic"
	"unsafe"

	"github.com/sennit-go/sennit/internal/lease"
)

// A lease changes nobody's duty to poll. A frame on an armed link wakes the background, and the hand-over timer
// covers the hot links as for any caller that has left. Either takes the lock, and so ends the lease.

// guestLooks is how often a guest's wait looks at memory, in a few microseconds, before it leaves the wait to Go.
const guestLooks = 4096

// Admit readies t for leases.
func (l *Lock) Admit(t *lease.Table) {
	l.guest = t
	t.Init(uintptr(unsafe.Pointer(&l.state)))
}

// PrepareLease does all that Leave would but release the lock, and reports whether a lease may follow.
// The caller goes on with [Lock.LeaveLeased] if so, and with Leave if not. patience is how much more may be
// posted before work is urgent.
func (l *Lock) PrepareLease(patience int) bool {
	e := (*Engine)(l)
	if e.trusted && e.leftAt != 0 { // a guest's waits do not measure it
		e.measureAbsence()
	}
	if !e.quickLeave {
		e.prepareToLeave(patience < 0)
	}
	for _, s := range e.hot {
		if s.move.busy || s.move.wanted {
			return false
		}
	}
	switch e.guest.PostBytes = -1; {
	case e.quickLeave:
		e.guest.PostBytes = math.MaxInt64 / 2
	case e.ticking && e.recent.count == 0 && !e.isPressed():
		e.guest.PostBytes = int64(patience)
	}
	// A guest that reads sockets is seldom without the lock, so it would starve a goroutine that has been woken for it.
	return !e.spinning && !e.closed && e.blocked.Load() == 0
}

// Lease says that the guest will read the link's ring or socket itself, and reports whether the link is hot.
func (s *Slot) Lease() (hot bool) {
	s.leased = true
	return s.hot
}

// EndLease is told whether the guest has received anything.
func (s *Slot) EndLease(used bool) { s.leased, s.used = false, s.used || used }

// LeaveLeased tells the guest how to wait, and releases the lock for it. The next goroutine to take the lock calls end.
func (l *Lock) LeaveLeased(end func()) {
	e := (*Engine)(l)
	t := e.guest
	switch t.Looks, t.Yields = 0, 0; {
	case !e.showOtherLinks() || e.mode == Block:
	case !e.crowded:
		t.Looks = guestLooks
	case e.ticking && e.pace.lastYield >= othersRan:
		t.Yields, e.blindYields = int32(e.blindYields), 0
	}
	l.endLease = end
	if atomic.SwapUint32(&l.state, leased) == contended {
		notify(l.sleepers)
	}
}

// showOtherLinks gives the guest the words that show work on the hot links, other than frames that it reads itself.
// It reports false if that would not be enough.
func (e *Engine) showOtherLinks() bool {
	t, w := e.guest, &e.watch
	t.WordCount = 0
	for _, s := range e.hot {
		w.reset(&e.interrupts)
		s.source.Watch(w)
		words := w.words[1:]
		if s.leased && len(w.sockets) > 0 {
			continue
		} else if s.leased {
			words = words[1:]
		} else if w.ready || w.indirect > 0 || len(w.sockets) > 0 {
			return false
		}
		for _, watched := range words {
			if t.WordCount == lease.MostWords {
				return false
			}
			t.Words[t.WordCount] = lease.Word{Address: uintptr(unsafe.Pointer(watched.word)), Old: watched.old}
			t.WordCount++
		}
	}
	return true
}

// TakeFromGuest makes the caller the holder of the lock that its own thread has taken as the guest.
func (l *Lock) TakeFromGuest() { l.evictGuest() }

// EndLease takes back the yields that the guest has not made.
func (e *Engine) EndLease() { e.blindYields += int(e.guest.Yields) }
