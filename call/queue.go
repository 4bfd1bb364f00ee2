package call

import (
	"context"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/base/chain"
	"github.com/sennit-go/sennit/internal/base/shrink"
)

const (
	// maxUnsentBytes is how much of a queue's replies may wait for its peer before the queue pauses.
	maxUnsentBytes = 16 << 20
	// A request larger than maxLockedFetchBytes is not allocated or fetched under the lock.
	maxLockedFetchBytes = 64 << 10
)

type handler struct {
	server  *Server
	name    string
	serve   Handler
	limit   int // on running
	running int
	ready   chain.List[queue] // those whose first task could run, in the order that they will
	score   int               // see handoff.go
}

// A queue is one peer's tasks for one handler. Only the first one's data is fetched. A task counts against
// the handler's limit neither before that nor while its reply waits, so a peer that freezes holds up
// only its own queues.
type queue struct {
	caller      *caller
	handler     *handler
	waiting     chain.List[task] // those that have not started
	held        int              // its tasks, in any state
	unsentBytes int
	link        chain.Link[queue]
}

type taskState uint8

const (
	queued   taskState = iota
	fetching           // first in its queue, and its data is being received
	fetched            // first in its queue, and ready to run
	running
	answering // its reply is being sent
)

// A task is a call on the server's side, from its arrival until its answer has been sent.
type task struct {
	queue     *queue
	link      chain.Link[task]
	id        sennit.Tag
	arrived   time.Time
	message   sennit.Message
	request   []byte
	ctx       context.Context
	cancel    context.CancelCauseFunc
	state     taskState
	stopped   status // why it must not run, if it was stopped during its fetch
	oneWay    bool
	abandoned bool // the caller has given up, and waits for kindSettled
}

func (c *caller) queue(h *handler) *queue {
	q := c.queues[h]
	if q == nil {
		q, c.spareQueue = c.spareQueue, nil
		if q == nil {
			q = new(queue)
		}
		*q = queue{caller: c, handler: h}
		c.queues[h] = q
	}
	return q
}

func (q *queue) remove(t *task) {
	if q.waiting.Front() == t {
		q.handler.ready.Remove(&q.link)
	}
	q.waiting.Remove(&t.link)
}

// advance fetches the queue's first task, and marks the queue as ready once that could run.
func (e *endpoint) advance(q *queue) {
	first := q.waiting.Front()
	for ; first != nil && first.state == queued; first = q.waiting.Front() {
		e.fetch(first)
	}
	if first != nil && first.state == fetched && q.unsentBytes < maxUnsentBytes {
		q.handler.ready.Push(&q.link, q)
	}
}

// fetch receives a task's data. A fetch is never abandoned: that would put the message back, and
// the reader would take it for a new call.
func (e *endpoint) fetch(t *task) {
	t.state = fetching
	if t.message.Len > maxLockedFetchBytes {
		go func() { e.awaitFetch(t, t.startFetch()) }()
		return
	}
	recv := t.startFetch()
	if _, done, err := recv.Test(); done {
		e.endFetch(t, err)
	} else {
		go e.awaitFetch(t, recv)
	}
}

func (t *task) startFetch() sennit.Request {
	t.request = make([]byte, t.message.Len)
	return t.message.StartRecv(t.request)
}

// awaitFetch takes the lock when the data has come.
func (e *endpoint) awaitFetch(t *task, recv sennit.Request) {
	_, err := recv.Wait(context.Background())
	e.mu.Lock()
	defer e.mu.Unlock()
	e.endFetch(t, err)
	e.schedule(t.queue)
}

func (e *endpoint) endFetch(t *task, err error) {
	t.state = fetched
	if err != nil { // its sender withdrew it, or has gone
		t.stopped = statusCanceled
	}
	if t.stopped != statusOK {
		e.stop(t, t.stopped, nil)
	}
}

// next takes a task that can start now, if there is one.
func (e *endpoint) next(h *handler) *task {
	if h.running == h.limit || h.ready.Empty() {
		return nil
	}
	q := h.ready.Front()
	t := q.waiting.Front()
	q.remove(t)
	h.running++
	t.state = running
	t.ctx, t.cancel = context.WithCancelCause(q.caller.ctx)
	e.advance(q)
	return t
}

// schedule starts every task that a change to q has made ready.
func (e *endpoint) schedule(q *queue) {
	e.advance(q)
	for t := e.next(q.handler); t != nil; t = e.next(q.handler) {
		go e.run(t)
	}
}

// stop refuses a task that has not started, and cancels one that has. Schedule its queue afterwards.
func (e *endpoint) stop(t *task, why status, cause error) {
	switch t.state {
	case queued, fetched:
		t.message.Discard()
		t.queue.remove(t)
		if !t.abandoned {
			e.sendNotice(t.queue.caller, kindReply|t.id, why.bytes())
		}
		e.retire(t)
	case fetching:
		t.stopped = why
	case running:
		t.cancel(cause)
	case answering: // its send ends with the peer, or when the caller discards the reply
	}
}

// retire forgets a task, after whatever answer it gets.
func (e *endpoint) retire(t *task) {
	q, c := t.queue, t.queue.caller
	if t.abandoned {
		e.sendNotice(c, kindSettled|t.id, nil)
	}
	if c.tasks[t.id] == t { // or else the caller has used the id again
		shrink.Delete(&c.tasks, t.id, &c.tasksPeak)
	}
	c.held--
	q.held--
	if q.held == 0 {
		delete(c.queues, q.handler)
		c.spareQueue = q
	}
	q.handler.server.tasks.remove()
	e.forgetIfGone(c)
}
