//go:build cgo && linux

package mpi

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/sennit-go/sennit/internal/node"
)

// A batch is the array of requests that a wait or a test was given.
type batch struct {
	handles    []handle
	active     []*request // nil for one that is null or inactive
	anyActive  bool
	operations []node.Request
}

var spareBatches = sync.Pool{New: func() any { return new(batch) }}

// activeRequest gives nil for a request that is null or inactive.
func activeRequest(h handle) *request {
	if h == requestNull {
		return nil
	} else if r := requestOf(h); r.state != inactive {
		return r
	}
	return nil
}

// newBatch checks every handle before any request is touched.
func newBatch(count int32, handles *handle) *batch {
	b := uncheckedBatch(array(handles, count))
	b.find(len(b.handles))
	return b
}

func uncheckedBatch(handles []handle) *batch {
	b := spareBatches.Get().(*batch)
	b.handles, b.active, b.anyActive = handles, b.active[:0], false
	return b
}

// find looks up the handles before end that have yet to be.
func (b *batch) find(end int) {
	start := min(len(b.active), end)
	requests.mu.Lock()
	for _, h := range b.handles[start:end] {
		b.active = append(b.active, requests.findLocked(h))
	}
	requests.mu.Unlock()
	for i := start; i < end; i++ {
		if r := b.active[i]; r == nil && b.handles[i] != requestNull || r != nil && r.state == inactive {
			b.active[i] = activeRequest(b.handles[i])
		}
		b.anyActive = b.anyActive || b.active[i] != nil
	}
}

func (b *batch) free() { spareBatches.Put(b) }

// request fails if the handle stood in the array twice, and has been collected.
func (b *batch) request(i int) *request {
	r := b.active[i]
	if r != nil && r.comm == nil {
		fail(errRequest, "request %d is in the array twice", i)
	}
	return r
}

// waitAny gives the index of a request that has completed, or -1 if none is active. It goes through a long array a
// part at a time, so that it can stop early, and finds each request still in the cache.
func (b *batch) waitAny() int {
	const part = 128
	for {
		l := running().watch.losses.Load()
		orphan, anyOperation := -1, false
		var others []context.Context // these end when an orphan or a collective may have completed
		b.operations = b.operations[:0]
		for i := range b.handles {
			if i%part == 0 {
				if done := node.FirstDone(b.operations[max(0, i-part):i]); done >= 0 && b.active[i-part+done].test() {
					return i - part + done
				}
				b.find(min(i+part, len(b.handles)))
			}
			r := b.active[i]
			if b.operations = append(b.operations, node.Request{}); r == nil {
				continue
			}
			r.refresh(l, true)
			switch {
			case r.state == completed:
				return i
			case r.state == orphaned && r.comm.world.mayCancelDuringWait():
				others = append(others, r.cancellation())
			case r.state == orphaned:
				orphan = i
			case r.activity != nil:
				others = append(others, r.activity.done())
			default:
				b.operations[i], anyOperation = node.Request(r.operation), true
			}
		}
		if !b.anyActive {
			return -1
		} else if !anyOperation && others == nil {
			b.active[orphan].wait(true)
			return orphan
		}
		if i := b.await(l.unchanged, others, anyOperation); i >= 0 && b.active[i].state == completed {
			return i
		}
	}
}

// await returns when ctx or one of the others ends, or an operation has completed. It gives the index of that, or -1.
func (b *batch) await(ctx context.Context, others []context.Context, anyOperation bool) int {
	if others != nil {
		var interrupt context.CancelFunc
		ctx, interrupt = context.WithCancel(ctx)
		defer interrupt()
		for _, other := range others {
			defer context.AfterFunc(other, interrupt)()
		}
	}
	if !anyOperation {
		<-ctx.Done()
		return -1
	}
	i, got, err := node.WaitAny(ctx, b.operations)
	if i >= 0 {
		b.active[i].complete(publicInfo(got), err)
	}
	return i
}

// completedEarly looks at the first few active requests, and gives the index of one that has completed, or -1. A program
// that collects many requests one at a time mostly finds them in order, and need not pay for the rest each time.
func completedEarly(handles []handle) (int, *request) {
	left := 4
	for i, h := range handles {
		if h == requestNull {
			continue
		} else if r := activeRequest(h); r == nil {
			continue
		} else if r.test() {
			return i, r
		} else if left--; left == 0 {
			break
		}
	}
	return -1, nil
}

// testAll reports whether no request is still under way.
func (b *batch) testAll() bool {
	return !slices.ContainsFunc(b.active, func(r *request) bool { return r != nil && !r.test() })
}

// A statusWriter fills an array of statuses, with their MPI_ERROR.
type statusWriter struct {
	statuses *status
	keeps    bool // the requests are only reported on
	count    int
	failure  *failure
}

func (h *statusWriter) write(b *batch, i int) {
	s := statusAt(h.statuses, h.count)
	var f *failure
	switch r := b.request(i); {
	case r == nil:
		s.setEmpty()
	case h.keeps:
		f = r.report(s)
	default:
		f = r.collect(&b.handles[i], s)
	}
	h.count++
	if f == nil {
		s.setError(0)
	} else if s.setError(f.class); h.failure == nil {
		h.failure = newFailure(errInStatus, "request %d failed: %s", i, f.cause)
		h.failure.on = f.on
	}
}

// writeAll waits for each request in turn.
func (h statusWriter) writeAll(b *batch) {
	for i := range b.active {
		if r := b.request(i); r != nil {
			r.wait(true)
		}
		h.write(b, i)
	}
	raise(h.failure)
}

// writeSome is for those that have completed.
func (h statusWriter) writeSome(b *batch, done, which *int32) {
	*need(done) = undefined
	if !b.anyActive {
		return
	}
	indexes := array(which, int32(len(b.active)))
	for i := range b.active {
		if r := b.request(i); r != nil && r.test() {
			indexes[h.count] = int32(i)
			h.write(b, i)
		}
	}
	*done = int32(h.count)
	polled(h.count > 0)
	raise(h.failure)
}

var emptyPolls atomic.Uint32

// A program that polls in a loop never sleeps, so now and then it lets others have its core: what it waits
// for may be another rank, or a goroutine.
const pollsPerThreadYield = 16

// polled gives the flag of a call that does not wait.
func polled(found bool) int32 {
	if found {
		return 1
	}
	if n := emptyPolls.Add(1); n%pollsPerThreadYield == 0 {
		unix.RawSyscallNoError(unix.SYS_SCHED_YIELD, 0, 0, 0)
	}
	return 0
}
