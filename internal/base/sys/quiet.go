package sys

import (
	"cmp"
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

// WriteQuietly is conn.Write, but raises no SIGPIPE. A C program that has loaded Sennit keeps its own action for
// that signal, which by default ends it.
func WriteQuietly(conn net.Conn, data []byte) (written int, err error) {
	socket, is := conn.(syscall.Conn)
	if !is {
		return conn.Write(data)
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return 0, err
	}
	ended := raw.Write(func(fd uintptr) bool {
		for err = nil; written < len(data) && (err == nil || err == unix.EINTR); {
			var n int
			n, err = unix.SendmsgN(int(fd), data[written:], nil, nil, unix.MSG_NOSIGNAL)
			written += n
		}
		return err != unix.EAGAIN
	})
	return written, cmp.Or(ended, err)
}
