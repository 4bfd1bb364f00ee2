package coll

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/base/device"
	"github.com/sennit-go/sennit/internal/job/joberr"
	"github.com/sennit-go/sennit/internal/node"
)

// A Window is this rank's region, and its access to that of every rank.
type Window struct {
	team    *Team
	number  int // among the group's, from 1
	region  *sennit.Region
	remotes []*sennit.Remote // by rank
}

// windows has those of a team that are open. Any goroutine may call its methods.
type windows struct {
	mu   sync.Mutex
	made int
	open []*Window
}

func (all *windows) add(w *Window) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.made++
	w.number, all.open = all.made, append(all.open, w)
}

// remove reports whether w was open.
func (all *windows) remove(w *Window) bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	before := len(all.open)
	all.open = slices.DeleteFunc(all.open, func(each *Window) bool { return each == w })
	return len(all.open) < before
}

func (all *windows) removeAll() (open []*Window) {
	all.mu.Lock()
	defer all.mu.Unlock()
	open, all.open = all.open, nil
	return open
}

func (all *windows) list() []*Window {
	all.mu.Lock()
	defer all.mu.Unlock()
	return slices.Clone(all.open)
}

// HasWindows reports whether any window is open.
func (t *Team) HasWindows() bool { return len(t.windows.list()) > 0 }

// Expose makes a window of every rank's mem. Its remotes send their notifications in the given space.
func (t *Team) Expose(ctx context.Context, notifications *sennit.Space, mem []byte, access sennit.Access) (*Window, error) {
	w := &Window{team: t, remotes: make([]*sennit.Remote, t.size)}
	err := t.compose(ctx, Args{Kind: Expose}, func(e *execution) (err error) {
		if err := t.awaitFence(ctx, device.FenceOf(mem)); err != nil { // as Node.Expose would, with no context
			return err
		}
		if w.region, err = t.config.Node.Expose(mem, access); err != nil {
			return fmt.Errorf("%v: %w", Expose, err)
		}
		key := w.region.Key()
		keys := make([]byte, t.size*len(key))
		if err := e.runPart(ctx, t.place, AllGather, 0, key, keys); err != nil {
			return err
		}
		if err := w.open(ctx, notifications, slices.Collect(slices.Chunk(keys, len(key)))); err != nil {
			return err
		}
		return e.runPart(ctx, t.place, Barrier, 0, nil, nil) // an owner has to run for an Open, so none may return before the last
	})
	if err == nil {
		t.windows.add(w)
		return w, nil
	}
	if w.region != nil {
		err = w.closeRegion(ctx, err)
	}
	return nil, err
}

// open opens every rank's region. It starts with this rank's own, so that the ranks do not all ask the same one.
func (w *Window) open(ctx context.Context, notifications *sennit.Space, keys [][]byte) error {
	t, e := w.team, &w.team.execution
	either, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(t.config.Usable, cancel)()
	for distance := range t.size {
		e.connectAhead(&t.place, distance)
		rank := t.around(distance)
		peer, err := e.peer(ctx, rank)
		if err != nil {
			return err
		}
		switch w.remotes[rank], err = notifications.Open(either, (*sennit.Peer)(peer), keys[rank]); {
		case errors.Is(err, sennit.ErrNoRegion):
			return withdrawn(err)
		case err != nil && err == either.Err():
			return t.ended(ctx)
		case err != nil:
			return err
		}
	}
	return nil
}

// withdrawn is for a region that was closed because its owner's collective failed. As after a
// message that was withdrawn, the group then waits for the owner's revocation, which has the cause.
func withdrawn(err error) error { return fmt.Errorf("%w: %w", sennit.ErrWithdrawn, err) }

// Remote gives a rank's region, or nil if the group has no such rank.
func (w *Window) Remote(rank int) *sennit.Remote {
	if uint(rank) >= uint(len(w.remotes)) {
		return nil
	}
	return w.remotes[rank]
}

// Close waits until every rank's accesses are over, and closes this rank's region whether or not that
// succeeds. Only the first call is a collective.
func (w *Window) Close(ctx context.Context) (err error) {
	if t := w.team; t.windows.remove(w) {
		err = t.compose(ctx, Args{Kind: CloseWindow, Count: w.number}, func(e *execution) error { return w.quiesce(ctx, e) })
		w.excuseLosses()
	}
	return w.closeRegion(ctx, err)
}

// excuseLosses is for a window whose last flush has given its result, or whose group is revoked. The ranks of that
// close their regions in any order, so some puts are refused.
func (w *Window) excuseLosses() {
	for _, r := range w.remotes {
		(*node.Remote)(r).ExcuseLosses()
	}
}

func (w *Window) quiesce(ctx context.Context, e *execution) error {
	var refusal error
	var refuser int
	for rank := range w.remotes {
		e.awaited = rank
		if err := w.flush(ctx, rank, &w.team.waiting); errors.Is(err, sennit.ErrNoRegion) {
			refusal, refuser = err, rank // the barrier fails with a better error, if that rank has left the group
		} else if err != nil {
			return err
		}
	}
	if err := e.runPart(ctx, w.team.place, Barrier, 0, nil, nil); err != nil || refusal == nil {
		return err
	}
	e.awaited = refuser
	return withdrawn(refusal)
}

func (w *Window) flush(ctx context.Context, rank int, o *node.WaitOptions) error {
	request := node.Request(w.remotes[rank].StartFlush())
	_, err := request.Wait(ctx, o)
	if err != nil {
		_, _ = request.Abandon() // in case it was the wait that ended
	}
	return err
}

// StillExposed marks the error of a region that some rank may still touch.
type StillExposed struct{ error }

func (e StillExposed) Unwrap() error { return e.error }

// closeRegion adds to err if some rank may still touch the memory.
func (w *Window) closeRegion(ctx context.Context, err error) error {
	first, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(w.team.config.Usable, stop)() // a stalled rank's transfer must not hold up recovery
	closeErr := w.region.Close(first)
	if closeErr != nil { // it has cut off the transfers, and those may be all that it waited for
		closeErr = w.region.Close(ctx)
	}
	if err == nil || closeErr == nil {
		return cmp.Or(err, closeErr)
	}
	return errors.Join(err, StillExposed{closeErr})
}

// FlushWindows is for a rank that leaves the group. It waits for its accesses in the open windows, unless
// the group is revoked, and gives the ranks at which a put is not known to have happened.
func (t *Team) FlushWindows(ctx context.Context) (lost []*joberr.RankError) {
	for _, w := range t.windows.list() {
		for rank := range w.remotes {
			err := w.flush(ctx, rank, &node.WaitOptions{Abort: t.config.Usable})
			// A flush gives the peer's own error if that has died with no put under way.
			if err != nil && t.config.Usable.Err() == nil && err != t.peers.Load(rank).Err() {
				lost = append(lost, &joberr.RankError{Rank: rank, Cause: err})
			}
		}
		w.excuseLosses()
	}
	return lost
}

// CloseRegions closes this rank's region in each open window, with no collective.
func (t *Team) CloseRegions(ctx context.Context) (err error) {
	for _, w := range t.windows.removeAll() {
		err = w.closeRegion(ctx, err)
	}
	return err
}
