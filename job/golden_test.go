package job

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/testing/golden"
	"github.com/sennit-go/sennit/job/internal/agree"
)

func TestGoldenSignatures(t *testing.T) {
	pinned := golden.Open(t, "signatures")
	all := []signature{
		sign[int](exScan, NewOp("maxloc", 2, func(_, _, _ []int) {}), 0, 2),
		sign[byte](broadcast, Op{}, 32767, 1<<23-1),
		sign[byte](gather, Op{}, 32769, 1<<47+1<<24+5),
		signCounts[int](allGatherV, Op{}, []int{1, 2, 3}),
	}
	for _, signer := range []func(kind, Op, int, int) signature{
		sign[int], sign[int8], sign[int16], sign[int32], sign[int64],
		sign[uint], sign[uint8], sign[uint16], sign[uint32], sign[uint64], sign[float32], sign[float64],
	} {
		all = append(all, signer(allReduce, Sum, 0, 3))
	}
	for _, op := range []Op{Prod, Min, Max, And, Or, Xor} {
		all = append(all, sign[int](scan, op, 0, 1))
	}
	for _, s := range all {
		pinned.WantBytes(s.String(), binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, uint64(s.fields)), s.rest))
	}
}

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
	pinned.WantJSON("inquiry", control{Group: 1, Inquiry: &inquiry{Number: 257, Tag: math.MaxUint64, Fields: signKind(barrier).fields}})
	pinned.WantJSON("tally", control{Group: 1, Tally: &inquiry{Number: 2, Tag: 3, Fields: signKind(split).fields}})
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
