//go:build cgo

package python

import (
	"context"
	"errors"
	"slices"

	"github.com/sennit-go/sennit/internal/base/device"
	"github.com/sennit-go/sennit/internal/evented"
	"github.com/sennit-go/sennit/stream"
)

// copiedBytes is the most that a call copies on its own thread.
const copiedBytes = 8 << 20

// tryWrite writes the message if that needs no wait, and nothing is queued before it. It needs writeMu.
func (s *bufferedStream) tryWrite(parts [][]byte) (written bool, err error) {
	if s.flushed != nil {
		return false, stream.ErrClosed
	}
	if err := errors.Join(s.postErr, s.stream.Err()); err != nil || len(s.steps) > 0 {
		return false, err
	}
	return s.stream.TryWrite(parts...)
}

// An outgoing is a message in the write queue.
type outgoing struct {
	message
	stream *bufferedStream
	size   int
	onHost bool
	owned  bool // no part is Python's
}

func (s *bufferedStream) newOutgoing(parts [][]byte) *outgoing {
	o := &outgoing{message: message{Parts: slices.Clone(parts)}, stream: s, onHost: !device.HoldsAny(parts...)}
	for _, part := range parts {
		o.size += len(part)
	}
	return o
}

func (o *outgoing) share() {
	if o.onHost && !o.owned && o.stream.evented.TakesBuffers() {
		o.stream.node.share(&o.message)
	}
}

func (o *outgoing) free() {
	if o.owned {
		o.message.free()
	} else {
		o.releaseBuffers()
	}
	o.message = message{}
}

// start is send with no goroutine, if the message can go now.
func (o *outgoing) start(ctx context.Context, done func(error)) bool {
	if o.size > copiedBytes && o.stream.evented.TakesBuffers() {
		return false
	}
	o.share()
	return o.stream.evented.StartWrite(ctx, evented.Message(o.message), func(err error) {
		o.free()
		done(err)
	})
}

func (o *outgoing) send(ctx context.Context) error {
	defer o.free()
	s := o.stream
	if o.share(); o.Buffers != nil {
		s.evented.AwaitRoom(ctx, evented.Message(o.message))
		if result := make(chan error, 1); s.evented.StartWrite(ctx, evented.Message(o.message), func(err error) { result <- err }) {
			return <-result
		}
	}
	return s.stream.Write(ctx, o.Parts...)
}

// write replies once the message has left the process.
func (s *bufferedStream) write(c *command) reply {
	defer s.startSteps()
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	switch written, err := s.tryWrite(c.buffers); {
	case err != nil || written && s.stream.AwaitSent(expired) == nil:
		return failed(err)
	case written:
		return c.spawn(func(ctx context.Context) reply { return failed(s.stream.AwaitSent(ctx)) })
	}
	o := s.newOutgoing(c.buffers)
	s.enqueue(c, func(ctx context.Context, cancelled error) error {
		if cancelled != nil {
			return cancelled
		}
		return o.send(ctx)
	}).start = o.start
	c.operation.from = s.node
	return later
}

func (s *bufferedStream) closeWrite(c *command) reply {
	defer s.startSteps()
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	c.detached = true
	s.enqueue(c, func(context.Context, error) error { return s.stream.CloseWrite() })
	return later
}

func (s *bufferedStream) isWriting(c *command) reply {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	return c.gives(nil, truth(s.flushed == nil && len(s.steps) > 0))
}
