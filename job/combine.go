package job

import "fmt"

// Combine applies an operation in this process: it sets each dst[i] from left[i] and right[i], as a
// reduction does. The three have one length, and dst may be the same slice as either.
func Combine[T Number](op Op, dst, left, right []T) error {
	if len(left) != len(dst) || len(right) != len(dst) {
		return fmt.Errorf("cannot combine %d elements with %d into %d", len(left), len(right), len(dst))
	}
	if err := checkOp[T](op, len(dst)); err != nil {
		return err
	}
	combine(op, dst, left, right)
	return nil
}
