//go:build linux

package rma

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/bindings/internal/mpi/datatype"
	"github.com/sennit-go/sennit/bindings/internal/mpi/gpumem"
	"github.com/sennit-go/sennit/job"
)

// A Flavour says where a window's memory comes from.
type Flavour uint8

// The flavours.
const (
	Created         Flavour = iota // from the program
	Allocated                      // from the library
	AllocatedShared                // from the library, and every rank maps all of it
	Dynamic                        // from the program, which attaches it later
)

// A Window is one rank's view of a window. Any goroutine may use it.
type Window struct {
	server  *Server
	group   *job.Group
	flavour Flavour
	targets []target // by rank
	own     *target
	segment segment
	region  *sennit.Region
	loan    gpumem.Loan // of the region's memory

	attached attachments
	serving  sync.WaitGroup // counts the server while it works in this window
	barrier  atomic.Bool    // see Sync

	contacts   atomic.Pointer[[]*contact]
	contacting sync.Mutex

	shortcut Shortcut
	epochs   epochs

	mu      sync.Mutex
	freed   bool
	loss    error          // the first
	queue   []request      // for this rank's lock
	refused map[int]status // for each origin, why an update has failed since its last flush
}

// A target is what an origin knows of a rank, which may be its own.
type target struct {
	*Part
	rank    int
	window  uint64 // the window's number at that rank
	key     regionKey
	control *control  // or nil if this process does not map the part
	lock    *lockWord // or nil if it maps no segment that has that

	held atomic.Uint64 // the Mode in which this rank has its lock, or 0
	loss atomic.Pointer[error]
	// locking is held while the first access after LockAll takes the lock.
	locking sync.Mutex
	contact atomic.Pointer[contact]
}

// forever is the context of waits that only their peer, or its death, can end.
var forever = context.Background()

func (t *target) blame(err error) error {
	if _, named := errors.AsType[*job.RankError](err); err == nil || named {
		return err
	}
	return &job.RankError{Rank: t.rank, Cause: err}
}

func (t *target) lost() error {
	if loss := t.loss.Load(); loss != nil {
		return *loss
	}
	return nil
}

// Part describes a rank's memory. It reports false unless this process can load and store there.
func (w *Window) Part(rank int) (base datatype.Address, size, unit int, mapped bool) {
	t := &w.targets[rank]
	return t.Base, t.Size, t.Unit, t.control != nil
}

// Shortcut gives the address of the window's [Shortcut], which lasts as long as w. It is for use until a rank is lost.
func (w *Window) Shortcut() uintptr { return addressOf(&w.shortcut) }

// Lose tells the window that a rank has gone, which ends the waits for what it may have held.
func (w *Window) Lose(rank int, cause error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.freed || !w.targets[rank].loss.CompareAndSwap(nil, &cause) {
		return
	}
	w.loss = cmp.Or(w.loss, cause)
	for i := range w.targets {
		if c := w.targets[i].control; c != nil {
			c.guard.mourn(rank)
		}
	}
	w.grant()
}

func (w *Window) firstLoss() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.loss
}

// enter takes the guard of a part that this process maps.
func (w *Window) enter(t *target) error {
	if dead := t.control.guard.enter(w.own.rank); dead >= 0 {
		return &job.RankError{Rank: dead, Cause: fmt.Errorf("%w in the middle of an update of rank %d's memory", sennit.ErrPeerLost, t.rank)}
	}
	return nil
}

// Free is a collective. Even if it fails, the window is gone, and nothing touches the program's
// memory again. The caller then leaves the group.
func (w *Window) Free() error {
	err := w.finishAll(true)
	err = cmp.Or(err, w.group.Barrier(forever))
	return cmp.Or(err, w.close())
}

func (w *Window) close() (err error) {
	w.server.remove(w)
	w.serving.Wait()
	if w.region != nil {
		err = w.region.Close(forever)
	}
	w.loan.End()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.freed = true
	for _, r := range w.queue { // only after a failure is anybody still there
		w.server.answer(r, statusFreed)
	}
	w.segment.unmap()
	return err
}
