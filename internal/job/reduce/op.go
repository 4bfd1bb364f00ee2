// Package reduce has the operations that combine the ranks' data, and the loops that apply them.
package reduce

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
)

// A Code names an operation in a collective's signature.
type Code uint8

// The built-in operations.
const (
	Sum Code = iota + 1
	Prod
	Min
	Max
	And
	Or
	Xor
	Avg         // a Sum, and then Divide
	firstCustom = 16
)

func (c Code) String() string {
	if c > Avg {
		return fmt.Sprintf("the custom operation with checksum %x", uint8(c))
	}
	return [...]string{"", "Sum", "Prod", "Min", "Max", "And", "Or", "Xor", "Avg"}[c]
}

func (c Code) bitwise() bool { return c >= And && c <= Xor }

// Op is an element-wise operation. A built-in one needs only its Code, and the zero Op is none.
type Op struct {
	Code   Code
	Custom *Custom
}

// Custom is the part of an Op that a user has defined.
type Custom struct {
	Digest  uint64       // of its name and width
	width   int          // elements in a record
	element reflect.Type // nil if the user gave no function
	combine func(dst, left, right []byte)
}

// New makes an operation on records of width elements.
func New[T Number](name string, width int, combine func(dst, left, right []T)) Op {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %d", name, width))
	c := &Custom{Digest: binary.LittleEndian.Uint64(sum[:]), width: width}
	if combine != nil {
		c.element = reflect.TypeFor[T]()
		c.combine = func(dst, left, right []byte) {
			combine(elements[T](&dst[0], len(dst)), elements[T](&left[0], len(left)), elements[T](&right[0], len(right)))
		}
	}
	return Op{Code(firstCustom + c.Digest%(256-firstCustom)), c}
}

// Width gives the number of elements in a record. Data may be cut only between records.
func (op Op) Width() int {
	if op.Custom == nil {
		return 1
	}
	return op.Custom.width
}

// Check reports why op cannot combine count elements.
func (op Op) Check(e *Element, count int) error {
	switch c := op.Custom; {
	case op.Code == 0:
		return errors.New("the zero Op is no operation")
	case op.Code.bitwise() && e.Kind.floating():
		return fmt.Errorf("%v needs integers, not %v", op.Code, e.Kind)
	case op.Code == Avg && !e.Kind.floating():
		return fmt.Errorf("%v needs floating-point numbers, not %v", op.Code, e.Kind)
	case c != nil && c.element != e.Type:
		return fmt.Errorf("the operation was not made for %v", e.Type)
	case c != nil && (c.width < 1 || count%c.width != 0):
		return fmt.Errorf("%d elements are not whole records of width %d", count, c.width)
	}
	return nil
}
