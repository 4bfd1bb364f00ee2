//go:build amd64 || arm64

package cpu

import "sync/atomic"

// Publish is word.Store(v). It also asks for sole ownership of the cache lines at near and far,
// without waiting for them.
//
//go:noescape
func Publish(word *atomic.Uint64, v uint64, near, far *byte)

// Relax tells the processor that this is a spin loop.
func Relax()
