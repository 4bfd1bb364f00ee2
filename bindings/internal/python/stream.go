//go:build cgo

package python

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/sennit-go/sennit/internal/evented"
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
	*inbox[message]
	node    *node
	stream  *stream.Stream
	evented evented.Stream

	readMu      sync.Mutex
	readsSlowly bool // a goroutine waits for the next message

	writeMu     sync.Mutex
	steps       []*step       // the write queue
	stepping    bool          // its first step is running
	postedBytes int           // of the messages in it that nobody waits for
	flushed     chan struct{} // made by the first close, and closed when the writes before it have ended
	postErr     error         // the first failure of a write that nobody waited for
}

// readerKey finds the bufferedStream in the context of its reads.
type readerKey struct{}

// streamReply gives a handle for the stream, and then its peer's items. The stream reads a whole window ahead,
// as a write from device memory ends only when it is read, and would otherwise hold up the writer's close.
func (n *node) streamReply(opened *stream.Stream, windowBytes int) reply {
	s := &bufferedStream{inbox: newInbox(message.reply, message.free), node: n, stream: opened}
	s.direct, s.limit = true, windowBytes
	s.readMu.Lock()
	s.evented = evented.Adopt(opened, s.readAhead)
	s.readMu.Unlock()
	if !n.addUser(s) {
		s.shut(errNodeClosed)
		opened.Abort()
		return failed(errNodeClosed)
	}
	n.reactor.Soon(s.readAhead)
	return replyOf(append([]item{handle(s)}, n.peerItems(opened.Peer())...)...)
}

// readAhead fills the inbox with what has arrived. Once that has been shut, it discards.
func (s *bufferedStream) readAhead() {
	s.readMu.Lock()
	defer s.readMu.Unlock()
	for !s.readsSlowly && s.hasRoom() {
		m, found, err := s.evented.TryRead()
		if found == evented.Slow {
			s.readsSlowly = true
			go s.readSlowly()
		} else if !s.keep(m, found == evented.Whole, err) {
			return
		}
	}
}

func (s *bufferedStream) keep(m evented.Message, whole bool, err error) bool {
	if whole {
		s.add(message(m), message(m).cost())
	} else if err != nil {
		s.end(err)
	}
	return whole
}

func (s *bufferedStream) readSlowly() {
	m, err := s.evented.AwaitRead(context.WithValue(context.Background(), readerKey{}, s))
	s.readMu.Lock()
	s.keep(m, err == nil, err)
	s.readsSlowly = false
	s.readMu.Unlock()
	s.readAhead()
}

func (s *bufferedStream) take(c *command) reply {
	r := s.inbox.take(c)
	if r.later {
		c.operation.from = s.node
	} else {
		s.readAhead()
	}
	return r
}

// unread takes the token of a read that was cancelled, and puts its message back.
func (s *bufferedStream) unread(c *command) reply {
	if m, err := (message{Parts: c.buffers}).own(); err != nil {
		s.shut(err) // no later message may be read across the gap
		s.readAhead()
	} else {
		s.putBack(m, c.args[0])
	}
	return reply{}
}

// isClosed reports whether nothing more can be written or read.
func (s *bufferedStream) isClosed(c *command) reply {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	return c.gives(nil, truth(s.flushed != nil || s.exhausted() && s.stream.Err() != nil))
}

// close closes the stream after its queued writes, or aborts it if the call's time is up first. Meanwhile
// what arrives is discarded, so that two sides that close with writes queued do not wait for each other.
func (s *bufferedStream) close(c *command) reply {
	s.shut(stream.ErrClosed)
	s.readAhead()
	defer s.startSteps()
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
	s.enqueue(c, func(ctx context.Context, cancelled error) error {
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
	return later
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
