package job

import (
	"context"
	"sync"
)

// A guard is a caller's context that also ends when a group is revoked. It serves one goroutine,
// and is only ever given to package sennit, which asks for Done just before it sleeps. So a call
// that does not sleep allocates nothing.
type guard struct {
	context.Context
	group   *Group
	done    <-chan struct{}
	release func()
}

var guards = sync.Pool{New: func() any { return new(guard) }}

func (g *Group) guard(ctx context.Context) *guard {
	c := guards.Get().(*guard)
	c.Context, c.group = ctx, g
	return c
}

func (c *guard) Err() error {
	if failure := c.group.failure.Load(); failure != nil {
		return *failure
	}
	return c.Context.Err()
}

func (c *guard) Done() <-chan struct{} {
	if c.done != nil {
		return c.done
	}
	if c.done = c.group.usable.Done(); c.Context.Done() != nil {
		either, cancel := context.WithCancel(c.Context)
		unwatch := context.AfterFunc(c.group.usable, cancel)
		c.done, c.release = either.Done(), func() {
			unwatch()
			cancel()
		}
	}
	return c.done
}

func (c *guard) reset() {
	if c.release != nil {
		c.release()
	}
	c.Context, c.done, c.release = nil, nil, nil
}

func (c *guard) free() {
	c.reset()
	c.group = nil
	guards.Put(c)
}
