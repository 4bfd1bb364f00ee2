//go:build cgo

package python

/*
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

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

import "unsafe"

// allocate gives n bytes of C memory, or nil.
func allocate(n int) []byte {
	if start := C.allocate(C.size_t(n)); start != nil {
		return unsafe.Slice((*byte)(start), n)
	}
	return nil
}

func free(block []byte) { C.free(unsafe.Pointer(unsafe.SliceData(block))) }

// addressOf is not for memory on a goroutine's stack, which moves.
func addressOf(block []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(block))) }

// elements views a buffer as numbers. The caller has checked its type and alignment.
func elements[T any](buffer []byte) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(buffer))), len(buffer)/int(unsafe.Sizeof(*new(T))))
}
