//go:build cgo && linux

package mpi

import (
	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/bindings/internal/mpi/fast"
	"github.com/sennit-go/sennit/internal/lease"
)

// A request that C can wait for has no request object until a call in Go needs one. Its handle stays the same.

// hasPlace reports whether the handle is of a request in the lease's table.
func (h handle) hasPlace() bool { return h-fast.Requests < 1<<lease.IDBits }

func (h handle) isOfC() bool { return h-fast.Requests <= fast.NoSource-fast.Requests }

// requestOf fails for a bad handle.
func requestOf(h handle) *request {
	if h = *standsFor(&h); !h.isOfC() {
		return requests.get(h)
	}
	w := running()
	switch h {
	case fast.NoSource:
		return succeeded(procNullOutcome)
	case fast.Sent:
		return succeeded(emptyOutcome)
	}
	f, id := &fastPath, uint32(h-fast.Requests)
	f.mu.Lock()
	defer f.mu.Unlock()
	r, state := f.Lease.Find(id)
	if state == lease.Posted || state == lease.InGo {
		if f.takenOver[id%lease.MostRequests] != nil || takeOver(id, w.find(handle(r.Key>>32))) {
			return f.takenOver[id%lease.MostRequests]
		}
		r, state = f.Lease.Find(id) // another thread has completed it
	}
	if state != lease.Done {
		return requests.check(h, nil)
	} else if r.Sends {
		return succeeded(emptyOutcome)
	}
	return succeeded(outcome{source: int32(r.Key), tag: int32(r.Tag), bytes: int(r.Bytes)})
}

// succeeded gives a copy of a request that is done, which need not be freed.
func succeeded(o outcome) *request {
	return &request{comm: fastPath.self, copied: true, state: completed, outcome: o}
}

// takeOver makes the object for a request on c that is not done. It needs fastPath.mu.
func takeOver(id uint32, c *comm) bool {
	operation, taken := fastPath.guest.TakeOver(id)
	if !taken {
		return false
	}
	place, _ := fastPath.Lease.Find(id)
	t := transfer{receiving, buffer{bytes: int(place.Bytes)}, int32(place.Key), int32(place.Tag)}
	if place.Sends {
		t.mode = standard
	} else if place.Ignore != 0 {
		t.tag = anyTag
	}
	r := c.newRequest(t)
	r.operation, r.state, fastPath.takenOver[id%lease.MostRequests] = sennit.Request(operation), active, r
	return true
}

// freeHandle takes one that requestOf has been given.
func freeHandle(h *handle) {
	if h = standsFor(h); !h.isOfC() {
		requests.remove(*h)
	} else if f, id := &fastPath, uint32(*h-fast.Requests); h.hasPlace() {
		f.mu.Lock()
		defer f.mu.Unlock()
		place, state := f.Lease.Find(id)
		if state == lease.Free {
			requests.check(*h, nil)
		}
		f.takenOver[id%lease.MostRequests] = nil
		place.Release()
	}
	*h = requestNull
}
