//go:build (!amd64 && !arm64) || race

package cpu

import "sync/atomic"

// The race detector cannot see into assembly. With this twin it checks the ordering of a ring's
// records by Go's memory model, and so for any processor.

// Publish is word.Store(v).
func Publish(word *atomic.Uint64, v uint64, _, _ *byte) { word.Store(v) }

// Relax does nothing here.
func Relax() {}

// Own does nothing here.
func Own([]byte) {}
