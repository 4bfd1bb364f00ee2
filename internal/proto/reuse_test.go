package proto

import (
	"testing"
	"time"
)

func TestStoresAreGivenUpOnlyWhenIdle(t *testing.T) {
	c := New(LeastBufferBytes, func() time.Duration { return 1 })
	var ops []*Op
	for range 2 * keptOps {
		ops = append(ops, c.Failed(nil))
	}
	for _, op := range ops {
		c.Free(op)
	}
	for range 2 * idleBeats {
		c.Free(c.Failed(nil))
		if c.Beat(); c.freeOpCount != keptOps {
			t.Fatalf("%d operations are kept while they are in use", c.freeOpCount)
		}
	}
	for range idleBeats {
		c.Beat()
	}
	if c.freeOps != nil || ops[1].next != nil {
		t.Errorf("%d operations are kept while idle", c.freeOpCount)
	}
}
