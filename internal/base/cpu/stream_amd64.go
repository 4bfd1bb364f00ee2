package cpu

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

// CanStream says whether Stream differs from copy.
var CanStream = cpu.X86.HasAVX

// Stream is copy that writes to memory past the caches. dst must be no shorter than src, and must not
// overlap part of it. The stores are ordered before all later ones.
func Stream(dst, src []byte) {
	if !CanStream || len(src) < 256 || &dst[0] == &src[0] {
		copy(dst, src)
		return
	}
	head := int(-uintptr(unsafe.Pointer(&dst[0])) % 64)
	end := head + (len(src)-head)&^127
	copy(dst, src[:head])
	stream(&dst[:end:len(dst)][head], &src[head], end-head) // which touches just those bytes of each
	copy(dst[end:], src[end:])
}

//go:noescape
func stream(dst, src *byte, n int)
