package datatype

import (
	"bytes"
	"errors"
	"runtime"
	"slices"
	"testing"
	"unsafe"

	"pgregory.net/rapid"
)

// An element is one entry of a type map, which is the naive twin of a Type.
type element struct{ offset, size int }

func draw(t *rapid.T, depth int) (*Type, []element) {
	between := func(low, high int) int { return rapid.IntRange(low, high).Draw(t, "") }
	if depth == 0 {
		size := 1 << between(0, 3)
		if between(0, 3) == 0 {
			return PairOf(Basic(Signed, size), Basic(Signed, 4)), []element{{0, size}, {max(size, 4), 4}}
		}
		return Basic(Signed, size), []element{{0, size}}
	}
	var parts []Part
	var all []element
	end := 0
	for range between(0, 3) {
		of, inner := draw(t, between(0, depth-1))
		p := Part{Offset: end, Count: between(0, 3), Length: between(0, 3), Of: of}
		if p.Stride = p.Length * of.Extent; between(0, 1) == 0 { // or else it follows the last, as is common
			p.Offset, p.Stride = between(-40, 40), between(-40, 40)
		}
		for i := range p.Count * p.Length {
			all = append(all, shifted(inner, p.Offset+i/p.Length*p.Stride+i%p.Length*of.Extent)...)
		}
		parts, end = append(parts, p), p.Offset+p.Count*p.Stride
	}
	made, err := Struct(parts...)
	if err == nil && between(0, 3) == 0 {
		made, err = made.Resized(between(-8, 8), between(-20, 20))
	}
	if err != nil {
		t.Fatal(err)
	}
	return made, all
}

func shifted(elements []element, by int) (moved []element) {
	for _, e := range elements {
		moved = append(moved, element{e.offset + by, e.size})
	}
	return moved
}

func TestAgainstATypeMap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		layout, one := draw(t, 3)
		var places, ends []int // of each packed byte, and each packed element
		for item := range 3 {
			for _, e := range shifted(one, item*layout.Extent) {
				for i := range e.size {
					places = append(places, e.offset+i)
				}
				ends = append(ends, len(places))
			}
		}
		if len(places) != 3*layout.Size {
			t.Fatalf("the size is %d, want %d", layout.Size, len(places)/3)
		} else if places == nil {
			return
		}
		if first := places[:layout.Size]; layout.TrueLower != slices.Min(first) || layout.TrueLower+layout.TrueExtent != slices.Max(first)+1 {
			t.Fatalf("the true bounds are %d+%d, for %v", layout.TrueLower, layout.TrueExtent, one)
		}
		low, length := slices.Min(places), rapid.IntRange(0, len(places)).Draw(t, "length")
		memory, unpacked, want := make([]byte, slices.Max(places)+1-low), make([]byte, slices.Max(places)+1-low), make([]byte, slices.Max(places)+1-low)
		var pinner runtime.Pinner // which also keeps them off the stack
		defer pinner.Unpin()
		at := func(b []byte) Address {
			pinner.Pin(&b[0])
			return Address(uintptr(unsafe.Pointer(&b[0]))).Add(-low)
		}
		for i := range memory {
			memory[i] = byte(i%255 + 1)
		}
		packed := make([]byte, length)
		layout.Pack(packed, at(memory))
		layout.Unpack(packed, at(unpacked))
		for i, place := range places[:length] {
			if want[place-low] = memory[place-low]; packed[i] != memory[place-low] {
				t.Fatalf("packed byte %d is not from offset %d", i, place)
			}
		}
		if !bytes.Equal(unpacked, want) {
			t.Fatalf("unpacked %v, want %v", unpacked, want)
		}
		wantCount, wantWhole := slices.BinarySearch(append([]int{0}, ends...), length)
		if count, whole := layout.Elements(length); whole != wantWhole || whole && count != wantCount {
			t.Fatalf("%d bytes have %d elements (%v), want %d (%v)", length, count, whole, wantCount, wantWhole)
		}
	})
}

func TestDataWithNoGapsIsContiguous(t *testing.T) {
	double := Basic(Float, 8)
	rows, _ := double.Subarray([]int{5, 4}, []int{2, 4}, []int{1, 0})
	columns, _ := double.Subarray([]int{5, 4}, []int{5, 2}, []int{0, 1})
	dense, _ := Join(Part{Count: 1 << 30, Length: 2, Stride: 16, Of: double})
	if !rows.Contiguous(1) || rows.Contiguous(2) || rows.TrueLower != 32 || columns.Contiguous(1) || !dense.Contiguous(9) {
		t.Errorf("rows %+v, columns %+v, dense %+v", rows, columns, dense)
	}
}

func TestOverflowIsAnError(t *testing.T) {
	large, _ := Join(Part{Count: 1, Length: 1 << 40, Of: Basic(Byte, 1)})
	for _, p := range []Part{{Count: 1 << 30, Length: 1}, {Count: 1, Length: 1 << 30}, {Count: 3, Length: 1, Stride: -1 << 63}, {Count: 1, Length: 1, Offset: 1<<63 - 1}} {
		p.Of = large
		if _, err := Join(p); !errors.Is(err, ErrTooLarge) {
			t.Errorf("%+v gave %v", p, err)
		}
	}
}

func BenchmarkPackAColumn(b *testing.B) {
	const side = 256
	column, _ := Join(Part{Count: side, Length: 1, Stride: 8 * (side + 2), Of: Basic(Float, 8)})
	memory, packed := make([]byte, 8*side*(side+2)), make([]byte, 8*side)
	b.SetBytes(8 * side)
	for b.Loop() {
		column.Pack(packed, Address(uintptr(unsafe.Pointer(&memory[0]))))
	}
}
