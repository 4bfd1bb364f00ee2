//go:build linux

package rma

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/bindings/internal/mpi/gpumem"
	"github.com/sennit-go/sennit/internal/job/recovery"
)

var accessCalls = [...]string{LockedAll: "MPI_Win_lock_all", Locked: "MPI_Win_lock", Started: "MPI_Win_start"}

type epochs struct {
	mu       sync.Mutex // guards changes, and is not held during a wait
	lockLate atomic.Bool
	locks    int
	accessed []int // by Start

	exposure sync.Mutex
	exposed  bool
	origins  []origin // that have yet to complete
	failure  error    // of one that has not
}

type origin struct {
	*target
	completion sennit.Request
}

// The tags of the empty messages in the window's own group.
const (
	tagPost = iota
	tagComplete
)

func (w *Window) access() uint32 { return w.shortcut.Epoch.Load() }

func (w *Window) setAccess(epoch uint32) { w.shortcut.Epoch.Store(epoch) }

// checkAccess fails if the rank is in an epoch that it must end first, unless that is of the kind that is allowed.
func (w *Window) checkAccess(allowed uint32) error {
	if a := w.access(); a > Fenced && a != allowed {
		return fmt.Errorf("%w: the epoch that %s began has not ended", ErrSync, accessCalls[a])
	}
	return nil
}

// CheckNoEpoch fails if the rank is in an epoch that a fence does not end.
func (w *Window) CheckNoEpoch() error {
	e := &w.epochs
	e.exposure.Lock()
	defer e.exposure.Unlock()
	if e.exposed {
		return fmt.Errorf("%w: the epoch that MPI_Win_post began has not ended", ErrSync)
	}
	return w.checkAccess(Idle)
}

// settle waits for the kernels that may use this rank's part, as the accesses of the next epoch will not.
func (w *Window) settle() (err error) {
	if !gpumem.DriverLoaded() {
		return nil
	} else if w.flavour != Dynamic {
		return gpumem.Settle(w.own.Base.Bytes(w.own.Size))
	}
	var spans []span
	err = w.withAttachments(func() error {
		spans = slices.Clone(w.attached.spans)
		return nil
	})
	for _, s := range spans {
		err = cmp.Or(err, gpumem.Settle(w.own.Base.Add(s.start).Bytes(s.end-s.start)))
	}
	return err
}

// Fence is a collective that completes every rank's accesses. If more is false, no epoch follows.
func (w *Window) Fence(more bool) error {
	if err := w.CheckNoEpoch(); err != nil {
		return err
	}
	err := cmp.Or(w.finishAll(true), w.settle())
	if more {
		w.setAccess(Fenced)
	} else {
		w.setAccess(Idle)
	}
	return cmp.Or(err, w.group.Barrier(forever))
}

// Post lets these ranks Start. If check is false, they know that already.
func (w *Window) Post(ranks []int, check bool) (err error) {
	e := &w.epochs
	e.exposure.Lock()
	defer e.exposure.Unlock()
	if e.exposed {
		return fmt.Errorf("%w: the epoch that MPI_Win_post began has not ended", ErrSync)
	}
	e.exposed, err = true, w.settle()
	for _, rank := range ranks {
		peer, failure := w.group.Peer(forever, rank)
		if failure == nil && check {
			failure = w.group.Send(forever, rank, tagPost, nil)
		}
		if err = cmp.Or(err, failure); failure == nil {
			e.origins = append(e.origins, origin{&w.targets[rank], w.group.Space().StartRecv(sennit.Match{Peer: peer, Tag: tagComplete}, nil)})
		}
	}
	return err
}

// Wait ends the epoch of Post, once each of its ranks has completed or failed. If block is false, it
// reports false in place of waiting.
func (w *Window) Wait(block bool) (ended bool, err error) {
	e := &w.epochs
	e.exposure.Lock()
	defer e.exposure.Unlock()
	if !e.exposed {
		return false, fmt.Errorf("%w: this rank has not called MPI_Win_post", ErrSync)
	}
	for ; len(e.origins) > 0; e.origins = e.origins[:len(e.origins)-1] {
		o := e.origins[len(e.origins)-1]
		done, failure := w.completed(o, block)
		if e.failure = cmp.Or(e.failure, failure); !done {
			return false, nil
		}
	}
	err, e.failure, e.exposed = e.failure, nil, false
	return true, err
}

// completed gives up once a failed fence has revoked the group, as the origin can then send nothing in it.
func (w *Window) completed(o origin, block bool) (done bool, err error) {
	usable := recovery.StateOf(w.group).Usable
	if block {
		_, err = o.completion.Wait(usable)
		done = err == nil || err != usable.Err()
	} else {
		_, done, err = o.completion.Test()
	}
	if done || usable.Err() == nil {
		return done, o.blame(err)
	} else if _, err = o.completion.Abandon(); err != nil {
		err = w.group.Err()
	}
	return true, err
}

// Start begins an epoch of access to these ranks, once they have posted. If check is false, they have.
// The epoch begins even if one of them has failed, so that Complete can tell the others.
func (w *Window) Start(ranks []int, check bool) error {
	e := &w.epochs
	e.mu.Lock()
	err := w.checkAccess(Idle)
	if err != nil {
		e.mu.Unlock()
		return err
	}
	e.accessed = ranks
	w.setAccess(Started)
	e.mu.Unlock()
	for _, rank := range ranks {
		if check {
			_, failure := w.group.Recv(forever, rank, tagPost, nil)
			err = cmp.Or(err, failure)
		}
		w.targets[rank].Open.Store(1)
	}
	return err
}

// Complete completes the accesses since Start, and tells their targets.
func (w *Window) Complete() error {
	e := &w.epochs
	if w.access() != Started {
		return fmt.Errorf("%w: this rank has not called MPI_Win_start", ErrSync)
	}
	err := w.finishAll(true)
	for _, rank := range e.accessed {
		w.targets[rank].Open.Store(0)
		err = cmp.Or(err, w.group.Send(forever, rank, tagComplete, nil))
	}
	w.setAccess(Idle)
	return err
}

func (w *Window) checkPassive() error {
	if a := w.access(); a != Locked && a != LockedAll {
		return fmt.Errorf("%w: only an epoch of MPI_Win_lock or MPI_Win_lock_all can be flushed", ErrSync)
	}
	return nil
}

// Flush completes the accesses to a rank: at that rank too, if there is set.
func (w *Window) Flush(rank int, there bool) error {
	if err := w.checkPassive(); err != nil {
		return err
	}
	return w.finish(&w.targets[rank], there)
}

// FlushAll is Flush for every rank.
func (w *Window) FlushAll(there bool) error {
	if err := w.checkPassive(); err != nil {
		return err
	}
	return w.finishAll(there)
}

// Sync is a full memory barrier: Go's atomic operations are sequentially consistent.
func (w *Window) Sync() {
	w.barrier.Store(true)
	w.barrier.Load()
}
