//go:build cgo

package python

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/sennit-go/sennit/cuda"
)

// A command is one request from Python. Its buffers are Python's, and are ours until the reply.
type command struct {
	port     *port // or nil if nobody waits for the reply
	token    uint64
	target   any
	timeout  time.Duration // or 0 for none
	args     []uint64
	buffers  [][]byte
	wrapped  []*cuda.Memory // those of the buffers that are on a GPU
	detached bool           // its operation cannot be cancelled, so it goes on when its event loop closes, and at exit
}

var commands = map[string]func(*command) reply{
	"release":     func(c *command) reply { handles.drop(c.args[0]); return reply{} },
	"environment": setEnvironment,
	"mute":        mute,
	"exit":        exit,
	"port":        newPort,
	"cancel":      cancelOperation,
	"copy":        queueCopy,
	"take":        on(taker.take),

	"node":          newNode,
	"node.dial":     on((*node).dial),
	"node.accepter": on((*node).accepter),
	"node.watcher":  on((*node).watcher),
	"node.peers":    on((*node).peers),
	"node.recv":     on((*node).recv),
	"node.listen":   on((*node).listen),
	"node.retire":   do((*node).release),
	"node.closed":   on((*node).isClosed),
	"node.close":    on((*node).close),

	"peer.send":   on((*peer).send),
	"peer.recv":   on((*peer).recv),
	"peer.flush":  waitFor((*peer).Flush),
	"peer.ping":   on((*peer).ping),
	"peer.health": on((*peer).health),
	"peer.stats":  on((*peer).stats),
	"peer.open":   on((*peer).open),
	"peer.close":  on((*peer).close),
	"peer.abort":  do((*peer).Abort),

	"listener.close": do((*listener).release),

	"stream.write":   on((*bufferedStream).write),
	"stream.post":    on((*bufferedStream).post),
	"stream.finish":  on((*bufferedStream).closeWrite),
	"stream.writing": on((*bufferedStream).isWriting),
	"stream.unread":  on((*bufferedStream).unread),
	"stream.closed":  on((*bufferedStream).isClosed),
	"stream.close":   on((*bufferedStream).close),
	"stream.abort":   do((*bufferedStream).abort),

	"join":            join,
	"group.send":      on((*group).send),
	"group.recv":      on((*group).recv),
	"group.barrier":   waitFor((*group).Barrier),
	"group.collect":   on((*group).collect),
	"group.agree":     on((*group).agree),
	"group.shrink":    on((*group).shrink),
	"group.grow":      on((*group).grow),
	"group.newcomers": on((*group).newcomers),
	"group.door":      on((*group).door),
	"group.watch":     on((*group).watch),
	"group.split":     on((*group).split),
	"group.revoke":    do((*group).Revoke),
	"group.leave":     waitFor((*group).leave),

	"watcher.close": do(groupWatcher.close),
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

func (c *command) run(name []byte) reply {
	f := commands[string(name)]
	switch {
	case f == nil:
		return failed(fmt.Errorf("this libsennit.so has no command %q", name))
	case c.port != nil && exiting.Load():
		c.unwrap()
		return later
	}
	return f(c)
}

// settings decodes the first buffer, whose keys must all name fields of the struct.
func (c *command) settings(into any) error {
	decoder := json.NewDecoder(bytes.NewReader(c.buffers[0]))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return invalid{err}
	}
	return nil
}

// spawn runs work on a goroutine, and sends its reply to the call's port, if it has one.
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
