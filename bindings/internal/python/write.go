//go:build cgo

package python

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/base/device"
	"github.com/sennit-go/sennit/internal/evented"
	"github.com/sennit-go/sennit/stream"
)

// copiedBytes is the most that a call copies on its own thread. A posted message is copied if it and those that are
// queued before it come to no more, which is over what a socket's buffers would take.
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

// post is a write that nobody waits for. Its reply only gives the buffers back.
func (s *bufferedStream) post(c *command) reply {
	defer s.startSteps()
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	if written, err := s.tryWrite(c.buffers); written || err != nil {
		return failed(err)
	}
	o, r := s.newOutgoing(c.buffers), later
	if o.onHost && s.postedBytes+o.size <= copiedBytes {
		o.share()
		if err := o.own(); err != nil {
			return failed(err)
		}
		o.owned, c, r = true, new(command), reply{}
	}
	c.detached = true
	s.postedBytes += o.size
	s.steps = append(s.steps, &step{
		operation: c.begin(nil), ctx: context.Background(), start: o.start,
		run: func() error {
			if written, err := s.stream.TryWrite(o.Parts...); written || err != nil { // unlike Write, this does not wait for each frame to leave
				o.free()
				return err
			}
			return o.send(context.Background())
		},
		end: func(err error) reply {
			s.endPost(o.size, err)
			return reply{lazy: true}
		},
	})
	return r
}

// endPost makes sure that no later message is read across the gap that a failed post has left.
func (s *bufferedStream) endPost(size int, err error) {
	s.writeMu.Lock()
	if s.postedBytes -= size; err != nil {
		s.postErr = cmp.Or(s.postErr, fmt.Errorf("a queued write failed: %w", err))
	}
	s.writeMu.Unlock()
	if errors.Is(err, stream.ErrTooLarge) || errors.Is(err, sennit.ErrDevice) {
		s.stream.Abort()
	}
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
