package stream

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

// A conn writes only inline messages, because one of those is never in doubt after a deadline: the
// count that Write gives is exact.
const chunkBytes = maxBodyBytes - 4 // less the table of one part

type conn struct {
	stream                      *Stream
	closed                      atomic.Bool
	readDeadline, writeDeadline deadline

	writing sync.Mutex // keeps the chunks of one Write together

	reading sync.Mutex
	unread  [][]byte
}

// Conn gives the stream as a sequence of bytes. Call it once, and then use only the result, which
// also has a CloseWrite method.
//
// As with a socket, its Close does not wait, and what was written still arrives. Close the node
// before the process exits.
func (s *Stream) Conn() net.Conn {
	c := &conn{stream: s}
	c.readDeadline.set(time.Time{})
	c.writeDeadline.set(time.Time{})
	return c
}

func (c *conn) Read(p []byte) (n int, err error) {
	c.reading.Lock()
	defer c.reading.Unlock()
	ctx := c.readDeadline.context()
	if err = ctx.Err(); c.closed.Load() {
		err = ErrClosed
	}
	for err == nil && n == 0 && len(p) > 0 {
		if len(c.unread) == 0 {
			c.unread, err = c.stream.Read(ctx)
		}
		for len(c.unread) > 0 && n < len(p) {
			copied := copy(p[n:], c.unread[0])
			n += copied
			if c.unread[0] = c.unread[0][copied:]; len(c.unread[0]) == 0 {
				c.unread = c.unread[1:]
			}
		}
	}
	if len(c.unread) == 0 {
		c.unread = nil
	}
	return n, c.explain("read", err)
}

func (c *conn) Write(p []byte) (n int, err error) {
	c.writing.Lock()
	defer c.writing.Unlock()
	if c.closed.Load() {
		return 0, c.explain("write", ErrClosed)
	}
	for ctx := c.writeDeadline.context(); ; {
		chunk := p[n:min(len(p), n+chunkBytes)]
		if err := c.stream.Write(ctx, chunk); err != nil {
			return n, c.explain("write", err)
		}
		if n += len(chunk); n == len(p) {
			return n, nil
		}
	}
}

func (c *conn) CloseWrite() error { return c.explain("close", c.stream.CloseWrite()) }

func (c *conn) Close() error {
	if c.closed.Swap(true) {
		return c.explain("close", ErrClosed)
	}
	c.readDeadline.set(time.Time{})
	c.writeDeadline.set(time.Time{})
	c.stream.mux.mu.Lock()
	defer c.stream.mux.mu.Unlock()
	c.stream.startClose()
	return nil
}

func (c *conn) SetDeadline(t time.Time) error      { return c.set(t, &c.readDeadline, &c.writeDeadline) }
func (c *conn) SetReadDeadline(t time.Time) error  { return c.set(t, &c.readDeadline) }
func (c *conn) SetWriteDeadline(t time.Time) error { return c.set(t, &c.writeDeadline) }

func (c *conn) set(t time.Time, deadlines ...*deadline) error {
	if c.closed.Load() {
		return c.explain("set", ErrClosed)
	}
	for _, d := range deadlines {
		d.set(t)
	}
	return nil
}

func (c *conn) LocalAddr() net.Addr  { return c.addr(c.stream.mux.hub.node.ID().String(), c.stream.id) }
func (c *conn) RemoteAddr() net.Addr { return c.addr(c.stream.mux.peer.ID().String(), c.stream.id^1) }

// addr has the form "host:port", since servers split it to log or count their clients.
func (c *conn) addr(node string, id uint64) net.Addr {
	return netAddr(node + ":" + strconv.FormatUint(id, 10))
}

func (c *conn) explain(op string, err error) error {
	switch {
	case err == nil || err == io.EOF:
		return err
	case errors.Is(err, context.Canceled):
		err = os.ErrDeadlineExceeded
	}
	return &net.OpError{Op: op, Net: network, Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: err}
}
