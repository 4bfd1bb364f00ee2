package coll

import (
	"context"
	"errors"
)

var errPanicked = errors.New("its custom operation panicked")

// combineCustom is doCombine for a user's operation, which may do anything. That is given dst as one
// operand, and a copy as the other.
func (e *execution) combineCustom(ctx context.Context, sc *schedule, s *step) {
	dst, other, lower := e.memory(&s.dst), &s.right, false
	if s.right.slot == s.dst.slot && s.right.start == s.dst.start {
		other, lower = &s.src, true
	} else {
		copy(dst, e.memory(&s.src))
	}
	e.spare = append(e.spare[:0], e.memory(other)...)
	returned := false
	defer func() {
		if !returned { // the others must not wait for this rank, whose program may recover
			_ = e.team.cleanUp(ctx, errPanicked, false)
			e.team.becomeIdle()
		}
	}()
	e.op.Into(&sc.element, dst, e.spare, lower)
	returned = true
}
