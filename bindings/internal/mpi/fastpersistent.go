//go:build cgo && linux

package mpi

import (
	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/bindings/internal/mpi/fast"
)

// A persistent request that C knows is a stored call of MPI_Isend or MPI_Irecv. It is never active itself: while
// the call's request lasts, its handle stands for that.

var _ = [1]int{}[fast.GoRequests-handle(requestKind)<<numberBits] // C and Go agree on the kind

// store shows C a new persistent request, unless another has its place.
func (r *request) store(h, dtype handle) {
	if !knownToC(dtype) || r.rank == procNull || r.data.onGPU() {
		return
	}
	fastPath.mu.Lock()
	defer fastPath.mu.Unlock()
	p := &fastPath.Stored[h%fast.MostStored]
	if p.Handle.Load() != 0 {
		return
	}
	call := &p.Call
	call.Sends, call.Tag, call.Ignore = r.mode != receiving, uint64(r.tag), 0
	if r.tag == anyTag {
		call.Tag, call.Ignore = 0, uint64(sennit.AnyTag)
	}
	call.Key, call.Buffer, call.Bytes = r.comm.key(r.rank), uintptr(pointerTo(r.data.view().bytes)), uint64(r.data.bytes)
	p.Current, p.Type = uintptr(requestNull), uintptr(dtype)
	p.CommFreed.Store(0)
	p.Handle.Store(uint64(h))
	r.comm.hasStored = true
}

// storedAt gives nil unless h is the handle of a stored call.
func storedAt(h handle) *fast.Stored {
	if p := &fastPath.Stored[h%fast.MostStored]; h.kind() == requestKind && p.Handle.Load() == uint64(h) {
		return p
	}
	return nil
}

// standsFor gives the handle of the request that h stands for, which is h itself unless that is a stored call under way.
func standsFor(h *handle) *handle {
	if p := storedAt(*h); p != nil && handle(p.Current) != requestNull {
		return (*handle)(&p.Current)
	}
	return h
}

// startPersistent is for one that is inactive.
func (r *request) startPersistent(h handle) {
	switch p := storedAt(h); {
	case p == nil:
		r.start()
	case p.CommFreed.Load() != 0:
		r.comm.newRequest(r.transfer).post((*handle)(&p.Current))
	default:
		r.comm.post(r.transfer, handle(p.Type), (*handle)(&p.Current))
	}
}

// unstore is for a request whose handle is being freed. A call under way goes on.
func unstore(h handle) {
	if p := storedAt(h); p != nil {
		defer p.Handle.Store(0)
		if handle(p.Current) != requestNull {
			RequestFree((*handle)(&p.Current))
		}
	}
}

// leaveStoredCalls keeps the communicator's handle, which is being freed, out of later starts. It needs fastPath.mu.
func (c *comm) leaveStoredCalls() {
	for i := 0; c.hasStored && i < fast.MostStored; i++ {
		if p := &fastPath.Stored[i]; handle(p.Call.Key>>32) == c.handle {
			p.CommFreed.Store(1)
		}
	}
}
