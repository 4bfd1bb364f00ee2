package stream

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/base/device"
)

// A conn writes only messages that fit in one frame. When a deadline ends the write of one, it is known
// whether it was sent, so the count that Write gives is exact.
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
	if c.closed.Load() {
		return 0, c.opError("read", ErrClosed)
	}
	err = ctx.Err()
	for err == nil && n == 0 && len(p) > 0 {
		if len(c.unread) == 0 {
			c.unread, err = c.stream.Read(ctx)
		}
		for len(c.unread) > 0 && n < len(p) {
			copied, err := copyPart(p[n:], c.unread[0])
			if err != nil {
				return n, c.opError("read", err)
			}
			n += copied
			c.unread[0] = c.unread[0][copied:]
			if len(c.unread[0]) == 0 {
				c.unread = popFront(c.unread)
			}
		}
	}
	return n, c.opError("read", err)
}

func (c *conn) Write(p []byte) (n int, err error) {
	c.writing.Lock()
	defer c.writing.Unlock()
	if c.closed.Load() {
		return 0, c.opError("write", ErrClosed)
	}
	ctx := c.writeDeadline.context()
	for {
		chunk := p[n:min(len(p), n+chunkBytes)]
		if err := c.writeChunk(ctx, chunk); err != nil {
			return n, c.opError("write", err)
		}
		n += len(chunk)
		if n == len(p) {
			return n, nil
		}
	}
}

func (c *conn) writeChunk(ctx context.Context, chunk []byte) error {
	if device.Holds(chunk) { // which no frame could carry
		onHost := make([]byte, len(chunk))
		if err := device.Copy(onHost, chunk); err != nil {
			return err
		}
		chunk = onHost
	}
	return c.stream.Write(ctx, chunk)
}

func (c *conn) CloseWrite() error { return c.opError("close", c.stream.CloseWrite()) }

func (c *conn) Close() error {
	if c.closed.Swap(true) {
		return c.opError("close", ErrClosed)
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
		return c.opError("set", ErrClosed)
	}
	for _, d := range deadlines {
		d.set(t)
	}
	return nil
}

// The addresses have the form "host:port", since servers split them to log or count their clients.
func (c *conn) LocalAddr() net.Addr  { return addr(c.stream.mux.endpoint.node.ID(), c.stream.id) }
func (c *conn) RemoteAddr() net.Addr { return addr(c.stream.mux.peer.ID(), c.stream.id^1) }

func addr(node sennit.ID, id uint64) net.Addr { return netAddr(fmt.Sprint(node, ":", id)) }

func (c *conn) opError(op string, err error) error {
	switch {
	case err == nil || err == io.EOF:
		return err
	case errors.Is(err, context.Canceled):
		err = os.ErrDeadlineExceeded
	}
	return &net.OpError{Op: op, Net: network, Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: err}
}
