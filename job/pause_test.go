package job

import (
	"context"
	"testing"
	"time"

	"github.com/sennit-go/sennit"
)

func TestAStallLimitLeavesExitsProven(t *testing.T) {
	inSim(t, 3, func(c *cluster) {
		c.groups[2].world.trackPauses(time.Second)
		time.Sleep(lostAfter / 2)
		c.processes[0].Kill()
		c.processes[1].Kill()
		c.all(func(ctx context.Context, g *Group) error { return failure(g.Shrink(ctx)) })
	})
}

func TestTheStallLimitIsTheNodes(t *testing.T) {
	t.Setenv("SENNIT_STALL_LIMIT", " 5m ")
	if set, given := stallLimit(sennit.Config{}), stallLimit(sennit.Config{StallLimit: time.Second}); set != 5*time.Minute || given != time.Second {
		t.Errorf("got %v from the environment, and %v from the Config", set, given)
	}
}
