//go:build cgo

package verbs

// #cgo CFLAGS: -Wall -Wextra -Wno-unused-parameter
// #cgo LDFLAGS: -ldl
// #include "calls.h"
import "C"

import (
	"errors"
	"fmt"
	"math"
	"runtime"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/sennit-go/sennit/internal/links/rdma/nic"
)

var load = sync.OnceValue(func() error {
	runtime.LockOSThread() // dlerror's text is the thread's
	defer runtime.UnlockOSThread()
	if why := C.sennit_verbs_load(); why != nil {
		return fmt.Errorf("cannot load libibverbs: %s", C.GoString(why))
	}
	return nil
})

// withList lends use the host's devices.
func withList(use func([]*C.struct_ibv_device) error) error {
	if err := load(); err != nil {
		return err
	}
	var count C.int
	list, err := C.sennit_verbs_list(&count)
	if list == nil && errors.Is(err, syscall.ENOSYS) {
		return errors.New("libibverbs is there, but the kernel has no RDMA device (ib_uverbs is not loaded)")
	} else if list == nil {
		return failed("listing the devices", err)
	}
	defer C.sennit_verbs_free_list(list)
	if count == 0 {
		return errors.New("libibverbs finds no RDMA device, or has no provider for it")
	}
	return use(unsafe.Slice(list, count))
}

func (Driver) Devices() (names []string, err error) {
	err = withList(func(list []*C.struct_ibv_device) error {
		for _, each := range list {
			names = append(names, C.GoString(&each.name[0]))
		}
		return nil
	})
	return names, err
}

func (Driver) Open(name string, size nic.Size) (nic.Device, error) {
	d := &device{size: size}
	err := withList(func(list []*C.struct_ibv_device) error {
		for _, each := range list {
			if C.GoString(&each.name[0]) == name {
				return d.open(each)
			}
		}
		return errors.New("it has gone")
	})
	if err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

func (Driver) LockLimit() int {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit) != nil || mayLockAnything() {
		return math.MaxInt
	}
	return int(min(limit.Cur, math.MaxInt))
}

func mayLockAnything() bool {
	var sets [2]unix.CapUserData
	err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0])
	return err == nil && sets[0].Effective&(1<<unix.CAP_IPC_LOCK) != 0
}

// check takes a result that is 0 or an errno. Some providers negate that.
func check(doing string, result C.int) error {
	if result == 0 {
		return nil
	}
	return failed(doing, syscall.Errno(max(result, -result)))
}

// failed takes the errno of a call that has given NULL. The kernel gives EPERM if the limit is zero.
func failed(doing string, errno error) error {
	switch errno {
	case nil:
		return fmt.Errorf("%s failed", doing)
	case syscall.ENOMEM, syscall.EPERM:
		return fmt.Errorf("%s: %w: %w", doing, errno, nic.ErrLockLimit)
	}
	return fmt.Errorf("%s: %w", doing, errno)
}
