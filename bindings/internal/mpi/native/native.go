//go:build cgo && linux

// Package native is what package mpi needs of C: its memory, its streams, its types, and calls to its functions.
package native

/*
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { long_double_size = sizeof(long double) };

static uintptr_t call(uintptr_t function, uintptr_t a, uintptr_t b, uintptr_t c) {
	return ((uintptr_t (*)(uintptr_t, uintptr_t, uintptr_t))function)(a, b, c);
}

// LeakSanitizer cannot see the pointers that Go keeps.
__attribute__((weak)) void __lsan_ignore_object(const void *memory);

static uintptr_t allocate(size_t bytes) {
	void *memory = calloc(bytes, 1);
	if (memory && __lsan_ignore_object) __lsan_ignore_object(memory);
	return (uintptr_t)memory;
}

static uintptr_t allocate_aligned(size_t alignment, size_t bytes) {
	void *memory;
	return posix_memalign(&memory, alignment, bytes) ? 0 : (uintptr_t)memory;
}

static void deallocate(uintptr_t memory) { free((void *)memory); }

// With no unit, this is gfortran's CALL FLUSH() for all of them.
__attribute__((weak)) void _gfortran_flush_i4(int32_t *unit);

static void flush_fortran(void) {
	if (_gfortran_flush_i4) _gfortran_flush_i4(NULL);
}
*/
import "C"

// The sizes of C's types that differ between processors.
const (
	LongDoubleBytes = C.long_double_size
	CharIsSigned    = ^C.char(0) < 0
)

// Call calls a C function that takes up to three words. An int that it returns is in the result's low half.
//
//go:uintptrescapes
func Call(function, a, b, c uintptr) uintptr {
	return uintptr(C.call(C.uintptr_t(function), C.uintptr_t(a), C.uintptr_t(b), C.uintptr_t(c)))
}

// Allocate gives zeroed memory that is aligned for any C type, or 0.
func Allocate(bytes int) uintptr { return uintptr(C.allocate(C.size_t(bytes))) }

// AllocateAligned gives memory that is not zeroed, or 0.
func AllocateAligned(alignment, bytes int) uintptr {
	return uintptr(C.allocate_aligned(C.size_t(alignment), C.size_t(bytes)))
}

// Free frees what has been allocated.
func Free(memory uintptr) { C.deallocate(C.uintptr_t(memory)) }

// Flush writes out the program's buffered output, standard output first.
func Flush() {
	C.fflush(C.stdout)
	C.fflush(nil)
	C.flush_fortran()
}
