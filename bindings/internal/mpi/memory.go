//go:build cgo && linux

package mpi

import (
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// These functions reach into the program's memory. They check for null pointers and negative counts, and
// trust the rest, as any MPI library must.

// need gives p, which must not be null.
func need[T any](p *T) *T {
	if p == nil {
		fail(errArg, "a pointer that must lead somewhere is NULL")
	}
	return p
}

// array gives a C array.
func array[T any](p *T, count int32) []T {
	if checkCount(count) == 0 {
		return nil
	}
	return unsafe.Slice(need(p), count)
}

// statusAt gives an element of an array that may be MPI_STATUSES_IGNORE.
func statusAt(statuses *status, i int) *status {
	if statuses == nil {
		return nil
	}
	return &unsafe.Slice(statuses, i+1)[i]
}

func checkNotNegative[T int32 | int64](class int32, what string, n T) int {
	if n < 0 {
		fail(class, "%s is %d, and must not be negative", what, n)
	}
	return int(n)
}

func checkCount(count int32) int  { return checkNotNegative(errCount, "a count", count) }
func checkTag(tag int32)          { checkNotNegative(errTag, "the tag", tag) }
func checkDimensions(ndims int32) { checkNotNegative(errDims, "the number of dimensions", ndims) }

// checkLength is for the length of a list, which MPI does not class as a count.
func checkLength(n int32) int { return checkNotNegative(errArg, "a length", n) }

func list(p *int32, n int32) []int {
	checkLength(n)
	return ints(array(p, n))
}

func ints[T int32 | int64](values []T) []int {
	wide := make([]int, len(values))
	for i, v := range values {
		wide[i] = int(v)
	}
	return wide
}

func putInts[T int32 | int64](p *T, values []int) {
	out := array(p, int32(len(values)))
	for i, v := range values {
		out[i] = T(v)
	}
}

func flagOf(b bool) int32 {
	if b {
		return 1
	}
	return 0
}

func textAt(p *byte) string { return unix.BytePtrToString(need(p)) }

// putText writes as much of text as fits in room bytes with its terminator, and gives that length.
func putText(p *byte, room int, text string) int32 {
	out := unsafe.Slice(need(p), min(room, len(text)+1))
	n := copy(out[:len(out)-1], text)
	out[n] = 0
	return int32(n)
}

// An objectName is the name of a communicator or a datatype. It starts empty.
type objectName struct{ text atomic.Value }

func (n *objectName) set(text string) { n.text.Store(text) }

func (n *objectName) put(p *byte) (length int32) {
	text, _ := n.text.Load().(string)
	return putText(p, mostNameBytes, text)
}

func pointerTo(bytes []byte) pointer { return pointer(unsafe.Pointer(unsafe.SliceData(bytes))) }

// elementsOf views packed bytes as numbers. Both supported processors allow any alignment.
func elementsOf[T any](bytes []byte) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(bytes))), len(bytes)/sizeOf[T]())
}

func sizeOf[T any]() int { return int(unsafe.Sizeof(*new(T))) }
