package shm

import (
	"golang.org/x/sys/unix"

	"github.com/sennit-go/sennit/internal/base/sys"
	"github.com/sennit-go/sennit/internal/links/shm/ring"
)

func makeSegment(ringBytes int) (fd int, err error) {
	size := ring.SegmentBytes(ringBytes)
	return sys.SealedMemory("sennit", size, size)
}

func mapSegment(fd int) ([]byte, error) {
	size, err := sys.SealedSize(fd)
	if err == nil {
		err = ring.CheckSegment(size)
	}
	if err != nil {
		return nil, err
	}
	return sys.MapShared(fd, int(size))
}

func unmap(segment []byte) { _ = unix.Munmap(segment) } // it fails only for what is not mapped
