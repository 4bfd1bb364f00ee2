//go:build cgo

package python

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/sennit-go/sennit/cuda"
	"github.com/sennit-go/sennit/internal/base/await"
)

// A command is one call from Python. Its buffers are Python's, and are ours until the reply.
type command struct {
	port      *port   // or nil if no event loop waits for the reply
	caller    *caller // or nil if no thread does
	token     uint64
	target    any
	timeout   time.Duration // or 0 for none
	args      [mostWords]uint64
	buffers   [][]byte
	spans     []span         // that describe those, during the call
	wrapped   []*cuda.Memory // those of the buffers that are on a GPU
	operation *operation     // once it has begun one
	detached  bool           // its operation cannot be cancelled, so it goes on when its event loop closes, and at exit
	kept      bool           // something may refer to it after the call

	fewBuffers [4][]byte
	fewItems   [3]item
}

// on makes a command of a method, whose receiver is the command's target.
func on[T any](method func(T, *command) reply) func(*command) reply {
	return func(c *command) reply {
		target, ok := c.target.(T)
		if !ok {
			return failed(fmt.Errorf("the handle is of a %T, not a %T", c.target, target))
		}
		return method(target, c)
	}
}

// do is on for a method that takes nothing, gives nothing and does not wait.
func do[T any](method func(T)) func(*command) reply {
	return on(func(target T, _ *command) reply {
		method(target)
		return reply{}
	})
}

// waitFor is on for a method that waits, and gives only an error.
func waitFor[T any](method func(T, context.Context) error) func(*command) reply {
	return on(func(target T, c *command) reply {
		return c.spawn(func(ctx context.Context) reply { return failed(method(target, ctx)) })
	})
}

// run gives the command's reply, if that has come by the time that its caller must go on.
func (c *command) run(row *row) reply {
	if c.port != nil && exiting.Load() {
		c.unwrap()
		return later
	}
	r, o := row.run(c), c.operation
	switch {
	case !r.later || o == nil:
		return r
	case c.caller != nil:
		if _, done := await.Receive(c.caller, o.done, nil); !done {
			o.cancel()
			<-o.done
		}
		return o.reply
	case c.port != nil:
		return c.port.leave(o)
	}
	return later
}

// here gives the context for work that waits on the calling thread. That is for short work, as a goroutine would cost it two wake-ups.
func (c *command) here() context.Context {
	if c.timeout > 0 {
		c.caller.deadline = time.Now().Add(c.timeout)
	}
	return c.caller
}

func (c *command) int(i int) int   { return int(c.args[i]) }
func (c *command) bool(i int) bool { return c.args[i] != 0 }

// settings decodes the first buffer, whose keys must all name fields of the struct.
func (c *command) settings(into any) error {
	decoder := json.NewDecoder(bytes.NewReader(c.buffers[0]))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return invalid{err}
	}
	return nil
}

// spawn runs work on a goroutine, as the command's operation.
func (c *command) spawn(work func(context.Context) reply) reply {
	ctx, cancel := c.context()
	o := c.begin(cancel)
	go func() {
		defer cancel()
		o.finish(work(ctx))
	}()
	return later
}

func (c *command) context() (context.Context, context.CancelFunc) {
	if c.timeout > 0 {
		return context.WithTimeout(context.Background(), c.timeout)
	}
	return context.WithCancel(context.Background())
}
