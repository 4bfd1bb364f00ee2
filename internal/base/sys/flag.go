package sys

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// Flag is a descriptor that is readable while it is raised. Raise and Lower must alternate.
type Flag struct {
	pipe [2]int
	byte [1]byte
}

// NewFlag makes a flag that is down.
func NewFlag() (*Flag, error) {
	f := new(Flag)
	syscall.ForkLock.RLock() // so that no child starts before the descriptors are marked
	defer syscall.ForkLock.RUnlock()
	if err := unix.Pipe(f.pipe[:]); err != nil {
		return nil, Explain(err)
	}
	for _, fd := range f.pipe {
		unix.CloseOnExec(fd)
		if err := unix.SetNonblock(fd, true); err != nil {
			f.Close()
			return nil, err
		}
	}
	return f, nil
}

// FD gives the descriptor to wait for.
func (f *Flag) FD() int { return f.pipe[0] }

// Raise cannot fail: the pipe is empty, and both its ends are ours.
func (f *Flag) Raise() { _, _ = unix.Write(f.pipe[1], f.byte[:]) }

// Lower takes back Raise.
func (f *Flag) Lower() { _, _ = unix.Read(f.pipe[0], f.byte[:]) }

// Close closes the descriptor.
func (f *Flag) Close() {
	_ = unix.Close(f.pipe[0])
	_ = unix.Close(f.pipe[1])
}
