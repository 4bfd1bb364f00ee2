package simnet

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"time"

	"github.com/sennit-go/sennit/internal/links/tcp"
	"github.com/sennit-go/sennit/internal/mesh/liveness"
	"github.com/sennit-go/sennit/internal/progress"
)

// The process's side of a connection.

// idleStreamBytes is the most memory that a stream keeps while it is empty.
const idleStreamBytes = 64

func (e *endpoint) room() int { return e.net.config.WindowBytes - (e.written - e.acked) }

func (e *endpoint) readable() bool { return e.read < e.received || e.finGot || e.state == over }

// unsent counts the bytes that have never gone out, and are not about to.
func (e *endpoint) unsent() int {
	if e.retransmits > 0 || e.state == over {
		return max(e.written-e.furthest, 0)
	}
	return max(e.written-max(e.furthest, e.limit), 0)
}

// writable waits for a third of the buffer, as Linux does, or after Unsent for all to have gone out.
func (e *endpoint) writable() bool {
	if e.draining {
		return e.unsent() == 0 || e.state == over
	}
	return 3*e.room() >= e.net.config.WindowBytes || e.state == over
}

func (e *endpoint) stopped() bool { return e.process.paused || e.process.dead }

// notify wakes whoever can now go on.
func (e *endpoint) notify() {
	if e.reader != nil && (e.readable() || e.closed) {
		e.reader.wake(e.process.lag(e.key))
		e.reader = nil
	}
	if e.writer != nil && (e.writable() || e.closed) {
		e.writer.wake(e.process.lag(e.key))
		e.writer = nil
	}
	if s := e.socket; s != nil && s.armed && !e.closed && !e.process.dead && (e.readable() || s.forWrite && e.writable()) {
		s.armed = false
		e.net.schedule(e.process.lag(e.key), e.key, e.process, func() {
			switch {
			case e.closed:
			case e.net.config.SlowMoves: // it will wait for later events
				e.net.stopped.Go(s.slot.Wake)
			default:
				e.net.unlocked(s.slot.Wake)
			}
		})
	}
}

func total(bufs [][]byte) (n int) {
	for _, b := range bufs {
		n += len(b)
	}
	return n
}

// readNow and writeNow give 0 and no error where they would block.
func (e *endpoint) readNow(bufs [][]byte) (int, error) {
	switch {
	case e.stopped() || !e.readable():
		return 0, nil
	case e.read == e.received && e.err != nil && !e.finGot:
		return 0, e.takeError()
	case e.read == e.received:
		return 0, io.EOF // also after a reset that a write has reported
	}
	n := e.shorten(min(total(bufs), e.received-e.read))
	from := e.other.stream.Next(n)
	for _, b := range bufs {
		from = from[copy(b, from):]
	}
	if e.process.usage.Bytes += n; e.other.stream.Len() == 0 && e.other.stream.Cap() > idleStreamBytes {
		e.other.stream = bytes.Buffer{}
	}
	if e.read += n; 2*(e.advertised-e.read) <= e.net.config.WindowBytes {
		e.owesAck = true
		e.outputSoon()
	}
	return n, nil
}

func (e *endpoint) writeNow(bufs [][]byte) (int, error) {
	switch {
	case e.stopped():
		return 0, nil
	case e.err != nil:
		return 0, e.takeError()
	case e.state == over:
		return 0, syscall.EPIPE
	}
	e.draining = false
	n := e.shorten(min(total(bufs), e.room()))
	left := n
	for _, b := range bufs {
		b = b[:min(len(b), left)]
		e.stream.Write(b)
		left -= len(b)
	}
	e.process.usage.Bytes += n
	if e.written += n; n > 0 {
		e.outputSoon()
	}
	return n, nil
}

func (e *endpoint) sense() tcp.Reading {
	e.net.mu.Lock()
	defer e.net.mu.Unlock()
	if e.process.usage.Calls++; e.state != established || e.finGot || e.closed {
		return tcp.Reading{Silence: liveness.Never}
	}
	return tcp.Reading{
		Silence: (e.net.Now() - e.heardAt).Truncate(time.Millisecond),
		Failing: e.retransmits >= 3 || e.probes >= 3,
		Acked:   uint64(e.acked),
		Waiting: e.acked < e.sent,
	}
}

// A conn serves one reader and one writer at a time.
type conn struct {
	e        *endpoint
	closed   bool // or detached
	hard     bool
	deadline time.Time
}

func (c *conn) Read(b []byte) (int, error) {
	e := c.e
	e.net.mu.Lock()
	defer e.net.mu.Unlock()
	for !c.closed && !e.closed {
		if n, err := e.readNow([][]byte{b}); n > 0 || err != nil || len(b) == 0 {
			return n, err
		}
		c.await(&e.reader)
	}
	return 0, net.ErrClosed
}

func (c *conn) Write(b []byte) (done int, _ error) {
	e := c.e
	e.net.mu.Lock()
	defer e.net.mu.Unlock()
	for !c.closed && !e.closed {
		if !c.deadline.IsZero() && !time.Now().Before(c.deadline) {
			return done, os.ErrDeadlineExceeded
		}
		n, err := e.writeNow([][]byte{b[done:]})
		if done += n; err != nil || done == len(b) {
			return done, err
		}
		c.await(&e.writer)
	}
	return done, net.ErrClosed
}

func (c *conn) await(place **waiter) {
	w := c.e.process.waiter(c.e.key)
	*place = w
	c.e.notify()
	w.wait(context.Background())
}

func (c *conn) Close() error {
	e := c.e
	e.net.mu.Lock()
	defer e.net.mu.Unlock()
	if c.closed {
		return net.ErrClosed
	}
	c.closed = true
	e.process.usage.Open--
	e.process.whenRunning(e.key, func() { e.close(c.hard) })
	return nil
}

// SetLinger with 0 makes Close send a reset.
func (c *conn) SetLinger(seconds int) error {
	c.e.net.mu.Lock()
	defer c.e.net.mu.Unlock()
	c.hard = seconds == 0
	return nil
}

func (c *conn) SetWriteDeadline(t time.Time) error {
	e := c.e
	e.net.mu.Lock()
	defer e.net.mu.Unlock()
	if c.deadline = t; !t.IsZero() {
		e.net.schedule(time.Until(t), e.key, nil, func() { e.writer.wake(0) })
	}
	return nil
}

// Nodes set no deadline for reading.
func (*conn) SetDeadline(time.Time) error     { return errors.ErrUnsupported }
func (*conn) SetReadDeadline(time.Time) error { return errors.ErrUnsupported }

func (c *conn) LocalAddr() net.Addr  { return net.TCPAddrFromAddrPort(c.e.local) }
func (c *conn) RemoteAddr() net.Addr { return net.TCPAddrFromAddrPort(c.e.remote) }
func (c *conn) Sense() tcp.Reading   { return c.e.sense() }

func (c *conn) Detach() (tcp.Socket, error) {
	c.e.net.mu.Lock()
	defer c.e.net.mu.Unlock()
	if c.closed {
		return nil, net.ErrClosed
	}
	c.closed, c.e.socket = true, &socket{e: c.e}
	return c.e.socket, nil
}

type socket struct {
	e               *endpoint
	slot            *progress.Slot
	armed, forWrite bool
	closed          bool
}

// lock also catches what would be the use of a descriptor after its close.
func (s *socket) lock() {
	if s.closed {
		panic("simnet: use of a closed socket")
	}
	s.e.net.mu.Lock()
	s.e.process.usage.Calls++
}

func (s *socket) Read(bufs [][]byte) (int, error) {
	s.lock()
	defer s.e.net.mu.Unlock()
	return s.e.readNow(bufs)
}

func (s *socket) Write(bufs [][]byte) (int, error) {
	s.lock()
	defer s.e.net.mu.Unlock()
	return s.e.writeNow(bufs)
}

// Unsent implements tcp.Stream.
func (s *socket) Unsent() int {
	s.lock()
	defer s.e.net.mu.Unlock()
	n := s.e.unsent()
	s.e.draining = s.e.draining || n > 0
	return n
}

func (s *socket) Sense() tcp.Reading { return s.e.sense() }

func (s *socket) Start(slot *progress.Slot) error {
	s.lock()
	defer s.e.net.mu.Unlock()
	s.slot = slot
	if s.e.net.config.SlowMoves {
		slot.AfterMove = s.e.spendMoveTime
	}
	return nil
}

func (e *endpoint) spendMoveTime() {
	e.process.Sleep(e.process.ctx, time.Microsecond<<e.net.chance(e.key, 10))
}

// Arm is like epoll's: a socket that is ready already wakes the engine too.
func (s *socket) Arm(write bool) bool {
	s.lock()
	defer s.e.net.mu.Unlock()
	s.armed, s.forWrite = true, write || s.armed && s.forWrite
	s.e.notify()
	return true
}

func (*socket) Woken() {}

func (*socket) Watch(*progress.Watch, bool) { panic("simnet: a node cannot spin in virtual time") }

func (s *socket) Close(reset bool) {
	s.lock()
	defer s.e.net.mu.Unlock()
	s.closed = true
	s.e.process.usage.Open--
	s.e.process.whenRunning(s.e.key, func() { s.e.close(reset) })
}

func (*socket) Wait() {}
