//go:build cgo && linux

package mpi

import (
	"sync"

	"github.com/sennit-go/sennit/bindings/internal/mpi/gpumem"
	"github.com/sennit-go/sennit/bindings/internal/mpi/shortcut"
	"github.com/sennit-go/sennit/internal/base/sys/fpmode"
)

// steps are what a collective does once its arguments have been checked. The common ones are structs, so that
// a blocking call allocates nothing.
type steps interface{ run(*track) error }

type stepsFunc func(*track) error

func (f stepsFunc) run(t *track) error { return f(t) }

// perform does a collective. For a blocking call, the steps run now, after any that were started before.
func perform[S steps](c *comm, how form, s S) {
	if how.request != nil {
		c.submit(how, &collective{steps: s})
		return
	}
	c.queue.drain()
	c.settle(runSteps(c.track(), s))
	c.offerShortcut()
}

// perform is for a call that has collectives of its own in c's groups. It has no persistent form.
func (c *comm) perform(how form, steps func() error) {
	if how.request != nil {
		c.submit(how, &collective{steps: stepsFunc(func(*track) error { return steps() })})
		return
	}
	c.queue.drain()
	c.settle(steps())
}

// settle raises a collective's error. The program's revocation goes before an earlier failure.
func (c *comm) settle(err error) {
	if err != nil {
		c.checkRevoked()
		must(err)
	}
}

// submit gives a non-blocking or persistent collective its request.
func (c *comm) submit(how form, a *collective) {
	if how.persistent {
		_, onlyMessages := a.steps.(neighbourhood)
		a.track, a.queue = c.newTrack(onlyMessages), new(queue)
	} else {
		a.track, a.queue = c.track(), &c.queue
		c.queue.shortcut.Direct = 0 // C must not overtake it
	}
	*how.request = c.newActivity(a, how.persistent)
}

// A collective is the activity of a non-blocking or persistent one.
type collective struct {
	round
	steps   steps
	reduced [2]pointer // the buffers of a reduction
	order   gpumem.Order
	release func() // if set, it is called once the request has gone
	track   *track
	queue   *queue
	mode    fpmode.Mode // the floating-point mode of the thread that started it
}

func (a *collective) start() {
	if a.mode = fpmode.Current(); gpumem.Possible() {
		a.order = gpumem.OrderOf(a.places())
	}
	a.begin()
	a.queue.add(a)
}

func (a *collective) run() {
	a.round.run(&a.track.comm.object, func() outcome {
		a.track.followComm()
		a.order.Run(func() { a.mode.Run(func() { a.track.comm.settle(runSteps(a.track, a.steps)) }) })
		return emptyOutcome
	})
}

func (a *collective) wait()   { a.queue.await(a) }
func (a *collective) cancel() { fail(errRequest, "a collective's request cannot be cancelled") }
func (a *collective) detach() {
	fail(errRequest, "a collective's request cannot be freed while it is active")
}

func (a *collective) free() *failure {
	if a.track.close(); a.release != nil {
		a.release()
	}
	return nil
}

// A queue does a track's collectives, in order and one at a time, as a team requires. A goroutine works
// on it, so they go on while the program computes. A thread that comes to wait before that goroutine has
// begun does the work itself, which saves two hand-overs.
//
// The order holds up no legal program: all ranks start a track's collectives in the same order, and any of
// them may wait for every rank to start it, and so to have started those before it.
type queue struct {
	// These need no lock, as MPI lets only one thread at a time call a communicator's collectives.
	last     *collective
	own      track // the communicator's
	tracks   int   // how many have been made for its persistent collectives
	shortcut shortcut.View

	turn sync.Mutex // held while a collective runs

	mu           sync.Mutex
	waiting      []*collective
	hasGoroutine bool
}

func (q *queue) add(a *collective) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.last, q.waiting = a, append(q.waiting, a)
	if !q.hasGoroutine {
		q.hasGoroutine = true
		go q.work()
	}
}

func (q *queue) work() {
	q.turn.Lock()
	defer q.turn.Unlock()
	for a := q.next(true); a != nil; a = q.next(true) {
		a.run()
	}
}

// next needs q.turn. It gives nil if nothing waits. If the goroutine was asking, it must then end.
func (q *queue) next(forGoroutine bool) (a *collective) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) > 0 {
		a, q.waiting[0], q.waiting = q.waiting[0], nil, q.waiting[1:]
	} else if forGoroutine {
		q.hasGoroutine = false
	}
	return a
}

// await returns once a has run. If no collective is running, the caller runs the queue up to a.
func (q *queue) await(a *collective) {
	if q.turn.TryLock() {
		for a.running.Err() == nil {
			q.next(false).run()
		}
		q.turn.Unlock()
	}
	<-a.running.Done()
}

// drain waits for all that have been started.
func (q *queue) drain() {
	if a := q.last; a != nil {
		q.await(a)
		q.last = nil
	}
}
