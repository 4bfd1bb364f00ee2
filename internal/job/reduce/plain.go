package reduce

import "encoding/binary"

// These loops define every result. They take what is too short for a vector kernel, and the tests
// hold the kernels to the same bits. They take pointers, so that their arguments fit in registers.

type combineLoop func(code Code, dst, left, right *byte, bytes int)

func plainLoop(kind Kind, code Code) combineLoop {
	if code.bitwise() {
		return bitwise
	}
	return arithmetic[kind]
}

var arithmetic = [kinds]combineLoop{
	KindInt: loop[int], KindInt8: loop[int8], KindInt16: loop[int16], KindInt32: loop[int32], KindInt64: loop[int64],
	KindUint: loop[uint], KindUint8: loop[uint8], KindUint16: loop[uint16], KindUint32: loop[uint32], KindUint64: loop[uint64],
	KindFloat32: loop[float32], KindFloat64: loop[float64], KindFloat16: loopFloat16, KindBFloat16: loopBFloat16,
}

func isNaN[T Number](a T) bool { return a != a } //nolint:staticcheck // only NaN differs from itself

// add and multiply give the payload of a if both are NaN. Left alone, that would depend on the
// processor, and on the order in which the compiler put the operands.
func add[T Number](a, b T) T {
	if isNaN(a) {
		b = a
	}
	return a + b
}

func multiply[T Number](a, b T) T {
	if isNaN(a) {
		b = a
	}
	return a * b
}

// loop makes no slices, as their checks would cost more than a single element does.
func loop[T Number](code Code, dst, left, right *byte, bytes int) {
	switch size := sizeOf[T](); code {
	case Sum, Avg:
		for i := 0; i < bytes; i += size {
			*at[T](dst, i) = add(*at[T](left, i), *at[T](right, i))
		}
	case Prod:
		for i := 0; i < bytes; i += size {
			*at[T](dst, i) = multiply(*at[T](left, i), *at[T](right, i))
		}
	case Min:
		for i := 0; i < bytes; i += size {
			a, b := *at[T](left, i), *at[T](right, i)
			if a > b || isNaN(b) && !isNaN(a) {
				a = b
			}
			*at[T](dst, i) = a
		}
	case Max:
		for i := 0; i < bytes; i += size {
			a, b := *at[T](left, i), *at[T](right, i)
			if a < b || isNaN(b) && !isNaN(a) {
				a = b
			}
			*at[T](dst, i) = a
		}
	}
}

func loopFloat16(code Code, dstStart, leftStart, rightStart *byte, bytes int) {
	dst, left, right := elements[Float16](dstStart, bytes), elements[Float16](leftStart, bytes), elements[Float16](rightStart, bytes)
	switch code {
	case Sum, Avg:
		for i := range dst {
			dst[i] = ToFloat16(add(left[i].Float32(), right[i].Float32()))
		}
	case Prod:
		for i := range dst {
			dst[i] = ToFloat16(multiply(left[i].Float32(), right[i].Float32()))
		}
	default:
		pickHalves(code, dst, left, right, infinity16)
	}
}

func loopBFloat16(code Code, dstStart, leftStart, rightStart *byte, bytes int) {
	dst, left, right := elements[BFloat16](dstStart, bytes), elements[BFloat16](leftStart, bytes), elements[BFloat16](rightStart, bytes)
	switch code {
	case Sum, Avg:
		for i := range dst {
			dst[i] = ToBFloat16(add(left[i].Float32(), right[i].Float32()))
		}
	case Prod:
		for i := range dst {
			dst[i] = ToBFloat16(multiply(left[i].Float32(), right[i].Float32()))
		}
	default:
		pickHalves(code, dst, left, right, infinityB)
	}
}

// pickHalves is Min or Max. It compares signs and magnitudes, which needs no conversion.
func pickHalves[T ~uint16](code Code, dst, left, right []T, infinity T) {
	order := func(h T) int {
		if (h >= sign16) == (code == Min) {
			return -int(h &^ sign16)
		}
		return int(h &^ sign16)
	}
	for i, a := range left {
		if b := right[i]; a&^sign16 <= infinity && (b&^sign16 > infinity || order(b) < order(a)) {
			a = b
		}
		dst[i] = a
	}
}

// bitwise goes eight bytes at a time, as the type of the integers makes no difference.
func bitwise(code Code, dstStart, leftStart, rightStart *byte, bytes int) {
	dst, left, right := elements[byte](dstStart, bytes), elements[byte](leftStart, bytes), elements[byte](rightStart, bytes)
	apply := func(a, b uint64) uint64 {
		switch code {
		case And:
			return a & b
		case Or:
			return a | b
		}
		return a ^ b
	}
	words := len(dst) &^ 7
	for i := 0; i < words; i += 8 {
		binary.NativeEndian.PutUint64(dst[i:], apply(binary.NativeEndian.Uint64(left[i:]), binary.NativeEndian.Uint64(right[i:])))
	}
	for i := words; i < len(dst); i++ {
		dst[i] = byte(apply(uint64(left[i]), uint64(right[i])))
	}
}

func plainDivide(kind Kind, data []byte, ranks int) {
	if len(data) == 0 {
		return
	}
	switch kind {
	case KindFloat16:
		halves := elements[Float16](&data[0], len(data))
		for i, h := range halves {
			halves[i] = ToFloat16(h.Float32() / float32(ranks))
		}
	case KindBFloat16:
		halves := elements[BFloat16](&data[0], len(data))
		for i, h := range halves {
			halves[i] = ToBFloat16(h.Float32() / float32(ranks))
		}
	case KindFloat32:
		divideEach(elements[float32](&data[0], len(data)), float32(ranks))
	case KindFloat64:
		divideEach(elements[float64](&data[0], len(data)), float64(ranks))
	default:
		panic("reduce: an average of " + kind.String())
	}
}

func divideEach[T float32 | float64](data []T, by T) {
	for i := range data {
		data[i] /= by
	}
}

func plainWiden(dst []float32, src []Float16) {
	for i, h := range src {
		dst[i] = h.Float32()
	}
}

func plainNarrow(dst []Float16, src []float32) {
	for i, x := range src {
		dst[i] = ToFloat16(x)
	}
}
