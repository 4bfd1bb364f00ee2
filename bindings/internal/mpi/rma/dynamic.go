//go:build linux

package rma

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/sennit-go/sennit/bindings/internal/mpi/gpumem"
)

// attachments are the memory of a rank's part of a dynamic window. The part's guard protects them.
type attachments struct {
	spans []span      // in order of address
	empty map[int]int // how many of no bytes there are at each address
}

type span struct{ start, end int }

// from gives the index of the first span that starts at an address or after it.
func (a *attachments) from(address int) int {
	i, _ := slices.BinarySearchFunc(a.spans, address, func(s span, address int) int { return cmp.Compare(s.start, address) })
	return i
}

// cover lets a run cross from one span to another that follows at once.
func (a *attachments) cover(start, length int) bool {
	if start < 0 || start >= math.MaxInt-length {
		return false
	}
	at := start
	for i := a.from(start+1) - 1; i >= 0 && i < len(a.spans) && a.spans[i].start <= at; i++ {
		if at = max(at, a.spans[i].end); at >= start+length {
			return true
		}
	}
	return false
}

func (a *attachments) add(start, size int) error {
	switch i := a.from(start); {
	case size == 0 && a.empty == nil:
		a.empty = map[int]int{start: 1}
	case size == 0:
		a.empty[start]++
	case start <= 0 || start >= math.MaxInt-size:
		return fmt.Errorf("%w: there are not %d bytes at %#x", ErrAttach, size, start)
	case i > 0 && a.spans[i-1].end > start || i < len(a.spans) && a.spans[i].start < start+size:
		return fmt.Errorf("%w: the %d bytes at %#x overlap memory that is attached already", ErrAttach, size, start)
	default:
		a.spans = slices.Insert(a.spans, i, span{start, start + size})
	}
	return nil
}

func (a *attachments) remove(start int) error {
	switch i := a.from(start); {
	case a.empty[start] > 1:
		a.empty[start]--
	case a.empty[start] == 1:
		delete(a.empty, start)
	case i < len(a.spans) && a.spans[i].start == start:
		a.spans = slices.Delete(a.spans, i, i+1)
	default:
		return fmt.Errorf("%w: no memory is attached at %#x", ErrAttach, start)
	}
	return nil
}

// Attach adds memory to this rank's part of a dynamic window. It waits for the kernels that may use that, as accesses will not.
func (w *Window) Attach(address, size int) error {
	if err := w.withAttachments(func() error { return w.attached.add(address, size) }); err != nil || !gpumem.DriverLoaded() {
		return err
	}
	err := gpumem.Settle(w.own.Base.Add(address).Bytes(size))
	if err != nil {
		_ = w.Detach(address) // which has just been attached
	}
	return err
}

// Detach undoes the Attach at an address. Nothing touches that memory afterwards.
func (w *Window) Detach(address int) error {
	return w.withAttachments(func() error { return w.attached.remove(address) })
}

func (w *Window) withAttachments(use func() error) error {
	if w.flavour != Dynamic {
		return fmt.Errorf("%w: memory is attached only to a dynamic one", ErrFlavour)
	} else if err := w.enter(w.own); err != nil {
		return err
	}
	defer w.own.control.guard.leave()
	return use()
}

// checkAttached is for an access to this rank's own part.
func (w *Window) checkAttached(i Items) error {
	return w.withAttachments(func() error {
		for offset, length := range i.Type.Runs(0, i.bytes()) {
			if start := int(i.At) + offset; !w.attached.cover(start, length) {
				return fmt.Errorf("%w: rank %d has not attached the %d bytes at %#x", ErrRange, w.own.rank, length, start)
			}
		}
		return nil
	})
}
