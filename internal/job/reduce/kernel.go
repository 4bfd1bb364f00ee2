package reduce

import (
	"fmt"
	"math/bits"

	"github.com/sennit-go/sennit/internal/job/reduce/vector"
)

// pieceBytes bounds one call to a vector kernel, which cannot be preempted. Between pieces, the call
// of a Go function lets the scheduler and the garbage collector in.
const pieceBytes = 128 << 10

// The vector kernels, or nil where there is none.
var (
	combiners        [kinds][Avg + 1]vector.Binary
	dividers, scales [kinds]vector.Unary
	widener          = vector.FindUnary("Widen float16")
	narrower         = vector.FindUnary("Narrow float16")
)

func init() {
	for kind := KindInt; kind < kinds; kind++ {
		element := kind.KernelName()
		for code := Sum; code < Avg; code++ {
			combiners[kind][code] = vector.FindBinary(code.String() + " " + element)
		}
		combiners[kind][Avg] = combiners[kind][Sum]
		dividers[kind], scales[kind] = vector.FindUnary("Divide "+element), vector.FindUnary("Scale "+element)
	}
}

// KernelName is the kind's name among kernels, where every integer has a width.
func (k Kind) KernelName() string {
	if k == KindInt || k == KindUint {
		return fmt.Sprint(k.String(), bits.UintSize)
	}
	return k.String()
}

// vectorBytes says how much of the data is for a kernel. The plain loop takes the rest.
func vectorBytes(hasKernel bool, kind Kind, bytes int) int {
	if !hasKernel || kind == KindFloat16 && !vector.Float16Usable() {
		return 0
	}
	return bytes &^ (vector.StepBytes - 1)
}

// Combine sets each element of dst from those of left and right. The three have one length, dst may
// be the same slice as either, and op must have passed Check for these elements. Avg only adds.
func (op *Op) Combine(e *Element, dst, left, right []byte) {
	n := len(dst)
	if n == 0 {
		return
	}
	_, _ = left[n-1], right[n-1] // the loops get only pointers
	switch {
	case op.Custom != nil:
		op.Custom.combine(dst, left, right)
	case n < vector.StepBytes:
		plainLoop(e.Kind, op.Code)(op.Code, &dst[0], &left[0], &right[0], n)
	case n > pieceBytes:
		for start := 0; start < n; start += pieceBytes {
			end := min(start+pieceBytes, n)
			op.Combine(e, dst[start:end], left[start:end], right[start:end])
		}
	default:
		kernel := combiners[e.Kind][op.Code]
		done := vectorBytes(kernel != nil, e.Kind, n)
		if done > 0 {
			kernel(&dst[0], &left[0], &right[0], done)
		}
		if done < n {
			plainLoop(e.Kind, op.Code)(op.Code, &dst[done], &left[done], &right[done], n-done)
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
func Divide(e *Element, data []byte, ranks int) {
	for ; len(data) > pieceBytes; data = data[pieceBytes:] {
		Divide(e, data[:pieceBytes], ranks)
	}
	kernel, operand := dividers[e.Kind], float64(ranks)
	done := vectorBytes(kernel != nil, e.Kind, len(data))
	if done > 0 {
		if ranks&(ranks-1) == 0 { // the reciprocal is exact, so the faster product has the quotient's bits
			kernel, operand = scales[e.Kind], 1/operand
		}
		kernel(&data[0], &data[0], done, operand)
	}
	plainDivide(e.Kind, data[done:], ranks)
}

// Widen converts src into the start of dst. They must not overlap.
func Widen(dst []float32, src []Float16) {
	for ; len(src) > pieceBytes/2; dst, src = dst[pieceBytes/2:], src[pieceBytes/2:] {
		Widen(dst, src[:pieceBytes/2])
	}
	done := vectorBytes(widener != nil, KindFloat16, 2*len(src)) / 2
	if done > 0 {
		_ = dst[done-1]
		widener(&Bytes(dst)[0], &Bytes(src)[0], 2*done, 0)
	}
	plainWiden(dst[done:], src[done:])
}

// Narrow rounds src into the start of dst. They must not overlap.
func Narrow(dst []Float16, src []float32) {
	for ; len(src) > pieceBytes/2; dst, src = dst[pieceBytes/2:], src[pieceBytes/2:] {
		Narrow(dst, src[:pieceBytes/2])
	}
	done := vectorBytes(narrower != nil, KindFloat16, 2*len(src)) / 2
	if done > 0 {
		_ = dst[done-1]
		narrower(&Bytes(dst)[0], &Bytes(src)[0], 2*done, 0)
	}
	plainNarrow(dst[done:], src[done:])
}
