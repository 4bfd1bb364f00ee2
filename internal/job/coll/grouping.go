package coll

import "math/bits"

// Floating-point results depend on how the ranks' data is grouped. Whether a host has a segment
// must not show in them, so every algorithm for AllReduce and Reduce groups it as the hypercube does.

// A hypercube is a power of two of the group's ranks, in their order.
type hypercube struct {
	size  int
	pairs int // its first so many members each stand for two ranks
	index int // of this rank
}

func (b *builder) hypercube() hypercube {
	c := hypercube{size: 1 << (bits.Len(uint(b.size)) - 1)}
	c.pairs = b.size - c.size
	c.index = c.indexOf(b.rank)
	return c
}

func (c hypercube) indexOf(rank int) int { return max(rank/2, rank-c.pairs) }
func (c hypercube) rankOf(index int) int { return index + min(index, c.pairs) }
func (c hypercube) partner(bit int) int  { return c.rankOf(c.index ^ bit) }

// split divides a run of ranks into the two whose results are combined last.
func (c hypercube) split(from, to int) int {
	if to-from == 2 {
		return from + 1
	}
	return c.rankOf((c.indexOf(from) + c.indexOf(to)) / 2)
}

// fold combines an input from each of two or more ranks into dst, grouped as split says. dst may be one of them.
func (b *builder) fold(dst span, input func(rank int) span, split func(from, to int) int) {
	b.foldRun(dst, input, split, 0, b.size, 0)
}

// foldRun is fold for a run of ranks. The first so many parts of the scratch memory are busy.
func (b *builder) foldRun(dst span, input func(rank int) span, split func(from, to int) int, from, to, busy int) {
	operand := func(from, to int) span {
		if to-from == 1 {
			return input(from)
		}
		result := b.scratch((busy+1)*dst.len).nth(busy, dst.len)
		b.foldRun(result, input, split, from, to, busy)
		busy++
		return result
	}
	middle := split(from, to)
	left := operand(from, middle)
	b.combine(dst, left, operand(middle, to))
}
