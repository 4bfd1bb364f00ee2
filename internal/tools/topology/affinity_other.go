//go:build !linux

package topology

import "errors"

var errNotLinux = errors.New("only Linux can place ranks on CPUs")

// This gives the CPUs that the calling thread may use.
func This() (Machine, error) { return Machine{}, errNotLinux }

// Confine keeps the calling thread, and each process that it then starts, to some CPUs.
func Confine([]int) error { return errNotLinux }
