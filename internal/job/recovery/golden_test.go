package recovery

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/job/coll"
	"github.com/sennit-go/sennit/internal/job/joberr"
	"github.com/sennit-go/sennit/internal/job/recovery/agree"
	"github.com/sennit-go/sennit/internal/testing/golden"
)

func ranks(all ...int) (set agree.Ranks) {
	for _, rank := range all {
		set.Add(rank)
	}
	return set
}

func TestGoldenControlMessages(t *testing.T) {
	pinned := golden.Open(t, "control")
	pinned.WantJSON("revoke", control{Revoke: &notice{Rank: 1, Text: "why"}})
	pinned.WantJSON("revoke, in full", control{Group: math.MaxUint64, Revoke: &notice{Rank: 1, Class: "lost", Text: "why", Members: []int{0, 2}}})
	var names string
	for _, err := range []error{sennit.ErrPeerLost, joberr.ErrMismatch, sennit.ErrPeerClosed} {
		for _, class := range classes {
			if class.err == err {
				names += class.name + " "
			}
		}
	}
	pinned.Want("classes", names)
	pinned.WantJSON("inquiry", control{Group: 1, Inquiry: &coll.Record{Number: 257, Tag: math.MaxUint64, Fields: 1 << 51}})
	pinned.WantJSON("tally", control{Group: 1, Tally: &coll.Record{Number: 2, Tag: 3, Fields: 16 << 51}})
	pinned.WantJSON("ask", control{Ask: new(int)})
	pinned.WantJSON("exits", control{Exits: &exitList{Direct: ranks(9, 0), Indirect: ranks(2), Ended: ranks(0)}})
	pinned.WantJSON("exits, with ranks left out", control{Exits: &exitList{LeftOut: ranks(9)}})
	pinned.WantJSON("watch", control{Group: 1, Watch: true})
	pinned.WantJSON("left", control{Group: 1, Left: true})
	pinned.WantJSON("lost", control{Lost: new(int)})
	pinned.WantJSON("abort", control{Abort: new(int32)})

	outcome := &agree.Outcome{Flag: true, Present: []byte{5, 1}, Left: []byte{2, 0}}
	state := agree.Message{Kind: agree.State, Flag: true, Ballot: 3, Outcome: outcome, Lost: []int{4}, Doubt: true}
	pinned.WantJSON("state, in full", control{Group: 1, Agree: &agreementStep{Shrink: true, Number: 2, Message: state}})
	pinned.Want("ranks present in that outcome", fmt.Sprint(slices.DeleteFunc([]int{0, 1, 2, 5, 7, 8, 15}, func(rank int) bool { return !outcome.Has(rank) })))
	for name, k := range map[string]agree.Kind{"query": agree.Query, "propose": agree.Propose, "accept": agree.Accept, "decide": agree.Decide, "quit": agree.Quit} {
		pinned.WantJSON(name, control{Group: 1, Agree: &agreementStep{Message: agree.Message{Kind: k}}})
	}
}
