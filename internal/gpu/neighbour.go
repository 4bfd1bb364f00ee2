//go:build cgo && linux

package gpu

import (
	"errors"
	"maps"
	"sync"
	"sync/atomic"

	"github.com/sennit-go/sennit/internal/base/device"
	"github.com/sennit-go/sennit/internal/gpu/driver"
)

// A neighbour has the allocations that this process and one peer have mapped of each other's.
//
// To close a mapping stalls the whole process until its kernels have finished, so one is kept until its owner has freed
// the memory, or has gone. It is never stale, as no later allocation has its id.
type neighbour struct {
	changing sync.Mutex // is taken first, and held while the driver maps or unmaps

	mutex     sync.Mutex
	mappings  map[mappingKey]*mapping
	exported  map[uint64]uintptr // the start of each allocation, by its id
	closed    bool
	reviewing bool
}

type mappingKey struct {
	context    *context
	allocation uint64
}

type mapping struct {
	neighbour *neighbour
	start     uint64 // in its owner's process
	bytes     []byte // nil if the driver has refused it
	settled   bool   // the driver has answered
	users     int
	unwanted  bool
}

// mostMappings bounds both of a neighbour's tables.
const mostMappings = 4096

var (
	errUnmapped = errors.New("not mapped yet")
	allMappings atomic.Int64
)

func (cuda) Meet() device.Neighbour {
	return &neighbour{mappings: map[mappingKey]*mapping{}, exported: map[uint64]uintptr{}}
}

// lend reports whether the peer may be given an allocation's handle.
func (n *neighbour) lend(a *driver.Allocation) bool {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if _, known := n.exported[a.ID]; !known && len(n.exported) == mostMappings {
		return false
	}
	n.exported[a.ID] = a.Start
	return true
}

func (n *neighbour) Review(freed func(allocation uint64)) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if len(n.exported) == 0 || n.reviewing {
		return
	}
	n.reviewing = true
	exported := maps.Clone(n.exported)
	go func() {
		for id, start := range exported {
			if a, err := driver.Describe(start); err != nil || a.ID != id {
				n.mutex.Lock()
				delete(n.exported, id)
				n.mutex.Unlock()
				freed(id)
			}
		}
		n.mutex.Lock()
		defer n.mutex.Unlock()
		n.reviewing = false
	}()
}

// mapping gives the allocation of an export, until release. Unless it may wait, it fails with errUnmapped where it would.
func (n *neighbour) mapping(c *context, e *export, mayWait bool) (*mapping, error) {
	key := mappingKey{c, e.Allocation}
	if m, err := n.hold(key); err != errUnmapped || !mayWait {
		return m, err
	}
	n.changing.Lock()
	defer n.changing.Unlock()
	if m, err := n.hold(key); err != errUnmapped {
		return m, err
	}
	// What the owner had at these addresses, it has freed, though it may have yet to say so.
	n.mark(func(other mappingKey, m *mapping) bool {
		return other.allocation != e.Allocation && m.start < e.Start+e.Offset+e.Size && e.Start < m.start+uint64(len(m.bytes))
	})
	n.unmap()
	// The entry comes first, so that a Forget or a Close from now on marks it.
	m := &mapping{neighbour: n, start: e.Start, users: 1}
	if !n.add(key, m) {
		return nil, device.ErrUnreachable
	}
	bytes, err := c.Map(e.Handle)
	n.mutex.Lock()
	m.bytes, m.settled = bytes, true
	n.mutex.Unlock()
	if err != nil {
		m.release()
		return nil, device.ErrUnreachable
	}
	return m, nil
}

func (n *neighbour) hold(key mappingKey) (*mapping, error) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	switch m := n.mappings[key]; {
	case n.closed || key.allocation == 0:
	case m == nil || !m.settled:
		return nil, errUnmapped
	case m.bytes != nil && !m.unwanted:
		m.users++
		return m, nil
	}
	return nil, device.ErrUnreachable
}

func (n *neighbour) add(key mappingKey, m *mapping) bool {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if n.closed || len(n.mappings) == mostMappings {
		return false
	}
	n.mappings[key] = m
	allMappings.Add(1)
	return true
}

func (m *mapping) release() {
	m.neighbour.mutex.Lock()
	defer m.neighbour.mutex.Unlock()
	if m.users--; m.users == 0 && m.unwanted {
		go m.neighbour.sweep()
	}
}

// mark makes some mappings unwanted, and reports whether there are any that were not.
func (n *neighbour) mark(unwanted func(mappingKey, *mapping) bool) (marked bool) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	for key, m := range n.mappings {
		if !m.unwanted && unwanted(key, m) {
			m.unwanted, marked = true, true
		}
	}
	return marked
}

func (n *neighbour) Forget(allocation uint64) {
	if n.mark(func(key mappingKey, _ *mapping) bool { return key.allocation == allocation }) {
		go n.sweep()
	}
}

func (n *neighbour) Close() {
	n.mutex.Lock()
	n.closed = true
	n.mutex.Unlock()
	if n.mark(func(mappingKey, *mapping) bool { return true }) {
		go n.sweep()
	}
}

func (n *neighbour) sweep() {
	n.changing.Lock()
	defer n.changing.Unlock()
	n.unmap()
}

// unmap closes the mappings that are unwanted, and have no user.
func (n *neighbour) unmap() {
	gone := map[mappingKey]*mapping{}
	n.mutex.Lock()
	for key, m := range n.mappings {
		if m.unwanted && m.users == 0 {
			gone[key] = m
			delete(n.mappings, key)
		}
	}
	n.mutex.Unlock()
	for key, m := range gone {
		if m.bytes != nil {
			key.context.Unmap(m.bytes)
		}
		allMappings.Add(-1)
	}
}
