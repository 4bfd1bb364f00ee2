package shm

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/sennit-go/sennit/internal/base/sys"
	"github.com/sennit-go/sennit/internal/links/shm/ring"
)

// makeSegment reserves all of a segment's memory now, so that touching it later cannot fail.
func makeSegment(ringBytes int) (fd int, err error) {
	size := ring.SegmentBytes(ringBytes)
	if fd, err = unix.MemfdCreate("sennit", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING); err != nil {
		return -1, fmt.Errorf("making a shared segment: %w", sys.Explain(err))
	}
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		err = unix.Fallocate(fd, 0, 0, int64(size))
	}
	if err == nil {
		_, err = unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, unix.F_SEAL_SHRINK|unix.F_SEAL_GROW|unix.F_SEAL_SEAL)
	}
	if err != nil {
		_ = unix.Close(fd)
		return -1, fmt.Errorf("reserving %d bytes of shared memory: %w", size, err)
	}
	return fd, nil
}

// mapSegment takes only ordinary memory that cannot shrink. Anything else would let the peer make
// an access fault.
func mapSegment(fd int) ([]byte, error) {
	var file unix.Stat_t
	var system unix.Statfs_t
	seals, err := unix.FcntlInt(uintptr(fd), unix.F_GET_SEALS, 0)
	if err = errors.Join(err, unix.Fstat(fd, &file), unix.Fstatfs(fd, &system)); err != nil {
		return nil, fmt.Errorf("examining the shared segment: %w", err)
	}
	if seals&unix.F_SEAL_SHRINK == 0 || system.Type != unix.TMPFS_MAGIC {
		return nil, errors.New("the shared segment is not sealed memory")
	}
	if err := ring.CheckSegment(file.Size); err != nil {
		return nil, err
	}
	segment, err := unix.Mmap(fd, 0, int(file.Size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, fmt.Errorf("mapping %d bytes of shared memory: %w", file.Size, err)
	}
	_ = unix.Madvise(segment, unix.MADV_DONTFORK) // or else a forked child keeps the memory alive
	return segment, nil
}

func unmap(segment []byte) { _ = unix.Munmap(segment) } // it fails only for what is not mapped
