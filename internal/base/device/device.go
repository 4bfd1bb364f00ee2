// Package device is the seam for memory that the CPU cannot touch, such as a GPU's. A slice names such memory by
// its address, which no host memory has. It costs the users of host memory one load until a driver has some, and
// then a range check.
package device

import (
	"context"
	"errors"
	"sync/atomic"
	"unsafe"

	"github.com/sennit-go/sennit/internal/base/await"
)

// A Driver reaches one kind of device. Its methods may be called concurrently. Where one takes several slices,
// any may be in host memory.
type Driver interface {
	// Holds reports whether an address is in its memory.
	Holds(address uintptr) bool
	// Busy reports whether the device has work queued that the memory must wait for.
	Busy(parts [][]byte) bool
	// After reports the same. If so, it calls then from another goroutine when that is over, or has failed.
	After(parts [][]byte, then func(error)) (waits bool)
	// Copy returns when the data is in place. It does not wait for the queued work. The lengths are equal.
	Copy(dst, src []byte) error
	// Begin starts a transfer of the parts, joined. It does not wait for the queued work either.
	Begin(parts [][]byte) Transfer
	// Meet gives the state for sharing memory with one peer on this host.
	Meet() Neighbour
	// CopyRows is Copy between host memory and every row of some device memory.
	CopyRows(host []byte, rows Rows, write bool) error
	// Kernel gives an operation of package reduce, or "Divide", for a type of element. It gives nil if there is none that
	// can work on all these operands.
	Kernel(op, element string, operands ...[]byte) Kernel
	// Scratch gives new memory on the device of some other, or nil. To free it may wait for the device.
	Scratch(beside []byte, size int) (mem []byte, free func())
	// Together reports whether one kernel can reach both.
	Together(a, b []byte) bool
	// Present reports whether the process has a device, or may come to.
	Present() bool
}

// Rows are runs of Length bytes that start Stride apart, from the start of Memory to its end.
type Rows struct {
	Memory         []byte
	Length, Stride int
}

// A Neighbour keeps track of what this process and a peer on its host have mapped of each other's memory.
type Neighbour interface {
	// Reach is Driver.Copy between device memory of this process and an export, from an offset in that.
	Reach(export []byte, offset int, local []byte, write bool) error
	// Review calls freed, from another goroutine, for each allocation that was exported and has since been freed.
	Review(freed func(allocation uint64))
	// Forget is for one that the peer has freed, and Close for them all. Neither waits.
	Forget(allocation uint64)
	Close()
}

// A Kernel sets each element of dst from those of left and right, or from that of left and the divisor. It returns
// when that is done.
type Kernel func(dst, left, right []byte, divisor int) error

// A Transfer moves one message from device memory, or to it.
type Transfer interface {
	// These copy a range to the host, or from it. They may be concurrent. An error is kept for Finish.
	PackAt(dst []byte, offset int)
	UnpackAt(src []byte, offset int)
	// Finish returns when all that has been unpacked is on the device. It gives the first error so far.
	Finish() error
	// Export gives the bytes by which a neighbour can reach the memory until End, or nil if it cannot.
	Export(to Neighbour) []byte
	// Fetch starts to copy an export to the memory, which must be one slice. It does not wait.
	Fetch(from Neighbour, export []byte)
	// Fetched follows it, and gives the result. If that does not come within a millisecond, it reports false, and
	// calls later from another goroutine.
	Fetched(later func(error)) (done bool, err error)
	// End returns when this process no longer touches the memory. It waits for nothing but its own copies.
	End()
}

// MaxExportBytes is the most that Transfer.Export gives.
const MaxExportBytes = 128

// ErrUnreachable says that an export is of no use to this process, so the data must go through the host.
var ErrUnreachable = errors.New("the peer's device memory cannot be mapped here")

var (
	driver    Driver
	low, high atomic.Uintptr
)

// Use sets the process's driver. Call it from init.
func Use(d Driver) { driver = d }

// Bound gives a range of addresses that has all of the driver's memory.
func Bound(from, to uintptr) {
	low.Store(from)
	high.Store(to)
}

// Unused reports whether the process has no device memory now.
func Unused() bool { return high.Load() == 0 }

// Holds reports whether b is device memory. An empty slice is not.
func Holds(b []byte) bool { return high.Load() != 0 && holds(b) }

func holds(b []byte) bool {
	address := uintptr(unsafe.Pointer(unsafe.SliceData(b)))
	return len(b) > 0 && address >= low.Load() && address < high.Load() && driver.Holds(address)
}

// HoldsAny reports whether any of the parts is device memory.
func HoldsAny(parts ...[]byte) bool {
	for _, part := range parts {
		if Holds(part) {
			return true
		}
	}
	return false
}

// After is [Driver.After], for parts of which some are device memory. So are Begin and Busy.
func After(parts [][]byte, then func(error)) (waits bool) { return driver.After(parts, then) }

// Begin is [Driver.Begin]. It keeps the list.
func Begin(parts [][]byte) Transfer { return driver.Begin(parts) }

// Busy is [Driver.Busy].
func Busy(parts [][]byte) bool { return driver.Busy(parts) }

// Meet is [Driver.Meet], or nil if there is no driver.
func Meet() Neighbour {
	if driver == nil {
		return nil
	}
	return driver.Meet()
}

// CopyRows is [Driver.CopyRows], after the work that is queued for the memory.
func CopyRows(host []byte, rows Rows, write bool) error {
	if err := FenceOf(rows.Memory).Wait(context.Background()); err != nil {
		return err
	}
	return driver.CopyRows(host, rows, write)
}

// KernelFor is [Driver.Kernel].
func KernelFor(op, element string, operands ...[]byte) Kernel {
	return driver.Kernel(op, element, operands...)
}

// Scratch is [Driver.Scratch].
func Scratch(beside []byte, size int) (mem []byte, free func()) { return driver.Scratch(beside, size) }

// Together is [Driver.Together].
func Together(a, b []byte) bool { return driver.Together(a, b) }

// Present is [Driver.Present], or false if there is no driver.
func Present() bool { return driver != nil && driver.Present() }

// A Fence is the work that was queued for some memory at one moment. The nil Fence has none.
type Fence chan error

// FenceOf gives the work that the parts must wait for now.
func FenceOf(parts ...[]byte) Fence {
	if !HoldsAny(parts...) {
		return nil
	}
	f := make(Fence, 1)
	if !driver.After(parts, func(err error) { f <- err }) {
		return nil
	}
	return f
}

// Wait returns when the work is over. Call it once.
func (f Fence) Wait(ctx context.Context) error {
	if f == nil {
		return nil
	}
	if err, over := await.Receive(ctx, f, nil); over {
		return err
	}
	return ctx.Err()
}

// Copy is the built-in copy for memory of any kind, after the work that is queued for it.
func Copy(dst, src []byte) error {
	if err := FenceOf(dst, src).Wait(context.Background()); err != nil {
		return err
	}
	return CopyNow(dst, src)
}

// CopyNow is Copy for a caller that has waited for the queued work.
func CopyNow(dst, src []byte) error {
	if n := min(len(dst), len(src)); HoldsAny(dst[:n], src[:n]) {
		return driver.Copy(dst[:n], src[:n])
	}
	copy(dst, src)
	return nil
}
