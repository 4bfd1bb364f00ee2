package job

import (
	"context"
	"errors"
	"fmt"
	"testing"
)

// The function adds into whichever operand is not dst, and so spoils it.
func TestACustomOperationMayChangeItsOperands(t *testing.T) {
	careless := summing[int64]()
	careless.Op = NewOp("careless", 1, func(dst, left, right []int64) {
		spoilt := right
		if &dst[0] == &right[0] {
			spoilt = left
		}
		for i := range dst {
			spoilt[i] += dst[i]
		}
		copy(dst, spoilt)
	})
	withSegment(t, 4, func(c *cluster) {
		c.all(func(ctx context.Context, g *Group) (err error) {
			for i, k := range combiningKinds {
				for _, records := range []int{1, 100, 5000} {
					call := calling(k, careless, 1, records)
					if i < 3 { // the scans never use a segment
						call = inSegment(call)
					}
					err = errors.Join(err, call(ctx, g))
				}
			}
			return err
		})
	})
}

func TestAPanicInACustomOperationRevokesTheGroup(t *testing.T) {
	withSegment(t, 3, func(c *cluster) {
		c.all(func(ctx context.Context, g *Group) error {
			faulty := NewOp("faulty", 1, func(dst, _, _ []int) { panic("a fault") })
			var recovered any
			func() {
				defer func() { recovered = recover() }()
				_ = Reduce(ctx, g, faulty, 1, []int{1}) // the barrier shows what has become of the group
			}()
			if (recovered != nil) != (g.Rank() == 1) {
				return fmt.Errorf("it recovered %v", recovered)
			}
			err := g.Barrier(ctx)
			return errors.Join(matches(err, ErrRevoked), says(err, "rank 1", "custom operation panicked"), g.Leave(ctx))
		})
		if left := mappedSegments(c.T); len(left) > 0 {
			c.Errorf("%d segments are still mapped", len(left))
		}
	})
}
