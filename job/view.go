package job

import "unsafe"

// This file is the package's only unsafe code. A Number has no pointers and no padding, and any
// bits are a valid one, so its memory may be sent and overwritten as bytes. Scratch memory is made
// of uint64, which is aligned for every Number.

func sizeOf[T Number]() int {
	var zero T
	return int(unsafe.Sizeof(zero))
}

func bytesOf[T Number](data []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(data))), len(data)*sizeOf[T]())
}

// elementsOf is the reverse of bytesOf. b need not be aligned: the elements hold no pointers, and
// the processors that Sennit runs on load numbers from any address.
func elementsOf[T Number](b []byte) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(b))), len(b)/sizeOf[T]())
}

// scratch gives n elements, which are good until the next call or the collective's end.
func scratch[T Number](r *run, n int) []T {
	if words := (n*sizeOf[T]() + 7) / 8; words > len(r.scratch) {
		r.scratch = make([]uint64, words)
	}
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(r.scratch))), n)
}

// overlap reports whether two slices share any memory.
func overlap(a, b []byte) bool {
	return len(a) > 0 && len(b) > 0 &&
		uintptr(unsafe.Pointer(&a[0])) <= uintptr(unsafe.Pointer(&b[len(b)-1])) &&
		uintptr(unsafe.Pointer(&b[0])) <= uintptr(unsafe.Pointer(&a[len(a)-1]))
}
