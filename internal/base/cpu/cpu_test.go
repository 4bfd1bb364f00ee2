package cpu

import (
	"bytes"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
)

// Each side publishes its word and then loads the other's, as a ring's writer does with the
// reader's "asleep" flag. If a load could pass the store, both might see the old value, and a
// wake-up would be lost.
func TestNoLoadPassesPublish(t *testing.T) {
	const rounds = 1 << 19
	var words [2]struct {
		atomic.Uint64
		_ [120]byte
	}
	seen := [2][]uint64{make([]uint64, rounds), make([]uint64, rounds)}
	var ready atomic.Int32
	var sides sync.WaitGroup
	for side := range 2 {
		sides.Go(func() {
			ahead := make([]byte, 1024)
			for ready.Add(1); ready.Load() < 2; {
				Relax()
			}
			for round := uint64(1); round < rounds; round++ {
				Publish(&words[side].Uint64, round, &ahead[0], &ahead[512])
				seen[side][round] = words[1-side].Load()
			}
		})
	}
	sides.Wait()
	for round := uint64(1); round < rounds; round++ {
		if missed := seen[0][round] + 1; missed < rounds && seen[1][missed] < round {
			t.Fatalf("one side's round %d and the other's round %d each missed the other's store", round, missed)
		}
	}
}

func TestStreamIsCopy(t *testing.T) {
	src := make([]byte, 1024)
	_, _ = rand.NewChaCha8([32]byte{}).Read(src) // it never fails
	got := make([]byte, 1<<20)[:len(src)]        // so large that it is on the heap, at the start of a page
	for n := range 700 {
		want := make([]byte, len(src))
		clear(got)
		Stream(got[n%67:], src[n%7:][:n])
		if copy(want[n%67:], src[n%7:][:n]); !bytes.Equal(got, want) {
			t.Fatalf("streaming %d bytes differs from copying them", n)
		}
	}
}
