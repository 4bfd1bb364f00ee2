package cpu

import (
	"bytes"
	"math/rand/v2"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"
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

func TestNoStorePassesRelease(t *testing.T) {
	const rounds = 1 << 14
	var word atomic.Uint64
	data := make([][16]uint64, rounds+1)
	var writer sync.WaitGroup
	defer writer.Wait()
	writer.Go(func() {
		for round := uint64(1); round <= rounds; round++ {
			data[round][0], data[round][15] = round, round
			Release(&word, round)
		}
	})
	for round := uint64(0); round < rounds; runtime.Gosched() {
		if round = word.Load(); data[round][0] != round || data[round][15] != round {
			t.Fatalf("round %d was released before its data", round)
		}
	}
}

func TestOwnChangesNothingAndNeverFaults(t *testing.T) {
	page := os.Getpagesize()
	memory, err := unix.Mmap(-1, 0, 2*page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = unix.Munmap(memory) }()
	want := bytes.Repeat([]byte{0xa5}, page)
	copy(memory, want)
	if err := unix.Mprotect(memory[page:], unix.PROT_NONE); err != nil {
		t.Fatal(err)
	}
	Own(nil)
	for n := range 200 {
		Own(memory[page-n : page])
		Own(memory[page-n : page+n])
	}
	if !bytes.Equal(memory[:page], want) {
		t.Error("the memory has changed")
	}
}

func TestFillIsCopyWhicheverWayItChooses(t *testing.T) {
	src := make([]byte, largeBytes+4*probeEvery)
	_, _ = rand.NewChaCha8([32]byte{}).Read(src) // it never fails
	var f Filler
	ordinary := 0
	for i := range 2 * probeEvery {
		got, want := make([]byte, len(src)), make([]byte, len(src))
		f.Fill(got[i:], src[:largeBytes+i], false, func(dst, src []byte) { ordinary++; copy(dst, src) })
		if copy(want[i:], src[:largeBytes+i]); !bytes.Equal(got, want) {
			t.Fatalf("copy %d is wrong", i)
		}
	}
	if streamed := 2*probeEvery - ordinary; CanStream && streamed != 2 || !CanStream && streamed != 0 {
		t.Errorf("%d copies were streamed", streamed)
	}
}
