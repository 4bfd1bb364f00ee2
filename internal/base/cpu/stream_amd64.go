package cpu

import "golang.org/x/sys/cpu"

// CanStream says whether Stream differs from copy.
var CanStream = cpu.X86.HasAVX

// Stream is copy that writes to memory past the caches. dst must start on a cache line, and be no
// shorter than src. The stores are ordered before all later ones.
func Stream(dst, src []byte) {
	n := len(src) &^ 127
	if n > 0 {
		stream(&dst[:n:len(dst)][0], &src[0], n) // which touches just those n bytes of each
	}
	copy(dst[n:], src[n:])
}

//go:noescape
func stream(dst, src *byte, n int)
