package reduce

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestVectorKernelsAgreeWithThePlainLoop(t *testing.T) {
	t.Run("float64", compareKernels[float64])
	t.Run("float32", compareKernels[float32])
}

func compareKernels[T float32 | float64](t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	corners := []float64{0, math.Copysign(0, -1), 1, -1, math.Inf(1), math.Inf(-1), math.NaN(), 1e-310, 1e38}
	fill := func(n int) []T {
		values := make([]T, n)
		for i := range values {
			if values[i] = T(random.NormFloat64()); random.IntN(2) == 0 {
				values[i] = T(corners[random.IntN(len(corners))])
			}
		}
		return values
	}
	same := func(a, b T) bool {
		x, y := float64(a), float64(b)
		return math.IsNaN(x) && math.IsNaN(y) || math.Float64bits(x) == math.Float64bits(y)
	}
	for _, code := range []Code{Sum, Prod, Min, Max} {
		for n := range 300 {
			left, right, want := fill(n + 1)[1:], fill(n), make([]T, n)
			if n > 0 {
				loop[T](code, &Bytes(want)[0], &Bytes(left)[0], &Bytes(right)[0], len(Bytes(want)))
			}
			intoLeft, intoRight := slices.Clone(left), append(slices.Clone(right), 42)
			op, element := Op{Code: code}, ElementOf[T]()
			op.Combine(&element, Bytes(intoLeft), Bytes(intoLeft), Bytes(right))
			op.Combine(&element, Bytes(intoRight[:n]), Bytes(left), Bytes(intoRight[:n]))
			if !slices.EqualFunc(intoLeft, want, same) || !slices.EqualFunc(intoRight, append(want, 42), same) {
				t.Fatalf("%s of %v and %v gave %v and %v, want %v", code, left, right, intoLeft, intoRight, want)
			}
		}
	}
}
