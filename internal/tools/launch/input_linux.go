package launch

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

const ioctlUnread = unix.TIOCINQ

// peek reads a pipe, and leaves what it read there.
func peek(file *os.File, data []byte) (int, error) {
	var copied [2]int
	if err := unix.Pipe2(copied[:], unix.O_CLOEXEC); err != nil {
		return 0, err
	}
	defer func() { _, _ = unix.Close(copied[0]), unix.Close(copied[1]) }() // they hold only a copy
	n, err := unix.Tee(int(file.Fd()), copied[1], len(data), 0)
	switch {
	case err == unix.EINVAL: // it is no pipe
		return 0, errors.ErrUnsupported
	case err != nil:
		return 0, err
	case n == 0:
		return 0, io.EOF
	}
	got, err := unix.Read(copied[0], data)
	return max(got, 0), err
}
