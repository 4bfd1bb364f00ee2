package ranks

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestCollectionsMatchASlice(t *testing.T) {
	const size = 200
	for seed := range uint64(600) {
		random := rand.New(rand.NewPCG(seed, 0))
		var want []int
		for rank := random.IntN(4); rank < size; rank += 1 + int(seed%3) {
			if random.IntN(1+int(seed%40)) != 0 {
				want = append(want, rank)
			}
		}
		sorted := slices.Clone(want)
		switch seed % 7 {
		case 0:
			random.Shuffle(len(want), func(i, j int) { want[i], want[j] = want[j], want[i] })
		case 1:
			slices.Reverse(want[len(want)/2:])
		}
		original := Collect(slices.Values(want))
		longer := original.Clone()
		longer.Append(size + 5)
		set, sparse := original.Set(), MakeSparse[int](size)
		for i, rank := range want {
			if sparse.Store(rank, &i); original.At(i) != rank {
				t.Fatalf("seed %d: index %d has %d, want %d", seed, i, original.At(i), rank)
			}
		}
		for rank := range size {
			i, p := slices.Index(want, rank), sparse.Load(rank)
			if original.Index(rank) != i || longer.Index(rank) != i || set.Has(rank) != (i >= 0) || (p == nil) != (i < 0) || p != nil && *p != i {
				t.Fatalf("seed %d: rank %d is at %d, want %d", seed, rank, original.Index(rank), i)
			}
		}
		if !slices.Equal(original.Slice(), want) || !slices.Equal(slices.Collect(set.All()), sorted) || set.Len() != len(want) ||
			!slices.Equal(slices.Sorted(maps.Keys(maps.Collect(sparse.All()))), sorted) || longer.Index(size+5) != len(want) || original.Index(size+5) != -1 {
			t.Fatalf("seed %d: the collections of %v differ from it", seed, want)
		}
		if len(want) > 0 {
			first, last := sorted[0], sorted[len(want)-1]
			if !set.Within(first, last+1) || set.Within(first+1, last+1) || set.Within(first, last) {
				t.Fatalf("seed %d: Within is wrong about %v", seed, sorted)
			}
		}
	}
}

func TestARegularListTakesFewRuns(t *testing.T) {
	var l List
	for rank := 3; rank < 1_000_000; rank += 100 {
		if rank != 5003 {
			l.Append(rank)
		}
	}
	if len(l.runs) != 2 || l.index != nil {
		t.Errorf("it has %d runs", len(l.runs))
	}
}
