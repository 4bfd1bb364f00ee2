//go:build !linux

package segment

import "errors"

func create(int, int) (int, error)            { return -1, errors.ErrUnsupported }
func open(int, int, int, []byte) (int, error) { return -1, errors.ErrUnsupported }
func closeDescriptor(int)                     {}
func mapMemory(int, int) ([]byte, error)      { return nil, errors.ErrUnsupported }
func unmap([]byte)                            {}
func (*Segment) reserve([]byte) error         { return errors.ErrUnsupported }
