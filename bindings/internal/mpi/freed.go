//go:build cgo && linux

package mpi

import (
	"sync"

	"github.com/sennit-go/sennit"
)

// freedRequests are under way, though the program has freed their handles. One goroutine completes
// them all, and nobody is left to hear of a failure.
type freedRequests struct {
	sends, receives sync.WaitGroup

	mu      sync.Mutex
	queue   *sennit.Queue
	pending map[uint64]*request // by token; nil while there is no goroutine
	last    uint64
}

func (f *freedRequests) groupOf(r *request) *sync.WaitGroup {
	if r.mode == receiving {
		return &f.receives
	}
	return &f.sends
}

// add takes over the request, unless it fails.
func (f *freedRequests) add(r *request) (err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.queue == nil {
		if f.queue, err = r.comm.group.Node().NewQueue(); err != nil {
			return err
		}
	}
	f.last++
	if err := f.queue.Add(r.operation, f.last); err != nil {
		return err
	}
	if f.pending == nil {
		f.pending = map[uint64]*request{}
		go f.complete()
	}
	f.pending[f.last] = r
	f.groupOf(r).Add(1)
	return nil
}

func (f *freedRequests) complete() {
	var results [64]sennit.Completion
	for more := true; more; {
		n, _ := f.queue.Wait(forever, results[:]) // the queue is never closed
		for _, result := range results[:n] {
			var r *request
			r, more = f.take(result.Token)
			group := f.groupOf(r)
			r.unpack(result.Info, result.Err)
			r.free()
			group.Done()
		}
	}
}

func (f *freedRequests) take(token uint64) (r *request, more bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	r = f.pending[token]
	if delete(f.pending, token); len(f.pending) == 0 {
		f.pending = nil
	}
	return r, f.pending != nil
}
