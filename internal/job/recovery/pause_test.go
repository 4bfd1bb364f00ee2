package recovery

import (
	"context"
	"testing"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/boot/directory"
)

func TestAStallLimitLeavesExitsProven(t *testing.T) {
	simulated(t, 3, 1, func(c *cluster) {
		w := c.groups[2].World
		w.Lock()
		w.pauses.track(w, time.Second)
		w.Unlock()
		time.Sleep(lostAfter / 2)
		c.processes[0].Kill()
		c.processes[1].Kill()
		c.all(func(ctx context.Context, g *Group) error {
			_, err := g.Shrink(ctx)
			return err
		})
	})
}

func TestTheStallLimitIsTheNodes(t *testing.T) {
	t.Setenv("SENNIT_STALL_LIMIT", " 5m ")
	for given, want := range map[time.Duration]time.Duration{0: 150 * time.Second, 4 * time.Second: 2 * time.Second} {
		n, err := sennit.New(sennit.Config{Listen: "127.0.0.1:0", Secret: "7c1e9a40d3b85f62e0a4c9d17b38f5a6", StallLimit: given})
		if err != nil {
			t.Fatal(err)
		}
		all := start(n, 0, []directory.Entry{{ID: n.ID(), Addr: n.Addr()}})
		w := all.World
		if got := w.pauses.long; got != want {
			t.Errorf("with StallLimit %v, a pause counts from %v, not %v", given, got, want)
		}
		if err := all.Leave(t.Context()); err != nil {
			t.Error(err)
		}
		if Of(n) != w {
			t.Error("a node that has closed no longer leads to its world")
		}
	}
}
