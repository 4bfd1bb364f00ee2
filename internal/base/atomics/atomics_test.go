package atomics

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"unsafe"

	"pgregory.net/rapid"
)

var all = []Op{Load, Swap, Add, And, Or, Xor, CompareAndSwap}

func bytesOf(words []int64) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(&words[0])), 8*len(words))
}

// naive is Apply with no atomicity.
func naive(op Op, word []byte, operand, compare int64) (old int64) {
	if len(word) == 4 {
		old, compare = int64(int32(binary.NativeEndian.Uint32(word))), int64(int32(compare))
	} else {
		old = int64(binary.NativeEndian.Uint64(word))
	}
	next := map[Op]int64{Load: old, Swap: operand, Add: old + operand, And: old & operand, Or: old | operand, Xor: old ^ operand, CompareAndSwap: old}[op]
	if op == CompareAndSwap && old == compare {
		next = operand
	}
	if len(word) == 4 {
		binary.NativeEndian.PutUint32(word, uint32(next))
	} else {
		binary.NativeEndian.PutUint64(word, uint64(next))
	}
	return old
}

func TestApplyAgreesWithANaiveTwin(t *testing.T) {
	values := rapid.OneOf(rapid.Int64(), rapid.SampledFrom([]int64{-1, math.MinInt32, math.MaxInt32, 1 << 32, math.MinInt64, math.MaxInt64}))
	rapid.Check(t, func(t *rapid.T) {
		got := bytesOf(rapid.SliceOfN(values, 3, 3).Draw(t, "words"))
		want := slices.Clone(got)
		t.Repeat(map[string]func(*rapid.T){"apply": func(t *rapid.T) {
			op, width := rapid.SampledFrom(all).Draw(t, "op"), rapid.SampledFrom([]int{4, 8}).Draw(t, "width")
			at := width * rapid.IntRange(0, len(got)/width-1).Draw(t, "index")
			present := naive(Load, want[at:at+width], 0, 0)
			operand := values.Draw(t, "operand")
			compare := rapid.OneOf(values, rapid.Just(present), rapid.Just(present^1<<40)).Draw(t, "compare")
			if old, wantOld := Apply(op, got[at:at+width], operand, compare), naive(op, want[at:at+width], operand, compare); old != wantOld || !bytes.Equal(got, want) {
				t.Fatalf("got %d and %x, want %d and %x", old, got, wantOld, want)
			}
		}})
	})
}

func TestOnlyTheOperationsAreValid(t *testing.T) {
	for n := range 256 {
		if op := Op(n); op.Valid() != slices.Contains(all, op) {
			t.Errorf("Valid is %v for %d", op.Valid(), op)
		}
	}
}

// Xor and CompareAndSwap are loops, which could lose an update. Here they share a word with sync/atomic.
func TestNoUpdateIsLost(t *testing.T) {
	const rounds, flag = 50_000, 1 << 30
	for _, width := range []int{4, 8} {
		words := make([]int64, 1)
		word := bytesOf(words)[:width]
		var workers sync.WaitGroup
		for _, work := range []func(round int){
			func(int) { Apply(Add, word, 1, 0) },
			func(int) {
				for old := Apply(Load, word, 0, 0); Apply(CompareAndSwap, word, old+1, old) != old; {
					old = Apply(Load, word, 0, 0)
				}
			},
			func(round int) {
				if old := Apply(Xor, word, flag, 0); old/flag != int64(round%2) {
					t.Errorf("before flip %d, the word of %d bytes was %#x", round, width, old)
				}
			},
			func(int) {
				if width == 4 {
					atomic.AddInt32((*int32)(unsafe.Pointer(&words[0])), 1)
				} else {
					atomic.AddInt64(&words[0], 1)
				}
			},
		} {
			workers.Go(func() {
				for round := 0; round < rounds && !t.Failed(); round++ {
					work(round)
				}
			})
		}
		workers.Wait()
		if got := Apply(Load, word, 0, 0); got != 3*rounds {
			t.Errorf("the word of %d bytes is %d, and not %d", width, got, 3*rounds)
		}
	}
}
