package progress

import (
	"runtime"
	"sync/atomic"

	"github.com/sennit-go/sennit/internal/base/cpu"
)

// The engine's lock is not a sync.Mutex because a holder that spins, or works for long, has to
// see that somebody else wants it.
type lock struct {
	state    uint32
	sleepers chan struct{} // holds a token when a sleeper should try again
	tries    int           // before sleeping
	blocked  atomic.Int32  // goroutines that want it
}

const (
	unlocked = iota
	locked
	contended // and somebody may be asleep
)

func (l *lock) init() {
	l.sleepers = make(chan struct{}, 1)
	if runtime.GOMAXPROCS(0) > 1 {
		l.tries = 100
	}
}

// Lock takes the lock. Release it with Leave or Settle, or with Unlock if no link was touched.
func (l *lock) Lock() {
	if !atomic.CompareAndSwapUint32(&l.state, unlocked, locked) {
		l.lockSlow()
	}
}

func (l *lock) lockSlow() {
	l.blocked.Add(1)
	// One that has slept takes the lock as contended, so that the next sleeper is woken in turn.
	for as := uint32(locked); !l.spinFor(as) && atomic.SwapUint32(&l.state, contended) != unlocked; as = contended {
		<-l.sleepers
	}
	l.blocked.Add(-1)
}

func (l *lock) spinFor(as uint32) bool {
	for range l.tries {
		if atomic.LoadUint32(&l.state) == unlocked && atomic.CompareAndSwapUint32(&l.state, unlocked, as) {
			return true
		}
		cpu.Relax()
	}
	return false
}

// Unlock releases the lock.
func (l *lock) Unlock() {
	if atomic.SwapUint32(&l.state, unlocked) == contended {
		notify(l.sleepers)
	}
}

// breathe lets others have the lock in the middle of a long run of work.
func (l *lock) breathe() {
	if l.blocked.Load() != 0 {
		l.Unlock()
		runtime.Gosched()
		l.Lock()
	}
}

func notify(signal chan struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}
