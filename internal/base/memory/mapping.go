// Package memory makes memory that the processes of one host can share, and finds out how much the host
// and this process's control groups have room for.
package memory

import (
	"errors"
	"unsafe"
)

// ErrNoRoom is the error for memory that cannot be had.
var ErrNoRoom = errors.New("no room for the memory")

// A Mapping is a piece of memory. Its holder serialises the calls.
type Mapping struct {
	// Bytes is all of it.
	Bytes []byte
	// Reached says that goroutines which nobody waits for may touch Bytes. Close then leaves blank
	// memory at that address, for as long as they refer to the Mapping.
	Reached bool

	file     int // a descriptor, or -1 for memory on the heap
	readOnly []byte
}

// OnHeap gives a Mapping of memory that only this process has.
func OnHeap(bytes []byte) *Mapping { return &Mapping{Bytes: bytes, file: -1} }

// File gives the descriptor by which another process can map the memory, or -1.
func (m *Mapping) File() int { return m.file }

// Address gives where b starts.
func Address(b []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(b))) }
