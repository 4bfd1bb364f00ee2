// Package fpmode carries a thread's floating-point mode to another thread.
//
// Go never changes the mode, but a C or Python program that calls Sennit may have, and a reduction
// must give the same bits whichever thread does the arithmetic.
package fpmode

import "runtime"

// Mode is all that decides a result's bits: the rounding, the treatment of denormals and, for the
// x87, the precision. It leaves out the exceptions' flags and traps, which stay each thread's own.
// The zero Mode is the default.
type Mode uint64

// Current gives this thread's mode.
func Current() Mode { return Mode((control() ^ standard) & modeBits) }

// Run calls f in the mode. No other goroutine runs in it, and the thread gets its own back.
func (m Mode) Run(f func()) {
	// In the default mode f may change threads, as all of Go's own have that. A program's thread runs
	// only the goroutine that it has called, and that goroutine runs nowhere else.
	if m != 0 || Current() != 0 {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer Current().set()
		m.set()
	}
	f()
}

func (m Mode) set() { setControl(control()&^modeBits | (uint64(m)^standard)&modeBits) }
