package job

import (
	"errors"
	"slices"
	"testing"
)

func TestCombineTakesHalves(t *testing.T) {
	t.Run("float16", func(t *testing.T) { combineFloats(t, ToFloat16) })
	t.Run("bfloat16", func(t *testing.T) { combineFloats(t, ToBFloat16) })
	t.Run("float32", func(t *testing.T) { combineFloats(t, func(x float32) float32 { return x }) })
}

func combineFloats[T Number](t *testing.T, from func(float32) T) {
	for op, want := range map[Op]float32{Sum: 2.5, Prod: -6, Min: -1.5, Max: 4, Avg: 1.25} {
		for _, count := range []int{0, 1, 2500} {
			left, right := slices.Repeat([]T{from(-1.5)}, count), slices.Repeat([]T{from(4)}, count)
			if err := Combine(op, right, left, right); err != nil || !slices.Equal(right, slices.Repeat([]T{from(want)}, count)) {
				t.Errorf("%v of %d elements gave %v..., %v, want %v", op.op.Code, count, right[:min(count, 3)], err, want)
			}
		}
	}
}

func TestTheMeanOfTwoFloat16CannotOverflow(t *testing.T) {
	data := []Float16{ToFloat16(65504), ToFloat16(-60000)}
	if err := Combine(Avg, data, data, data); err != nil || data[0].Float32() != 65504 || data[1].Float32() != -60000 {
		t.Errorf("got %v, %v", data, err)
	}
}

func TestAnOperationRefusesTheWrongType(t *testing.T) {
	if err := errors.Join(
		says(Combine[int32](Avg, nil, nil, nil), "Avg needs floating-point numbers, not int32"),
		says(Combine[uint16](Avg, nil, nil, nil), "not uint16"),
		says(Combine[Float16](Xor, nil, nil, nil), "Xor needs integers, not float16"),
		says(Combine[BFloat16](And, nil, nil, nil), "And needs integers, not bfloat16"),
	); err != nil {
		t.Error(err)
	}
}
