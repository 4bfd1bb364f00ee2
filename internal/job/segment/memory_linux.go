package segment

import (
	"bytes"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/sennit-go/sennit/internal/base/sys"
)

// A segment is an anonymous, sealed file, so nothing is ever on disk, and it goes with its last mapping.
const name = "sennit-group"

// create gives memory at once only to the first reserved bytes.
func create(reserved, total int) (int, error) { return sys.SealedMemory(name, reserved, total) }

// open goes through /proc, which lets a process open the files of another of the same user. It opens only
// a file with the segments' name, and gives it only if it starts with key.
func open(pid, descriptor, total int, key []byte) (int, error) {
	path := fmt.Sprintf("/proc/%d/fd/%d", pid, descriptor)
	if target, err := os.Readlink(path); err != nil {
		return -1, err
	} else if target != "/memfd:"+name+" (deleted)" {
		return -1, fmt.Errorf("%s is not a segment", path)
	}
	fd, err := unix.Open(path, unix.O_RDWR|unix.O_CLOEXEC|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
	if err != nil {
		return -1, sys.Explain(err)
	}
	start := make([]byte, len(key))
	size, err := sys.SealedSize(fd)
	if err == nil {
		_, err = unix.Pread(fd, start, 0)
	}
	if err == nil && (size != int64(total) || !bytes.Equal(start, key)) {
		err = fmt.Errorf("%s is another group's segment", path)
	}
	if err != nil {
		closeDescriptor(fd)
		return -1, err
	}
	return fd, nil
}

func closeDescriptor(fd int) { _ = unix.Close(fd) } // nothing is written through it

func mapMemory(fd, total int) ([]byte, error) { return sys.MapShared(fd, total) }

func unmap(memory []byte) { _ = unix.Munmap(memory) } // it fails only for what is not mapped

// reserve puts memory behind a part of the segment, so that a shortage is an error and not a signal.
// Linux before 5.14 does not know the request, and gives the memory when it is first touched.
func (s *Segment) reserve(part []byte) error {
	at := s.offsetOf(part)
	err := unix.Madvise(s.memory[at&^(os.Getpagesize()-1):at+len(part)], unix.MADV_POPULATE_WRITE)
	if errors.Is(err, unix.ENOMEM) || errors.Is(err, unix.EFAULT) {
		return fmt.Errorf("reserving %d bytes of shared memory: %w", len(part), unix.ENOMEM)
	}
	return nil
}
