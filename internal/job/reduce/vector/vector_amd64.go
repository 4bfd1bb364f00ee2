package vector

import "golang.org/x/sys/cpu"

// StepBytes is the size of a vector.
const StepBytes = 32

// Available reports whether this processor can run the kernels.
func Available() bool { return cpu.X86.HasAVX2 && cpu.X86.HasF16C }

// Float16Usable reports whether the kernels convert float16 rightly in this thread's
// floating-point mode. F16C's instructions ignore the mode.
func Float16Usable() bool { return true }
