//go:build cgo

package python

/*
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

// These two do not enter Go, so that Python can call them in a forked child, where Go does not run.
void sennit_py_free_replies(void *replies) { free(replies); }

// Raise this, and _VERSION in _library.py, with any change to the form of a call or a reply.
int sennit_py_version(void) { return 7; }

// Unlike cgo's malloc, this can fail. Huge pages spare a large block most of its page faults.
static void *allocate(size_t n) {
#ifdef MADV_HUGEPAGE
	enum { huge = 2 << 20 };
	void *start;
	if (n >= 2 * huge) {
		if (posix_memalign(&start, huge, n) != 0) return NULL;
		madvise(start, n, MADV_HUGEPAGE);
		return start;
	}
#endif
	return malloc(n);
}
*/
import "C"

import (
	"encoding/binary"
	"unsafe"
)

// allocate gives n bytes of C memory, or nil.
func allocate(n int) []byte {
	if start := C.allocate(C.size_t(n)); start != nil {
		return unsafe.Slice((*byte)(start), n)
	}
	return nil
}

func free(block []byte) { C.free(unsafe.Pointer(unsafe.SliceData(block))) }

// addressOf is for C memory and device memory, which do not move.
func addressOf(block []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(block))) }

// export copies replies to C memory, after their length.
func export(replies []byte) uintptr {
	block := unsafe.Slice((*byte)(C.malloc(C.size_t(8+len(replies)))), 8+len(replies))
	binary.NativeEndian.PutUint64(block, uint64(len(replies)))
	copy(block[8:], replies)
	return addressOf(block)
}

// elements views a buffer as numbers. Python has checked its type and alignment.
func elements[T any](buffer []byte) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(buffer))), len(buffer)/int(unsafe.Sizeof(*new(T))))
}
