//go:build cgo && linux

package mpi

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/sennit-go/sennit"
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
	underWay
	orphaned // see orphan.go
	ended    // the outcome waits to be collected
)

// A request belongs to the one thread that starts or completes it. Another may only cancel it.
type request struct {
	transfer
	comm       *comm
	persistent bool

	state     state
	operation sennit.Request
	task      *task // in place of an operation, for a collective
	view      view
	cancelled atomic.Bool // by the program
	loss      error       // for which this library has cancelled it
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
	if r.rank == procNull {
		r.end(procNullOutcome, nil)
		return r
	}
	switch m := c.match(r.rank, r.tag); r.mode {
	case buffered:
		c.world.attached.send(c, m.Peer, r.transfer)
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
	r.state = underWay
	return r
}

func (r *request) end(o outcome, f *failure) { r.state, r.outcome, r.failure = ended, o, f }

// outcomeOf describes a message that was looked for at source.
func (c *comm) outcomeOf(source int32, got sennit.Info) outcome {
	if source == anySource {
		source = int32(c.group.RankOf(got.Peer))
	}
	return outcome{source: source, tag: int32(got.Tag), bytes: got.Len}
}

// complete takes the result of the request's operation.
func (r *request) complete(got sennit.Info, err error) {
	r.end(emptyOutcome, nil)
	if r.mode == receiving {
		r.outcome = r.comm.outcomeOf(r.rank, got)
	}
	if r.unpack(got, err); err != nil {
		r.explain(err)
	}
}

// unpack ends the request's view.
func (r *request) unpack(got sennit.Info, err error) {
	if r.mode == receiving && err == nil {
		r.view.store(got.Len)
	}
	r.view.release()
	r.view = view{}
}

func (r *request) explain(err error) {
	r.outcome.bytes = 0
	if cancelled := errors.Is(err, sennit.ErrCanceled); r.cancelled.Load() && (cancelled || errors.Is(err, sennit.ErrPeerClosed)) {
		r.outcome = emptyOutcome
		r.outcome.cancelled = true
	} else if cancelled && r.loss != nil {
		r.end(emptyOutcome, r.comm.blame(anySource, r.loss))
	} else if !r.needsNoReceive(err) {
		if r.failure = r.comm.blame(max(r.rank, r.outcome.source), err); r.rank >= 0 && freedThere(err) {
			r.state = orphaned
		}
	}
}

// review gives the request the news. Sennit's wildcard receive outlasts any death, where MPI's must
// fail, since the message that it waits for may have been the dead rank's.
func (r *request) review(l *losses) {
	switch {
	case r.state == orphaned:
		r.reviewOrphan(l)
	case r.state != underWay:
	case r.task != nil:
		if r.task.running.Err() != nil {
			r.end(emptyOutcome, r.task.failure)
		}
	case r.rank == anySource && r.loss == nil:
		if r.loss = l.among(r.comm.members); r.loss != nil {
			r.operation.Cancel()
		}
	}
}

// test reports whether an active request has ended.
func (r *request) test() bool {
	if r.review(r.comm.world.watch.losses.Load()); r.state == underWay && r.task == nil {
		if got, done, err := r.operation.Test(); done {
			r.complete(got, err)
		}
	}
	return r.state == ended
}

// wait returns once an active request has ended. One with no handle cannot be cancelled.
func (r *request) wait(hasHandle bool) {
	for r.state != ended {
		l := r.comm.world.watch.losses.Load()
		switch r.review(l); {
		case r.state == orphaned && hasHandle && r.comm.world.mayCancelDuringWait():
			select {
			case <-r.cancellation().Done():
			case <-l.unchanged.Done():
			}
		case r.state != underWay:
			r.state = ended
		case r.task != nil:
			r.comm.queue.await(r.task)
		default:
			if got, err := r.operation.Wait(l.unchanged); err == nil || err != l.unchanged.Err() {
				r.complete(got, err)
			}
		}
	}
}

// finish is for a request that has no handle.
func (r *request) finish(s *status) {
	r.wait(false)
	s.set(r.outcome)
	f := r.failure
	if r.free(); f != nil {
		panic(f)
	}
}

// collect hands over the outcome of the request that has ended, whose handle is at h.
func (r *request) collect(h *handle, s *status) *failure {
	s.set(r.outcome)
	f := r.failure
	if r.persistent {
		r.state, r.loss = inactive, nil
		r.cancelled.Store(false)
	} else {
		requests.remove(*h).free()
		*h = requestNull
	}
	return f
}
