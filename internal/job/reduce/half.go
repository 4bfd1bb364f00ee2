package reduce

import (
	"math"
	"strconv"
)

// The conversions work on bits, so that the thread's floating-point mode makes no difference.

// Float16 holds the bits of an IEEE 754 binary16: a sign, 5 bits of exponent and 10 of fraction.
type Float16 uint16

// BFloat16 holds the bits of a bfloat16, which are the upper half of a float32's.
type BFloat16 uint16

const (
	sign16     = 1 << 15
	infinity16 = 0x7c00
	infinityB  = 0x7f80
	infinity32 = 0x7f800000
	quiet32    = 1 << 22          // the bit that makes a NaN quiet
	rebias     = (127 - 15) << 23 // float32's exponent bias less binary16's, in place
)

// ToFloat16 rounds x to the nearest Float16, and a tie to the even one.
func ToFloat16(x float32) Float16 {
	bits := math.Float32bits(x)
	sign, magnitude := Float16(bits>>16)&sign16, bits&^(1<<31)
	switch exponent := int(magnitude>>23) - 127; {
	case magnitude > infinity32:
		return sign | infinity16 | Float16((magnitude|quiet32)>>13&0x3ff)
	case exponent > 15:
		return sign | infinity16
	case exponent >= -14: // a carry out of the fraction raises the exponent, up to infinity's
		return sign | Float16(roundOff(magnitude-rebias, 13))
	case exponent >= -25:
		return sign | Float16(roundOff(magnitude&(1<<23-1)|1<<23, uint(-1-exponent)))
	}
	return sign
}

// Float32 gives the value, exactly. A NaN becomes quiet, as it does in a processor's conversion.
func (h Float16) Float32() float32 {
	sign, magnitude := uint32(h&sign16)<<16, uint32(h&^sign16)
	switch {
	case magnitude > infinity16:
		magnitude = magnitude<<13 | infinity32 | quiet32
	case magnitude == infinity16:
		magnitude = infinity32
	case magnitude >= 1<<10:
		magnitude = magnitude<<13 + rebias
	default: // zero or subnormal, and the product is exact
		magnitude = math.Float32bits(float32(magnitude) * 0x1p-24)
	}
	return math.Float32frombits(sign | magnitude)
}

// ToBFloat16 rounds x to the nearest BFloat16, and a tie to the even one.
func ToBFloat16(x float32) BFloat16 {
	bits := math.Float32bits(x)
	if bits&^(1<<31) > infinity32 {
		return BFloat16((bits | quiet32) >> 16)
	}
	return BFloat16(roundOff(bits, 16))
}

// Float32 gives the value, exactly.
func (h BFloat16) Float32() float32 { return math.Float32frombits(uint32(h) << 16) }

// String formats the value as fmt does its float32.
func (h Float16) String() string { return strconv.FormatFloat(float64(h.Float32()), 'g', -1, 32) }

// String formats the value as fmt does its float32.
func (h BFloat16) String() string { return strconv.FormatFloat(float64(h.Float32()), 'g', -1, 32) }

// roundOff drops the low n bits, rounding to nearest even.
func roundOff(bits uint32, n uint) uint32 { return (bits + (1<<(n-1) - 1) + bits>>n&1) >> n }
