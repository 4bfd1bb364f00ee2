package job

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"

	"github.com/sennit-go/sennit/job/internal/vector"
)

// Number is an element of a collective's data. It travels in the host's byte order.
type Number interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~float32 | ~float64
}

// Op combines the members' data, element by element. It is always applied in the order of the
// ranks, with the same grouping for the same sizes, so a floating-point result has the same bits
// on every member and in every run. The arithmetic is in the caller's floating-point mode.
type Op struct {
	code   uint8
	custom *custom
}

type custom struct {
	width   int
	combine any
	digest  uint64 // of its name and width
}

const (
	sumCode = iota + 1 // the first four are as in package vector
	prodCode
	minCode
	maxCode
	andCode
	orCode
	xorCode
	firstCustomCode = 16
)

// The built-in operations. Integers wrap around. Min and Max give NaN if any member has it. And, Or
// and Xor work on the bits of integers.
var (
	Sum  = Op{code: sumCode}
	Prod = Op{code: prodCode}
	Min  = Op{code: minCode}
	Max  = Op{code: maxCode}
	And  = Op{code: andCode}
	Or   = Op{code: orCode}
	Xor  = Op{code: xorCode}
)

// NewOp makes an operation on data of type T. It must be associative, and need not be commutative.
//
// combine sets each dst[i] from left[i], which is of the lower ranks, and right[i]. dst may be the
// same slice as either. An operation on records, such as a value with its index, gives their width
// in elements, and is handed only whole ones; for others, width is 1. The name lets the members
// find out that they use different operations.
func NewOp[T Number](name string, width int, combine func(dst, left, right []T)) Op {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %d", name, width))
	digest := binary.LittleEndian.Uint64(sum[:])
	return Op{code: uint8(firstCustomCode + digest%(256-firstCustomCode)), custom: &custom{width, combine, digest}}
}

func opName(code uint8) string {
	if code > xorCode {
		return fmt.Sprintf("the custom operation with checksum %x", code)
	}
	return [...]string{"", "Sum", "Prod", "Min", "Max", "And", "Or", "Xor"}[code]
}

func (op Op) width() int {
	if op.custom == nil {
		return 1
	}
	return op.custom.width
}

// arithmetic reports whether op is one of those that suit any data.
func (op Op) arithmetic() bool { return op.code >= sumCode && op.code <= maxCode }

// checkOp reports why op cannot combine count elements of type T.
func checkOp[T Number](op Op, count int) error {
	if op.arithmetic() {
		return nil
	}
	element := reflect.TypeFor[T]()
	switch {
	case op.code == 0:
		return errors.New("the zero Op is no operation")
	case op.custom == nil && (element.Kind() == reflect.Float32 || element.Kind() == reflect.Float64):
		return fmt.Errorf("%s needs integers, not %v", opName(op.code), element)
	case op.custom == nil:
		return nil
	}
	if f, _ := op.custom.combine.(func(dst, left, right []T)); f == nil {
		return fmt.Errorf("the operation was not made for %v", element)
	}
	if op.custom.width < 1 || count%op.custom.width != 0 {
		return fmt.Errorf("%d elements are not whole records of width %d", count, op.custom.width)
	}
	return nil
}

// combine needs slices of one length.
func combine[T Number](op Op, dst, left, right []T) {
	left, right = left[:len(dst)], right[:len(dst)]
	if len(dst) >= leastVectored && op.code <= maxCode {
		done := vector.Combine(vector.Op(op.code), reflect.TypeFor[T]().Kind(), bytesOf(dst), bytesOf(left), bytesOf(right)) / sizeOf[T]()
		dst, left, right = dst[done:], left[done:], right[done:]
	}
	combinePlain(op, dst, left, right)
}

const leastVectored = 32

func combinePlain[T Number](op Op, dst, left, right []T) {
	left, right = left[:len(dst)], right[:len(dst)]
	switch op.code {
	case sumCode:
		for i := range dst {
			dst[i] = left[i] + right[i]
		}
	case prodCode:
		for i := range dst {
			dst[i] = left[i] * right[i]
		}
	case minCode:
		for i, a := range left {
			if b := right[i]; !(a <= b) && a == a { //nolint:staticcheck // a == a rules out NaN
				a = b
			}
			dst[i] = a
		}
	case maxCode:
		for i, a := range left {
			if b := right[i]; !(a >= b) && a == a { //nolint:staticcheck // a == a rules out NaN
				a = b
			}
			dst[i] = a
		}
	case andCode, orCode, xorCode:
		combineBits(op.code, bytesOf(dst), bytesOf(left), bytesOf(right))
	default:
		if len(dst) > 0 {
			op.custom.combine.(func(dst, left, right []T))(dst, left, right)
		}
	}
}

func combineBits(code uint8, dst, left, right []byte) {
	apply := func(a, b uint64) uint64 {
		switch code {
		case andCode:
			return a & b
		case orCode:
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

// merge combines another rank's part into ours, unless the collective has failed: a custom
// operation must not be handed garbage. lower says that the other part is of lower ranks.
func merge[T Number](r *run, op Op, ours, theirs []T, lower bool) {
	if r.err == nil {
		combineInto(op, ours, theirs, lower)
	}
}

func combineInto[T Number](op Op, ours, theirs []T, lower bool) {
	if lower {
		combine(op, ours, theirs, ours)
	} else {
		combine(op, ours, ours, theirs)
	}
}
