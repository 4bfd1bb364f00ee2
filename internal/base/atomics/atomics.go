// Package atomics applies the operations of sync/atomic to integers that lie in a slice of bytes.
package atomics

import (
	"sync/atomic"
	"unsafe"
)

// Op is an operation. Its values go on the wire.
type Op uint8

// The operations.
const (
	Load Op = iota + 1
	Swap
	Add
	And
	Or
	Xor
	CompareAndSwap
)

// Valid reports whether op is one of the operations.
func (op Op) Valid() bool { return op >= Load && op <= CompareAndSwap }

// Apply applies op to word, which is 4 or 8 bytes long and aligned to that, and gives its old value.
func Apply(op Op, word []byte, operand, compare int64) (old int64) {
	if len(word) == 4 {
		return int64(apply((*atomic.Int32)(unsafe.Pointer(&word[0])), op, int32(operand), int32(compare)))
	}
	return apply(Int64(word), op, operand, compare)
}

// Int64 gives the integer at the start of b, which must be aligned to 8 bytes.
func Int64(b []byte) *atomic.Int64 { return (*atomic.Int64)(unsafe.Pointer((*[8]byte)(b))) }

type integer[T any] interface {
	Load() T
	Swap(T) T
	Add(T) T
	And(T) T
	Or(T) T
	CompareAndSwap(old, new T) bool
}

func apply[T int32 | int64, W integer[T]](word W, op Op, operand, compare T) (old T) {
	switch op {
	case Swap:
		return word.Swap(operand)
	case Add:
		return word.Add(operand) - operand
	case And:
		return word.And(operand)
	case Or:
		return word.Or(operand)
	}
	for {
		switch old = word.Load(); {
		case op == Xor && word.CompareAndSwap(old, old^operand):
		case op == CompareAndSwap && (old != compare || word.CompareAndSwap(old, operand)):
		case op != Load:
			continue
		}
		return old
	}
}
