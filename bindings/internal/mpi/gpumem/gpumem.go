//go:build linux

// Package gpumem finds out whether a program's pointer leads to a GPU's memory, and reaches that memory.
// Each function takes host memory too, so that a caller need not ask first.
package gpumem

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/bindings/internal/mpi/datatype"
	"github.com/sennit-go/sennit/cuda"
	"github.com/sennit-go/sennit/internal/base/memory"
)

// Every error of this package matches one of these.
var (
	ErrRange = errors.New("the buffer cannot be used on its GPU")
	ErrCopy  = errors.New("a copy to or from a GPU has failed")
)

var (
	watched atomic.Pointer[uintptr]
	ask     func(address uintptr) bool
)

func init() { Watch(new(uintptr)) }

// Use sets the function that says whether an address is on a GPU. Call it once, before Watch.
func Use(onGPU func(address uintptr) bool) { ask = onGPU }

// Watch gives a word that is 0 for as long as the process can have no GPU's memory.
func Watch(word *uintptr) { watched.Store(word) }

// Possible reports whether the process may have any.
func Possible() bool { return *watched.Load() != 0 }

// DriverLoaded is Possible that is exact, and slower.
func DriverLoaded() bool { return Possible() && ask(askForDriver) }

// askForDriver is gpu.c's ASK_FOR_DRIVER.
const askForDriver = ^uintptr(0)

// Holds reports whether b is on a GPU.
func Holds(b []byte) bool { return Possible() && holds(b) }

func holds(b []byte) bool { return len(b) > 0 && ask(memory.Address(b)) }

// HoldsItems reports whether any of a range of some items' packed form is on a GPU.
func HoldsItems(t *datatype.Type, at datatype.Address, offset, bytes int) bool {
	return Possible() && bytes > 0 && holdsItems(t, at, offset, bytes)
}

func holdsItems(t *datatype.Type, at datatype.Address, offset, bytes int) bool {
	if !DriverLoaded() {
		return false
	}
	// A type may hold addresses, or their differences, so its parts may be anywhere.
	const pageBytes = 4096
	asked := ^uintptr(0)
	for g := range t.Groups(offset, bytes) {
		for _, run := range [...]int{g.Offset, g.Offset + (g.Count-1)*g.Stride} {
			if address := uintptr(at.Add(run)); address/pageBytes != asked {
				if asked = address / pageBytes; ask(address) {
					return true
				}
			}
		}
	}
	return false
}

// A Loan lets Sennit's calls take some memory. Host memory has the zero Loan.
type Loan struct{ wrapped *cuda.Memory }

// Lend gives a loan of b, which on a GPU must lie within one allocation.
func Lend(b []byte) (Loan, error) {
	if !Holds(b) {
		return Loan{}, nil
	}
	wrapped, err := cuda.Wrap(memory.Address(b), len(b), 0)
	if errors.Is(err, sennit.ErrDevice) {
		return Loan{}, fmt.Errorf("%w: %w", ErrCopy, err)
	} else if err != nil {
		return Loan{}, fmt.Errorf("%w: %w", ErrRange, err)
	}
	skipStream(wrapped)
	return Loan{wrapped}, nil
}

// End may be called more than once.
func (l Loan) End() {
	if l.wrapped != nil {
		_ = l.wrapped.Release() // which fails only if it has been done
	}
}
