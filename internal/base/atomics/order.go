//go:build !race

package atomics

// Order does nothing without the race detector.
func Order() {}
