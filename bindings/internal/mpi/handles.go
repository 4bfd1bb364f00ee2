//go:build cgo && linux

package mpi

import "sync"

// A table gives handles to the objects of one kind. A handle holds the kind, a slot, and how often
// that slot has been used, so one that is stale, made up or of another kind is found out.
//
//	63      40     32      0
//	| use   | kind | slot  |
type table[T any] struct {
	kind  handle
	noun  string
	class int32 // of the error for a bad handle

	mu    sync.Mutex
	slots []slot[T]
	free  []uint32
	fresh handle // the first use of a new slot
}

type slot[T any] struct {
	handle handle
	object *T // nil while the slot is free
}

const (
	firstMadeHandle = 1 << 32 // the predefined ones are below it
	nextUse         = 1 << 40
)

// A table with more slots than this gives them up when all are free.
const maxIdleSlots = 1 << 16

var (
	comms    = table[comm]{kind: 1, noun: "communicator", class: errComm}
	groups   = table[group]{kind: 2, noun: "group", class: errGroup}
	types    = table[typeObject]{kind: 3, noun: "datatype", class: errType}
	userOps  = table[userOp]{kind: 4, noun: "operation", class: errOp}
	requests = table[request]{kind: 5, noun: "request", class: errRequest}
	messages = table[message]{kind: 6, noun: "message", class: errRequest}
	infos    = table[info]{kind: 7, noun: "info object", class: errInfo}
	handlers = table[handler]{kind: 8, noun: "error handler", class: errHandler}
)

func (t *table[T]) add(object *T) handle {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.free) == 0 {
		t.free = append(t.free, uint32(len(t.slots)))
		t.slots = append(t.slots, slot[T]{handle: t.fresh | t.kind<<32 | handle(len(t.slots))})
	}
	s := &t.slots[t.free[len(t.free)-1]]
	t.free, s.object = t.free[:len(t.free)-1], object
	return s.handle
}

// find gives nil for a bad handle.
func (t *table[T]) find(h handle) (object *T) {
	t.mu.Lock()
	if i := int(uint32(h)); i < len(t.slots) && t.slots[i].handle == h {
		object = t.slots[i].object
	}
	t.mu.Unlock()
	return object
}

func (t *table[T]) get(h handle) *T { return t.check(h, t.find(h)) }

func (t *table[T]) remove(h handle) (object *T) {
	t.mu.Lock()
	if i := int(uint32(h)); i < len(t.slots) && t.slots[i].handle == h && t.slots[i].object != nil {
		object, t.slots[i], t.free = t.slots[i].object, slot[T]{handle: h + nextUse}, append(t.free, uint32(i))
		if len(t.free) > maxIdleSlots && len(t.free) == len(t.slots) {
			t.dropSlots()
		}
	}
	t.mu.Unlock()
	return t.check(h, object)
}

// dropSlots leaves every old handle stale.
func (t *table[T]) dropSlots() {
	for _, s := range t.slots {
		t.fresh = max(t.fresh, s.handle&^(nextUse-1))
	}
	t.slots, t.free = nil, nil
}

func (t *table[T]) check(h handle, object *T) *T {
	if object == nil {
		fail(t.class, "%#x is no %s that this call accepts: it is null, freed, predefined or of another kind", uintptr(h), t.noun)
	}
	return object
}
