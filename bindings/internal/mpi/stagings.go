//go:build cgo && linux

package mpi

import (
	"math/bits"
	"slices"
	"sync"
	"time"
)

// Stagings are kept for reuse by size: class n has 2^n bytes.
const firstLargeClass, classes = 20, 27

var smallStagings [firstLargeClass]sync.Pool

// A sync.Pool keeps one for each processor, so a collective whose steps run on several would take that many.
// These are stacks, and each sweep drops what has lain at the bottom since the one before.
var largeStagings struct {
	sync.Mutex
	free     [classes][]*staging
	unused   [classes]int
	sweeping bool
}

const sweepPeriod = 30 * time.Second

func classOfStaging(bytes int) int { return bits.Len(uint(max(bytes, cacheLine) - 1)) }

func newStaging(bytes int) (s *staging) {
	class, large := classOfStaging(bytes), &largeStagings
	switch {
	case class >= classes:
		return &staging{memory: make([]byte, bytes)}
	case class < firstLargeClass:
		s, _ = smallStagings[class].Get().(*staging)
	default:
		large.Lock()
		if free, last := large.free[class], len(large.free[class])-1; last >= 0 {
			s, free[last], large.free[class] = free[last], nil, free[:last]
			large.unused[class] = min(large.unused[class], last)
		}
		large.Unlock()
	}
	if s == nil {
		s = &staging{memory: make([]byte, 1<<class)}
	}
	return s
}

func (s *staging) keep() {
	switch class, large := classOfStaging(len(s.memory)), &largeStagings; {
	case class < firstLargeClass:
		smallStagings[class].Put(s)
	case class < classes:
		large.Lock()
		defer large.Unlock()
		if large.free[class] = append(large.free[class], s); !large.sweeping {
			large.sweeping = true
			time.AfterFunc(sweepPeriod, sweepStagings)
		}
	}
}

func sweepStagings() {
	large := &largeStagings
	large.Lock()
	defer large.Unlock()
	large.sweeping = false
	for class, free := range large.free {
		free = slices.Delete(free, 0, large.unused[class])
		large.free[class], large.unused[class] = free, len(free)
		large.sweeping = large.sweeping || len(free) > 0
	}
	if large.sweeping {
		time.AfterFunc(sweepPeriod, sweepStagings)
	}
}
