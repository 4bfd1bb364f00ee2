// Package vector applies element-wise operations with the processor's vector instructions. Each
// kernel gives the bits that package reduce's plain loop gives, and that package's tests compare them.
//
// A kernel takes a whole number of steps, at any alignment. It cannot be preempted, so one call
// must be short.
package vector

//go:generate go run ./gen

// A Binary kernel sets dst from left and right, and dst may be either.
type Binary func(dst, left, right *byte, bytes int)

// A Unary kernel sets dst from src. Divide and Scale use operand, and their dst may be src. Widen and
// Narrow ignore it, and bytes is the length of their side that has float16.
type Unary func(dst, src *byte, bytes int, operand float64)

// FindBinary gives the kernel with a name such as "Sum float32", or nil if this processor has none.
func FindBinary(name string) Binary {
	if !Available() {
		return nil
	}
	return binary[name]
}

// FindUnary gives the kernel with a name such as "Widen float16", or nil if this processor has none.
func FindUnary(name string) Unary {
	if !Available() {
		return nil
	}
	return unary[name]
}
