//go:build cgo && linux

package driver

// #cgo LDFLAGS: -ldl
// #include "calls.h"
import "C"

import (
	"fmt"
	"sync"
	"unsafe"
)

// The driver's handles.
type (
	Context  uintptr
	Stream   uintptr
	Event    uintptr
	Function uintptr
	// Handle names an allocation to other processes.
	Handle [C.sizeof_ipc_handle]byte
)

// An Error is the result of a call that has failed.
type Error C.int

// OutOfMemory is one of them.
const OutOfMemory Error = C.ERROR_OUT_OF_MEMORY

func (e Error) Error() string {
	var name, text *C.char
	if C.in_cuGetErrorName(0, C.int(e), &name) != 0 || C.in_cuGetErrorString(0, C.int(e), &text) != 0 {
		return fmt.Sprintf("CUDA error %d", int(e))
	}
	return fmt.Sprintf("%s (%s)", C.GoString(text), C.GoString(name))
}

func check(result C.int) error {
	if result == 0 {
		return nil
	}
	return Error(result)
}

// Load loads and initialises the driver, once. Nothing else may be called until it has succeeded.
var Load = sync.OnceValue(func() error {
	if cause := C.load(); cause != nil {
		return fmt.Errorf("there is no driver for CUDA 12 or later: %s", C.GoString(cause))
	}
	if err := check(C.in_cuInit(0, 0)); err != nil {
		return fmt.Errorf("the CUDA driver does not start: %w", err)
	}
	return nil
})

// Version gives the CUDA version that the driver serves, such as "13.0".
func Version() (string, error) {
	var v C.int
	err := check(C.in_cuDriverGetVersion(0, &v))
	return fmt.Sprintf("%d.%d", v/1000, v%1000/10), err
}

// Devices gives their names, by ordinal.
func Devices() (names []string, err error) {
	var count, device C.int
	err = check(C.in_cuDeviceGetCount(0, &count))
	for ordinal := C.int(0); ordinal < count && err == nil; ordinal++ {
		var name [256]C.char
		if err = check(C.in_cuDeviceGet(0, &device, ordinal)); err == nil {
			err = check(C.in_cuDeviceGetName(0, &name[0], C.int(len(name)-1), device))
		}
		names = append(names, C.GoString(&name[0]))
	}
	return names, err
}

// Primary retains the context that CUDA's runtime uses for a device.
func Primary(ordinal int) (Context, error) {
	var device C.int
	var c C.word
	err := check(C.in_cuDeviceGet(0, &device, C.int(ordinal)))
	if err == nil {
		err = check(C.in_cuDevicePrimaryCtxRetain(0, &c, device))
	}
	return Context(c), err
}

// ID tells a context from any other that has had its handle.
func (c Context) ID() (uint64, error) {
	var id C.uint64_t
	err := check(C.in_cuCtxGetId(0, C.word(c), &id))
	return uint64(id), err
}

// An Allocation is the memory that an address lies in.
type Allocation struct {
	// OnDevice is false for host memory, pinned or not. Managed memory counts as the device's.
	OnDevice bool
	Device   int
	Context  Context // 0 for the memory of a pool
	Start    uintptr
	Size     int
	ID       uint64 // which the process never uses again
}

// Describe accepts any address.
func Describe(address uintptr) (Allocation, error) {
	a := C.describe(C.word(address))
	onDevice := a.kind == C.MEMORYTYPE_DEVICE || a.managed != 0
	return Allocation{onDevice, int(a.device), Context(a.context), uintptr(a.start), int(a.size), uint64(a.id)}, check(a.result)
}

// Bytes gives a slice for n bytes of the driver's.
func Bytes(address uintptr, n int) []byte {
	return unsafe.Slice((*byte)(C.pointer(C.word(address))), n)
}

// Alloc gives device memory.
func (c Context) Alloc(n int) (uintptr, error) {
	var at C.word
	err := check(C.in_cuMemAlloc_v2(C.word(c), &at, C.size_t(n)))
	return uintptr(at), err
}

// Free may wait for all the device's work.
func (c Context) Free(address uintptr) error {
	return check(C.in_cuMemFree_v2(C.word(c), C.word(address)))
}

// Pinned gives host memory that copies reach without the CPU. It lasts as long as the context.
func (c Context) Pinned(n int) ([]byte, error) {
	var at unsafe.Pointer
	if err := check(C.in_cuMemHostAlloc(C.word(c), &at, C.size_t(n), C.MEMHOSTALLOC_PORTABLE)); err != nil {
		return nil, err
	}
	return unsafe.Slice((*byte)(at), n), nil
}

// StartCopy queues a copy of src to dst, which are each device or pinned memory.
func (c Context) StartCopy(dst, src []byte, on Stream) error { return c.copy(dst, src, on, 0) }

// Copy takes any memory, and returns when the stream has finished.
func (c Context) Copy(dst, src []byte, on Stream) error { return c.copy(dst, src, on, 1) }

func (c Context) copy(dst, src []byte, on Stream, wait C.int) error {
	return check(C.copy(C.word(c), start(dst[:len(src)]), start(src), C.size_t(len(src)), C.word(on), wait))
}

// CopyRows is Copy between host memory and rows of device memory, whose stride is under 2 GiB.
func (c Context) CopyRows(host, device []byte, length, stride int, write bool, on Stream) error {
	var writes C.int
	if write {
		writes = 1
	}
	return check(C.copy_rows(C.word(c), start(host), start(device), C.size_t(length), C.size_t(stride), C.size_t(len(host)/length), writes, C.word(on)))
}

func start(b []byte) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(b)) }

// Compile gives a kernel of a module in PTX. It lasts as long as the context.
func (c Context) Compile(ptx, name string) (Function, error) {
	var module, f C.word
	err := check(C.in_cuModuleLoadData(C.word(c), &module, start([]byte(ptx+"\x00"))))
	if err == nil {
		err = check(C.in_cuModuleGetFunction(C.word(c), &f, module, (*C.char)(start([]byte(name+"\x00")))))
	}
	return Function(f), err
}

// Run runs a reduction's kernel on count elements, and returns when the stream has finished.
func (c Context) Run(f Function, on Stream, dst, left, right []byte, count, divisor int) error {
	return check(C.run(C.word(c), C.word(f), C.word(on), start(dst), start(left), start(right), C.uint64_t(count), C.unsigned(divisor)))
}

// NewStream gives a stream that does not wait for the default one.
func (c Context) NewStream() (Stream, error) {
	var s C.word
	err := check(C.in_cuStreamCreate(C.word(c), &s, C.STREAM_NON_BLOCKING))
	return Stream(s), err
}

// Idle reports whether the stream has finished all its work.
func (c Context) Idle(s Stream) (bool, error) { return over(C.in_cuStreamQuery(C.word(c), C.word(s))) }

func over(result C.int) (bool, error) {
	if result == C.ERROR_NOT_READY {
		return false, nil
	}
	return true, check(result)
}

// Drain waits until it has.
func (c Context) Drain(s Stream) error { return check(C.in_cuStreamSynchronize(C.word(c), C.word(s))) }

// NewEvent gives an event whose waiters sleep, or else spin.
func (c Context) NewEvent(sleeps bool) (Event, error) {
	var e C.word
	flags := C.unsigned(C.EVENT_DISABLE_TIMING)
	if sleeps {
		flags |= C.EVENT_BLOCKING_SYNC
	}
	err := check(C.in_cuEventCreate(C.word(c), &e, flags))
	return Event(e), err
}

// Record has e pass when the stream's work so far is over.
func (c Context) Record(e Event, on Stream) error {
	return check(C.in_cuEventRecord(C.word(c), C.word(e), C.word(on)))
}

// Passed reports whether it has.
func (c Context) Passed(e Event) (bool, error) { return over(C.in_cuEventQuery(C.word(c), C.word(e))) }

// Await waits until it has.
func (c Context) Await(e Event) error { return check(C.in_cuEventSynchronize(C.word(c), C.word(e))) }

// Destroy frees an event.
func (c Context) Destroy(e Event) { C.in_cuEventDestroy_v2(C.word(c), C.word(e)) }

// Export gives the handle of the allocation that starts at an address.
func (c Context) Export(start uintptr) (h Handle, err error) {
	err = check(C.in_cuIpcGetMemHandle(C.word(c), (*C.ipc_handle)(unsafe.Pointer(&h)), C.word(start)))
	return h, err
}

// Map gives another process's allocation.
func (c Context) Map(h Handle) ([]byte, error) {
	var at, start C.word
	var size C.size_t
	if err := check(C.in_cuIpcOpenMemHandle_v2(C.word(c), &at, *(*C.ipc_handle)(unsafe.Pointer(&h)), C.IPC_MEM_LAZY_ENABLE_PEER_ACCESS)); err != nil {
		return nil, err
	}
	if err := check(C.in_cuMemGetAddressRange_v2(C.word(c), &start, &size, at)); err != nil {
		C.in_cuIpcCloseMemHandle(C.word(c), at)
		return nil, err
	}
	return Bytes(uintptr(at), int(size)-int(at-start)), nil
}

// Unmap waits for all the device's work. It fails only if the context has, which has freed the mapping.
func (c Context) Unmap(mapped []byte) {
	C.in_cuIpcCloseMemHandle(C.word(c), C.word(uintptr(start(mapped))))
}
