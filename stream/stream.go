package stream

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/base/shrink"
)

// Stream is an ordered, two-way channel of messages. Every method is safe from any goroutine. Reads
// take turns, and so do writes. End it with [Stream.Close] or [Stream.Abort].
type Stream struct {
	mux        *mux
	id         uint64
	name       string
	ours       limits
	allocators allocators

	readTurn, writeTurn chan struct{} // full while a read, or a write, has the turn
	readable, writable  chan struct{} // wake the read, or the write, that has the turn
	done                chan struct{}
	invited             atomic.Bool // the other side takes buffers

	// The rest is guarded by mux.mu.
	state      state
	theirs     limits        // zero until the stream has been accepted
	err        error         // what Err gives
	closedHere bool          // Close or Abort has been called
	closeDone  chan struct{} // made on entering closing, and closed on leaving it
	detachErr  error         // why the stream is detached; nil for an orderly close

	input      []*inbound
	creditIn   int   // what the other side may yet send
	creditDue  int   // what has been read and not yet returned
	halfClosed bool  // by the other side
	readErr    error // what a read gives once input is empty

	onReadable   func() // set if an event loop reads the stream
	takesBuffers bool
	attached     attachments // for the next message

	output    *outbound // the write in progress, unless it is inline
	creditOut int
	writeErr  error
	unsent    int   // inline messages that are among the mux's queued frames
	sendErr   error // why one of those failed
}

// state is how far a stream has come in its exchange with the other side. It only ever increases.
type state uint8

const (
	opening state = iota // waits for kindAccept or kindRefuse
	open
	closing  // has sent kindClose, and waits for the answer
	detached // has left its mux, so no frame goes or comes any more
)

func (m *mux) newStream(id uint64, name string, c Config) *Stream {
	s := &Stream{
		mux: m, id: id, name: name, ours: c.limits(), creditIn: c.limits().credit(),
		allocators: allocators{c.Allocator, c.DeviceAllocator},
		readTurn:   make(chan struct{}, 1), writeTurn: make(chan struct{}, 1),
		readable: make(chan struct{}, 1), writable: make(chan struct{}, 1),
		done: make(chan struct{}),
	}
	m.streams[id] = s
	m.incoming += int(id & 1)
	return s
}

func (s *Stream) establish(theirs limits) {
	s.state, s.theirs, s.creditOut = open, theirs, theirs.credit()
	signal(s.writable)
}

func (s *Stream) accepted() bool { return s.theirs != limits{} }

// Peer gives the peer that carries the stream.
func (s *Stream) Peer() *sennit.Peer { return s.mux.peer }

// Done is closed when either side has closed or aborted the stream, or its peer has ended. That
// needs no read in progress, and messages may still be left to read. A half-close does not count.
func (s *Stream) Done() <-chan struct{} { return s.done }

// Err is nil until [Stream.Done] is closed, and then says why it was.
func (s *Stream) Err() error {
	s.mux.mu.Lock()
	defer s.mux.mu.Unlock()
	return s.err
}

// CloseWrite ends this side's writing, and does not wait. The other side reads io.EOF after the
// messages whose writes give nil. A write that is in progress fails, unless it is too late to take
// its message back.
func (s *Stream) CloseWrite() error {
	s.mux.mu.Lock()
	defer s.mux.mu.Unlock()
	if s.writeErr != nil {
		return s.writeErr
	}
	s.endOutput(ErrClosed)
	return s.mux.send(kindFinish, s.id, nil)
}

// Close is [Stream.CloseWrite] that also drops what is unread here, and makes the other side's
// writes fail. What was written stays readable there, even if this process then exits.
//
// It waits for the other process, but not for its reader. A nil error means that all that was
// written has reached that process, or that it had closed the stream or the peer, and so wanted no
// more. If ctx ends first, only the wait ends.
func (s *Stream) Close(ctx context.Context) error {
	s.mux.mu.Lock()
	defer s.mux.mu.Unlock()
	s.startClose()
	if s.state == closing {
		if err := s.await(ctx, s.closeDone, nil); err != nil {
			return err
		}
	}
	if errors.Is(s.detachErr, sennit.ErrPeerClosed) && !errors.Is(s.detachErr, sennit.ErrClosed) {
		return nil
	}
	return s.detachErr
}

func (s *Stream) startClose() {
	s.dropInput(ErrClosed)
	s.end(ErrClosed, ErrClosed)
	s.writeErr, s.closedHere = ErrClosed, true
	if s.state < closing {
		s.state, s.closeDone = closing, make(chan struct{})
		s.mux.sendControl(kindClose, s.id, nil)
	}
}

// Abort ends the stream at once. Both sides drop what they have not read, and the other side's calls
// fail with [ErrAborted]. After a Close, the other side keeps its messages.
func (s *Stream) Abort() {
	s.mux.mu.Lock()
	defer s.mux.mu.Unlock()
	s.abort()
}

func (s *Stream) abort() {
	if s.state != detached {
		s.mux.sendControl(kindAbort, s.id, nil)
		s.detach(ErrClosed)
	}
	s.startClose()
}

// detach takes the stream out of its mux. It must be in it.
func (s *Stream) detach(err error) {
	if s.state == closing {
		close(s.closeDone)
	}
	s.state, s.detachErr = detached, err
	s.attached.release()
	shrink.Delete(&s.mux.streams, s.id, &s.mux.streamsPeak)
	s.mux.incoming -= int(s.id & 1)
}

// end ends both directions. Of several causes, the first stands.
func (s *Stream) end(readErr, err error) {
	s.endInput(readErr)
	s.endOutput(err)
	if s.err == nil {
		s.err = err
		close(s.done)
	}
}

func (s *Stream) wakeReader() {
	if signal(s.readable); s.onReadable != nil {
		s.mux.endpoint.reactor.Soon(s.onReadable)
	}
}

func (s *Stream) endInput(err error) {
	s.readErr = cmp.Or(s.readErr, err)
	s.wakeReader()
}

func (s *Stream) dropInput(err error) {
	for _, in := range s.input {
		in.drop()
	}
	s.input, s.readErr = nil, err
	s.wakeReader()
}

func (s *Stream) endOutput(err error) {
	s.writeErr = cmp.Or(s.writeErr, err)
	if s.output != nil {
		s.revoke(s.output) // now, so that it goes before the frame that ends the stream
		s.output.interrupt()
	}
	signal(s.writable)
}

// await waits for either event with the lock released. The second may be nil.
func (s *Stream) await(ctx context.Context, event, other <-chan struct{}) error {
	s.mux.mu.Unlock()
	defer s.mux.mu.Lock()
	select {
	case <-event:
	case <-other:
	case <-ctx.Done():
		return ctx.Err()
	}
	return nil
}

func signal(event chan<- struct{}) {
	select {
	case event <- struct{}{}:
	default:
	}
}

func takeTurn(ctx context.Context, turn chan<- struct{}) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
