package node

import (
	"context"
	"sync/atomic"

	"github.com/sennit-go/sennit/internal/progress"
)

// A Spinner waits for words of shared memory that other processes raise. It is for one goroutine at a time.
type Spinner struct {
	Node *Node
	spin progress.Spin
	left int // yields, before the node is asked again whether they pay
}

const (
	tightLooks  = 2048 // a microsecond or so
	quickYields = 4
	mostYields  = 64
)

// Glance reports whether word reaches value within a moment. It costs no call if that is so already.
func (s *Spinner) Glance(word *atomic.Uint64, value uint64) bool {
	return word.Load() >= value || s.glance(word, value)
}

// After a turn of other processes, each line of code runs from cold caches. So the usual wait stays out of the engine.
func (s *Spinner) glance(word *atomic.Uint64, value uint64) bool {
	switch s.spin {
	case progress.TightSpin, progress.LongSpin:
		for range tightLooks {
			if word.Load() >= value {
				return true
			}
		}
	case progress.YieldSpin:
		for range quickYields {
			if s.left--; s.left < 0 {
				break
			}
			if progress.Yield(); word.Load() >= value {
				return true
			}
		}
	}
	return false
}

// Spin moves the node's messages until word reaches value, or until a waiting call would sleep.
func (s *Spinner) Spin(ctx context.Context, word *atomic.Uint64, value uint64, o *WaitOptions) {
	n := s.Node
	n.lock.Enter()
	if n.core.Dirty() {
		n.core.Flush()
	}
	s.spin, s.left = n.engine.SpinUntil(ctx, o, word, value), mostYields
	n.lock.FlushAndLeave()
}
