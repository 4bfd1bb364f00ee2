//go:build cgo && linux

package gpu

import (
	"cmp"
	"fmt"
	"sync"

	"github.com/sennit-go/sennit/internal/base/device"
	"github.com/sennit-go/sennit/internal/errs"
	"github.com/sennit-go/sennit/internal/gpu/driver"
)

// A context has what Sennit needs in one of CUDA's. It is made when memory of that one is first known, so that
// no transfer has to allocate, and lasts as long as the process.
type context struct {
	driver.Context
	toHost, fromHost, within driver.Stream
	chunks                   chan *chunk
	chunkCount               int
}

// A chunk is pinned memory, with an event for the latest copy that used it.
type chunk struct {
	context *context
	bytes   []byte
	copied  driver.Event
}

const (
	chunkBytes = 512 << 10
	mostChunks = 64
)

var contexts struct {
	sync.Mutex
	byID    map[uint64]*context
	primary map[int]driver.Context
}

// failed describes an error of the driver's.
func failed(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", errs.ErrDevice, err)
}

// contextFor gives a device's primary context if handle is 0.
func contextFor(handle driver.Context, ordinal int) (_ *context, err error) {
	contexts.Lock()
	defer contexts.Unlock()
	if contexts.byID == nil {
		contexts.byID, contexts.primary = map[uint64]*context{}, map[int]driver.Context{}
	}
	if handle = cmp.Or(handle, contexts.primary[ordinal]); handle == 0 {
		if handle, err = driver.Primary(ordinal); err != nil {
			return nil, fmt.Errorf("GPU %d: %w", ordinal, err)
		}
		contexts.primary[ordinal] = handle
	}
	id, err := handle.ID()
	c := contexts.byID[id]
	if err == nil && c == nil {
		if c, err = newContext(handle); err == nil {
			contexts.byID[id] = c
		}
	}
	return c, failed(err)
}

func newContext(handle driver.Context) (c *context, err error) {
	c = &context{Context: handle, chunks: make(chan *chunk, mostChunks)}
	for _, stream := range []*driver.Stream{&c.toHost, &c.fromHost, &c.within} {
		if *stream, err = c.NewStream(); err != nil {
			return nil, err
		}
	}
	pinned, _ := c.Pinned(mostChunks * chunkBytes) // with no chunks, the driver stages each copy itself
	for ; len(pinned) > 0; pinned = pinned[chunkBytes:] {
		copied, err := c.NewEvent(false)
		if err != nil {
			return nil, err
		}
		c.chunks <- &chunk{c, pinned[:chunkBytes], copied}
		c.chunkCount++
	}
	return c, nil
}

// chunk gives nil if all are in use.
func (c *context) chunk() *chunk {
	select {
	case k := <-c.chunks:
		return k
	default:
		return nil
	}
}

// start queues a copy to the chunk or from it.
func (k *chunk) start(dst, src []byte, on driver.Stream) error {
	if err := k.context.StartCopy(dst, src, on); err != nil {
		return err
	}
	return k.context.Record(k.copied, on)
}

func (cuda) Copy(dst, src []byte) error {
	to, from := contextOf(dst), contextOf(src)
	switch {
	case to != nil && from != nil:
		return failed(to.Copy(dst, src, to.within))
	case to != nil:
		t := newTransfer([][]byte{dst})
		defer t.End()
		t.UnpackAt(src, 0)
		return t.Finish()
	}
	t := newTransfer([][]byte{src})
	defer t.End()
	t.PackAt(dst, 0)
	return t.Finish()
}

func (cuda) CopyRows(host []byte, rows device.Rows, write bool) error {
	c := contextOf(rows.Memory)
	stream := c.toHost
	if write {
		stream = c.fromHost
	}
	return failed(c.CopyRows(host, rows.Memory, rows.Length, rows.Stride, write, stream))
}

// Held counts the chunks, mappings, exports and waits that are in use, for tests of leaks.
func Held() (n int) {
	contexts.Lock()
	for _, c := range contexts.byID {
		n += c.chunkCount - len(c.chunks)
	}
	contexts.Unlock()
	for range exports.Range {
		n++
	}
	waits.Lock()
	defer waits.Unlock()
	return n + len(waits.on) + int(allMappings.Load())
}
