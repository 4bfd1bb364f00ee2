//go:build cgo

package python

import (
	"context"
	"slices"
)

// A step is a write or a close in a stream's write queue. One that finds the queue empty may start on the caller's thread.
// Otherwise a goroutine runs the steps in order, for as long as there are any.
type step struct {
	ctx   context.Context
	start func(ctx context.Context, done func(error)) bool // or nil; if it reports false, run is next
	run   func() error
	end   func(error) // before it leaves the queue
	reply func(error) // after
}

// startSteps must follow each addition to the queue, without writeMu.
func (s *bufferedStream) startSteps() {
	s.writeMu.Lock()
	if s.stepping || len(s.steps) == 0 {
		s.writeMu.Unlock()
		return
	}
	first := s.steps[0]
	s.stepping = true
	s.writeMu.Unlock()
	s.startFirst(first)
}

// startFirst is for whoever has set stepping.
func (s *bufferedStream) startFirst(first *step) {
	done := func(err error) {
		if next := s.endStep(first, err); next != nil {
			go s.runSteps(next)
		}
	}
	if first.start == nil || !first.start(first.ctx, done) {
		go s.runSteps(first)
	}
}

func (s *bufferedStream) runSteps(next *step) {
	for next != nil {
		next = s.endStep(next, next.run())
	}
}

// endStep removes the first step before it replies, so that a caller that has its reply finds the stream idle. It gives the next, or nil.
func (s *bufferedStream) endStep(first *step, err error) (next *step) {
	first.end(err)
	defer first.reply(err)
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	s.steps[0], s.steps = nil, s.steps[1:]
	if s.stepping = len(s.steps) > 0; !s.stepping {
		return nil
	}
	return s.steps[0]
}

// enqueue runs work after all that was queued before. If the call is cancelled or times out before its
// turn, work runs then, and is given that error. It needs writeMu.
func (s *bufferedStream) enqueue(c *command, work func(ctx context.Context, cancelled error) error) *step {
	ctx, cancel := c.context()
	o := c.begin(cancel)
	queued := &step{ctx: ctx, run: func() error { return work(ctx, nil) }}
	stop := context.AfterFunc(ctx, func() {
		if s.withdraw(queued) {
			o.finish(failed(work(ctx, ctx.Err())))
		}
	})
	queued.end = func(error) {
		stop()
		cancel()
	}
	queued.reply = func(err error) { o.finish(failed(err)) }
	s.steps = append(s.steps, queued)
	return queued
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
