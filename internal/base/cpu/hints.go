//go:build (amd64 || arm64) && !race

package cpu

import "sync/atomic"

// Publish is word.Store(v), with the same ordering: after all earlier loads and stores, and before
// any later atomic load. It also asks for sole ownership of the cache lines at near and far,
// without waiting for them.
//
//go:noescape
func Publish(word *atomic.Uint64, v uint64, near, far *byte)

// Relax tells the processor that this is a spin loop.
func Relax()

// Own asks for sole ownership of these cache lines, so that writing them later need not wait for another core.
//
//go:noescape
func Own(lines []byte)
