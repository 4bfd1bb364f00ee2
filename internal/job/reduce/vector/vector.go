// Package vector combines arrays of floats with the processor's vector instructions. Each kernel
// gives the values that package reduce's plain loop gives; tests compare the two.
package vector

// Op is an element-wise operation.
type Op uint8

// The operations.
const (
	Sum Op = iota + 1
	Prod
	Min // NaN if either is; the left one if they are equal
	Max
)
