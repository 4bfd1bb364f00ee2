//go:build !amd64

package cpu

// CanStream says whether Stream differs from copy.
const CanStream = false

// Stream is copy here.
func Stream(dst, src []byte) { copy(dst, src) }
