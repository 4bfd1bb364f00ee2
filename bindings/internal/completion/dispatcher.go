// Package completion runs a callback for each request that completes, for the bindings, whose callers
// are not goroutines and so cannot wait in Go.
package completion

import (
	"context"
	"sync"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/node"
)

// A Callback takes a request's result. It holds up the other callbacks, so it must not wait.
type Callback func(sennit.Info, error)

// A Dispatcher keeps one node's pending requests in a [sennit.Queue]. One goroutine waits for them
// all, and exists only while there are any, so that an idle node never spins.
type Dispatcher struct {
	queue *sennit.Queue

	mu        sync.Mutex
	callbacks map[uint64]Callback // by token; nil while there is no goroutine
	lastToken uint64
}

// New makes a dispatcher for a node's requests. It holds no descriptor, and needs no closing.
func New(n *sennit.Node) *Dispatcher {
	return &Dispatcher{queue: (*sennit.Queue)((*node.Node)(n).NewWaitQueue())}
}

// Add has done called once with the request's result, even if the request is cancelled or abandoned.
func (d *Dispatcher) Add(request sennit.Request, done Callback) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.lastToken++
	if err := d.queue.Add(request, d.lastToken); err != nil { // it is spent, or of another node
		go done(sennit.Info{}, err)
		return
	}
	if d.callbacks == nil {
		d.callbacks = map[uint64]Callback{}
		go d.run()
	}
	d.callbacks[d.lastToken] = done
}

func (d *Dispatcher) run() {
	results := make([]sennit.Completion, 16)
	for d.goesOn() {
		count, _ := d.queue.Wait(context.Background(), results) // it cannot fail
		for _, result := range results[:count] {
			d.take(result.Token)(result.Info, result.Err)
		}
	}
}

// goesOn reports false if nothing is pending, and the goroutine must end.
func (d *Dispatcher) goesOn() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.callbacks) == 0 {
		d.callbacks = nil
	}
	return d.callbacks != nil
}

func (d *Dispatcher) take(token uint64) Callback {
	d.mu.Lock()
	defer d.mu.Unlock()
	done := d.callbacks[token]
	delete(d.callbacks, token)
	return done
}
