//go:build cgo

package python

import (
	"context"
	"slices"
)

// A step is a write or a close in a stream's write queue. One goroutine runs the steps in order, for as
// long as there are any.
type step struct {
	operation *operation
	run       func() reply
}

// push needs writeMu.
func (s *bufferedStream) push(last *step) {
	s.steps = append(s.steps, last)
	if len(s.steps) == 1 {
		go s.runSteps(last)
	}
}

// runSteps removes each step before it replies, so that a caller that has its reply finds the stream idle.
func (s *bufferedStream) runSteps(next *step) {
	for next != nil {
		o, r := next.operation, next.run()
		next = s.pop()
		o.finish(r)
	}
}

// pop removes the step that has run, and gives the next or nil.
func (s *bufferedStream) pop() *step {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	s.steps[0], s.steps = nil, s.steps[1:]
	if len(s.steps) == 0 {
		return nil
	}
	return s.steps[0]
}

// enqueue runs work after all that was queued before. If the call is cancelled or times out before its
// turn, work runs then, and is given that error. It needs writeMu.
func (s *bufferedStream) enqueue(c *command, work func(ctx context.Context, cancelled error) error) reply {
	ctx, cancel := c.context()
	queued := &step{operation: c.begin(cancel)}
	stop := context.AfterFunc(ctx, func() {
		if s.withdraw(queued) {
			queued.operation.finish(failed(work(ctx, ctx.Err())))
		}
	})
	queued.run = func() reply {
		stop()
		defer cancel()
		return failed(work(ctx, nil))
	}
	s.push(queued)
	return later
}

// withdraw removes a step, and reports false if its turn has already come.
func (s *bufferedStream) withdraw(queued *step) bool {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	i := slices.Index(s.steps, queued)
	if i > 0 {
		s.steps = slices.Delete(s.steps, i, i+1)
	}
	return i > 0
}
