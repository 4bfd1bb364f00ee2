package reduce

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/sennit-go/sennit/internal/base/sys/fpmode"
	"github.com/sennit-go/sennit/internal/job/reduce/vector"
)

var everyElement = []Element{
	ElementOf[int](), ElementOf[int8](), ElementOf[int16](), ElementOf[int32](), ElementOf[int64](),
	ElementOf[uint](), ElementOf[uint8](), ElementOf[uint16](), ElementOf[uint32](), ElementOf[uint64](),
	ElementOf[Float16](), ElementOf[BFloat16](), ElementOf[float32](), ElementOf[float64](),
}

// modes has the default, the other three roundings, flushing to zero, and the architecture's own oddities.
var modes = append([]fpmode.Mode{0}, map[string][]fpmode.Mode{
	"amd64": {0x2000, 0x4000, 0x6000, 0x8000, 0x0040, 0x8040},
	"arm64": {0x400000, 0x800000, 0xc00000, 0x1000000, 0x2000000, 0x4000000},
}[runtime.GOARCH]...)

// A twin is one operation on one type, by the dispatcher and by the plain loop alone.
type twin struct {
	name        string
	from, to    Element
	inputs      int // 1 if right is not read
	inPlace     bool
	fast, plain func(dst, left, right []byte)
}

func first(data []byte) *byte {
	if len(data) == 0 {
		return nil
	}
	return &data[0]
}

func as[T Number](data []byte) []T { return elements[T](first(data), len(data)) }

func twins() (all []twin) {
	for _, e := range everyElement {
		for code := Sum; code <= Avg; code++ {
			if op := (Op{Code: code}); op.Check(&e, 0) == nil {
				all = append(all, twin{fmt.Sprint(code, "/", e.Kind), e, e, 2, true,
					func(dst, left, right []byte) { op.Combine(&e, dst, left, right) },
					func(dst, left, right []byte) {
						plainLoop(e.Kind, code)(code, first(dst), first(left), first(right), len(dst))
					}})
			}
		}
		for _, ranks := range []int{1, 2, 3, 7, 8, 1000, 1 << 20} {
			if e.Kind.floating() {
				all = append(all, twin{fmt.Sprint("Divide", ranks, "/", e.Kind), e, e, 1, true,
					func(dst, left, _ []byte) { copy(dst, left); Divide(&e, dst, ranks) },
					func(dst, left, _ []byte) { copy(dst, left); plainDivide(e.Kind, dst, ranks) }})
			}
		}
	}
	half, single := ElementOf[Float16](), ElementOf[float32]()
	return append(all,
		twin{"Widen/float16", half, single, 1, false,
			func(dst, left, _ []byte) { Widen(as[float32](dst), as[Float16](left)) },
			func(dst, left, _ []byte) { plainWiden(as[float32](dst), as[Float16](left)) }},
		twin{"Narrow/float16", single, half, 1, false,
			func(dst, left, _ []byte) { Narrow(as[Float16](dst), as[float32](left)) },
			func(dst, left, _ []byte) { plainNarrow(as[Float16](dst), as[float32](left)) }})
}

func forEachTwin(t *testing.T, test func(t *testing.T, k twin, random *rand.Rand)) {
	for _, k := range twins() {
		t.Run(k.name, func(t *testing.T) { test(t, k, rand.New(rand.NewPCG(1, 2))) })
	}
}

// corners gives the bits of the values at which operations go wrong, with either sign.
func corners(e Element) (all []uint64) {
	sign := uint64(1) << (8*e.Size - 1)
	magnitudes := []uint64{0, 1, 2, 3, sign >> (4 * e.Size), sign>>(4*e.Size-1) - 1, sign - 2, sign - 1}
	if fraction := map[Kind]int{KindFloat16: 10, KindBFloat16: 7, KindFloat32: 23, KindFloat64: 52}[e.Kind]; fraction > 0 {
		normal := uint64(1) << fraction
		infinity, one := sign-normal, sign/2-normal
		magnitudes = append(magnitudes, normal-1, normal, normal+1, one-1, one, one+1, one+normal/2,
			one-uint64(fraction+1)*normal, // half of one's last place
			infinity-1, infinity, infinity+1, infinity+2, infinity+normal/2, infinity+normal/2+5)
	}
	for _, m := range magnitudes {
		all = append(all, m, m|sign)
	}
	return all
}

func appendBits(data []byte, e Element, bits uint64) []byte {
	return binary.LittleEndian.AppendUint64(data, bits)[:len(data)+e.Size]
}

// mixed gives elements of which a quarter are corners, and a quarter are close to a power of two.
func mixed(random *rand.Rand, e Element, count int) (data []byte) {
	special := corners(e)
	for range count {
		bits := random.Uint64()
		switch random.IntN(4) {
		case 0:
			bits = special[random.IntN(len(special))]
		case 1:
			bits = 1<<(8*e.Size-2) + bits>>(68-8*e.Size)
		}
		data = appendBits(data, e, bits)
	}
	return data
}

// compare runs both twins on whole arrays.
func (k twin) compare(t *testing.T, mode fpmode.Mode, left, right []byte) {
	t.Helper()
	count := len(left) / k.from.Size
	got, want := make([]byte, count*k.to.Size), make([]byte, count*k.to.Size)
	mode.Run(func() { k.fast(got, left, right); k.plain(want, left, right) })
	if bytes.Equal(got, want) {
		return
	}
	for i := range count {
		nth := func(data []byte) []byte { size := len(data) / count; return data[i*size:][:size] }
		if !bytes.Equal(nth(got), nth(want)) {
			t.Fatalf("in mode %#x, element %d: bytes %x and %x gave %x, want %x", mode, i, nth(left), nth(right), nth(got), nth(want))
		}
	}
}

func TestKernelsMatchTheirTwinsOnCornersInEveryMode(t *testing.T) {
	forEachTwin(t, func(t *testing.T, k twin, random *rand.Rand) {
		var left, right []byte
		for _, a := range corners(k.from) {
			for _, b := range corners(k.from) {
				left, right = appendBits(left, k.from, a), appendBits(right, k.from, b)
			}
		}
		left, right = append(left, mixed(random, k.from, 2000)...), append(right, mixed(random, k.from, 2000)...)
		for _, mode := range modes {
			k.compare(t, mode, left, right)
		}
	})
}

func TestKernelsMatchTheirTwinsAtEveryLengthAndAlignment(t *testing.T) {
	const most, guardBytes = 300, 64
	forEachTwin(t, func(t *testing.T, k twin, random *rand.Rand) {
		// One arena holds all three operands, so one comparison sees any write outside dst.
		const room = 8*most + 3*guardBytes
		before := mixed(random, k.from, 3*room/k.from.Size)
		got, want := make([]byte, len(before)), make([]byte, len(before))
		for count := range most + 1 {
			for dstIs, name := range []string{"apart", "left", "right"} {
				if dstIs > 0 && !k.inPlace || dstIs > k.inputs {
					continue
				}
				var starts [3]int
				for i := range starts {
					starts[i] = i*room + guardBytes + random.IntN(guardBytes)
				}
				cut := func(arena []byte, i int, e Element) []byte { return arena[starts[i]:][:count*e.Size] }
				copy(got, before)
				copy(want, before)
				k.fast(cut(got, dstIs, k.to), cut(got, 1, k.from), cut(got, 2, k.from))
				k.plain(cut(want, dstIs, k.to), cut(before, 1, k.from), cut(before, 2, k.from))
				if !bytes.Equal(got, want) {
					t.Fatalf("%d elements at %v, with dst %s: the memory differs", count, starts, name)
				}
			}
		}
	})
}

func TestKernelsMatchTheirTwinsOnEveryHalf(t *testing.T) {
	forEachTwin(t, func(t *testing.T, k twin, random *rand.Rand) {
		if k.from.Size != 2 || !k.from.Kind.floating() {
			return
		}
		every := make([]uint16, 1<<16)
		for i := range every {
			every[i] = uint16(i)
		}
		// A value's neighbours, and its negation's, are where sums tie and cancel.
		for _, distance := range []int{0, 1, 0x401, 0x8000, 0x8001, random.IntN(1 << 16)}[:5*k.inputs-4] {
			k.compare(t, 0, Bytes(every), Bytes(slices.Concat(every[distance:], every[:distance])))
		}
		k.compare(t, modes[len(modes)/2], Bytes(every), mixed(random, k.from, len(every)))
	})
}

func TestLongDataIsCutIntoBoundedPieces(t *testing.T) {
	longest := 0
	for _, e := range everyElement {
		for code, kernel := range combiners[e.Kind] {
			if kernel != nil {
				t.Cleanup(func() { combiners[e.Kind][code] = kernel })
				combiners[e.Kind][code] = func(dst, left, right *byte, n int) { longest = max(longest, n); kernel(dst, left, right, n) }
			}
		}
	}
	for _, slot := range []*vector.Unary{&dividers[KindFloat16], &scales[KindFloat16], &widener, &narrower} {
		if kernel := *slot; kernel != nil {
			t.Cleanup(func() { *slot = kernel })
			*slot = func(dst, src *byte, n int, by float64) { longest = max(longest, n); kernel(dst, src, n, by) }
		}
	}
	random := rand.New(rand.NewPCG(3, 4))
	for _, k := range twins() {
		if slices.Contains([]string{"Sum/float64", "Xor/uint8", "Divide2/float16", "Divide3/float16", "Widen/float16", "Narrow/float16"}, k.name) {
			count := 2*pieceBytes/min(k.from.Size, k.to.Size) + 37
			longest = 0
			k.compare(t, 0, mixed(random, k.from, count), mixed(random, k.from, count))
			if vector.Available() && longest != pieceBytes {
				t.Errorf("%s gave a kernel %d bytes at most, want %d", k.name, longest, pieceBytes)
			}
		}
	}
}

// Without this, a misspelt name would leave the tests above comparing a plain loop with itself.
func TestEveryOperationHasAKernel(t *testing.T) {
	want := vector.Available()
	for _, e := range everyElement {
		for code := Sum; code <= Avg; code++ {
			lacking := runtime.GOARCH == "arm64" && code == Prod && e.Size == 8 && !e.Kind.floating()
			if got := combiners[e.Kind][code] != nil; (Op{Code: code}).Check(&e, 0) == nil && got != (want && !lacking) {
				t.Errorf("%v of %v has a kernel: %v", code, e.Kind, got)
			}
		}
		if e.Kind.floating() && ((dividers[e.Kind] != nil) != want || (scales[e.Kind] != nil) != want) {
			t.Errorf("the kernels that divide %v should exist: %v", e.Kind, want)
		}
	}
	if (widener != nil) != want || (narrower != nil) != want {
		t.Errorf("the kernels that convert should exist: %v", want)
	}
}

func TestAShortOperandPanicsBeforeAKernelRuns(t *testing.T) {
	for _, k := range twins() {
		if !slices.Contains([]string{"Sum/float32", "Widen/float16", "Narrow/float16"}, k.name) {
			continue
		}
		dst, left, right := make([]byte, 64*k.to.Size), make([]byte, 64*k.from.Size), make([]byte, 64*k.from.Size)
		if k.inputs == 2 {
			right = right[:8]
		} else {
			dst = dst[:8]
		}
		func() {
			defer func() {
				if recover() == nil {
					t.Errorf("%s went past the end of an operand", k.name)
				}
			}()
			k.fast(dst, left, right)
		}()
	}
}

func TestNothingAllocates(t *testing.T) {
	dst, left, right := make([]byte, 800), make([]byte, 800), make([]byte, 800)
	for _, k := range twins() {
		if n := testing.AllocsPerRun(2, func() { k.fast(dst[:99*k.to.Size], left[:99*k.from.Size], right[:99*k.from.Size]) }); n > 0 {
			t.Errorf("%s allocates %v times", k.name, n)
		}
	}
}

// BenchmarkKernels times one element and a tile of 8 KiB. Divide's figures include a copy.
func BenchmarkKernels(b *testing.B) {
	for _, k := range twins() {
		for _, count := range []int{1, 8 << 10 / k.from.Size} {
			// 0x3c3c... is an ordinary number in every type, so no subnormal slows the arithmetic.
			dst, left := make([]byte, count*k.to.Size), bytes.Repeat([]byte{0x3c}, count*k.from.Size)
			right := slices.Clone(left)
			for i, run := range []func(dst, left, right []byte){k.fast, k.plain} {
				b.Run(fmt.Sprintf("%s/%dB/%s", k.name, len(left), []string{"vector", "plain"}[i]), func(b *testing.B) {
					b.SetBytes(int64(len(left)))
					for b.Loop() {
						run(dst, left, right)
					}
				})
			}
		}
	}
}

// BenchmarkCombineShort times the call itself, on both sides of the length at which kernels take over.
func BenchmarkCombineShort(b *testing.B) {
	op, e := Op{Code: Sum}, ElementOf[float64]()
	for _, count := range []int{1, 3, 4, 7, 32} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			dst, left := Bytes(make([]float64, count)), Bytes(make([]float64, count))
			for b.Loop() {
				op.Combine(&e, dst, left, left)
			}
		})
	}
}
