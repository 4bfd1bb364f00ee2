// Package span keeps sets of byte ranges: what is left to send of a message, and what has arrived.
package span

import (
	"slices"
	"sort"
)

type span struct{ from, to int }

// Set is a set of offsets. The zero Set is empty.
type Set struct {
	spans []span // sorted; none empty, and no two touch
	bytes int
}

const keptSpans = 16

// Reset empties the set, and keeps its memory if that is little.
func (s *Set) Reset() {
	if s.spans, s.bytes = s.spans[:0], 0; cap(s.spans) > keptSpans {
		s.spans = nil
	}
}

// Bytes counts the offsets in the set.
func (s *Set) Bytes() int { return s.bytes }

// Pieces counts the separate ranges in the set.
func (s *Set) Pieces() int { return len(s.spans) }

// Add adds the n offsets that start at from. Some may be there already.
func (s *Set) Add(from, n int) {
	if n == 0 {
		return
	}
	merged := span{from, from + n}
	first := sort.Search(len(s.spans), func(i int) bool { return s.spans[i].to >= from })
	end := first
	for ; end < len(s.spans) && s.spans[end].from <= merged.to; end++ {
		old := s.spans[end]
		merged = span{min(merged.from, old.from), max(merged.to, old.to)}
		s.bytes -= old.to - old.from
	}
	s.bytes += merged.to - merged.from
	s.spans = slices.Replace(s.spans, first, end, merged)
}

// Front gives the lowest range, cut to at most limit offsets. The set must not be empty.
func (s *Set) Front(limit int) (from, n int) {
	return s.spans[0].from, min(limit, s.spans[0].to-s.spans[0].from)
}

// Drop removes the n offsets that Front gave.
func (s *Set) Drop(n int) {
	s.bytes -= n
	if s.spans[0].from += n; s.spans[0].from == s.spans[0].to {
		s.spans = slices.Delete(s.spans, 0, 1)
	}
}
