//go:build !amd64 || race

package cpu

import "sync/atomic"

// Release is word.Store(v).
func Release(word *atomic.Uint64, v uint64) { word.Store(v) }
