package job

import (
	"context"
	"fmt"
	"slices"

	"github.com/sennit-go/sennit/internal/job/coll"
)

// An operation is an Op with its naive twin, which folds one more rank's data into a result.
type operation[T Number] struct {
	Op
	name  string
	width int
	fold  func(result, next []T)
}

func elementwise[T Number](op Op, name string, f func(a, b T) T) operation[T] {
	return operation[T]{op, name, 1, func(result, next []T) {
		for i := range result {
			result[i] = f(result[i], next[i])
		}
	}}
}

func summing[T Number]() operation[T] {
	return elementwise(Sum, "Sum", func(a, b T) T { return a + b })
}

func arithmetic[T Number]() []operation[T] {
	return []operation[T]{
		summing[T](),
		elementwise(Prod, "Prod", func(a, b T) T { return a * b }),
		elementwise(Min, "Min", func(a, b T) T { return min(a, b) }),
		elementwise(Max, "Max", func(a, b T) T { return max(a, b) }),
	}
}

func integral[T ~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64]() []operation[T] {
	return append(arithmetic[T](),
		elementwise(And, "And", func(a, b T) T { return a & b }),
		elementwise(Or, "Or", func(a, b T) T { return a | b }),
		elementwise(Xor, "Xor", func(a, b T) T { return a ^ b }))
}

// matrices multiplies upper triangular 2x2 matrices. That is not commutative, and its records of
// three elements divide no power of two.
func matrices() operation[uint64] {
	multiply := func(dst, left, right []uint64) {
		for i := 0; i < len(dst); i += 3 {
			l, r := left[i:i+3], right[i:i+3]
			dst[i], dst[i+1], dst[i+2] = l[0]*r[0], l[0]*r[1]+l[1]*r[2], l[2]*r[2]
		}
	}
	return operation[uint64]{NewOp("matrices", 3, multiply), "matrices", 3, func(result, next []uint64) { multiply(result, result, next) }}
}

// A trial is one call of a collective, the same on all ranks. Each can work out what all others send.
type trial[T Number] struct {
	op      operation[T]
	root    int
	records int // for each rank
	salt    int
}

func (t trial[T]) count() int { return t.records * t.op.width }

// input gives a rank's elements from first on. Integers are odd, so that products do not fall to
// zero, and floats are small powers of two, so that they round the same in any grouping.
func (t trial[T]) input(rank, first, count int) []T {
	data, half := make([]T, count), T(1)
	half /= 2
	for i := range data {
		x := uint64(t.salt<<44+rank<<32+first+i+1) * 0x9e3779b97f4a7c15
		x = (x ^ x>>31) * 0xbf58476d1ce4e5b9
		if x ^= x >> 29; half == 0 {
			data[i] = T(x | 1)
		} else {
			data[i] = T(int(1)<<(x%4)*(1-int(x&4)/2)) * half
		}
	}
	return data
}

// combined folds the inputs of the first ranks.
func (t trial[T]) combined(ranks, first, count int) []T {
	result := t.input(0, first, count)
	for rank := 1; rank < ranks; rank++ {
		t.op.fold(result, t.input(rank, first, count))
	}
	return result
}

// counts gives what each rank has for another: all the same, or with some smaller and some empty.
func (t trial[T]) counts(size int, uneven bool, other int) []int {
	counts := slices.Repeat([]int{t.count()}, size)
	for rank := range counts {
		if uneven {
			counts[rank] = t.records * ((rank + other + t.salt) % 3) / 2 * t.op.width
		}
	}
	return counts
}

func (t trial[T]) concatenated(counts []int) (all []T) {
	for rank, count := range counts {
		all = append(all, t.input(rank, 0, count)...)
	}
	return all
}

func total(counts []int) (sum int) {
	for _, count := range counts {
		sum += count
	}
	return sum
}

func compare[T Number](err error, got, want []T) error {
	if err != nil || slices.Equal(got, want) {
		return err
	}
	if len(got) != len(want) {
		return fmt.Errorf("got %v, want %v", got, want)
	}
	at := 0
	for got[at] == want[at] {
		at++
	}
	return fmt.Errorf("element %d of %d is %v, want %v", at, len(want), got[at], want[at])
}

// run calls a collective, and checks its output and that it left its input alone.
func (t trial[T]) run(ctx context.Context, g *Group, k coll.Kind) error {
	rank, size, n := g.Rank(), g.Size(), t.count()
	uneven := k == coll.GatherV || k == coll.ScatterV || k == coll.AllGatherV || k == coll.AllToAllV || k == coll.ReduceScatter && t.salt%2 == 1
	counts := t.counts(size, uneven, 0)
	own := t.input(rank, 0, counts[rank])
	switch k {
	case coll.Barrier:
		return g.Barrier(ctx)
	case coll.Split:
		child, err := g.Dup(ctx)
		if err != nil {
			return err
		}
		return compare(nil, membersOf(child), membersOf(g))
	case coll.Broadcast:
		return compare(Broadcast(ctx, g, t.root, own), own, t.input(t.root, 0, n))
	case coll.Reduce:
		if rank != t.root {
			return compare(Reduce(ctx, g, t.op.Op, t.root, own), own, t.input(rank, 0, n))
		}
		return compare(Reduce(ctx, g, t.op.Op, t.root, own), own, t.combined(size, 0, n))
	case coll.AllReduce:
		return compare(AllReduce(ctx, g, t.op.Op, own), own, t.combined(size, 0, n))
	case coll.Scan:
		return compare(Scan(ctx, g, t.op.Op, own), own, t.combined(rank+1, 0, n))
	case coll.ExScan:
		return compare(ExScan(ctx, g, t.op.Op, own), own, t.combined(rank, 0, n))
	case coll.AllToAll, coll.AllToAllV:
		return t.exchange(ctx, g, uneven)
	}
	var got, want []T
	var err error
	sent, wasSent := own, slices.Clone(own)
	switch k {
	case coll.Gather, coll.GatherV:
		if rank == t.root {
			got, want = make([]T, total(counts)), t.concatenated(counts)
		} else {
			counts = nil
		}
		if uneven {
			err = GatherV(ctx, g, t.root, sent, got, counts)
		} else {
			err = Gather(ctx, g, t.root, sent, got)
		}
	case coll.Scatter, coll.ScatterV:
		if got, want, sent = make([]T, len(own)), own, nil; rank == t.root {
			sent = t.concatenated(counts)
		} else {
			counts = nil
		}
		if wasSent = slices.Clone(sent); uneven {
			err = ScatterV(ctx, g, t.root, sent, counts, got)
		} else {
			err = Scatter(ctx, g, t.root, sent, got)
		}
	case coll.AllGather, coll.AllGatherV:
		if got, want = make([]T, total(counts)), t.concatenated(counts); t.salt%2 == 1 { // in place
			sent = append(got[total(counts[:rank]):][:0], own...)
		}
		if uneven {
			err = AllGatherV(ctx, g, sent, got, counts)
		} else {
			err = AllGather(ctx, g, sent, got)
		}
	case coll.ReduceScatter:
		sent, got, want = t.input(rank, 0, total(counts)), make([]T, len(own)), t.combined(size, total(counts[:rank]), len(own))
		if wasSent = slices.Clone(sent); !uneven {
			counts = nil
		}
		err = ReduceScatter(ctx, g, t.op.Op, sent, got, counts)
	}
	return compare(compare(err, got, want), sent, wasSent)
}

func (t trial[T]) exchange(ctx context.Context, g *Group, uneven bool) error {
	rank, size := g.Rank(), g.Size()
	countsOf := func(rank int) []int { return t.counts(size, uneven, 2*rank) }
	var want []T
	var recvCounts []int
	for from := range size {
		theirs := countsOf(from)
		want, recvCounts = append(want, t.input(from, total(theirs[:rank]), theirs[rank])...), append(recvCounts, theirs[rank])
	}
	sent, got := t.input(rank, 0, total(countsOf(rank))), make([]T, len(want))
	var err error
	if uneven {
		err = AllToAllV(ctx, g, sent, countsOf(rank), got, recvCounts)
	} else {
		err = AllToAll(ctx, g, sent, got)
	}
	return compare(compare(err, got, want), sent, t.input(rank, 0, len(sent)))
}

func allKinds() (kinds []coll.Kind) {
	for k := coll.Barrier; k <= coll.Split; k++ {
		kinds = append(kinds, k)
	}
	return kinds
}

var (
	rootedKinds    = []coll.Kind{coll.Broadcast, coll.Reduce, coll.Gather, coll.GatherV, coll.Scatter, coll.ScatterV}
	combiningKinds = []coll.Kind{coll.Reduce, coll.AllReduce, coll.ReduceScatter, coll.Scan, coll.ExScan}
)
