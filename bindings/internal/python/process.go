//go:build cgo

package python

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"

	"github.com/sennit-go/sennit/internal/base/device"
	"github.com/sennit-go/sennit/job"
)

// setEnvironment takes names and values, then the names to unset. Go copied the environment when the
// library was loaded, and sees none of Python's changes by itself.
func setEnvironment(c *command) reply {
	pairs := 2 * int(c.args[0])
	for i := 0; i < pairs; i += 2 {
		_ = os.Setenv(string(c.buffers[i]), string(c.buffers[i+1])) // a name that Go refuses is none of ours
	}
	for _, name := range c.buffers[pairs:] {
		_ = os.Unsetenv(string(name))
	}
	return reply{}
}

// Once exiting is set, no operation starts and no reply is sent. Daemon threads, which are about to
// be stopped, then see no failure to complain of.
var exiting atomic.Bool

// mute is separate from exit so that Python can hold its interpreter lock for it. No other call is then under way.
func mute(*command) reply {
	exiting.Store(true)
	return reply{}
}

func awaitQueuedArrays() {
	ctx, cancel := context.WithTimeout(context.Background(), lingerTime)
	defer cancel()
	for p := range ports.all {
		for _, o := range p.operations() {
			if o.detached && ctx.Err() == nil {
				_ = device.FenceOf(o.buffers...).Wait(ctx) // a failure is the write's too
			}
		}
	}
}

// exit cancels what waits, and then closes every node and leaves every job, within the call's time.
// That time starts when the GPU has made the data of the queued writes.
func exit(c *command) reply {
	awaitQueuedArrays()
	ctx, cancel := c.context()
	defer cancel()
	for p := range ports.all {
		for _, o := range p.operations() {
			if !o.detached {
				o.cancel()
				waitUntil(ctx, o.done)
			}
		}
	}
	for s := range sleepers.all {
		s.cancel()
		waitUntil(ctx, s.ended)
	}
	var closing sync.WaitGroup
	for n := range nodes.all {
		closing.Go(func() { _ = n.shutDown(ctx) })
	}
	for l := range jobs.all {
		closing.Go(func() {
			if err := l.newest.Load().Leave(ctx); errors.Is(err, job.ErrMismatch) { // the program's results may be wrong
				fmt.Fprintln(os.Stderr, "sennit: leaving the job at exit:", err)
			}
		})
	}
	closing.Wait()
	waitUntil(ctx, copies.idle()) // as the driver is about to shut down
	waitUntil(ctx, forceFrees())
	return reply{}
}
