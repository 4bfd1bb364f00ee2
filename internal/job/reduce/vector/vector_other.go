//go:build !amd64 && !arm64

package vector

// StepBytes would be the size of a vector.
const StepBytes = 16

var (
	binary map[string]Binary
	unary  map[string]Unary
)

// Available reports that this architecture has no kernels.
func Available() bool { return false }

// Float16Usable reports that this architecture has no kernels for float16.
func Float16Usable() bool { return false }
