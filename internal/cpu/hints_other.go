//go:build !amd64 && !arm64

package cpu

import "sync/atomic"

// Publish is word.Store(v).
func Publish(word *atomic.Uint64, v uint64, _, _ *byte) { word.Store(v) }

// Relax does nothing here.
func Relax() {}
