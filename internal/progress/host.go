package progress

import (
	"time"

	"github.com/sennit-go/sennit/internal/base/await"
)

// hostSpin is how long a thread that has other duties may be kept from them, by spinning or by traffic: see package await.
const hostSpin = 20 * time.Millisecond

// duties are those of a waiter's thread.
type duties struct {
	rounds    int
	busySince time.Duration
	due       bool
	away      bool // it may be doing them, and so cannot tend a link
}

// isDue is for each round of a waiter's work. It is true once that must stop for the duties.
func (w *Waiter) isDue() bool {
	if w.rounds++; w.rounds%64 == 0 {
		w.timeWork()
	}
	return w.due
}

func (w *Waiter) timeWork() {
	if now := w.engine.now(); w.busySince == 0 {
		w.busySince = now
	} else if now-w.busySince > hostSpin {
		w.due = await.HostOf(w.ctx) != nil
	}
}

// doDuties leaves the links to the background, and releases the lock meanwhile.
func (e *Engine) doDuties(w *Waiter) {
	w.away = true
	e.settle()
	e.release()
	await.HostOf(w.ctx).Serve()
	e.acquire()
	w.duties = duties{}
}
