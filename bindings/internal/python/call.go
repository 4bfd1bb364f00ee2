//go:build cgo

package python

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"
)

// A call is one request from Python. Its buffers are Python's, and are ours until the reply.
type call struct {
	port    *port
	token   uint64
	target  any
	timeout time.Duration // or 0 for none
	args    []uint64
	buffers [][]byte
	lasting bool // its operation goes on when its event loop closes, and at exit
}

var calls = map[string]func(*call) reply{
	"release":     func(c *call) reply { handles.drop(c.args[0]); return reply{} },
	"environment": setEnvironment,
	"mute":        mute,
	"exit":        exit,
	"port":        newPort,
	"cancel":      cancelOperation,
	"take":        on(taker.take),

	"node":          newNode,
	"node.dial":     on((*node).dial),
	"node.accepter": on((*node).accepter),
	"node.watcher":  on((*node).watcher),
	"node.peers":    on((*node).peers),
	"node.recv":     on((*node).recv),
	"node.listen":   on((*node).listen),
	"node.retire":   on((*node).retire),
	"node.closed":   on((*node).isClosed),
	"node.close":    on((*node).close),

	"peer.send":   on((*peer).send),
	"peer.recv":   on((*peer).recv),
	"peer.flush":  on((*peer).flush),
	"peer.ping":   on((*peer).ping),
	"peer.health": on((*peer).health),
	"peer.stats":  on((*peer).stats),
	"peer.open":   on((*peer).open),
	"peer.close":  on((*peer).close),
	"peer.abort":  on((*peer).abort),

	"listener.close": on((*listener).close),

	"stream.write":   on((*channel).write),
	"stream.post":    on((*channel).post),
	"stream.finish":  on((*channel).closeWrite),
	"stream.writing": on((*channel).isWriting),
	"stream.unread":  on((*channel).unread),
	"stream.closed":  on((*channel).isClosed),
	"stream.close":   on((*channel).close),
	"stream.abort":   on((*channel).abort),

	"join":          join,
	"group.send":    on((*group).send),
	"group.recv":    on((*group).recv),
	"group.barrier": on((*group).barrier),
	"group.collect": on((*group).collect),
	"group.agree":   on((*group).agree),
	"group.shrink":  on((*group).shrink),
	"group.split":   on((*group).split),
	"group.revoke":  on((*group).revoke),
	"group.leave":   on((*group).leave),
}

func on[T any](method func(T, *call) reply) func(*call) reply {
	return func(c *call) reply {
		target, ok := c.target.(T)
		if !ok {
			return failed(fmt.Errorf("the handle is of a %T, not a %T", c.target, target))
		}
		return method(target, c)
	}
}

func newCall(portHandle, token, target, timeoutNanos uint64, args []uint64) *call {
	c := &call{token: token, target: handles.get(target), timeout: time.Duration(timeoutNanos), args: slices.Clone(args)}
	c.port, _ = handles.get(portHandle).(*port)
	return c
}

func (c *call) run(name []byte) reply {
	f := calls[string(name)]
	switch {
	case f == nil:
		return failed(fmt.Errorf("this libsennit.so has no call %q", name))
	case c.port != nil && exiting.Load():
		return later
	}
	return f(c)
}

// options decodes the first buffer.
func (c *call) options(into any) error {
	if err := json.Unmarshal(c.buffers[0], into); err != nil {
		return invalid{err}
	}
	return nil
}

// spawn runs work on a goroutine, and sends its reply to the call's port, if it has one.
func (c *call) spawn(work func(context.Context) reply) reply {
	ctx, cancel := c.context()
	finish := c.begin(cancel)
	go func() {
		defer cancel()
		finish(work(ctx))
	}()
	return later
}

func (c *call) context() (context.Context, context.CancelFunc) {
	if c.timeout > 0 {
		return context.WithTimeout(context.Background(), c.timeout)
	}
	return context.WithCancel(context.Background())
}

// begin starts an operation. The function that it gives must be called once, and soon after cancel.
func (c *call) begin(cancel func()) (finish func(reply)) {
	if c.port == nil {
		return func(reply) {}
	}
	return c.port.begin(c.token, c.lasting, cancel)
}
