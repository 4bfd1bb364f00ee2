package reduce

import (
	"encoding/binary"
	"reflect"

	"github.com/sennit-go/sennit/internal/job/reduce/vector"
)

// minVectorElements is the length below which a call to a vector kernel costs more than it saves.
const minVectorElements = 32

// arithmetic has the plain loop for each kind of element.
var arithmetic = [...]func(code Code, dst, left, right *byte, bytes int){
	reflect.Int: loop[int], reflect.Int8: loop[int8], reflect.Int16: loop[int16], reflect.Int32: loop[int32], reflect.Int64: loop[int64],
	reflect.Uint: loop[uint], reflect.Uint8: loop[uint8], reflect.Uint16: loop[uint16], reflect.Uint32: loop[uint32], reflect.Uint64: loop[uint64],
	reflect.Float32: loop[float32], reflect.Float64: loop[float64],
}

// Combine sets each element of dst from those of left and right. The three have one length, dst may
// be the same slice as either, and op must have passed Check for these elements.
func (op *Op) Combine(e *Element, dst, left, right []byte) {
	switch {
	case len(dst) == 0:
	case op.Custom != nil:
		op.Custom.combine(dst, left, right)
	case op.Code > Max:
		bitwise(op.Code, dst, left, right)
	default:
		done := 0
		if len(dst) >= minVectorElements*e.Size {
			done = vector.Combine(vector.Op(op.Code), e.Kind, dst, left, right)
		}
		if done < len(dst) {
			arithmetic[e.Kind](op.Code, &dst[done], &left[:len(dst)][done], &right[:len(dst)][done], len(dst)-done)
		}
	}
}

// Into combines another rank's data into ours. lower says that theirs is of lower ranks, and so goes on the left.
func (op *Op) Into(e *Element, ours, theirs []byte, lower bool) {
	left, right := ours, theirs
	if lower {
		left, right = theirs, ours
	}
	op.Combine(e, ours, left, right)
}

// loop takes pointers, so that its arguments fit in registers.
func loop[T Number](code Code, dstStart, leftStart, rightStart *byte, bytes int) {
	dst, left, right := elements[T](dstStart, bytes), elements[T](leftStart, bytes), elements[T](rightStart, bytes)
	switch code {
	case Sum:
		for i := range dst {
			dst[i] = left[i] + right[i]
		}
	case Prod:
		for i := range dst {
			dst[i] = left[i] * right[i]
		}
	case Min:
		for i, a := range left {
			if b := right[i]; !(a <= b) && a == a { //nolint:staticcheck // a == a rules out NaN
				a = b
			}
			dst[i] = a
		}
	case Max:
		for i, a := range left {
			if b := right[i]; !(a >= b) && a == a { //nolint:staticcheck // a == a rules out NaN
				a = b
			}
			dst[i] = a
		}
	}
}

// bitwise goes eight bytes at a time, as the type of the integers makes no difference.
func bitwise(code Code, dst, left, right []byte) {
	apply := func(a, b uint64) uint64 {
		switch code {
		case And:
			return a & b
		case Or:
			return a | b
		}
		return a ^ b
	}
	words := len(dst) &^ 7
	for i := 0; i < words; i += 8 {
		binary.NativeEndian.PutUint64(dst[i:], apply(binary.NativeEndian.Uint64(left[i:]), binary.NativeEndian.Uint64(right[i:])))
	}
	for i := words; i < len(dst); i++ {
		dst[i] = byte(apply(uint64(left[i]), uint64(right[i])))
	}
}
