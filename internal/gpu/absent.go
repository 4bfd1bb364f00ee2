//go:build !cgo || !linux

package gpu

import "errors"

var errAbsent = errors.New("this program was built without CUDA, which needs Linux and cgo")

// Memory cannot be had in this build.
type Memory struct{}

func Wrap(uintptr, int, uintptr) (*Memory, error) { return nil, errAbsent }
func Alloc(int, int) (*Memory, error)             { return nil, errAbsent }
func Devices() (string, []string, error)          { return "", nil, errAbsent }
func (*Memory) Bytes() []byte                     { return nil }
func (*Memory) SetStream(uintptr)                 {}
func (*Memory) Release() error                    { return errAbsent }
