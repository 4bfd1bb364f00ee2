//go:build !amd64 && !arm64

package cpu

// PrefetchWrite does nothing here.
func PrefetchWrite(*byte) {}

// Relax does nothing here.
func Relax() {}
