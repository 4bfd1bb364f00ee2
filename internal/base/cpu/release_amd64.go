//go:build !race

package cpu

import (
	"sync/atomic"
	"unsafe"
)

// Release is word.Store(v), ordered after all earlier loads and stores, but not before later loads. Any
// store is that on amd64, and the compiler keeps stores in their order.
func Release(word *atomic.Uint64, v uint64) { *(*uint64)(unsafe.Pointer(word)) = v }
