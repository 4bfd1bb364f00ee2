package agree

import "iter"

// Fan is how many blocks of ranks make up the next larger block. Groups of up to so many have a flat tree.
const Fan = 8

// A Tree divides the ranks into blocks of Fan, those into blocks of Fan blocks, and so on. The lowest
// rank of a block that has not failed is its head, and talks to the heads of the blocks within it. So
// however many fail, a rank has fewer than Fan children on each level.
type Tree struct{ Size, Fan int }

// span gives the size of the largest block that starts at a rank other than 0.
func (t Tree) span(rank int) int {
	span := 1
	for rank%(span*t.Fan) == 0 {
		span *= t.Fan
	}
	return span
}

// End gives the rank after the largest block that starts at one.
func (t Tree) End(rank int) int {
	if rank == 0 {
		return t.Size
	}
	return min(t.Size, rank+t.span(rank))
}

// Parent gives the parent of a rank other than 0, while none has failed.
func (t Tree) Parent(rank int) int { return rank - rank%(t.span(rank)*t.Fan) }

// Blocks yields the first ranks of the largest blocks that cover the ranks after one, up to end.
func (t Tree) Blocks(rank, end int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for first := rank + 1; first < end && yield(first); first = t.End(first) {
		}
	}
}

// above yields the lower ranks, in the order in which they would be a rank's parent.
func (t Tree) above(rank int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for end := rank; end > 0; end = t.Parent(end) {
			for each := range between(t.Parent(end), end) {
				if !yield(each) {
					return
				}
			}
		}
	}
}

func between(first, end int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for rank := first; rank < end && yield(rank); rank++ {
		}
	}
}
