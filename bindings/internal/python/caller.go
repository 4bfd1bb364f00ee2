//go:build cgo

package python

/*
#include <pthread.h>

#include "call.h"

static bool run_handlers(struct sennit_call *call) { return call->run_handlers(call); }
static uintptr_t this_thread(void) { return (uintptr_t)pthread_self(); }
*/
import "C"

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sennit-go/sennit/internal/base/await"
	"github.com/sennit-go/sennit/internal/base/sys"
)

// A caller is a thread of Python's that waits in Go, and the context of its call. That ends with the call's time, when a
// signal handler raises, or at exit. Most calls never sleep, and so never need more of it than Err.
type caller struct {
	call     *C.struct_sennit_call // or nil, unless it is the main thread's
	deadline time.Time             // or zero
	asleep   atomic.Pointer[sleeper]
	nudges   int
}

// A sleeper is the rest of a caller's context.
type sleeper struct {
	context.Context
	cancel context.CancelFunc
	ended  chan struct{} // closed when the call is over
}

// sleepers are for exit to end.
var sleepers set[*sleeper]

// over is the sleeper of every call that has ended without one.
var over = &sleeper{Context: expired}

func (c *caller) sleeper() *sleeper {
	if s := c.asleep.Load(); s != nil {
		return s
	}
	s := &sleeper{ended: make(chan struct{})}
	if c.deadline.IsZero() {
		s.Context, s.cancel = context.WithCancel(context.Background())
	} else {
		s.Context, s.cancel = context.WithDeadline(context.Background(), c.deadline)
	}
	if sleepers.add(s); exiting.Load() {
		s.cancel()
	}
	if !c.asleep.CompareAndSwap(nil, s) {
		s.end()
	}
	return c.asleep.Load()
}

func (s *sleeper) end() {
	s.cancel()
	sleepers.remove(s)
	close(s.ended)
}

func (c *caller) end() {
	if !c.asleep.CompareAndSwap(nil, over) {
		c.asleep.Load().end()
	}
}

func (c *caller) Deadline() (time.Time, bool) { return c.deadline, !c.deadline.IsZero() }
func (c *caller) Done() <-chan struct{}       { return c.sleeper().Done() }

func (c *caller) Err() error {
	if c.asleep.Load() == nil && !exiting.Load() && (c.deadline.IsZero() || time.Until(c.deadline) > 0) {
		return nil
	}
	return c.sleeper().Err()
}

func (c *caller) Value(key any) any {
	if key != (await.Key{}) {
		return c.sleeper().Value(key)
	} else if c.call != nil {
		return c
	}
	return nil
}

// Only the main thread runs Python's signal handlers, and no signal ends a sleep in Go. So a call of that thread's which
// lasts for two nudges goes on sleeping in poll, which a signal does end. An idle thread thus wakes for nothing.
const nudgeTime = 20 * time.Millisecond

var (
	mainThread uintptr // set before any call
	nudge      = make(chan struct{}, 1)
	nudgeSet   atomic.Bool
	nudgeTimer = sync.OnceValue(func() *time.Timer {
		return time.AfterFunc(nudgeTime, func() {
			nudgeSet.Store(false)
			select {
			case nudge <- struct{}{}:
			default:
			}
		})
	})
)

// isHere is false for another goroutine that has been given the context.
func (c *caller) isHere() bool {
	return uintptr(C.this_thread()) == mainThread && c.asleep.Load() != over
}

func (c *caller) Serve() {
	if c.isHere() {
		c.interrupted()
	}
}

// interrupted runs the handlers, and ends the context if one has raised.
func (c *caller) interrupted() bool {
	raised := bool(C.run_handlers(c.call))
	if raised {
		c.sleeper().cancel()
	}
	return raised
}

func (c *caller) Nudge() <-chan struct{} {
	if !c.isHere() {
		return nil
	}
	if !nudgeSet.Swap(true) {
		nudgeTimer().Reset(nudgeTime)
	}
	return nudge
}

func (c *caller) IsLong() bool {
	c.nudges++
	return c.nudges > 1
}

func (c *caller) Attend(wait func()) {
	flag, err := sys.NewFlag()
	watched, limit := []unix.PollFd{{Fd: -1, Events: unix.POLLIN}}, int(nudgeTime.Milliseconds()) // with no descriptor to spare
	if err == nil {
		defer flag.Close()
		watched[0].Fd, limit = int32(flag.FD()), -1
	}
	var finished atomic.Bool
	var waiting sync.WaitGroup
	defer waiting.Wait()
	waiting.Go(func() {
		wait()
		if finished.Store(true); flag != nil {
			flag.Raise()
		}
	})
	for c.nudges = 0; !finished.Load() && !c.interrupted(); {
		_, _ = unix.Poll(watched, limit) // it fails at a signal
	}
}
