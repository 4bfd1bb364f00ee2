//go:build cgo && linux

package mpi

import (
	"cmp"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/bindings/internal/mpi/abi"
	"github.com/sennit-go/sennit/internal/node"
)

type mode uint8

const (
	standard mode = iota + 1 // also a ready send
	synchronous
	buffered
	receiving
)

// A transfer is a send or a receive whose arguments have been checked.
type transfer struct {
	mode      mode
	data      buffer
	rank, tag int32
}

type state uint8

const (
	inactive state = iota
	active
	orphaned  // the other rank has freed the communicator: see orphan.go
	completed // its outcome waits to be collected
)

// A request belongs to the one thread that starts or completes it. Another may only cancel it.
type request struct {
	transfer
	comm       *comm
	persistent bool
	copied     bool // from one that C keeps: see fastrequest.go

	state     state
	operation sennit.Request
	activity  activity // in place of an operation
	view      view
	pending   bool        // it is shown as completed only to report a loss, and stays active
	cancelled atomic.Bool // the program has called MPI_Cancel
	loss      error       // the loss of a rank, if this library has cancelled the request for that
	outcome   outcome
	failure   *failure
}

var spareRequests = sync.Pool{New: func() any { return new(request) }}

func (c *comm) newRequest(t transfer) *request {
	r := spareRequests.Get().(*request)
	r.comm, r.transfer = c.hold(), t
	return r
}

func (r *request) free() {
	if r.copied {
		return
	}
	c := r.comm
	*r = request{}
	spareRequests.Put(r)
	c.release()
}

// match gives what a receive or a probe looks for.
func (c *comm) match(source, tag int32) (m sennit.Match) {
	if tag == anyTag {
		m.Ignore = sennit.AnyTag
	} else {
		m.Tag = sennit.Tag(tag)
	}
	if source != anySource {
		m.Peer = c.peer(source)
	}
	return m
}

// start never waits. It leaves a failure of the other rank to the request's completion.
func (r *request) start() *request {
	c := r.comm
	if r.activity != nil {
		r.activity.start()
		r.state = active
		return r
	} else if r.rank == procNull {
		c.checkRevoked()
		r.end(procNullOutcome, nil)
		return r
	} else if r.mode != buffered && r.data.inPieces() {
		r.operation, r.state = c.startInPieces(r.transfer), active
		return r
	}
	switch m := c.match(r.rank, r.tag); r.mode {
	case buffered:
		c.sendBuffered(r.transfer)
		r.end(emptyOutcome, nil)
		return r
	case receiving:
		r.view = r.data.view()
		r.operation = c.space.StartRecv(m, r.view.bytes)
	case synchronous:
		r.view = r.data.view().load()
		r.operation = c.space.StartSendSync(m.Peer, m.Tag, r.view.bytes)
	default:
		r.view = r.data.view().load()
		r.operation = c.space.StartSend(m.Peer, m.Tag, r.view.bytes)
	}
	r.state = active
	return r
}

func (r *request) end(o outcome, f *failure) { r.state, r.outcome, r.failure = completed, o, f }

func publicInfo(got node.Info) sennit.Info {
	return sennit.Info{Peer: (*sennit.Peer)(got.Peer), Tag: sennit.Tag(got.Tag), Len: got.Len}
}

// outcomeOf describes a message that was looked for at source.
func (c *comm) outcomeOf(source int32, got sennit.Info) outcome {
	if source == anySource {
		source = c.rankOf(got.Peer)
	}
	return outcome{source: source, tag: int32(got.Tag), bytes: got.Len}
}

// complete takes the result of the request's operation.
func (r *request) complete(got sennit.Info, err error) {
	r.end(emptyOutcome, nil)
	if r.mode == receiving {
		r.outcome = r.comm.outcomeOf(r.rank, got)
	}
	if unstored := r.unpack(got, err); err != nil {
		r.recordError(err)
	} else if unstored != nil {
		r.failure = classify(unstored)
		r.failure.on = &r.comm.object
	} else if r.mode == receiving && got.Len != r.data.bytes {
		if r.failure = r.data.mismatch(got.Len); r.failure != nil {
			r.failure.on = &r.comm.object
		}
	}
}

// unpack copies what was received to the program's buffer, if it was staged, and releases the view.
func (r *request) unpack(got sennit.Info, err error) (unstored error) {
	if r.mode == receiving && err == nil {
		unstored = r.view.store(got.Len)
	}
	r.view.release()
	r.view = view{}
	return unstored
}

// recordError decides what the failure of the request's operation means in MPI.
func (r *request) recordError(err error) {
	r.outcome.bytes = 0
	if cancelled := errors.Is(err, sennit.ErrCanceled); r.cancelled.Load() && (cancelled || errors.Is(err, sennit.ErrPeerClosed)) {
		r.outcome = emptyOutcome
		r.outcome.cancelled = true
	} else if cancelled && r.loss != nil {
		r.end(emptyOutcome, r.comm.blame(anySource, r.loss))
	} else if !r.needsNoReceive(err) {
		r.failure = r.comm.blame(max(r.rank, r.outcome.source), err)
		if r.rank >= 0 && freedThere(err) {
			r.state = orphaned
		}
	}
}

// refresh updates the request after a rank's loss, a cancellation or the end of its activity. Sennit's
// wildcard receive outlasts any death, but MPI's must fail, since it may be waiting for the dead rank.
func (r *request) refresh(l *losses, hasHandle bool) {
	switch {
	case r.state == orphaned:
		r.refreshOrphan(l)
	case r.state != active:
	case r.activity != nil:
		if r.activity.done().Err() != nil {
			r.state = completed
		}
	case r.rank == anySource && r.loss == nil:
		if loss := r.comm.unacknowledged(l); loss == nil {
			return
		} else if !hasHandle || !r.comm.world.tolerant.Load() {
			r.loss = loss
			r.operation.Cancel()
		} else if got, done, err := r.operation.Test(); done {
			r.complete(got, err)
		} else {
			r.end(emptyOutcome, &failure{class: abi.X_ERR_PROC_FAILED_PENDING, cause: loss.Error(), on: &r.comm.object})
			r.pending = true
		}
	}
}

// test reports whether an active request has completed.
func (r *request) test() bool {
	r.refresh(r.comm.world.watch.losses.Load(), true)
	if r.state == active && r.activity == nil {
		if got, done, err := r.operation.Test(); done {
			r.complete(got, err)
		}
	}
	return r.state == completed
}

// wait returns once an active request has completed. One with no handle cannot be cancelled, so as an orphan it fails.
func (r *request) wait(hasHandle bool) {
	for r.state != completed {
		l := r.comm.world.watch.losses.Load()
		r.refresh(l, hasHandle)
		switch {
		case r.state == orphaned && hasHandle && r.comm.world.mayCancelDuringWait():
			select {
			case <-r.cancellation().Done():
			case <-l.unchanged.Done():
			}
		case r.state != active:
			r.state = completed
		case r.activity != nil:
			r.activity.wait()
		default:
			if got, err := r.operation.Wait(l.unchanged); err == nil || err != l.unchanged.Err() {
				r.complete(got, err)
			}
		}
	}
}

// finish waits for a request that has no handle, and frees it.
func (r *request) finish(s *status) {
	r.wait(false)
	s.set(r.outcome)
	f := r.failure
	r.free()
	raise(f)
}

// detach frees an active request once it has completed. The program has freed its handle, so nobody
// is left to hear of a failure.
func (r *request) detach() {
	w := r.comm.world
	done := r.comm.noteDetached(r.mode == receiving)
	w.dispatcher.Add(r.operation, func(got sennit.Info, err error) {
		_ = r.unpack(got, err)
		r.free()
		done()
	})
}

// report gives the program the outcome of a request that has completed.
func (r *request) report(s *status) *failure {
	if r.activity != nil {
		r.outcome, r.failure = r.activity.result()
	}
	if s.set(r.outcome); r.pending {
		r.state, r.pending = active, false
	}
	return r.failure
}

// collect hands over the outcome of the request that has completed, whose handle is at h.
func (r *request) collect(h *handle, s *status) *failure {
	f := r.report(s)
	if r.state == active {
		return f
	} else if r.persistent {
		r.state, r.loss = inactive, nil
		r.cancelled.Store(false)
	} else {
		if r.activity != nil {
			f = cmp.Or(f, r.activity.free())
		}
		freeHandle(h)
		r.free()
	}
	return f
}
