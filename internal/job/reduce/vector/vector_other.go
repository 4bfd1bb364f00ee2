//go:build !amd64

package vector

import "reflect"

// Combine has no kernels on this architecture.
func Combine(Op, reflect.Kind, []byte, []byte, []byte) int { return 0 }
