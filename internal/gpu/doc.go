// Package gpu is the [device.Driver] for CUDA. It knows which addresses are device memory, orders work after
// the streams of that memory, and moves the data: between processes by CUDA IPC, and to and from the host
// through pinned memory. docs/internals/gpu.md describes it.
package gpu

import "errors"

// ErrNotDevice is the error for an address that is in host memory.
var ErrNotDevice = errors.New("the address is not in device memory")

// NoStream is the stream of memory that has no work to wait for.
const NoStream = ^uintptr(0)
