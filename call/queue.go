package call

import (
	"context"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/base/chain"
	"github.com/sennit-go/sennit/internal/base/shrink"
)

// How calls wait for their handler. All of this needs the endpoint's lock, unless it says otherwise.

const (
	// maxUnsentBytes is how much of a line's replies may wait for its peer before the line pauses.
	maxUnsentBytes = 16 << 20
	// A request larger than promptBytes is not allocated or fetched under the lock.
	promptBytes = 64 << 10
)

type handler struct {
	server *Server
	name   string
	serve  Handler
	limit  int

	running int
	turns   chain.List[line] // those whose first job could run, in the order that they will
	trust   int              // see relief.go
}

// A line is one peer's queue for one handler. Only its first job's data is fetched. A job holds a
// place in the handler neither before that nor while its reply waits, so a peer that freezes holds
// up only its own lines.
type line struct {
	caller      *caller
	handler     *handler
	first, last *job
	jobs        int // in any state
	unsentBytes int
	turn        chain.Link[line]
}

type jobState uint8

const (
	queued   jobState = iota
	fetching          // first in its line
	fetched           // first in its line
	running
	answering
)

// A job is a call, from its arrival until its answer has been sent.
type job struct {
	line       *line
	prev, next *job
	id         sennit.Tag
	arrived    time.Time
	message    sennit.Message
	request    []byte
	ctx        context.Context
	cancel     context.CancelCauseFunc
	state      jobState
	stopped    status // why it must not run, once its fetch ends
	oneWay     bool
	abandoned  bool // the caller waits for kindSettled
}

func (c *caller) line(h *handler) *line {
	l := c.lines[h]
	if l == nil {
		if l, c.spare = c.spare, nil; l == nil {
			l = new(line)
		}
		*l = line{caller: c, handler: h}
		c.lines[h] = l
	}
	return l
}

func (l *line) push(j *job) {
	if j.prev = l.last; l.last == nil {
		l.first = j
	} else {
		l.last.next = j
	}
	l.last = j
}

func (l *line) remove(j *job) {
	if j.prev == nil {
		l.first = j.next
		l.handler.turns.Remove(&l.turn)
	} else {
		j.prev.next = j.next
	}
	if j.next == nil {
		l.last = j.prev
	} else {
		j.next.prev = j.prev
	}
	j.prev, j.next = nil, nil
}

// advance fetches the line's first job, and gives the line a turn once that could run.
func (e *endpoint) advance(l *line) {
	for l.first != nil && l.first.state == queued {
		e.fetch(l.first)
	}
	if l.first != nil && l.first.state == fetched && l.unsentBytes < maxUnsentBytes {
		l.handler.turns.Push(&l.turn, l)
	}
}

// fetch receives a job's data. A fetch is never abandoned: that would put the message back, and
// the reader would take it for a new call.
func (e *endpoint) fetch(j *job) {
	j.state = fetching
	var recv sennit.Request
	if j.message.Len <= promptBytes {
		recv = j.startFetch()
		if _, done, err := recv.Test(); done {
			e.endFetch(j, err)
			return
		}
	}
	go e.awaitFetch(j, recv)
}

func (j *job) startFetch() sennit.Request {
	j.request = make([]byte, j.message.Len)
	return j.message.StartRecv(j.request)
}

// awaitFetch runs without the lock. recv is zero if the fetch has not begun.
func (e *endpoint) awaitFetch(j *job, recv sennit.Request) {
	if recv == (sennit.Request{}) {
		recv = j.startFetch()
	}
	_, err := recv.Wait(context.Background())
	e.mu.Lock()
	defer e.mu.Unlock()
	e.endFetch(j, err)
	e.pump(j.line)
}

func (e *endpoint) endFetch(j *job, err error) {
	j.state = fetched
	if err != nil { // its sender withdrew it, or has gone
		j.stopped = statusCanceled
	}
	if j.stopped != statusOK {
		e.stop(j, j.stopped, nil)
	}
}

// next takes a job that can start now, if there is one.
func (e *endpoint) next(h *handler) *job {
	if h.running == h.limit || h.turns.Empty() {
		return nil
	}
	l := h.turns.Front()
	j := l.first
	l.remove(j)
	h.running++
	j.state = running
	j.ctx, j.cancel = context.WithCancelCause(l.caller.ctx)
	e.advance(l)
	return j
}

// pump starts whatever a change to l has made possible.
func (e *endpoint) pump(l *line) {
	e.advance(l)
	for j := e.next(l.handler); j != nil; j = e.next(l.handler) {
		go e.run(j)
	}
}

// stop refuses a job that has not started, and cancels one that has. Pump its line afterwards.
func (e *endpoint) stop(j *job, why status, cause error) {
	switch j.state {
	case queued, fetched:
		j.message.Discard()
		j.line.remove(j)
		if !j.abandoned {
			e.note(j.line.caller, kindReply|j.id, why.bytes())
		}
		e.retire(j)
	case fetching:
		j.stopped = why
	case running:
		j.cancel(cause)
	case answering: // its send ends with the peer, or when the caller discards the reply
	}
}

// retire forgets a job, after whatever answer it gets.
func (e *endpoint) retire(j *job) {
	l, c := j.line, j.line.caller
	if j.abandoned {
		e.note(c, kindSettled|j.id, nil)
	}
	if c.jobs[j.id] == j { // see admit
		shrink.Delete(&c.jobs, j.id, &c.jobsPeak)
	}
	c.held--
	if l.jobs--; l.jobs == 0 {
		delete(c.lines, l.handler)
		c.spare = l
	}
	l.handler.server.jobs.remove()
	e.forget(c)
}
