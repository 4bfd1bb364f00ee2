package ranks

import (
	"iter"
	"slices"
	"sort"
)

// A List is a sequence of different ranks, held as ranges. A range may skip, as the ranks of one host do
// when they are dealt out in turn. The zero List is empty. Only Append changes one.
type List struct {
	runs     []run
	len      int
	unsorted bool
	index    map[int]int // by rank, only for a list that is not in rising order and has many runs
}

// A run has the ranks first, first+step and so on, from the index at up to that of the next run.
type run struct{ at, first, step int }

// fewRuns are looked through one by one.
const fewRuns = 16

// Range gives the ranks from 0 up to, and not including, size.
func Range(size int) List {
	if size == 0 {
		return List{}
	}
	return List{runs: []run{{0, 0, 1}}, len: size}
}

// Collect makes a list of ranks.
func Collect(all iter.Seq[int]) (l List) {
	for rank := range all {
		l.Append(rank)
	}
	return l
}

// Append adds a rank at the end. Copies of the list must not be used afterwards: see Clone.
func (l *List) Append(rank int) {
	last := len(l.runs) - 1
	l.unsorted = l.unsorted || l.len > 0 && rank < l.runs[last].rank(l.len-1)
	switch {
	case l.len > 0 && l.runs[last].rank(l.len) == rank:
	case l.len > 0 && l.runs[last].at == l.len-1 && l.runs[last].first != rank:
		l.runs[last].step = rank - l.runs[last].first
	default:
		l.runs = append(l.runs, run{l.len, rank, 1})
	}
	if l.len++; l.index != nil {
		l.index[rank] = l.len - 1
	} else if l.unsorted && len(l.runs) > fewRuns {
		l.index = make(map[int]int, l.len)
		for i, each := range l.All() {
			l.index[each] = i
		}
	}
}

// Clone gives a copy that can be appended to.
func (l *List) Clone() List {
	return List{runs: slices.Clone(l.runs), len: l.len, unsorted: l.unsorted}
}

func (r run) rank(i int) int { return r.first + (i-r.at)*r.step }

// Len counts the ranks.
func (l *List) Len() int { return l.len }

// At gives the rank at an index, which must be in the list.
func (l *List) At(i int) int {
	low, high := 0, len(l.runs)
	for high-low > 1 {
		if middle := (low + high) / 2; l.runs[middle].at <= i {
			low = middle
		} else {
			high = middle
		}
	}
	return l.runs[low].rank(i)
}

// Index gives the place of a rank in the list, or -1.
func (l *List) Index(rank int) int {
	if l.index != nil {
		if i, found := l.index[rank]; found {
			return i
		}
		return -1
	}
	from, to := 0, len(l.runs)
	if !l.unsorted && to > 1 {
		to = sort.Search(to, func(i int) bool { return l.runs[i].first > rank })
		from = max(0, to-1)
	}
	for n := from; n < to; n++ {
		r, end := l.runs[n], l.len
		if n+1 < len(l.runs) {
			end = l.runs[n+1].at
		}
		if i := r.at + (rank-r.first)/r.step; i >= r.at && i < end && r.rank(i) == rank {
			return i
		}
	}
	return -1
}

// All yields each index and its rank.
func (l *List) All() iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		for i, n := 0, 0; i < l.len; i++ {
			if n+1 < len(l.runs) && l.runs[n+1].at == i {
				n++
			}
			if !yield(i, l.runs[n].rank(i)) {
				return
			}
		}
	}
}

// Slice gives the ranks in the list's order.
func (l *List) Slice() []int {
	all := make([]int, l.len)
	for i, rank := range l.All() {
		all[i] = rank
	}
	return all
}

// Set gives the ranks as a set.
func (l *List) Set() (s Set) {
	for _, rank := range l.All() {
		s.Add(rank)
	}
	return s
}
