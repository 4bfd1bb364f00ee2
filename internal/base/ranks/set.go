// Package ranks has compact collections of ranks, so that what a process keeps of a large job stays small.
package ranks

import (
	"iter"
	"math/bits"
	"slices"
)

// A Set has a bit for each rank, lowest first. In JSON it is base64.
type Set []byte

// Has reports whether the set holds a rank.
func (s Set) Has(rank int) bool { return rank >= 0 && rank/8 < len(s) && s[rank/8]&(1<<(rank%8)) != 0 }

// Add puts a rank in the set.
func (s *Set) Add(rank int) {
	s.lengthen(rank/8 + 1)
	(*s)[rank/8] |= 1 << (rank % 8)
}

// Remove takes a rank out of the set.
func (s Set) Remove(rank int) {
	if s.Has(rank) {
		s[rank/8] &^= 1 << (rank % 8)
	}
}

// Merge adds the ranks of another set.
func (s *Set) Merge(other Set) {
	s.lengthen(len(other))
	for i, b := range other {
		(*s)[i] |= b
	}
}

func (s *Set) lengthen(bytes int) { *s = append(*s, make(Set, max(0, bytes-len(*s)))...) }

// Len counts the ranks.
func (s Set) Len() (count int) {
	for _, b := range s {
		count += bits.OnesCount8(b)
	}
	return count
}

// Within reports whether all the ranks are from first up to, and not including, end.
func (s Set) Within(first, end int) bool {
	low := slices.IndexFunc(s, func(b byte) bool { return b != 0 })
	if low < 0 {
		return true
	}
	high := len(s) - 1
	for s[high] == 0 {
		high--
	}
	return 8*low+bits.TrailingZeros8(s[low]) >= first && 8*high+bits.Len8(s[high]) <= end
}

// All yields the ranks in rising order.
func (s Set) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, b := range s {
			for ; b != 0; b &= b - 1 {
				if !yield(8*i + bits.TrailingZeros8(b)) {
					return
				}
			}
		}
	}
}
