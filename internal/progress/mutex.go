package progress

import (
	"runtime"
	"sync/atomic"

	"github.com/sennit-go/sennit/internal/base/cpu"
)

// A mutex is the engine's lock. It is not a sync.Mutex because a holder that spins, or works for long, has to
// see that somebody else wants it.
type mutex struct {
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

func (l *mutex) init() {
	l.sleepers = make(chan struct{}, 1)
	if runtime.GOMAXPROCS(0) > 1 {
		l.tries = 100
	}
}

func (l *mutex) acquire() {
	if !atomic.CompareAndSwapUint32(&l.state, unlocked, locked) {
		l.acquireSlowly()
	}
}

func (l *mutex) tryAcquire() bool { return atomic.CompareAndSwapUint32(&l.state, unlocked, locked) }

// slowRelease keeps the present holder, if there is one, from releasing the lock by a fast path.
func (l *mutex) slowRelease() { atomic.CompareAndSwapUint32(&l.state, locked, contended) }

func (l *mutex) acquireSlowly() {
	l.blocked.Add(1)
	// One that has slept takes the lock as contended, so that the next sleeper is woken in turn.
	for as := uint32(locked); !l.spinFor(as) && atomic.SwapUint32(&l.state, contended) != unlocked; as = contended {
		<-l.sleepers
	}
	l.blocked.Add(-1)
}

func (l *mutex) spinFor(as uint32) bool {
	for range l.tries {
		if atomic.LoadUint32(&l.state) == unlocked && atomic.CompareAndSwapUint32(&l.state, unlocked, as) {
			return true
		}
		cpu.Relax()
	}
	return false
}

func (l *mutex) release() {
	if atomic.SwapUint32(&l.state, unlocked) == contended {
		notify(l.sleepers)
	}
}

// letOthersIn lets others have the lock in the middle of a long run of work.
func (l *mutex) letOthersIn() {
	if l.blocked.Load() != 0 {
		l.release()
		runtime.Gosched()
		l.acquire()
	}
}

func notify(signal chan struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}
