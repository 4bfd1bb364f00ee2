package call

import (
	"context"
	"sync"
)

// inFlight counts unfinished work, for those who wait until there is none. Its owner's lock guards it.
type inFlight struct {
	count int
	idle  chan struct{} // nil unless somebody waits
}

func (f *inFlight) add() { f.count++ }

func (f *inFlight) remove() {
	f.count--
	if f.count == 0 && f.idle != nil {
		close(f.idle)
		f.idle = nil
	}
}

// wait returns once the count has been zero, and releases the owner's lock meanwhile.
func (f *inFlight) wait(ctx context.Context, mu *sync.Mutex) error {
	if f.count == 0 {
		return nil
	}
	if f.idle == nil {
		f.idle = make(chan struct{})
	}
	idle := f.idle
	mu.Unlock()
	defer mu.Lock()
	select {
	case <-idle:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
