package sys

import (
	"io"
	"syscall"

	"golang.org/x/sys/unix"
)

// TakeDescriptor takes a socket away from Go's poller. It closes c, and gives a descriptor for the
// same socket, which is non-blocking and closes on exec.
func TakeDescriptor(c interface {
	syscall.Conn
	io.Closer
}) (fd int, err error) {
	raw, err := c.SyscallConn()
	if err != nil {
		return -1, err
	}
	if closed := raw.Control(func(old uintptr) { fd, err = unix.FcntlInt(old, unix.F_DUPFD_CLOEXEC, 0) }); closed != nil {
		return -1, closed
	}
	if err != nil {
		return -1, Explain(err)
	}
	_ = c.Close() // the socket lives on in fd
	return fd, nil
}
