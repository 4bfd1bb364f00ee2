package pmi

import (
	"errors"
	"fmt"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// Adopt takes the socket that the launcher left at fd, and keeps it from child processes.
//
// Closing the connection leaves fd itself open. Hydra kills a job at once when a rank closes it
// without finalizing, which would leave a rank that failed no time to say why.
func Adopt(fd int) (net.Conn, error) {
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
	if err != nil {
		return nil, fmt.Errorf("that descriptor is not open: %w", err)
	}
	// What survived exec cannot have this flag, and all that Go opens has it.
	if flags&unix.FD_CLOEXEC != 0 {
		return nil, errors.New("that descriptor was not inherited")
	}
	if kind, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TYPE); err != nil || kind != unix.SOCK_STREAM {
		return nil, errors.New("that descriptor is not a stream socket")
	}
	unix.CloseOnExec(fd)
	duplicate, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(duplicate), "PMI_FD")
	defer func() { _ = file.Close() }() // the connection has a duplicate of its own
	return net.FileConn(file)
}
