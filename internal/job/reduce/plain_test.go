package reduce

import (
	"math"
	"testing"
)

func TestWhichNaNOrZeroIsKept(t *testing.T) {
	const quiet, signalling, one, minusZero = 0x7fc00001, 0xff800002, 0x3f800000, 0x80000000
	for _, c := range []struct {
		codes             []Code
		left, right, want uint32
	}{
		{[]Code{Sum, Prod, Min, Max}, quiet, signalling, quiet},
		{[]Code{Sum, Prod, Min, Max}, one, quiet, quiet},
		{[]Code{Sum, Prod}, signalling, quiet, signalling | quiet32},
		{[]Code{Sum, Prod}, one, signalling, signalling | quiet32},
		{[]Code{Min, Max}, signalling, quiet, signalling},
		{[]Code{Min, Max}, 0, minusZero, 0},
		{[]Code{Min, Max}, minusZero, 0, minusZero},
	} {
		for _, code := range c.codes {
			e, got := ElementOf[float32](), []uint32{c.left}
			if (&Op{Code: code}).Into(&e, Bytes(got), Bytes([]uint32{c.right}), false); got[0] != c.want {
				t.Errorf("%v of %#x and %#x gave %#x, want %#x", code, c.left, c.right, got[0], c.want)
			}
		}
	}
}

// The product of 5 and the float64 nearest a third is one place below the quotient.
func TestDivideIsATrueDivision(t *testing.T) {
	e, data := ElementOf[float64](), make([]float64, 37)
	for i := range data {
		data[i] = 5
	}
	Divide(&e, Bytes(data), 3)
	for i, got := range data {
		if got != 5.0/3 {
			t.Fatalf("element %d is %#x, want %#x", i, math.Float64bits(got), math.Float64bits(5.0/3))
		}
	}
}
