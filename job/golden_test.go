package job

import (
	"context"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/job/coll"
	"github.com/sennit-go/sennit/internal/testing/golden"
	"github.com/sennit-go/sennit/job/internal/agree"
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
				pinned.Want("control", g.world.control.Name())
				for name, each := range made {
					pinned.Want(name, each.messages.Name()+"\n"+each.collectives.Name())
				}
			}
			return nil
		})
	})
}

func TestGoldenControlMessages(t *testing.T) {
	pinned := golden.Open(t, "control")
	pinned.WantJSON("revoke", control{Revoke: &notice{Rank: 1, Text: "why"}})
	pinned.WantJSON("revoke, in full", control{Group: math.MaxUint64, Revoke: &notice{Rank: 1, Class: "lost", Text: "why", Members: []int{0, 2}}})
	var names string
	for _, err := range []error{sennit.ErrPeerLost, ErrMismatch, sennit.ErrPeerClosed} {
		for _, class := range classes {
			if class.err == err {
				names += class.name + " "
			}
		}
	}
	pinned.Want("classes", names)
	pinned.WantJSON("inquiry", control{Group: 1, Inquiry: &coll.Record{Number: 257, Tag: math.MaxUint64, Fields: uint64(coll.Barrier) << 51}})
	pinned.WantJSON("tally", control{Group: 1, Tally: &coll.Record{Number: 2, Tag: 3, Fields: uint64(coll.Split) << 51}})
	pinned.WantJSON("ask", control{Ask: new(int)})
	pinned.WantJSON("exits", control{Exits: &exits{Direct: withBit(withBit(nil, 9), 0), Indirect: withBit(nil, 2), Ended: withBit(nil, 0)}})
	pinned.WantJSON("exits, with ranks left out", control{Exits: &exits{LeftOut: withBit(nil, 9)}})
	pinned.WantJSON("watch", control{Group: 1, Watch: true})
	pinned.WantJSON("left", control{Group: 1, Left: true})

	outcome := &agree.Outcome{Flag: true, Present: []byte{5, 1}, Left: []byte{2, 0}}
	state := agree.Message{Kind: agree.State, Flag: true, Ballot: 3, Outcome: outcome, Lost: []int{4}, Doubt: true}
	pinned.WantJSON("state, in full", control{Group: 1, Agree: &agreeing{Shrink: true, Number: 2, Message: state}})
	pinned.Want("ranks present in that outcome", fmt.Sprint(slices.DeleteFunc([]int{0, 1, 2, 5, 7, 8, 15}, func(rank int) bool { return !outcome.Has(rank) })))
	for name, k := range map[string]agree.Kind{"query": agree.Query, "propose": agree.Propose, "accept": agree.Accept, "decide": agree.Decide, "quit": agree.Quit} {
		pinned.WantJSON(name, control{Group: 1, Agree: &agreeing{Message: agree.Message{Kind: k}}})
	}
}
