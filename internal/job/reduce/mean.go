package reduce

import "sync"

// wideTiles has room for both operands of Mean in float32.
var wideTiles = sync.Pool{New: func() any { return new([2][1024]float32) }}

// Mean is the whole of an Avg of two ranks, with the arguments of Combine. It adds Float16 in
// float32, where the sum cannot overflow.
func Mean(e *Element, dst, left, right []byte) {
	sum := Op{Code: Sum}
	if e.Kind != KindFloat16 {
		sum.Combine(e, dst, left, right)
		Divide(e, dst, 2)
		return
	}
	tiles, wide := wideTiles.Get().(*[2][1024]float32), ElementOf[float32]()
	defer wideTiles.Put(tiles)
	for start := 0; start < len(dst); start += len(tiles[0]) * e.Size {
		count := min(len(tiles[0]), (len(dst)-start)/e.Size)
		a, b, bytes := tiles[0][:count], tiles[1][:count], count*e.Size
		Widen(a, elements[Float16](&left[start], bytes))
		Widen(b, elements[Float16](&right[start], bytes))
		Mean(&wide, Bytes(a), Bytes(a), Bytes(b))
		Narrow(elements[Float16](&dst[start], bytes), a)
	}
}
