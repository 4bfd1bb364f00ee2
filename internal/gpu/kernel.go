//go:build cgo && linux

package gpu

import (
	"os"
	"sync"

	"github.com/sennit-go/sennit/internal/base/device"
	"github.com/sennit-go/sennit/internal/base/memory"
	"github.com/sennit-go/sennit/internal/gpu/driver"
)

type kernelKey struct {
	context     *context
	op, element string
}

// kernels has a func() driver.Function for each key, which compiles it once. That gives 0 if it has failed.
var kernels sync.Map

func (cuda) Kernel(op, element string, operands ...[]byte) device.Kernel {
	c, size := contextOf(operands[0]), elements[element].size
	for _, each := range operands {
		if c == nil || size == 0 || contextOf(each) != c || memory.Address(each)%uintptr(size) != 0 {
			return nil
		}
	}
	compile, _ := kernels.LoadOrStore(kernelKey{c, op, element}, sync.OnceValue(func() driver.Function {
		f, _ := c.Compile(ptx(op, element), op+"_"+element) // why it fails makes no difference, as the CPU then does the work
		return f
	}))
	f := compile.(func() driver.Function)()
	if f == 0 {
		return nil
	}
	return func(dst, left, right []byte, divisor int) error {
		if len(dst) == 0 {
			return nil
		}
		return failed(c.Run(f, c.within, dst, left, right, len(dst)/size, divisor))
	}
}

func (cuda) Scratch(beside []byte, size int) (mem []byte, free func()) {
	m, err := contextOf(beside).alloc(size)
	if err != nil {
		return nil, nil
	}
	return m.bytes, func() { _ = m.Release() } // which fails only if the context has, and that frees it too
}

func (cuda) Together(a, b []byte) bool { return contextOf(a) == contextOf(b) }

var hasDeviceFile = sync.OnceValue(func() bool {
	_, native := os.Stat("/dev/nvidiactl")
	_, onWindows := os.Stat("/dev/dxg")
	return native == nil || onWindows == nil
})

func (cuda) Present() bool {
	contexts.Lock()
	defer contexts.Unlock()
	return len(contexts.byID) > 0 || hasDeviceFile()
}
