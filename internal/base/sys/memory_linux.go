package sys

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// SealedMemory makes an anonymous file that cannot change its size. It reserves memory for the first
// reserved bytes now, so that touching those later cannot fail.
func SealedMemory(name string, reserved, size int) (fd int, err error) {
	if fd, err = unix.MemfdCreate(name, unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING); err != nil {
		return -1, fmt.Errorf("making a shared segment: %w", Explain(err))
	}
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		err = unix.Fallocate(fd, 0, 0, int64(reserved))
	}
	if err == nil {
		err = unix.Ftruncate(fd, int64(size))
	}
	if err == nil {
		_, err = unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, unix.F_SEAL_SHRINK|unix.F_SEAL_GROW|unix.F_SEAL_SEAL)
	}
	if err != nil {
		_ = unix.Close(fd)
		return -1, fmt.Errorf("reserving %d bytes of shared memory: %w", reserved, err)
	}
	return fd, nil
}

// SealedSize gives the size of a peer's file. It takes only ordinary memory that cannot shrink, as
// anything else would let the peer make an access fault.
func SealedSize(fd int) (int64, error) {
	var file unix.Stat_t
	var system unix.Statfs_t
	seals, err := unix.FcntlInt(uintptr(fd), unix.F_GET_SEALS, 0)
	if err = errors.Join(err, unix.Fstat(fd, &file), unix.Fstatfs(fd, &system)); err != nil {
		return 0, fmt.Errorf("examining the shared segment: %w", err)
	}
	if seals&unix.F_SEAL_SHRINK == 0 || system.Type != unix.TMPFS_MAGIC {
		return 0, errors.New("the shared segment is not sealed memory")
	}
	return file.Size, nil
}

// MapShared maps a file for this process alone, and not for its forked children, which would keep the memory alive.
func MapShared(fd, size int) ([]byte, error) {
	memory, err := unix.Mmap(fd, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, fmt.Errorf("mapping %d bytes of shared memory: %w", size, err)
	}
	_ = unix.Madvise(memory, unix.MADV_DONTFORK) // it fails only for what is not mapped
	return memory, nil
}
