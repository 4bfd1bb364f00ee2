package job

import (
	"context"
	"testing"

	"github.com/sennit-go/sennit/internal/job/recovery"
	"github.com/sennit-go/sennit/internal/testing/golden"
)

func TestGoldenGroups(t *testing.T) {
	pinned := golden.Open(t, "groups")
	inSim(t, 2, func(c *cluster) {
		c.all(func(ctx context.Context, g *Group) error {
			half := must(g.Split(ctx, 7, 0))
			made := map[string]*Group{
				"Join":                      g,
				"first Split, with color 7": half,
				"Dup, after that Split":     must(g.Dup(ctx)),
				"Dup of that Split's group": must(half.Dup(ctx)),
				"Subgroup":                  must(g.Subgroup("größe", []int{1, 0})),
				"Shrink":                    must(g.Shrink(ctx)),
			}
			if g.Rank() == 0 {
				pinned.Want("control", recovery.ControlSpace)
				for name, each := range made {
					pinned.Want(name, each.Space().Name()+"\n"+each.state.CollectiveSpace.Name())
				}
			}
			return nil
		})
	})
}
