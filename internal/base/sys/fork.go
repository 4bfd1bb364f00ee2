package sys

import (
	"sync"
	"syscall"
)

// Go never forks without exec, but a C or Python program that has loaded Sennit can. Its child must
// close Sennit's sockets, or peers would not see the parent die. The child knows them by a mark on
// the socket itself, so duplicating, accepting and closing need no bookkeeping.

// A ForkGuard marks sockets, and holds back forks while one has been made and has no mark yet.
type ForkGuard interface {
	Hold()
	Release()
	Mark(fd int) error
}

// Forks is set, at initialization, only in a process that can fork.
var Forks ForkGuard

// CloseOnFork makes a forked child close the socket at fd, which must also close on exec. It is for
// a socket that the process has inherited.
func CloseOnFork(fd int) error {
	if Forks == nil {
		return nil
	}
	return Forks.Mark(fd)
}

// CloseNextOnFork does the same for the socket that a dialer or a listener's configuration is about
// to make, given its Control field, and for all that the listener accepts. The name of a Unix
// listener must start with "@sennit". Forks wait until the socket exists, so no host name may be
// left to resolve.
//
//	defer sys.CloseNextOnFork(&dialer.Control)()
func CloseNextOnFork(control *func(network, address string, c syscall.RawConn) error) (end func()) {
	if Forks == nil {
		return func() {}
	}
	Forks.Hold()
	next, release := *control, sync.OnceFunc(Forks.Release)
	*control = func(network, address string, c syscall.RawConn) (err error) {
		closed := c.Control(func(fd uintptr) { err = Forks.Mark(int(fd)) })
		release()
		if closed != nil {
			return closed
		} else if err != nil || next == nil {
			return err
		}
		return next(network, address, c)
	}
	return release
}
