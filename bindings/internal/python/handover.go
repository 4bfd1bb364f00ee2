//go:build cgo

package python

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sennit-go/sennit/internal/base/cpu"
	mapped "github.com/sennit-go/sennit/internal/base/memory"
	inner "github.com/sennit-go/sennit/internal/node"
	"github.com/sennit-go/sennit/stream"
)

// A stream's large part is copied once if the writer puts it in a buffer, and hands that over. But to make a buffer costs
// several copies. So a write uses only one that is idle, and another is made in the background when a size keeps coming.
// The bounds are for readers that keep what they get, since that stays in the writer's resident memory too.
const (
	mostHandoverBytes = 256 << 20 // in all the pools of the process
	mostSegments      = 128       // that a node maps
	missesToGrow      = 3
	missTime          = 2 * time.Second // within which they count, as the pool keeps an idle buffer for about that long
)

// demand has the recent parts for which a node had no buffer.
type demand struct {
	mu     sync.Mutex
	misses [16]miss
	next   int

	growing atomic.Bool
}

type miss struct {
	capacity int
	at       time.Duration
}

// share copies a message's large parts to buffers, as far as there are any. One of just LargePartBytes would never get mapped.
func (n *node) share(m *message) {
	for i, part := range m.Parts {
		if len(part) <= stream.LargePartBytes || len(part) > mostHandoverBytes || m.Buffers != nil && m.Buffers[i] != nil {
			continue
		}
		b := n.inner().Reuse(len(part))
		if b == nil {
			n.miss(capacityFor(len(part)))
			continue
		}
		if m.Buffers == nil {
			m.Buffers = make([]*inner.Buffer, len(m.Parts))
		}
		copyLarge(b.Bytes(), part)
		m.Parts[i], m.Buffers[i] = b.Bytes(), b
	}
}

func (n *node) miss(capacity int) {
	d, now, count := &n.demand, clock(), 0
	d.mu.Lock()
	defer d.mu.Unlock()
	d.misses[d.next], d.next = miss{capacity, now}, (d.next+1)%len(d.misses)
	for _, each := range d.misses {
		if each.capacity == capacity && now-each.at < missTime {
			count++
		}
	}
	if count < missesToGrow || !n.mayGrow(capacity) || d.growing.Swap(true) {
		return
	}
	clear(d.misses[:])
	go func() {
		defer d.growing.Store(false)
		if b, err := n.AllocUnzeroed(capacity); err == nil { // or else parts go on being copied twice
			b.Release()
		}
	}()
}

func (n *node) mayGrow(capacity int) bool {
	for each := range nodes.all {
		bytes, segments := each.inner().PoolUse()
		if capacity += bytes; each == n && segments >= mostSegments {
			return false
		}
	}
	return capacity <= mostHandoverBytes && !mapped.Crowded()
}

// copyLarge uses several cores for a copy that one could not feed from memory.
func copyLarge(dst, src []byte) {
	const leastEach, mostCores = 4 << 20, 4
	var next atomic.Int64
	work := func() {
		for {
			end := int(next.Add(cpu.PartBytes))
			if start := end - cpu.PartBytes; start < len(src) {
				cpu.CopyPart(dst[start:], src[start:min(end, len(src))], len(src))
			} else {
				return
			}
		}
	}
	var helpers sync.WaitGroup
	for range min(len(src)/leastEach, runtime.NumCPU(), mostCores) - 1 {
		helpers.Go(work)
	}
	work()
	helpers.Wait()
}
