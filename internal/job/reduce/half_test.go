package reduce

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sort"
	"testing"
)

// A halfFormat is a reference for a half type, in float64 and from the definition of the format.
type halfFormat struct {
	element  Element
	fraction int       // bits
	values   []float64 // of each magnitude, with the next power of two in infinity's place
	widen    func(uint16) float32
	narrow   func(float32) uint16
}

func forEachFormat(t *testing.T, test func(*testing.T, *halfFormat)) {
	for _, f := range []*halfFormat{
		{ElementOf[Float16](), 10, nil, func(h uint16) float32 { return Float16(h).Float32() }, func(x float32) uint16 { return uint16(ToFloat16(x)) }},
		{ElementOf[BFloat16](), 7, nil, func(h uint16) float32 { return BFloat16(h).Float32() }, func(x float32) uint16 { return uint16(ToBFloat16(x)) }},
	} {
		bias, unit := 1<<(14-f.fraction)-1, 1<<f.fraction
		for magnitude := range 1<<15 - unit + 1 {
			exponent, significand := magnitude/unit, magnitude%unit
			if exponent > 0 {
				significand += unit
			}
			f.values = append(f.values, math.Ldexp(float64(significand), max(exponent, 1)-bias-f.fraction))
		}
		t.Run(f.element.Kind.String(), func(t *testing.T) { test(t, f) })
	}
}

func (f *halfFormat) value(h uint16) float64 {
	sign := 1 - 2*float64(h>>15)
	switch magnitude := int(h % (1 << 15)); {
	case magnitude >= len(f.values):
		return math.NaN()
	case magnitude == len(f.values)-1:
		return sign * math.Inf(1)
	default:
		return sign * f.values[magnitude]
	}
}

// round finds the nearest value by searching.
func (f *halfFormat) round(x float64) float64 {
	if math.IsNaN(x) {
		return x
	}
	i := min(sort.SearchFloat64s(f.values, math.Abs(x)), len(f.values)-1)
	if i > 0 {
		if middle := (f.values[i-1] + f.values[i]) / 2; math.Abs(x) < middle || math.Abs(x) == middle && i%2 == 1 {
			i--
		}
	}
	return math.Copysign(f.value(uint16(i)), x)
}

func same(a, b float64) bool {
	return math.IsNaN(a) && math.IsNaN(b) || math.Float64bits(a) == math.Float64bits(b)
}

func TestEveryHalfConvertsExactly(t *testing.T) {
	forEachFormat(t, func(t *testing.T, f *halfFormat) {
		for i := range 1 << 16 {
			h, back := uint16(i), uint16(i)
			if math.IsNaN(f.value(h)) {
				back |= 1 << (f.fraction - 1) // quiet, with its sign and payload
			}
			if x := f.widen(h); !same(float64(x), f.value(h)) || f.narrow(x) != back {
				t.Fatalf("%#x gave %v and then %#x, want %v and %#x", h, x, f.narrow(x), f.value(h), back)
			}
		}
	})
}

func TestEveryTieAndItsNeighboursRoundToNearestEven(t *testing.T) {
	forEachFormat(t, func(t *testing.T, f *halfFormat) {
		singles := as[float32](mixed(rand.New(rand.NewPCG(5, 6)), ElementOf[float32](), 10_000))
		for i := 1; i < len(f.values); i++ {
			tie := math.Float32bits(float32((f.values[i-1] + f.values[i]) / 2))
			for _, bits := range []uint32{tie - 1, tie, tie + 1} {
				singles = append(singles, math.Float32frombits(bits), math.Float32frombits(bits|1<<31))
			}
		}
		want := make([]uint16, len(singles))
		for i, x := range singles {
			if want[i] = f.narrow(x); !same(f.value(want[i]), f.round(float64(x))) {
				t.Fatalf("%v gave %v, want %v", x, f.value(want[i]), f.round(float64(x)))
			}
		}
		for _, mode := range modes {
			got := make([]uint16, len(singles))
			mode.Run(func() {
				if f.element.Kind == KindFloat16 {
					Narrow(as[Float16](Bytes(got)), singles)
					return
				}
				for i, x := range singles {
					got[i] = f.narrow(x)
				}
			})
			if !slices.Equal(got, want) {
				t.Errorf("mode %#x changes the rounding", mode)
			}
		}
	})
}

// float64 holds these products exactly. Its sums and quotients have so many more bits than a half
// that rounding them again gives what rounding the exact result would.
func TestHalfArithmeticIsCorrectlyRounded(t *testing.T) {
	forEachFormat(t, func(t *testing.T, f *halfFormat) {
		left, got := make([]uint16, 1<<16), make([]uint16, 1<<16)
		for i := range left {
			left[i] = uint16(i)
		}
		right := as[uint16](mixed(rand.New(rand.NewPCG(7, 8)), f.element, len(left)))
		check := func(name any, reference func(a, b float64) float64) {
			for i := range got {
				a, b := f.value(left[i]), f.value(right[i])
				if want := f.round(reference(a, b)); !same(f.value(got[i]), want) {
					t.Fatalf("%v of %v and %v gave %v, want %v", name, a, b, f.value(got[i]), want)
				}
			}
		}
		leftOnATie := func(pick func(a, b float64) float64) func(a, b float64) float64 {
			return func(a, b float64) float64 {
				if a == b {
					return a
				}
				return pick(a, b)
			}
		}
		for code, reference := range map[Code]func(a, b float64) float64{
			Sum:  func(a, b float64) float64 { return a + b },
			Prod: func(a, b float64) float64 { return a * b },
			Min:  leftOnATie(func(a, b float64) float64 { return min(a, b) }),
			Max:  leftOnATie(func(a, b float64) float64 { return max(a, b) }),
		} {
			(&Op{Code: code}).Combine(&f.element, Bytes(got), Bytes(left), Bytes(right))
			check(code, reference)
		}
		for _, ranks := range []int{3, 4} {
			copy(got, left)
			Divide(&f.element, Bytes(got), ranks)
			check(fmt.Sprint("Divide by ", ranks), func(a, _ float64) float64 { return a / float64(ranks) })
		}
		if f.element.Kind == KindFloat16 {
			Mean(&f.element, Bytes(got), Bytes(left), Bytes(right))
			check("Mean", func(a, b float64) float64 { return (a + b) / 2 })
		}
	})
}

func TestHalvesPrintTheirValues(t *testing.T) {
	got := fmt.Sprint(Float16(0xc100), Float16(0x7bff), Float16(0x7c00), BFloat16(0x3fc0), BFloat16(0x8000), BFloat16(0x7fc0))
	if want := "-2.5 65504 +Inf 1.5 -0 NaN"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
