//go:build !linux

package tcp

import (
	"net"

	"golang.org/x/sys/unix"
)

// Other kernels do not say when they last heard from the other end. A connection counts as
// answered until this many keepalive probes have not been, and the kernel ends it.
const keepAliveCount = 3

type conn struct {
	*net.TCPConn
	detached bool
}

func newConn(c *net.TCPConn) Conn { return &conn{TCPConn: c} }

func (c *conn) Sense() Reading {
	reading := Reading{Silence: Never}
	if raw, err := c.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { // fails once closed
			if _, err := unix.Getpeername(int(fd)); err == nil {
				reading.Silence = 0
			}
		})
	}
	return reading
}

func (c *conn) Detach() (Socket, error) {
	c.detached = true
	return Pump(c.TCPConn, &conn{TCPConn: c.TCPConn}), nil
}

func (c *conn) Close() error {
	if c.detached {
		return nil
	}
	return c.TCPConn.Close()
}
