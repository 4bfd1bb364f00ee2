//go:build cgo && linux

package gpu

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/sennit-go/sennit/internal/base/device"
)

// A mapping is another process's allocation. It is never stale, as no later allocation has its key. But it keeps
// the memory from being freed, and nobody says when its owner has tried to, so an idle one does not last.
type mapping struct {
	mappingKey
	start uint64 // in its owner's process
	bytes []byte
	users int
	used  bool // since the last sweep
}

type mappingKey struct {
	context             *context
	process, allocation uint64
}

const (
	sweepEvery   = 500 * time.Millisecond
	mostMappings = 4096
)

var errUnmapped = errors.New("not mapped yet")

var mappings struct {
	changing sync.Mutex // is taken first, and held while the driver maps or unmaps, which may take long

	sync.Mutex
	byKey    map[mappingKey]*mapping
	sweeping bool // a sweep is due
}

// mapping gives the allocation of an export, until release.
func (c *context) mapping(e *export, wait bool) (*mapping, error) {
	key := mappingKey{c, e.Process, e.Allocation}
	if m := hold(key); m != nil {
		return m, nil
	} else if e.Allocation == 0 {
		return nil, device.ErrUnreachable
	} else if !wait {
		return nil, errUnmapped
	}
	mappings.changing.Lock()
	defer mappings.changing.Unlock()
	if m := hold(key); m != nil {
		return m, nil
	}
	// What the owner had at these addresses, it has freed.
	left := unmap(func(m *mapping) bool {
		return m.process == e.Process && m.context == c && m.start < e.Start+e.Offset+e.Size && e.Start < m.start+uint64(len(m.bytes))
	})
	if left >= mostMappings {
		return nil, device.ErrUnreachable
	}
	bytes, err := c.Map(e.Handle)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", device.ErrUnreachable, err)
	}
	m := &mapping{mappingKey: key, start: e.Start, bytes: bytes, users: 1}
	mappings.Lock()
	defer mappings.Unlock()
	if mappings.byKey == nil {
		mappings.byKey = map[mappingKey]*mapping{}
	}
	if mappings.byKey[key] = m; !mappings.sweeping {
		mappings.sweeping = true
		time.AfterFunc(sweepEvery, sweep)
	}
	return m, nil
}

func hold(key mappingKey) *mapping {
	mappings.Lock()
	defer mappings.Unlock()
	m := mappings.byKey[key]
	if m != nil {
		m.users++
	}
	return m
}

func (m *mapping) release() {
	mappings.Lock()
	defer mappings.Unlock()
	m.users, m.used = m.users-1, true
}

// unmap closes those that it is told to, of the mappings with no user. It gives how many are left.
func unmap(unwanted func(*mapping) bool) (left int) {
	var gone []*mapping
	mappings.Lock()
	for key, m := range mappings.byKey {
		if m.users == 0 && unwanted(m) {
			gone = append(gone, m)
			delete(mappings.byKey, key)
		}
	}
	left = len(mappings.byKey)
	mappings.Unlock()
	for _, m := range gone {
		m.context.Unmap(m.bytes)
	}
	return left
}

func sweep() {
	mappings.changing.Lock()
	defer mappings.changing.Unlock()
	left := unmap(func(m *mapping) (idle bool) {
		idle, m.used = !m.used, false
		return idle
	})
	mappings.Lock()
	defer mappings.Unlock()
	if mappings.sweeping = left > 0; left > 0 {
		time.AfterFunc(sweepEvery, sweep)
	}
}
