package vector

import "github.com/sennit-go/sennit/internal/base/sys/fpmode"

// StepBytes is the size of a vector.
const StepBytes = 16

// Available reports whether this processor can run the kernels. Every arm64 has NEON.
func Available() bool { return true }

// Float16Usable reports whether the kernels convert float16 rightly in this thread's
// floating-point mode. FCVTL and FCVTN follow the mode, so only the default one will do.
func Float16Usable() bool { return fpmode.Current() == 0 }
