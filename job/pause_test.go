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
	for given, want := range map[time.Duration]time.Duration{0: 150 * time.Second, 4 * time.Second: 2 * time.Second} {
		cfg := sennit.Config{Listen: "127.0.0.1:0", Secret: secret, StallLimit: given}
		g, err := Join(t.Context(), cfg, WithRank(0, 1))
		if err != nil {
			t.Fatal(err)
		}
		if got := g.world.pauses.long; got != want {
			t.Errorf("with StallLimit %v, a pause counts from %v, not %v", given, got, want)
		}
		if err := g.Leave(t.Context()); err != nil {
			t.Error(err)
		}
	}
}
