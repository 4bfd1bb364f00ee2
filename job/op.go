package job

import (
	"errors"
	"fmt"

	"github.com/sennit-go/sennit/internal/base/device"
	"github.com/sennit-go/sennit/internal/job/reduce"
)

// Number is an element of a collective's data. It travels in the host's byte order.
type Number interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~float32 | ~float64
}

// Op combines the members' data, element by element. It is applied in the order of the ranks,
// though a built-in one may take each host's together. The grouping depends only on the sizes and on which
// members share a host, so a floating-point result has the same bits on every member and in every run.
// The arithmetic is in the caller's floating-point mode.
type Op struct{ op reduce.Op }

// The built-in operations. Integers wrap around. Min and Max give NaN if any member has it. And, Or
// and Xor work on the bits of integers. Avg is the sum divided by the number of members, and takes
// only floating-point numbers.
var (
	Sum  = Op{reduce.Op{Code: reduce.Sum}}
	Prod = Op{reduce.Op{Code: reduce.Prod}}
	Min  = Op{reduce.Op{Code: reduce.Min}}
	Max  = Op{reduce.Op{Code: reduce.Max}}
	And  = Op{reduce.Op{Code: reduce.And}}
	Or   = Op{reduce.Op{Code: reduce.Or}}
	Xor  = Op{reduce.Op{Code: reduce.Xor}}
	Avg  = Op{reduce.Op{Code: reduce.Avg}}
)

// NewOp makes an operation on data of type T. It must be associative, and need not be commutative.
//
// combine sets each dst[i] from left[i], which is of the lower ranks, and right[i]. dst may be the
// same slice as either. It must not keep the three. An operation on records, such as a value with its
// index, gives their width in elements, and is handed only whole ones; for others, width is 1. The name
// lets the members find out that they use different operations.
func NewOp[T Number](name string, width int, combine func(dst, left, right []T)) Op {
	return Op{reduce.New(name, width, combine)}
}

// Combine applies an operation in this process: it sets each dst[i] from left[i] and right[i], as a
// reduction does. The three have one length, and dst may be the same slice as either.
// With [Avg] it gives the mean of the two. They must be host memory.
func Combine[T Number](op Op, dst, left, right []T) error {
	if len(left) != len(dst) || len(right) != len(dst) {
		return fmt.Errorf("cannot combine %d elements with %d into %d", len(left), len(right), len(dst))
	}
	element := reduce.ElementOf[T]()
	if err := op.op.Check(&element, len(dst)); err != nil {
		return err
	}
	if device.HoldsAny(reduce.Bytes(dst), reduce.Bytes(left), reduce.Bytes(right)) {
		return errors.New("cannot combine device memory: copy it to the host")
	} else if op == Avg {
		reduce.Mean(&element, reduce.Bytes(dst), reduce.Bytes(left), reduce.Bytes(right))
	} else {
		op.op.Combine(&element, reduce.Bytes(dst), reduce.Bytes(left), reduce.Bytes(right))
	}
	return nil
}
