package job

import "github.com/sennit-go/sennit/internal/job/reduce"

// Float16 holds the bits of an IEEE 754 binary16 number. The built-in operations compute with it in
// float32, and round each result to the nearest Float16. Its method Float32 gives its value exactly,
// and String formats that. Go's own operators and conversions see only the bits, and a type that is
// defined from it is reduced as a uint16.
type Float16 = reduce.Float16

// BFloat16 holds the bits of a bfloat16 number, which are the upper half of a float32's. It has the
// methods of [Float16], and is reduced in the same way.
type BFloat16 = reduce.BFloat16

// ToFloat16 rounds x to the nearest Float16, and a tie to the even one. A magnitude of 65520 or
// more becomes infinity, and NaN stays NaN.
func ToFloat16(x float32) Float16 { return reduce.ToFloat16(x) }

// ToBFloat16 rounds x to the nearest BFloat16, and a tie to the even one. NaN stays NaN.
func ToBFloat16(x float32) BFloat16 { return reduce.ToBFloat16(x) }
