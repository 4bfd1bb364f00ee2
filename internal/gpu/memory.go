//go:build cgo && linux

package gpu

import (
	"errors"
	"fmt"
	"slices"
	"sort"
	"sync"

	"github.com/sennit-go/sennit/internal/base/device"
	"github.com/sennit-go/sennit/internal/base/memory"
	"github.com/sennit-go/sennit/internal/gpu/driver"
)

// Memory is a range of device memory that the process has told Sennit of.
type Memory struct {
	bytes  []byte
	stream driver.Stream
	in     *allocation // nil if the range is empty
	owned  bool
	spent  bool
}

// An allocation is known for as long as it has a Memory.
type allocation struct {
	context    *context
	start, end uintptr
	ranges     map[driver.Stream]map[*Memory]bool // by their streams
}

// known guards all the fields of both.
var known struct {
	sync.RWMutex
	allocations []*allocation // in order, and apart
}

type cuda struct{}

func init() { device.Use(cuda{}) }

func (cuda) Holds(address uintptr) bool {
	known.RLock()
	defer known.RUnlock()
	return find(address) != nil
}

// firstAfter gives the place of the first allocation that ends beyond an address.
func firstAfter(address uintptr) int {
	return sort.Search(len(known.allocations), func(i int) bool { return known.allocations[i].end > address })
}

func find(address uintptr) *allocation {
	if i := firstAfter(address); i < len(known.allocations) && known.allocations[i].start <= address {
		return known.allocations[i]
	}
	return nil
}

// contextOf gives nil for host memory.
func contextOf(b []byte) *context {
	known.RLock()
	defer known.RUnlock()
	if a := find(memory.Address(b)); a != nil && len(b) > 0 {
		return a.context
	}
	return nil
}

// replace puts some allocations in the place of those from i up to j.
func replace(i, j int, with ...*allocation) {
	all := slices.Replace(known.allocations, i, j, with...)
	if known.allocations = all; len(all) == 0 {
		device.Bound(0, 0)
	} else {
		device.Bound(all[0].start, all[len(all)-1].end)
	}
}

// Devices gives the driver's CUDA version and the names of its devices.
func Devices() (version string, names []string, err error) {
	if err = driver.Load(); err == nil {
		version, err = driver.Version()
	}
	if err == nil {
		names, err = driver.Devices()
	}
	return version, names, err
}

// Wrap makes a range of device memory known.
func Wrap(address uintptr, size int, stream uintptr) (*Memory, error) {
	if size < 0 {
		return nil, fmt.Errorf("the size of device memory is %d", size)
	} else if size == 0 {
		return &Memory{}, nil
	} else if err := driver.Load(); err != nil {
		return nil, err
	}
	d, err := driver.Describe(address)
	switch offset := int(address - d.Start); {
	case err != nil:
		return nil, failed(err)
	case !d.OnDevice:
		return nil, fmt.Errorf("%w: %#x", ErrNotDevice, address)
	case size > d.Size-offset:
		return nil, fmt.Errorf("%d bytes at offset %d are beyond the end of their device allocation, which has %d", size, offset, d.Size)
	}
	c, err := contextFor(d.Context, d.Device)
	if err != nil {
		return nil, err
	}
	m := &Memory{bytes: driver.Bytes(address, size), stream: normal(stream)}
	m.add(&allocation{context: c, start: d.Start, end: d.Start + uintptr(d.Size)})
	return m, nil
}

// normal gives the legacy default stream for both of the default ones. It waits for every thread's own, which no
// other thread could name.
func normal(stream uintptr) driver.Stream {
	const perThread = 2
	if stream <= perThread {
		return 0
	}
	return driver.Stream(stream)
}

// add takes the place of any other allocation at those addresses, which the program must have freed.
func (m *Memory) add(a *allocation) {
	known.Lock()
	defer known.Unlock()
	if old := find(a.start); old != nil && old.start == a.start && old.end == a.end && old.context == a.context {
		a = old
	} else {
		i := firstAfter(a.start)
		j := i
		for j < len(known.allocations) && known.allocations[j].start < a.end {
			j++
		}
		replace(i, j, a)
	}
	m.in = a
	m.join()
}

func (m *Memory) join() {
	a := m.in
	if a.ranges == nil {
		a.ranges = map[driver.Stream]map[*Memory]bool{}
	}
	if a.ranges[m.stream] == nil {
		a.ranges[m.stream] = map[*Memory]bool{}
	}
	a.ranges[m.stream][m] = true
}

func (m *Memory) leave() {
	if delete(m.in.ranges[m.stream], m); len(m.in.ranges[m.stream]) == 0 {
		delete(m.in.ranges, m.stream)
	}
}

// Alloc gives new memory in a device's primary context.
func Alloc(ordinal, size int) (*Memory, error) {
	if err := driver.Load(); err != nil {
		return nil, err
	}
	c, err := contextFor(0, ordinal)
	if err != nil {
		return nil, err
	} else if size <= 0 {
		return Wrap(0, size, 0)
	}
	return c.alloc(size)
}

func (c *context) alloc(size int) (*Memory, error) {
	address, err := c.Alloc(size)
	if errors.Is(err, driver.OutOfMemory) {
		return nil, fmt.Errorf("%w: the GPU has no %d bytes left", memory.ErrNoRoom, size)
	} else if err != nil {
		return nil, failed(err)
	}
	m := &Memory{bytes: driver.Bytes(address, size), owned: true}
	m.add(&allocation{context: c, start: address, end: address + uintptr(size)})
	return m, nil
}

// Bytes gives nil after Release.
func (m *Memory) Bytes() []byte {
	known.RLock()
	defer known.RUnlock()
	return m.bytes
}

// SetStream sets the stream that later operations wait for.
func (m *Memory) SetStream(stream uintptr) {
	known.Lock()
	old := m.stream
	if m.in != nil {
		m.leave()
		m.stream = normal(stream)
		m.join()
	}
	known.Unlock()
	letGoOf(old)
}

// Release forgets the range, and frees it if Alloc gave it.
func (m *Memory) Release() error {
	known.Lock()
	a, spent, stream := m.in, m.spent, m.stream
	if a != nil {
		m.leave()
		if i := firstAfter(a.start); len(a.ranges) == 0 && find(a.start) == a {
			replace(i, i+1)
		}
	}
	m.in, m.bytes, m.spent = nil, nil, true
	known.Unlock()
	if letGoOf(stream); spent {
		return errors.New("the device memory has been released already")
	} else if m.owned {
		return failed(a.context.Free(a.start))
	}
	return nil
}

// streamsOf lists the streams of the ranges that overlap the parts.
func streamsOf(parts [][]byte) (queues []queue) {
	known.RLock()
	defer known.RUnlock()
	for _, part := range parts {
		a := find(memory.Address(part))
		if a == nil || len(part) == 0 {
			continue
		}
		for stream, ranges := range a.ranges {
			q := queue{a.context, stream}
			if stream != driver.Stream(NoStream) && !slices.Contains(queues, q) && (len(a.ranges) == 1 || overlaps(part, ranges)) {
				queues = append(queues, q)
			}
		}
	}
	return queues
}

func overlaps(part []byte, ranges map[*Memory]bool) bool {
	for m := range ranges {
		if start, from := memory.Address(part), memory.Address(m.bytes); from < start+uintptr(len(part)) && start < from+uintptr(len(m.bytes)) {
			return true
		}
	}
	return false
}
