package sys

import (
	"errors"
	"syscall"

	"golang.org/x/sys/unix"
)

// PeerCredentials asks the kernel which process is at the other end of a Unix socket. The PID is 0
// for a process in a namespace that is hidden from this one.
func PeerCredentials(conn syscall.Conn) (peer *unix.Ucred, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return nil, err
	}
	closed := raw.Control(func(fd uintptr) { peer, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) })
	return peer, errors.Join(closed, err)
}
