package reduce

import "testing"

// The numbers travel in signatures.
func TestKindsKeepTheirNumbersAndNames(t *testing.T) {
	numbers := []Kind{2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 15, 13, 14}
	names := []string{"int", "int8", "int16", "int32", "int64", "uint", "uint8", "uint16", "uint32", "uint64", "float16", "bfloat16", "float32", "float64"}
	for i, e := range everyElement {
		if e.Kind != numbers[i] || e.Kind.String() != names[i] || !e.Kind.Valid() {
			t.Errorf("%v has kind %d, %q, want a valid %d, %q", e.Type, e.Kind, e.Kind, numbers[i], names[i])
		}
	}
	for _, kind := range []Kind{0, 1, 16, 255} {
		if kind.Valid() {
			t.Errorf("%d is valid", kind)
		}
	}
	type port uint16
	type metres float64
	if KindOf[port]() != KindUint16 || KindOf[metres]() != KindFloat64 {
		t.Errorf("defined types have kinds %v and %v", KindOf[port](), KindOf[metres]())
	}
}

func BenchmarkKindOf(b *testing.B) {
	b.Run("float64", benchmarkKindOf[float64])
	b.Run("bfloat16", benchmarkKindOf[BFloat16])
}

func benchmarkKindOf[T Number](b *testing.B) {
	for b.Loop() {
		KindOf[T]()
	}
}
