//go:build amd64 || arm64

package cpu

// PrefetchWrite asks for sole ownership of the cache line at p, without waiting for it.
//
//go:noescape
func PrefetchWrite(p *byte)

// Relax tells the processor that this is a spin loop.
func Relax()
