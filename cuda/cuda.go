// Package cuda lets Sennit send, receive, put, get and run collectives on the memory of NVIDIA GPUs.
//
// A [Memory] gives a slice that stands for device memory. Pass that, or any part of it, wherever Sennit takes
// a slice. Either end of a transfer may be host memory, and that end need not import this package.
//
//	m, err := cuda.Alloc(0, 1<<20)
//	...
//	err = peer.Send(ctx, tag, m.Bytes())
//	err = job.AllReduce(ctx, world, job.Sum, cuda.Slice[float32](m))
//
// Each operation comes after the work that was on the memory's stream when it started. Once it has completed,
// any stream may use the memory.
//
// The driver, for CUDA 12 or later, is loaded at the first call, so no part of CUDA is needed to build. Without
// the driver, or without Linux and cgo, the functions give an error that says so.
package cuda

import (
	"unsafe"

	"github.com/sennit-go/sennit/internal/base/device"
	"github.com/sennit-go/sennit/internal/base/memory"
	"github.com/sennit-go/sennit/internal/gpu"
)

// ErrNotDevice is the error of [Wrap] for host memory, pinned or not.
var ErrNotDevice = gpu.ErrNotDevice

// Stream is a CUstream or a cudaStream_t. The zero Stream is the default one, which comes after every stream
// that was not made non-blocking.
type Stream uintptr

// NoStream is for memory that no kernel is using, such as a new buffer for a receive. Operations then wait for nothing.
const NoStream = Stream(gpu.NoStream)

// Memory is a range of device memory that Sennit knows of.
type Memory gpu.Memory

// Devices gives the names of the GPUs, in the order of their numbers, or why there are none.
func Devices() ([]string, error) {
	_, names, err := gpu.Devices()
	return names, err
}

// Alloc gives new memory, which is not cleared, on the GPU with this number. It is in the context that CUDA's
// runtime uses. If the GPU has no room, the error matches sennit.ErrNoRoom.
func Alloc(device, size int) (*Memory, error) {
	m, err := gpu.Alloc(device, size)
	return (*Memory)(m), err
}

// Wrap takes device or managed memory that something else has allocated. That memory and the stream must last
// until [Memory.Release]. Wrapped ranges may overlap, and an operation then waits for the streams of them all.
func Wrap(address uintptr, size int, stream Stream) (*Memory, error) {
	m, err := gpu.Wrap(address, size, uintptr(stream))
	return (*Memory)(m), err
}

// Bytes gives the slice that stands for the memory, or nil once it has been released. Go itself cannot reach the
// elements: to read or write one crashes the program. Use [Copy].
func (m *Memory) Bytes() []byte { return (*gpu.Memory)(m).Bytes() }

// Slice is [Memory.Bytes] as whole elements of a type that holds no pointers, for a collective.
func Slice[T any](m *Memory) []T {
	bytes := m.Bytes()
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(bytes))), len(bytes)/int(unsafe.Sizeof(*new(T))))
}

// Address gives the device pointer, for kernels and other libraries.
func (m *Memory) Address() uintptr { return memory.Address(m.Bytes()) }

// SetStream sets the stream that later operations on the memory come after.
func (m *Memory) SetStream(stream Stream) { (*gpu.Memory)(m).SetStream(uintptr(stream)) }

// Release makes Sennit forget the memory, and frees it if [Alloc] gave it, which may wait for the GPU. No operation
// may be using it, and no open region may lie in it. A second call gives an error.
func (m *Memory) Release() error { return (*gpu.Memory)(m).Release() }

// Copy copies as many elements as both slices have, after the streams of their memory, and returns when that is
// done. Either may be host memory. T must hold no pointers, and device memory must not overlap.
func Copy[T any](dst, src []T) error { return device.Copy(bytesOf(dst), bytesOf(src)) }

func bytesOf[T any](s []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*int(unsafe.Sizeof(*new(T))))
}
