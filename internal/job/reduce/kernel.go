package reduce

import (
	"reflect"

	"github.com/sennit-go/sennit/internal/job/reduce/vector"
)

// minVectorElements is the length below which a call to a vector kernel costs more than it saves.
const minVectorElements = 32

// Combine sets each element of dst from those of left and right. The three have one length, dst may
// be the same slice as either, and op must have passed Check for these elements. Avg only adds.
func (op *Op) Combine(e *Element, dst, left, right []byte) {
	switch code := op.Code; {
	case len(dst) == 0:
	case op.Custom != nil:
		op.Custom.combine(dst, left, right)
	case code.bitwise():
		bitwise(code, dst, left, right)
	default:
		if code == Avg {
			code = Sum
		}
		done := 0
		if len(dst) >= minVectorElements*e.Size {
			done = vector.Combine(vector.Op(code), reflect.Kind(e.Kind), dst, left, right)
		}
		if done < len(dst) {
			plainLoops[e.Kind](code, &dst[done], &left[:len(dst)][done], &right[:len(dst)][done], len(dst)-done)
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

// Divide finishes an Avg: it divides each floating-point element of data by ranks.
func Divide(e *Element, data []byte, ranks int) { plainDivide(e.Kind, data, ranks) }

// Widen converts src into the start of dst. They must not overlap.
func Widen(dst []float32, src []Float16) { plainWiden(dst, src) }

// Narrow rounds src into the start of dst. They must not overlap.
func Narrow(dst []Float16, src []float32) { plainNarrow(dst, src) }
