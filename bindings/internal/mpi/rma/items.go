//go:build linux

package rma

import (
	"sync"

	"github.com/sennit-go/sennit/bindings/internal/mpi/datatype"
	"github.com/sennit-go/sennit/bindings/internal/mpi/gpumem"
	"github.com/sennit-go/sennit/internal/base/memory"
)

// Items are data in this process's memory. The zero value is empty.
type Items struct {
	At    datatype.Address
	Type  *datatype.Type
	Count int
}

func (i Items) bytes() int {
	if i.Count == 0 {
		return 0
	}
	return i.Count * i.Type.Size
}

// packed gives the items' own memory, or nil unless that is their packed form and the CPU can touch it.
func (i Items) packed() []byte {
	if memory := i.contiguous(); !gpumem.Holds(memory) {
		return memory
	}
	return nil
}

// contiguous is packed for memory that may be on a GPU.
func (i Items) contiguous() []byte {
	if i.Count == 0 || !i.Type.Contiguous(i.Count) {
		return nil
	}
	return i.At.Add(i.Type.TrueLower).Bytes(i.bytes())
}

func (i Items) pack(part []byte, offset int) error { return gpumem.Pack(i.Type, part, i.At, offset) }
func (i Items) unpack(part []byte, offset int) error {
	return gpumem.Unpack(i.Type, part, i.At, offset)
}

// A Place is data in a rank's part of a window.
type Place struct {
	Rank int
	// Displacement is in that rank's units. In a dynamic window, it is an address.
	Displacement int
	Type         *datatype.Type
	Count        int
}

func (p Place) bytes() int { return Items{Type: p.Type, Count: p.Count}.bytes() }

// pieceBytes is the most that is packed at a time.
const pieceBytes = 32 << 10

type piece [pieceBytes]byte

var pieces = sync.Pool{New: func() any { return new(piece) }}

func newPiece() *piece { return pieces.Get().(*piece) }

func (p *piece) address() datatype.Address { return datatype.Address(memory.Address(p[:])) }

func (p *piece) free() {
	if p != nil {
		pieces.Put(p)
	}
}

// copyItems copies all of from, which to has room for.
func copyItems(to, from Items) (err error) {
	bytes := from.bytes()
	switch source, destination := from.contiguous(), to.contiguous(); {
	case source != nil && destination != nil:
		return gpumem.Copy(destination, source)
	case from.packed() != nil:
		return to.unpack(source, 0)
	case to.packed() != nil:
		return from.pack(destination[:bytes], 0)
	}
	staged := newPiece()
	defer staged.free()
	for offset := 0; offset < bytes && err == nil; offset += pieceBytes {
		part := staged[:min(pieceBytes, bytes-offset)]
		if err = from.pack(part, offset); err == nil {
			err = to.unpack(part, offset)
		}
	}
	return err
}
