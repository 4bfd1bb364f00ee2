//go:build !linux

package memory

import "context"

// Only Linux shares memory. Elsewhere it is all on the heap, and the collector frees it.

// Make gives size bytes of zeros.
func Make(_ context.Context, size int) (*Mapping, error) { return OnHeap(make([]byte, size)), nil }

// ReadOnly gives Bytes.
func (m *Mapping) ReadOnly() []byte { return m.Bytes }

// Discard does nothing.
func (*Mapping) Discard() {}

// Close does nothing.
func (*Mapping) Close() {}

// Crowded is never so here.
func Crowded() bool { return false }

// MostMappings gives how many a node may have.
func MostMappings() int { return 16 << 10 }
