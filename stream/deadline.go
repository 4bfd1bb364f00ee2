package stream

import (
	"context"
	"sync"
	"time"
)

// A deadline is a context whose time can be moved, also for the calls that are using it.
type deadline struct {
	mu     sync.Mutex
	ctx    context.Context
	expire context.CancelFunc
	timer  *time.Timer
	sets   uint64 // so that a timer which was stopped too late does nothing
}

func (d *deadline) context() context.Context {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.ctx
}

func (d *deadline) set(t time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.sets++
	if d.timer != nil {
		d.timer.Stop()
		d.timer = nil
	}
	if d.ctx == nil || d.ctx.Err() != nil {
		d.ctx, d.expire = context.WithCancel(context.Background())
	}
	if t.IsZero() {
		return
	}
	left, set := time.Until(t), d.sets
	if left <= 0 {
		d.expire()
		return
	}
	d.timer = time.AfterFunc(left, func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		if d.sets == set {
			d.expire()
		}
	})
}
