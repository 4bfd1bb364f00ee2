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
	// orphaned is a receive whose source has freed the communicator. To MPI it is still pending, and
	// can be cancelled. A wait that could only hang fails.
	orphaned
	ended // the outcome waits to be collected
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
func (c *comm) match(source, tag int32) (m sennit.Match, err error) {
	if tag == anyTag {
		m.Ignore = sennit.AnyTag
	} else {
		m.Tag = sennit.Tag(tag)
	}
	if source != anySource {
		m.Peer, err = c.peer(source)
	}
	return m, err
}

// start leaves a failure of the other rank to the request's completion.
func (r *request) start() *request {
	c := r.comm
	if r.rank == procNull {
		r.end(procNullOutcome, nil)
		return r
	}
	m, err := c.match(r.rank, r.tag)
	switch {
	case err != nil:
		r.end(emptyOutcome, c.blame(r.rank, err))
		return r
	case r.mode == buffered:
		c.world.attached.send(c, m.Peer, r.transfer)
		r.end(emptyOutcome, nil)
		return r
	case r.mode == receiving:
		r.view = r.data.view()
		r.operation = c.space.StartRecv(m, r.view.bytes)
	case r.mode == synchronous:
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
		if r.outcome = r.comm.outcomeOf(r.rank, got); err == nil {
			r.view.store(got.Len)
		}
	}
	r.view.release()
	r.view = view{}
	if err != nil {
		r.explain(err)
	}
}

func (r *request) explain(err error) {
	r.outcome.bytes = 0
	if cancelled := errors.Is(err, sennit.ErrCanceled); r.cancelled.Load() && (cancelled || errors.Is(err, sennit.ErrPeerClosed)) {
		r.outcome = emptyOutcome
		r.outcome.cancelled = true
	} else if cancelled && r.loss != nil {
		r.end(emptyOutcome, r.comm.blame(anySource, r.loss))
	} else if r.failure = r.comm.blame(max(r.rank, r.outcome.source), err); r.mode == receiving && freedThere(err) {
		r.state = orphaned
	}
}

// freedThere reports whether err says that the other rank has freed the communicator.
func freedThere(err error) bool {
	closed, ok := errors.AsType[*sennit.ClosedError](err)
	return ok && closed.Space != "" && !closed.Local
}

// review gives the request the news. Sennit's wildcard receive outlasts any death, where MPI's must
// fail, since the message that it waits for may have been the dead rank's.
func (r *request) review(l *losses) {
	switch {
	case r.state == orphaned && r.cancelled.Load():
		r.end(emptyOutcome, nil)
		r.outcome.cancelled = true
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

// wait returns once an active request has ended.
func (r *request) wait() {
	for r.state != ended {
		l := r.comm.world.watch.losses.Load()
		switch r.review(l); {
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
	r.wait()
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
