//go:build cgo && linux

package mpi

import (
	"context"
	"sync"

	"github.com/sennit-go/sennit/internal/base/sys/fpmode"
)

// A collective is one whose arguments have been checked.
type collective struct {
	comm  *comm
	steps func() error
}

// run does the collective now, after any that were started before it.
func (k collective) run() {
	k.comm.queue.drain()
	must(k.steps())
}

// launch starts the collective, and gives it a request.
func (k collective) launch(result *handle) {
	need(result)
	r := k.comm.newRequest(transfer{})
	r.state, r.task = underWay, k.comm.queue.add(k)
	*result = requests.add(r)
}

type task struct {
	collective
	mode    fpmode.Mode     // of the thread that started it, at that time
	running context.Context // ends after failure is set
	end     context.CancelFunc
	failure *failure
}

func (t *task) run() {
	defer t.end()
	defer func() {
		if value := recover(); value != nil {
			t.failure = recovered(value)
			t.failure.comm = t.comm
		}
	}()
	t.mode.Run(func() { must(t.steps()) })
}

// A queue does a communicator's non-blocking collectives, in order and one at a time, as package job
// requires. A goroutine works on it, so they go on while the program computes. A thread that comes
// to wait before that goroutine has begun does the work itself, which saves two hand-overs.
type queue struct {
	last *task // MPI lets one thread at a time call a communicator's collectives

	turn sync.Mutex // held while a task runs

	mu      sync.Mutex
	waiting []*task
	staffed bool // the goroutine exists
}

func (q *queue) add(k collective) *task {
	t := &task{collective: k, mode: fpmode.Current()}
	t.running, t.end = context.WithCancel(forever)
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.last, q.waiting = t, append(q.waiting, t); !q.staffed {
		q.staffed = true
		go q.work()
	}
	return t
}

func (q *queue) work() {
	q.turn.Lock()
	defer q.turn.Unlock()
	for t := q.next(true); t != nil; t = q.next(true) {
		t.run()
	}
}

// next needs q.turn. It gives nil if nothing waits, and the goroutine must then end.
func (q *queue) next(forGoroutine bool) (t *task) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) > 0 {
		t, q.waiting[0], q.waiting = q.waiting[0], nil, q.waiting[1:]
	} else if forGoroutine {
		q.staffed = false
	}
	return t
}

func (q *queue) await(t *task) {
	if q.turn.TryLock() {
		for t.running.Err() == nil {
			q.next(false).run()
		}
		q.turn.Unlock()
	}
	<-t.running.Done()
}

// drain waits for all that have been started.
func (q *queue) drain() {
	if t := q.last; t != nil {
		q.await(t)
		q.last = nil
	}
}
