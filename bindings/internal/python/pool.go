//go:build cgo

package python

import (
	"errors"
	"fmt"
	"math/bits"
	"sync"
	"time"

	"github.com/sennit-go/sennit/stream"
)

const (
	maxSpareBytes = 256 << 20
	spareTime     = 250 * time.Millisecond
)

var errNoMemory = errors.New("out of memory")

// A pool gives the C memory that Python receives into. It keeps freed blocks for a moment, because
// faulting in fresh pages takes longer than a copy into them.
type pool struct {
	mu         sync.Mutex
	spare      [2]map[int][][]byte // by capacity: those freed since the last tick, and before it
	spareBytes int
	ticking    bool
}

var blocks = pool{spare: [2]map[int][][]byte{{}, {}}}

// capacityFor rounds n up to one of eight sizes in each doubling.
func capacityFor(n int) int {
	step := 1 << max(0, bits.Len(uint(n))-4)
	return (n + step - 1) &^ (step - 1)
}

// Allocate gives a block of n bytes, whose capacity is capacityFor(n).
func (p *pool) Allocate(n int) ([]byte, error) {
	capacity := capacityFor(n)
	block := p.reuse(capacity)
	if block == nil {
		if block = allocate(capacity); block == nil {
			return nil, fmt.Errorf("%w for a part of %d bytes", errNoMemory, n)
		}
	}
	return block[:n], nil
}

func (p *pool) reuse(capacity int) (block []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, spare := range p.spare {
		if list := spare[capacity]; len(list) > 0 {
			block, spare[capacity] = list[len(list)-1], list[:len(list)-1]
			p.spareBytes -= capacity
			return block
		}
	}
	return nil
}

// A block keeps a part of the pool's for Python.
type block []byte

func (b block) release() { blocks.Free(b) }

// Free takes back a block.
func (p *pool) Free(block []byte) {
	if !p.keep(block) {
		free(block)
	}
}

func (p *pool) keep(block []byte) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if cap(block) < stream.LargePartBytes || p.spareBytes+cap(block) > maxSpareBytes {
		return false
	}
	if !p.ticking {
		p.ticking = true
		time.AfterFunc(spareTime, p.tick)
	}
	p.spare[0][cap(block)] = append(p.spare[0][cap(block)], block)
	p.spareBytes += cap(block)
	return true
}

// tick frees the blocks that have been spare for a whole spareTime.
func (p *pool) tick() {
	p.mu.Lock()
	old := p.spare[1]
	p.spare = [2]map[int][][]byte{{}, p.spare[0]}
	for capacity, list := range old {
		p.spareBytes -= capacity * len(list)
	}
	if p.ticking = p.spareBytes > 0; p.ticking {
		time.AfterFunc(spareTime, p.tick)
	}
	p.mu.Unlock()
	for _, list := range old {
		for _, block := range list {
			free(block)
		}
	}
}
