package memory

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"runtime"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/sennit-go/sennit/internal/base/sys"
)

// Make gives size bytes of zeros, where size is a whole number of pages. Every page is there already, so
// touching one cannot fail.
func Make(ctx context.Context, size int) (*Mapping, error) {
	if _, err := Fits(size); err != nil {
		return nil, err
	}
	file, err := sys.SealedMemory("sennit-buffer", os.Getpagesize(), size)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoRoom, err)
	}
	m, err := mapFile(file, size)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoRoom, err)
	}
	if err := m.fill(ctx); err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
}

// fill takes the pages in steps. At a control group's limit the kernel kills a process and gives no error,
// and other processes may be filling too, so each step is a small part of the room that has just been seen.
func (m *Mapping) fill(ctx context.Context) error {
	const leastStep, mostStep = 256 << 10, 32 << 20
	for at, step := 0, leastStep; at < len(m.Bytes); at += step {
		if at > 0 {
			room, err := Fits(len(m.Bytes) - at)
			if err = errors.Join(err, ctx.Err()); err != nil {
				return err
			}
			step = min(max(room/64&^(leastStep-1), leastStep), mostStep)
		}
		part := m.Bytes[at:min(at+step, len(m.Bytes))]
		err := error(unix.EINTR)
		for err == unix.EINTR {
			err = unix.Fallocate(m.file, 0, int64(at), int64(len(part)))
		}
		if err != nil {
			return fmt.Errorf("%w: reserving %d bytes of shared memory: %w", ErrNoRoom, len(m.Bytes), err)
		}
		_ = unix.Madvise(part, unix.MADV_POPULATE_WRITE) // it only saves page faults
	}
	return nil
}

// Open maps the memory that another process has made and passed. It takes over the descriptor.
func Open(file int) (*Mapping, error) {
	const blockBytes = 512
	var status unix.Stat_t
	size, err := sys.SealedSize(file)
	if err == nil {
		err = unix.Fstat(file, &status)
	}
	if err == nil && (size > math.MaxInt || status.Blocks*blockBytes < size) { // this process would pay for the pages
		err = errors.New("the shared segment is not all reserved")
	}
	if err != nil {
		_ = unix.Close(file)
		return nil, err
	}
	return mapFile(file, int(size))
}

func mapFile(file, size int) (*Mapping, error) {
	bytes, err := sys.MapShared(file, size)
	if err != nil {
		_ = unix.Close(file)
		return nil, err
	}
	mappings.Add(1)
	return &Mapping{Bytes: bytes, file: file}, nil
}

// ReadOnly gives the same memory at a second address, where a write faults. If it cannot have one, it gives Bytes.
func (m *Mapping) ReadOnly() []byte {
	if m.readOnly == nil && m.file >= 0 {
		if m.readOnly, _ = unix.Mmap(m.file, 0, len(m.Bytes), unix.PROT_READ, unix.MAP_SHARED); m.readOnly != nil {
			_ = unix.Madvise(m.readOnly, unix.MADV_DONTFORK) // it fails only for what is not mapped
		}
	}
	if m.readOnly == nil {
		return m.Bytes
	}
	return m.readOnly
}

// Discard gives the pages back to the system now, although other processes still map them.
func (m *Mapping) Discard() {
	if m.file >= 0 {
		_ = unix.Fallocate(m.file, unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, 0, int64(len(m.Bytes))) // or else they go with the last mapping
	}
}

// Close ends this process's use of the memory.
func (m *Mapping) Close() {
	if m.file < 0 {
		return
	}
	mappings.Add(-1)
	_ = unix.Close(m.file) // nothing is written through it
	if m.readOnly != nil {
		unmap(m.readOnly)
	}
	if m.Reached {
		Blank(m.Bytes)
		UnmapWith(m, m.Bytes)
	} else {
		unmap(m.Bytes)
	}
}

// Blank puts private zeros in the place of a whole mapping, which frees it with no moment in which an access would fault.
func Blank(mapped []byte) {
	const flags = unix.MAP_PRIVATE | unix.MAP_ANONYMOUS | unix.MAP_FIXED | unix.MAP_NORESERVE
	_, _ = unix.MmapPtr(-1, 0, unsafe.Pointer(&mapped[0]), uintptr(len(mapped)), unix.PROT_READ|unix.PROT_WRITE, flags) // or else the old mapping stays
}

// UnmapWith unmaps a whole mapping when the collector frees owner.
func UnmapWith[T any](owner *T, mapped []byte) { runtime.AddCleanup(owner, unmap, mapped) }

func unmap(mapped []byte) { _ = unix.Munmap(mapped) } // it fails only for what is not mapped

var mappings atomic.Int64

// Crowded reports whether the nodes of this process together have as many mappings as one may.
func Crowded() bool { return mappings.Load() >= int64(MostMappings()) }

// MostMappings gives how many a node may have. Each takes a descriptor, and up to two of the 65,530 areas
// that Linux gives a process by default.
func MostMappings() int {
	const most = 16 << 10
	limit := unix.Rlimit{Cur: math.MaxUint64}
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // it fails only for bad arguments
	return int(min(most, limit.Cur/2))
}
