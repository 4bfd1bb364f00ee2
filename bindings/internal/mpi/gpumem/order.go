//go:build linux

package gpumem

import (
	"context"
	"fmt"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/sennit-go/sennit/bindings/internal/mpi/datatype"
	"github.com/sennit-go/sennit/cuda"
	"github.com/sennit-go/sennit/internal/base/device"
)

// A loan's operations come after whatever is on the default stream when they start. That is too late for work that
// the library does in the background, which would wait for kernels that the program has launched since its call.

// settled has an entry for each thread that does such work: memory of the GPU that it need not wait for, or nil for any.
var settled sync.Map

func settleThread(witness []byte, work func()) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	thread := unix.Gettid()
	settled.Store(thread, witness)
	defer settled.Delete(thread)
	work()
}

// skipStream is for a new loan.
func skipStream(m *cuda.Memory) {
	if value, ok := settled.Load(unix.Gettid()); ok {
		if witness := value.([]byte); witness == nil || device.Together(witness, m.Bytes()) {
			m.SetStream(cuda.NoStream)
		}
	}
}

// Unordered runs work whose loans wait for no stream.
func Unordered(work func()) {
	if Possible() {
		settleThread(nil, work)
	} else {
		work()
	}
}

// Settle waits for the work that b must come after.
func Settle(b []byte) error {
	loan, err := Lend(b)
	defer loan.End()
	if err != nil || loan.wrapped == nil {
		return err
	} else if err := device.FenceOf(b).Wait(context.Background()); err != nil {
		return fmt.Errorf("%w: %w", ErrCopy, err)
	}
	return nil
}

// An Order is the work that one GPU's default stream had at some moment. The zero Order is of no GPU.
type Order struct {
	witness Loan
	fence   device.Fence
}

// OrderOf gives the Order for the first of the addresses that is on a GPU.
func OrderOf(addresses []datatype.Address) Order {
	for _, at := range addresses {
		if loan, _ := Lend(at.Bytes(1)); loan.wrapped != nil { // an address that is at fault fails when it is used
			defer loan.wrapped.SetStream(cuda.NoStream)
			return Order{loan, device.FenceOf(loan.wrapped.Bytes())}
		}
	}
	return Order{}
}

// Run runs work after the Order's, and not after anything later on that GPU. Call it once.
func (o Order) Run(work func()) {
	defer o.witness.End()
	if o.witness.wrapped == nil || o.fence.Wait(context.Background()) != nil { // work then meets that error itself
		work()
	} else {
		settleThread(o.witness.wrapped.Bytes(), work)
	}
}

// CopyNow is Copy that waits for no stream.
func CopyNow(dst, src []byte) (err error) {
	if !Holds(dst) && !Holds(src) {
		copy(dst, src)
		return nil
	}
	Unordered(func() { err = Copy(dst, src) })
	return err
}
