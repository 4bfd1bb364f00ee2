//go:build unix

package reduce

import (
	"errors"
	"math/rand/v2"
	"os"
	"runtime/debug"
	"testing"

	"golang.org/x/sys/unix"
)

// fencedPage gives a page whose neighbours cannot be read.
func fencedPage(t *testing.T) []byte {
	size := os.Getpagesize()
	memory, err := unix.Mmap(-1, 0, 3*size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = unix.Munmap(memory) })
	if err := errors.Join(unix.Mprotect(memory[:size], unix.PROT_NONE), unix.Mprotect(memory[2*size:], unix.PROT_NONE)); err != nil {
		t.Fatal(err)
	}
	return memory[size : 2*size]
}

// Guard bytes show only a stray write. A stray read matters too, at the edge of a mapping.
func TestKernelsReadNothingOutsideTheirOperands(t *testing.T) {
	dst, left, right := fencedPage(t), fencedPage(t), fencedPage(t)
	forEachTwin(t, func(t *testing.T, k twin, _ *rand.Rand) {
		defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
		defer func() {
			if fault := recover(); fault != nil {
				t.Error(fault)
			}
		}()
		for count := range 300 {
			out, in, end := count*k.to.Size, count*k.from.Size, len(dst)
			k.fast(dst[:out], left[:in], right[:in])
			k.fast(dst[end-out:], left[end-in:], right[end-in:])
		}
	})
}
