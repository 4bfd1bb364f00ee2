//go:build cgo

package python

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/stream"
)

// expired is the context for calls that must not wait.
var expired = func() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}()

// A bufferedStream reads its messages ahead, and queues its writes in the order of the calls.
type bufferedStream struct {
	*inbox[[][]byte]
	node   *node
	stream *stream.Stream

	writeMu sync.Mutex
	steps   []*step       // the write queue; the first is running
	flushed chan struct{} // made by the first close, and closed when the writes before it have ended
	postErr error         // the first failure of a write that nobody waited for
}

// readerKey finds the bufferedStream in the context of its reads.
type readerKey struct{}

// streamReply gives handles for the stream and its peer, and the peer's words. The stream reads a whole window ahead,
// as a write from device memory ends only when it is read, and would otherwise hold up the writer's close.
func (n *node) streamReply(opened *stream.Stream, windowBytes int) reply {
	s := &bufferedStream{inbox: newInbox(messageReply, freeMessage), node: n, stream: opened}
	s.direct, s.limit = true, windowBytes
	if !n.addUser(s) {
		opened.Abort()
		return failed(errNodeClosed)
	}
	ctx := context.WithValue(context.Background(), readerKey{}, s)
	go s.fill(func() ([][]byte, int, error) {
		parts, err := opened.Read(ctx)
		return parts, messageCost(parts), err
	})
	return reply{objects: []any{s, &peer{opened.Peer(), n}}, words: peerWords(opened.Peer())}
}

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

// write replies once the message has left the process.
func (s *bufferedStream) write(c *command) reply {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	switch written, err := s.tryWrite(c.buffers); {
	case err != nil || written && s.stream.AwaitSent(expired) == nil:
		return failed(err)
	case written:
		return c.spawn(func(ctx context.Context) reply { return failed(s.stream.AwaitSent(ctx)) })
	}
	return s.enqueue(c, func(ctx context.Context, cancelled error) error {
		if cancelled != nil {
			return cancelled
		}
		return s.stream.Write(ctx, c.buffers...)
	})
}

// post is a write that nobody waits for. Its reply only gives the buffers back.
func (s *bufferedStream) post(c *command) reply {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	if written, err := s.tryWrite(c.buffers); written || err != nil {
		return failed(err)
	}
	c.detached = true
	s.push(&step{c.begin(nil), func() reply {
		written, err := s.stream.TryWrite(c.buffers...) // unlike Write, this does not wait for each frame to leave
		if !written && err == nil {
			err = s.stream.Write(context.Background(), c.buffers...)
		}
		if err != nil {
			s.failPost(err)
		}
		return reply{lazy: true}
	}})
	return later
}

// failPost makes sure that no later message is read across the gap that a failed post has left.
func (s *bufferedStream) failPost(err error) {
	s.writeMu.Lock()
	s.postErr = cmp.Or(s.postErr, fmt.Errorf("a queued write failed: %w", err))
	s.writeMu.Unlock()
	if errors.Is(err, stream.ErrTooLarge) || errors.Is(err, sennit.ErrDevice) {
		s.stream.Abort()
	}
}

func (s *bufferedStream) closeWrite(c *command) reply {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	c.detached = true
	return s.enqueue(c, func(context.Context, error) error { return s.stream.CloseWrite() })
}

// unread takes the token of a read that was cancelled, and puts its message back.
func (s *bufferedStream) unread(c *command) reply {
	if parts, err := cloneMessage(c.buffers); err != nil {
		s.shut(err) // no later message may be read across the gap
	} else {
		s.putBack(parts, c.args[0])
	}
	return reply{}
}

func (s *bufferedStream) isWriting(*command) reply {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	return boolReply(s.flushed == nil && len(s.steps) > 0)
}

// isClosed reports whether nothing more can be written or read.
func (s *bufferedStream) isClosed(*command) reply {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	return boolReply(s.flushed != nil || s.exhausted() && s.stream.Err() != nil)
}

// close closes the stream after its queued writes, or aborts it if the call's time is up first. Meanwhile
// what arrives is discarded, so that two sides that close with writes queued do not wait for each other.
func (s *bufferedStream) close(c *command) reply {
	s.shut(stream.ErrClosed)
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	flushed := make(chan struct{})
	if s.flushed == nil {
		s.flushed = flushed
	} else if c.port == nil { // a close is under way, and nobody waits for this one
		return later
	}
	c.detached = true
	first := s.flushed
	return s.enqueue(c, func(ctx context.Context, cancelled error) error {
		defer s.node.removeUser(s)
		select {
		case <-first: // an earlier close has come after all the writes, so only the wait for the peer is over
			if cancelled != nil {
				return cancelled
			}
		default:
		}
		if cancelled != nil {
			s.stream.Abort() // the reader must not take what it has for the whole
		}
		_ = s.stream.Close(expired) // starts the close, so that the node's own comes after it
		close(flushed)
		err := s.stream.Close(ctx)
		if cancelled != nil {
			return fmt.Errorf("queued writes were given up: %w", cancelled)
		}
		s.writeMu.Lock()
		defer s.writeMu.Unlock()
		return cmp.Or(s.postErr, err)
	})
}

func (s *bufferedStream) abort() {
	s.stream.Abort()
	s.release()
}

func (s *bufferedStream) release() { s.close(&command{timeout: lingerTime}) }

func (s *bufferedStream) startClose() <-chan struct{} {
	s.close(&command{})
	return s.flushed // which no longer changes
}
