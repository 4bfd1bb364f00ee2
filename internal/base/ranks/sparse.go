package ranks

import (
	"iter"
	"sync/atomic"
)

const pageRanks = 32

// A Sparse holds a pointer for each rank, and takes memory only near those that are set. Any goroutine may use it.
type Sparse[T any] []atomic.Pointer[[pageRanks]atomic.Pointer[T]]

// MakeSparse gives one for the ranks below size.
func MakeSparse[T any](size int) Sparse[T] { return make(Sparse[T], (size+pageRanks-1)/pageRanks) }

// Load gives a rank's pointer, or nil.
func (s Sparse[T]) Load(rank int) *T {
	if page := s[uint(rank)/pageRanks].Load(); page != nil {
		return page[uint(rank)%pageRanks].Load()
	}
	return nil
}

// Store sets a rank's pointer.
func (s Sparse[T]) Store(rank int, p *T) {
	page := &s[rank/pageRanks]
	if page.Load() == nil {
		page.CompareAndSwap(nil, new([pageRanks]atomic.Pointer[T]))
	}
	page.Load()[rank%pageRanks].Store(p)
}

// All yields the ranks that have a pointer, in rising order.
func (s Sparse[T]) All() iter.Seq2[int, *T] {
	return func(yield func(int, *T) bool) {
		for n := range s {
			page := s[n].Load()
			for i := 0; page != nil && i < pageRanks; i++ {
				if p := page[i].Load(); p != nil && !yield(n*pageRanks+i, p) {
					return
				}
			}
		}
	}
}
