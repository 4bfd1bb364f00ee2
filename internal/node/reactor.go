package node

import (
	"sync"

	"github.com/sennit-go/sennit/internal/errs"
	"github.com/sennit-go/sennit/internal/proto"
	"github.com/sennit-go/sennit/internal/settings"
)

// A Reactor runs callbacks for a node whose callers are event loops in another language. A loop that polls runs them on
// its own thread, which spares each message two wake-ups. Otherwise a goroutine does. They run one at a time, in order,
// with no lock held, and must not wait.
type Reactor struct {
	// Progress is the node's setting. It is for the loops to follow, as the node itself never spins.
	Progress settings.Progress

	node    *Node
	mu      sync.Mutex // taken last
	due     []func()
	spare   []func()
	running bool // somebody is bound to run what is due
}

// NewForLoops starts a node that has a reactor.
func NewForLoops(c Config) (*Node, error) { return start(c, Options{}, new(Reactor)) }

// Reactor gives nil unless the node is from NewForLoops.
func (n *Node) Reactor() *Reactor { return n.reactor }

// A reaction waits for one operation.
type reaction struct {
	reactor *Reactor
	op      *proto.Op
	done    func(Info, error)
	info    Info
	err     error
}

func (a *reaction) Fire() {
	a.info, a.err = a.reactor.node.collect(a.op)
	a.reactor.Soon(a.run)
}

func (a *reaction) run()                  { a.done(a.info, a.err) }
func (a *reaction) result() (Info, error) { return a.info, a.err }

// Add has done called once with the result of one of the node's requests, even if that is abandoned.
func (r *Reactor) Add(request Request, done func(Info, error)) {
	n, a := r.node, &reaction{reactor: r, op: request.op, done: done, err: errs.ErrSpent}
	n.lock.Enter()
	defer n.lock.FlushAndLeave()
	switch {
	case request.node != n || request.check() != nil:
		r.Soon(a.run)
	case request.op.Done():
		a.Fire()
	default:
		n.core.Attach(request.op, a)
	}
}

// Soon queues a callback. The caller may hold any lock.
func (r *Reactor) Soon(callback func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.due = append(r.due, callback); !r.running {
		r.running = true
		go r.runAll()
	}
}

// runDue is for whoever has set running. It reports whether there were any callbacks, and otherwise clears that.
func (r *Reactor) runDue() bool {
	r.mu.Lock()
	due := r.due
	if r.running = len(due) > 0; r.running {
		r.due, r.spare = r.spare[:0], due
	}
	r.mu.Unlock()
	for i, callback := range due {
		due[i] = nil
		callback()
	}
	return len(due) > 0
}

func (r *Reactor) runAll() {
	for r.runDue() {
	}
}

// Look gives the links one turn, and runs the callbacks that this makes due. It reports whether anything has
// happened. The links then wake nobody, so the caller must soon look again, or rest.
func (r *Reactor) Look() (moved bool) {
	const mostRounds = 64 // a busy peer must not keep the loop
	r.mu.Lock()
	ours := !r.running
	r.running = true
	r.mu.Unlock()
	n := r.node
	n.lock.Enter()
	moved = n.engine.Look()
	n.lock.FlushAndLeave()
	for rounds := 0; ours && r.runDue(); rounds++ {
		if moved = true; rounds == mostRounds {
			go r.runAll()
			break
		}
	}
	return moved
}

// Rest leaves the links to the background.
func (r *Reactor) Rest() {
	r.node.lock.Lock()
	defer r.node.lock.Unlock()
	r.node.engine.Rest()
}
