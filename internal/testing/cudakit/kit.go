//go:build cgo && linux

package cudakit

// #cgo LDFLAGS: -ldl -pthread
// #include "kit.h"
import "C"

import (
	"errors"
	"fmt"
	"sync"
	"unsafe"

	"github.com/sennit-go/sennit/cuda"
	"github.com/sennit-go/sennit/internal/base/memory"
)

var names sync.Map

func text(s string) *C.char {
	c, ok := names.Load(s)
	if !ok {
		c, _ = names.LoadOrStore(s, C.CString(s))
	}
	return c.(*C.char)
}

// Load makes a library the process's driver. The other functions panic if the driver fails.
func Load(path string) error {
	if cause := C.load(text(path)); cause != nil {
		return errors.New(C.GoString(cause))
	} else if result := C.start(); result != 0 {
		return fmt.Errorf("the driver does not start: error %d", result)
	}
	return nil
}

func raw(name string, args ...uintptr) C.long {
	a := append(args, 0, 0, 0, 0)
	return C.call(text(name), C.word(a[0]), C.word(a[1]), C.word(a[2]), C.word(a[3]))
}

func call(name string, args ...uintptr) { value(name, C.made{result: C.int(raw(name, args...))}) }

func value(name string, m C.made) uintptr {
	if m.result != 0 {
		panic(fmt.Sprintf("%s: error %d", name, m.result))
	}
	return uintptr(m.value)
}

func create(name string, b, c uintptr) uintptr {
	return value(name, C.make(text(name), C.word(b), C.word(c)))
}

// IsStandIn reports whether the driver is the stand-in.
func IsStandIn() bool { return C.has(text("fakecuda_count")) != 0 }

// Count gives one of the stand-in's counts.
func Count(what string) int { return int(raw("fakecuda_count", uintptr(unsafe.Pointer(text(what))))) }

// RefuseIPC has the stand-in open no handle.
func RefuseIPC() { raw("fakecuda_refuse_ipc", 1) }

// Alloc gives device memory, and Free frees it.
func Alloc(size int) uintptr { return create("cuMemAlloc_v2", uintptr(size), 0) }
func Free(address uintptr)   { call("cuMemFree_v2", address) }

// Managed gives memory that has no IPC handle. The stand-in has none.
func Managed(size int) uintptr { return create("cuMemAllocManaged", uintptr(size), 1) }

// Pinned gives host memory that is never freed.
func Pinned(size int) uintptr { return create("cuMemHostAlloc", uintptr(size), 0) }

// FreeBytes gives what the device has left.
func FreeBytes() int { return int(value("cuMemGetInfo", C.free_bytes())) }

// NewStream gives a stream that the default one does not wait for.
func NewStream() cuda.Stream { return cuda.Stream(create("cuStreamCreate", 1, 0)) }

// Hold stops a stream, as a long kernel would, until release is called.
func Hold(s cuda.Stream) (release func()) {
	semaphore := C.hold(C.word(s))
	if semaphore == nil {
		panic("cuLaunchHostFunc has failed")
	}
	return sync.OnceFunc(func() { C.sem_post(semaphore) })
}

// Fill queues the setting of every byte.
func Fill(device []byte, with byte, on cuda.Stream) {
	call("cuMemsetD8Async", memory.Address(device), uintptr(with), uintptr(len(device)), uintptr(on))
}

// Copy is a bare cuMemcpy, which Synchronize must follow. Host memory must not be on the stack.
func Copy(dst, src []byte) {
	call("cuMemcpy", memory.Address(dst), memory.Address(src), uintptr(len(src)))
}

// Synchronize waits for all the context's work.
func Synchronize() { call("cuCtxSynchronize") }

// Fault leaves the context with an error that every later call gives, as a kernel's fault does.
func Fault() {
	if IsStandIn() {
		raw("fakecuda_fail_after", 0)
	} else if C.trap(C.word(NewStream())) == 0 {
		panic("the kernel did not fail")
	}
}
