//go:build cgo && linux

package mpi

import (
	"math"
	"slices"

	"github.com/sennit-go/sennit/bindings/internal/mpi/datatype"
)

// A chain is the packed form of some blocks, one after another, as a [coll.Packed]. Unlike a view, it takes no room.
type chain struct {
	blocks   []buffer
	skip     int   // bytes that are left out at the start of each block
	starts   []int // of each block in the chain, and then its end
	readOnly bool  // what is stored is dropped
}

func chainOf(blocks ...buffer) *chain { return chainOfRanges(blocks, 0, math.MaxInt) }

// chainOfRanges has the same range of each block, as far as that reaches.
func chainOfRanges(blocks []buffer, skip, most int) *chain {
	c := &chain{blocks: blocks, skip: skip, starts: make([]int, len(blocks)+1)}
	for i, b := range blocks {
		c.starts[i+1] = c.starts[i] + overlap(b.bytes, skip, most)
	}
	return c
}

// overlap gives how much of a range lies within the first bytes.
func overlap(bytes, offset, length int) int { return min(max(bytes-offset, 0), length) }

func (c *chain) Len() int { return c.starts[len(c.blocks)] }

func (c *chain) lengths() []int {
	bytes := make([]int, len(c.blocks))
	for i := range bytes {
		bytes[i] = c.starts[i+1] - c.starts[i]
	}
	return bytes
}

// find gives the block that has a byte of the chain, the byte's offset in it, and how much the chain has of it from there on.
func (c *chain) find(offset int) (b *buffer, within, left int) {
	next, _ := slices.BinarySearch(c.starts, offset+1)
	return &c.blocks[next-1], c.skip + offset - c.starts[next-1], c.starts[next] - offset
}

func (c *chain) Memory(offset, bytes int) []byte {
	if b, within, left := c.find(offset); bytes <= left && !c.readOnly && b.layout.Contiguous(b.count) {
		return b.at.Add(b.layout.TrueLower + within).Bytes(bytes)
	}
	return nil
}

func (c *chain) PackAt(dst []byte, offset int) { c.move(dst, offset, (*datatype.Type).PackAt) }

func (c *chain) UnpackAt(src []byte, offset int) {
	if !c.readOnly {
		c.move(src, offset, (*datatype.Type).UnpackAt)
	}
}

func (c *chain) move(packed []byte, offset int, how func(*datatype.Type, []byte, datatype.Address, int)) {
	for len(packed) > 0 {
		b, within, left := c.find(offset)
		n := min(left, len(packed))
		how(b.layout, packed[:n], b.at, within)
		packed, offset = packed[n:], offset+n
	}
}
