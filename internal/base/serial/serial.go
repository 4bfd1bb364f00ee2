// Package serial runs functions in the background and in order, for a caller that must never wait for
// a slow reader of what they write.
package serial

import "sync"

// A Queue runs one function at a time. The zero Queue is empty, and an empty one has no goroutine.
type Queue struct {
	mu   sync.Mutex
	last chan struct{} // closed when the latest function has returned
}

// Go runs f after all the functions that were queued before it. It returns at once, with a channel that
// is closed when f has returned.
func (q *Queue) Go(f func()) <-chan struct{} {
	q.mu.Lock()
	defer q.mu.Unlock()
	before, done := q.last, make(chan struct{})
	q.last = done
	go func() {
		defer close(done)
		if before != nil {
			<-before
		}
		f()
	}()
	return done
}
