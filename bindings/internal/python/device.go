//go:build cgo

package python

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/cuda"
	"github.com/sennit-go/sennit/internal/base/device"
)

// wrap adds a buffer of Python's device memory to the command's, until unwrap.
func (c *command) wrap(address uintptr, size int, after cuda.Stream) error {
	m, err := cuda.Wrap(address, size, after)
	if err != nil {
		return invalid{fmt.Errorf("cannot use this GPU array: %w", err)}
	}
	c.wrapped, c.buffers = append(c.wrapped, m), append(c.buffers, m.Bytes())
	return nil
}

func (c *command) unwrap() {
	for _, m := range c.wrapped {
		_ = m.Release() // which fails only for memory that it frees
	}
}

// keepWrapped puts unwrap off until its result is called.
func (c *command) keepWrapped() (unwrap func()) {
	if c.wrapped == nil {
		return func() {}
	}
	keeper := &command{wrapped: c.wrapped}
	c.wrapped = nil
	return sync.OnceFunc(keeper.unwrap)
}

// A sequence runs work on goroutines, one piece at a time and in order.
type sequence struct {
	mu   sync.Mutex
	last <-chan struct{}
}

// run gives a channel that is closed when the work is over.
func (s *sequence) run(work func()) <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	before, done := s.last, make(chan struct{})
	s.last = done
	go func() {
		defer close(done)
		if before != nil {
			<-before
		}
		work()
	}()
	return done
}

// idle is closed when the work so far is over.
func (s *sequence) idle() <-chan struct{} { return s.run(func() {}) }

// Both may wait for a GPU, which no thread of Python's must.
var copies, frees sequence

// startCopy copies at once, unless it is to be queued or may wait for a GPU. It then comes after every earlier such one,
// and if it succeeds, it sets the byte of any third buffer to 1.
func startCopy(c *command) reply {
	if !c.bool(1) && c.wrapped == nil {
		copy(c.buffers[0][:c.args[0]], c.buffers[1])
		return reply{}
	}
	c.detached = true
	o := c.begin(nil)
	copies.run(func() {
		err := cuda.Copy(c.buffers[0][:c.args[0]], c.buffers[1])
		if err == nil && c.buffers[2] != nil {
			c.buffers[2][0] = 1
		}
		o.finish(failed(err))
	})
	return later
}

// A deviceBlock is a received part in device memory. It has several holders only when a read has been
// cancelled, and has put its message back.
type deviceBlock struct {
	memory  *cuda.Memory
	address uintptr
	holders int
}

var deviceBlocks = struct {
	sync.Mutex
	at       map[uintptr]*deviceBlock
	patience context.Context // of the frees that have been put off
	hurry    context.CancelFunc
}{at: map[uintptr]*deviceBlock{}}

// deviceBlockOf adds some holders to a part's block, and gives that, or nil if the part is in host memory.
func deviceBlockOf(part []byte, holders int) *deviceBlock {
	if !device.Holds(part) {
		return nil
	}
	deviceBlocks.Lock()
	defer deviceBlocks.Unlock()
	b := deviceBlocks.at[addressOf(part)]
	b.holders += holders
	return b
}

// release frees the block once the default stream is idle, since the driver's free waits for every running kernel and
// holds up the node's copies meanwhile. It relies on that wait for kernels that use the memory on other streams.
func (b *deviceBlock) release() {
	deviceBlocks.Lock()
	defer deviceBlocks.Unlock()
	if b.holders--; b.holders > 0 {
		return
	}
	delete(deviceBlocks.at, b.address)
	if deviceBlocks.patience == nil {
		deviceBlocks.patience, deviceBlocks.hurry = context.WithCancel(context.Background())
	}
	ctx := deviceBlocks.patience
	frees.run(func() {
		b.memory.SetStream(0)
		for ctx.Err() == nil {
			if busy := device.FenceOf(b.memory.Bytes()); busy == nil || busy.Wait(ctx) != nil {
				break
			}
		}
		_ = b.memory.Release() // if the GPU has failed, its next use says so
	})
}

// forceFrees gives a channel that is closed when the blocks released so far have been freed, idle stream or not.
func forceFrees() <-chan struct{} {
	deviceBlocks.Lock()
	defer deviceBlocks.Unlock()
	if deviceBlocks.patience != nil {
		deviceBlocks.hurry()
		deviceBlocks.patience = nil
	}
	return frees.idle()
}

var hasGPU = sync.OnceValue(func() bool {
	names, _ := cuda.Devices()
	return len(names) > 0
})

// A gpu is the allocator for the GPU with this number. It leaves the driver alone until a part comes for it.
type gpu int

// Admit keeps what a stream has read ahead on the GPU within its window. A process that has no GPU takes host memory.
func (gpu) Admit(ctx context.Context, n int) (bool, error) {
	if !hasGPU() {
		return false, nil
	}
	return ctx.Value(readerKey{}).(*bufferedStream).admit(ctx, n)
}

func (g gpu) Allocate(n int) ([]byte, error) {
	m, err := cuda.Alloc(int(g), n)
	if errors.Is(err, sennit.ErrNoRoom) {
		<-forceFrees() // what Python has dropped may not have been freed yet
		m, err = cuda.Alloc(int(g), n)
	}
	if errors.Is(err, sennit.ErrNoRoom) {
		return nil, fmt.Errorf("GPU %d is %w for a part of %d bytes", g, errNoMemory, n)
	} else if err != nil {
		return nil, fmt.Errorf("receiving a part on a GPU: %w", err)
	}
	m.SetStream(cuda.NoStream) // so that the receive goes on while kernels run
	deviceBlocks.Lock()
	defer deviceBlocks.Unlock()
	deviceBlocks.at[m.Address()] = &deviceBlock{memory: m, address: m.Address(), holders: 1}
	return m.Bytes(), nil
}

func (gpu) Free(part []byte) { message{Parts: [][]byte{part}}.free() }
