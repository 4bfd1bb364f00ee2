package pmi

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"

	"golang.org/x/sys/unix"

	"github.com/sennit-go/sennit/internal/base/sys"
)

// A Channel is a rank's connection to its launcher.
//
// Hydra kills a job at once when a rank's channel ends before it has finalized, which would leave a
// rank that failed no time to say why. So Close leaves the socket open until the process exits, and
// only Release ends it.
type Channel struct {
	net.Conn
	fd int
}

// Write raises no SIGPIPE if the launcher has died.
func (c *Channel) Write(data []byte) (int, error) { return sys.WriteQuietly(c.Conn, data) }

// Release ends the channel.
func (c *Channel) Release() {
	_, _ = c.Close(), unix.Close(c.fd) // every request has been answered, or has failed
}

// Inherited fails unless fd is a socket that came from the process's parent, and has not been adopted.
func Inherited(fd int) error {
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
	if err != nil {
		return fmt.Errorf("that descriptor is not open: %w", err)
	}
	// What survived exec cannot have this flag, and all that Go opens has it.
	if flags&unix.FD_CLOEXEC != 0 {
		return errors.New("that descriptor was not inherited")
	}
	if kind, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TYPE); err != nil || kind != unix.SOCK_STREAM {
		return errors.New("that descriptor is not a stream socket")
	}
	return nil
}

// Adopt takes the socket that the launcher left at fd, and keeps it from child processes.
func Adopt(fd int) (*Channel, error) {
	if err := Inherited(fd); err != nil {
		return nil, err
	}
	unix.CloseOnExec(fd)
	return newChannel(fd)
}

func newChannel(fd int) (*Channel, error) {
	if err := sys.CloseOnFork(fd); err != nil {
		return nil, err
	}
	duplicate, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(duplicate), "PMI_FD")
	defer func() { _ = file.Close() }() // the connection has a duplicate of its own
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	return &Channel{conn, fd}, nil
}

// Dial connects to a launcher that listens at a "host:port".
func Dial(ctx context.Context, endpoint string) (*Channel, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", endpoint)
	if err != nil {
		return nil, err
	}
	fd, err := sys.TakeDescriptor(conn.(*net.TCPConn))
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return newChannel(fd)
}
