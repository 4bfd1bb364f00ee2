package vector

import (
	"reflect"

	"golang.org/x/sys/cpu"
)

const stepBytes = 64

// Combine sets a prefix of dst from left and right, and gives its length: 0 if there is no kernel
// for these elements. dst may be left or right.
func Combine(op Op, element reflect.Kind, dst, left, right []byte) int {
	n := len(dst) &^ (stepBytes - 1)
	if !cpu.X86.HasAVX || n == 0 {
		return 0
	}
	// The kernels touch n bytes of each, which these expressions check are there.
	d, l, r := &dst[:n:len(dst)][0], &left[:n:len(left)][0], &right[:n:len(right)][0]
	switch element {
	case reflect.Float64:
		combine64(op, d, l, r, n)
	case reflect.Float32:
		combine32(op, d, l, r, n)
	default:
		return 0
	}
	return n
}

//go:noescape
func combine64(op Op, dst, left, right *byte, n int)

//go:noescape
func combine32(op Op, dst, left, right *byte, n int)
