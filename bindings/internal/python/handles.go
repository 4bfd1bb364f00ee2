//go:build cgo

package python

import "sync"

// A table gives Python a number for each object that it holds. No number is used twice, and none is 0.
type table struct {
	mu      sync.Mutex
	objects map[uint64]any
	last    uint64
}

var handles = table{objects: map[uint64]any{}}

// A releaser has something to end once Python has dropped it. It does not wait.
type releaser interface{ release() }

func (t *table) add(object any) uint64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.last++
	t.objects[t.last] = object
	return t.last
}

func (t *table) get(handle uint64) any {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.objects[handle]
}

func (t *table) drop(handle uint64) {
	t.mu.Lock()
	object := t.objects[handle]
	delete(t.objects, handle)
	t.mu.Unlock()
	if r, ok := object.(releaser); ok {
		r.release()
	}
}

// A set holds the objects of one kind that exit must attend to.
type set[T comparable] struct{ members sync.Map }

func (s *set[T]) add(member T)    { s.members.Store(member, nil) }
func (s *set[T]) remove(member T) { s.members.Delete(member) }

func (s *set[T]) all(yield func(T) bool) {
	s.members.Range(func(member, _ any) bool { return yield(member.(T)) })
}
