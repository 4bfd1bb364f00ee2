// Package sys holds the system calls of the hot path, explains the errors of the others, and keeps
// sockets from forked children.
package sys

import (
	"errors"
	"fmt"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// OutOfDescriptors reports whether err means that no file descriptor was free.
func OutOfDescriptors(err error) bool {
	return errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE)
}

// Explain adds to err the limit that it ran into, if it is about one.
func Explain(err error) error {
	var limit unix.Rlimit
	switch {
	case errors.Is(err, unix.ENFILE):
		return fmt.Errorf("%w (the host's limit is fs.file-max)", err)
	case errors.Is(err, unix.EMFILE) && unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) == nil:
		return fmt.Errorf("%w (RLIMIT_NOFILE is %d; raise it with ulimit -n)", err, limit.Cur)
	}
	return err
}

// Plain strips from a network error the addresses and the call's name, which the caller states
// better, and names any limit that it ran into.
func Plain(err error) error {
	if op := (*net.OpError)(nil); errors.As(err, &op) && op.Err != nil && (op.Op != "remote error" && op.Op != "local error") {
		err = op.Err
	}
	if call := (*os.SyscallError)(nil); errors.As(err, &call) {
		err = call.Err
	}
	return Explain(err)
}
