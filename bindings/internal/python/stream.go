//go:build cgo

package python

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/sennit-go/sennit/stream"
)

// past is an event that has happened.
var past = func() chan struct{} {
	event := make(chan struct{})
	close(event)
	return event
}()

// ended is for calls that must not wait.
var ended = func() context.Context {
	ctx, end := context.WithCancel(context.Background())
	end()
	return ctx
}()

// A channel is a stream whose messages are read ahead, and whose writes queue in the order of the calls.
type channel struct {
	*inbox[[][]byte]
	node   *node
	stream *stream.Stream

	turns   sync.Mutex
	last    chan struct{} // closed when everything queued has had its turn
	flushed chan struct{} // set by the first close: closed when what was queued before has had its turn
	posts   *posts        // the last in the queue, if that is a run of posts which has not ended
	lost    error         // the first failure of a write that nobody waited for
}

// giveStream gives the stream's handle, and then what givePeer does.
func (n *node) giveStream(s *stream.Stream) reply {
	ch := &channel{inbox: newInbox(giveMessage, freeMessage), node: n, stream: s, last: past}
	ch.direct = true
	if !n.enrol(ch) {
		s.Abort()
		return failed(errNodeClosed)
	}
	go ch.fill(func() ([][]byte, int, error) {
		parts, err := s.Read(context.Background())
		return parts, weigh(parts), err
	})
	r := n.givePeer(s.Peer())
	r.objects = append([]any{ch}, r.objects...)
	return r
}

// queue runs work after all that was queued before. If the call is cancelled sooner, work gets the error.
func (ch *channel) queue(c *call, work func(ctx context.Context, cancelled error) error) reply {
	before, ours := ch.last, make(chan struct{})
	ch.last, ch.posts = ours, nil
	return c.spawn(func(ctx context.Context) reply {
		cancelled := await(ctx, before)
		err := work(ctx, cancelled)
		if cancelled == nil {
			close(ours)
		} else {
			go func() { <-before; close(ours) }()
		}
		return failed(err)
	})
}

func (ch *channel) idle() bool {
	select {
	case <-ch.last:
		return true
	default:
		return false
	}
}

func (ch *channel) write(c *call) reply {
	ch.turns.Lock()
	defer ch.turns.Unlock()
	if ch.flushed != nil {
		return failed(stream.ErrClosed)
	} else if err := errors.Join(ch.lost, ch.stream.Err()); err != nil {
		return failed(err)
	}
	if ch.idle() {
		if sent, err := ch.stream.TryWrite(c.buffers...); err != nil || sent && (c.lasting || ch.stream.AwaitSent(ended) == nil) {
			return failed(err)
		} else if sent { // it has yet to leave the process
			return c.spawn(func(ctx context.Context) reply { return failed(ch.stream.AwaitSent(ctx)) })
		}
	}
	if c.lasting {
		ch.queuePost(c)
		return later
	}
	return ch.queue(c, func(ctx context.Context, err error) error {
		if err == nil {
			err = ch.stream.Write(ctx, c.buffers...)
		}
		return err
	})
}

// posts are posted writes that follow one another. They share a goroutine, as starting one wakes a thread.
type posts struct{ waiting []waiter }

func (ch *channel) queuePost(c *call) {
	if ch.posts == nil {
		before, ours := ch.last, make(chan struct{})
		ch.last, ch.posts = ours, new(posts)
		go ch.writePosts(ch.posts, before, ours)
	}
	ch.posts.waiting = append(ch.posts.waiting, waiter{c, c.begin(func() {})})
}

func (ch *channel) writePosts(run *posts, before <-chan struct{}, ours chan<- struct{}) {
	<-before
	ch.turns.Lock()
	defer ch.turns.Unlock()
	for len(run.waiting) > 0 {
		next := run.waiting[0]
		run.waiting[0], run.waiting = waiter{}, run.waiting[1:]
		ch.turns.Unlock()
		sent, err := ch.stream.TryWrite(next.call.buffers...) // which does not wait for each frame to leave
		if !sent && err == nil {
			err = ch.stream.Write(context.Background(), next.call.buffers...)
		}
		if err != nil {
			ch.lose(err)
		}
		next.finish(reply{idle: true})
		ch.turns.Lock()
	}
	if ch.posts == run {
		ch.posts = nil
	}
	close(ours)
}

// post is a write that nobody waits for.
func (ch *channel) post(c *call) reply {
	c.lasting = true
	return ch.write(c)
}

// lose sees to it that no later message is read across the gap that a posted one has left.
func (ch *channel) lose(err error) {
	ch.turns.Lock()
	if ch.lost == nil {
		ch.lost = fmt.Errorf("a queued write failed: %w", err)
	}
	ch.turns.Unlock()
	if errors.Is(err, stream.ErrTooLarge) {
		ch.stream.Abort()
	}
}

func (ch *channel) closeWrite(c *call) reply {
	ch.turns.Lock()
	defer ch.turns.Unlock()
	c.lasting = true
	return ch.queue(c, func(context.Context, error) error { return ch.stream.CloseWrite() })
}

// unread takes back a message whose read was cancelled, after that read's token.
func (ch *channel) unread(c *call) reply {
	parts, err := cloneMessage(c.buffers)
	if err != nil {
		ch.shut(err) // no later message may be read across the gap
		return reply{}
	}
	ch.putBack(parts, c.args[0])
	return reply{}
}

func (ch *channel) isWriting(*call) reply {
	ch.turns.Lock()
	defer ch.turns.Unlock()
	return truth(ch.flushed == nil && !ch.idle())
}

// isClosed reports whether nothing more can be written or read.
func (ch *channel) isClosed(*call) reply {
	ch.turns.Lock()
	defer ch.turns.Unlock()
	return truth(ch.flushed != nil || ch.exhausted() && ch.stream.Err() != nil)
}

// close closes the stream after its queued writes, or when the call's time is up. Meanwhile what
// arrives is discarded, so that two sides that close with writes queued do not wait for each other.
func (ch *channel) close(c *call) reply {
	ch.shut(stream.ErrClosed)
	ch.turns.Lock()
	defer ch.turns.Unlock()
	if ch.flushed != nil && c.port == nil {
		return later
	}
	flushed := make(chan struct{})
	if ch.flushed == nil {
		ch.flushed = flushed
	}
	c.lasting = true
	return ch.queue(c, func(ctx context.Context, cancelled error) error {
		defer ch.node.dismiss(ch)
		_ = ch.stream.Close(ended) // starts the close, so that the node's own comes after it
		close(flushed)
		err := ch.stream.Close(ctx)
		ch.turns.Lock()
		defer ch.turns.Unlock()
		if cancelled != nil {
			return fmt.Errorf("queued writes were given up: %w", cancelled)
		} else if ch.lost != nil {
			return ch.lost
		}
		return err
	})
}

func (ch *channel) abort(*call) reply {
	ch.stream.Abort()
	ch.release()
	return reply{}
}

func (ch *channel) release() { ch.close(&call{timeout: lingerTime}) }

func (ch *channel) windUp() <-chan struct{} {
	ch.close(&call{})
	ch.turns.Lock()
	defer ch.turns.Unlock()
	return ch.flushed
}
