//go:build cgo && linux

package mpi

import (
	"sync"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/bindings/internal/completion"
)

// freedRequests are active, though the program has freed their handles. They complete in the
// background, and nobody is left to hear of a failure.
type freedRequests struct {
	sends, receives sync.WaitGroup

	mu         sync.Mutex
	dispatcher *completion.Dispatcher // made for the first request
}

// add takes over the request, unless it fails.
func (f *freedRequests) add(r *request) (err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.dispatcher == nil {
		if f.dispatcher, err = completion.New(r.comm.group.Node()); err != nil {
			return err
		}
	}
	pending := &f.sends
	if r.mode == receiving {
		pending = &f.receives
	}
	pending.Add(1)
	err = f.dispatcher.Add(r.operation, func(got sennit.Info, err error) {
		r.unpack(got, err)
		r.free()
		pending.Done()
	})
	if err != nil {
		pending.Done()
	}
	return err
}
