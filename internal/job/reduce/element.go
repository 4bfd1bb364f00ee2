package reduce

import (
	"reflect"
	"unsafe"
)

// This file is the package's only unsafe code. A Number has no pointers and no padding, and any
// bits are a valid one, so its memory may be sent and overwritten as bytes.

// Number is an element of a collective's data. It travels in the host's byte order.
type Number interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~float32 | ~float64
}

// An Element describes a Number's type to code that handles only bytes.
type Element struct {
	Type reflect.Type
	Kind Kind
	Size int // in bytes
}

// ElementOf describes T.
func ElementOf[T Number]() Element {
	return Element{reflect.TypeFor[T](), KindOf[T](), sizeOf[T]()}
}

func sizeOf[T Number]() int { return int(unsafe.Sizeof(T(0))) }

// Bytes gives the memory of data.
func Bytes[T Number](data []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(data))), len(data)*int(unsafe.Sizeof(T(0))))
}

// elements is the reverse of Bytes. start need not be aligned: the elements hold no pointers, and
// the processors that Sennit runs on load numbers from any address.
func elements[T Number](start *byte, bytes int) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(start)), uintptr(bytes)/unsafe.Sizeof(T(0)))
}

// Halves is the reverse of Bytes for Float16.
func Halves(b []byte) []Float16 { return elements[Float16](unsafe.SliceData(b), len(b)) }

// at gives the element that is offset bytes after start, with no check of bounds.
func at[T Number](start *byte, offset int) *T { return (*T)(unsafe.Add(unsafe.Pointer(start), offset)) }

// Overlap reports whether two slices share any memory.
func Overlap(a, b []byte) bool {
	return len(a) > 0 && len(b) > 0 &&
		uintptr(unsafe.Pointer(&a[0])) <= uintptr(unsafe.Pointer(&b[len(b)-1])) &&
		uintptr(unsafe.Pointer(&b[0])) <= uintptr(unsafe.Pointer(&a[len(a)-1]))
}
