package coll

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/sennit-go/sennit/internal/base/await"
	"github.com/sennit-go/sennit/internal/base/device"
	"github.com/sennit-go/sennit/internal/base/sys/fpmode"
	"github.com/sennit-go/sennit/internal/job/reduce"
)

// A Started is a collective that runs on a goroutine of its own, once those started before it have ended.
type Started struct {
	team *Team
	done chan struct{}
	err  error
}

// A backlog has a team's started collectives.
type backlog struct {
	last    atomic.Pointer[Started] // nil once all have ended
	failure atomic.Pointer[Started] // the first to fail
	told    atomic.Bool             // some call has given the program a collective's error
}

var errAbandoned = errors.New("it abandoned a collective")

// Start is [Run] that does not wait.
func Start[T reduce.Number](t *Team, a Args, send, recv []T) *Started {
	a.started, a.SendCounts, a.RecvCounts = true, slices.Clone(a.SendCounts), slices.Clone(a.RecvCounts)
	a.fence = device.FenceOf(reduce.Bytes(send), reduce.Bytes(recv))
	c, mode := &Started{team: t, done: make(chan struct{})}, fpmode.Current()
	before := t.backlog.last.Swap(c)
	go func() {
		if before != nil {
			<-before.done
		}
		mode.Run(func() { c.err = Run(context.Background(), t, a, send, recv) })
		if c.err != nil {
			t.backlog.failure.CompareAndSwap(nil, c)
		}
		t.backlog.last.CompareAndSwap(c, nil)
		close(c.done)
	}()
	return c
}

// Wait gives the collective's result, or else the context's error, and then leaves it under way.
func (c *Started) Wait(ctx context.Context) error {
	if !c.endsBefore(ctx) {
		return ctx.Err()
	}
	return c.result()
}

// Test gives the collective's result if it has ended.
func (c *Started) Test() (done bool, err error) {
	if !c.ended() {
		runtime.Gosched() // a caller that only tests may have the only processor
	}
	if !c.ended() {
		return false, nil
	}
	return true, c.result()
}

// Abandon gives the collective's result if it has ended. Otherwise it revokes the group, and gives that error.
func (c *Started) Abandon() error {
	if c.ended() {
		return c.result()
	}
	err := c.team.config.Group.Fail(context.Background(), -1, errAbandoned)
	<-c.done
	c.team.backlog.told.Store(true)
	return err
}

func (c *Started) ended() bool {
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}

func (c *Started) endsBefore(ctx context.Context) bool {
	if !c.ended() {
		await.Receive(ctx, c.done, nil)
	}
	return c.ended()
}

func (c *Started) result() error {
	if c.err != nil {
		c.team.backlog.told.Store(true)
	}
	return c.err
}

// awaitStarted returns when the started collectives have ended. If ctx ends first, it revokes the group to end them.
func (t *Team) awaitStarted(ctx context.Context) error {
	last := t.backlog.last.Load()
	if last == nil || last.endsBefore(ctx) {
		return nil
	}
	err := t.config.Group.Fail(ctx, -1, ctx.Err())
	<-last.done
	t.backlog.told.Store(true)
	return err
}

// Settle is for a rank that leaves the group. It waits for the started collectives, and gives the
// first of their errors, unless the program has had one.
func (t *Team) Settle(ctx context.Context) error {
	if err := t.awaitStarted(ctx); err != nil {
		return err
	}
	if failed := t.backlog.failure.Load(); failed != nil && !t.backlog.told.Swap(true) {
		return failed.err
	}
	return nil
}
