package recovery

import (
	"math"
	"testing"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/base/ranks"
	"github.com/sennit-go/sennit/internal/boot/directory"
	"github.com/sennit-go/sennit/internal/boot/door"
	"github.com/sennit-go/sennit/internal/job/coll"
	"github.com/sennit-go/sennit/internal/job/joberr"
	"github.com/sennit-go/sennit/internal/job/recovery/agree"
	"github.com/sennit-go/sennit/internal/testing/golden"
)

func setOf(all ...int) (set ranks.Set) {
	for _, rank := range all {
		set.Add(rank)
	}
	return set
}

func TestGoldenControlMessages(t *testing.T) {
	pinned := golden.Open(t, "control")
	pinned.WantJSON("revoke", control{Revoke: &notice{Rank: 1, Text: "why"}})
	pinned.WantJSON("revoke, in full", control{Group: math.MaxUint64, Revoke: &notice{Rank: 1, Class: "lost", Text: "why"}, Among: setOf(0, 2)})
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
	pinned.WantJSON("exits", control{Exits: &exitList{Direct: setOf(9, 0), Indirect: setOf(2), Ended: setOf(0)}})
	pinned.WantJSON("exits, with ranks left out", control{Exits: &exitList{LeftOut: setOf(9)}})
	pinned.WantJSON("watch", control{Group: 1, Watch: true})
	pinned.WantJSON("left", control{Group: 1, Left: true})
	pinned.WantJSON("lost", control{Lost: new(int)})
	pinned.WantJSON("abort", control{Abort: new(int32)})

	pinned.WantJSON("due", control{Group: 1, Among: setOf(1), Due: &dueRound{2, true}})
	pinned.WantJSON("door", control{Among: setOf(1), Door: &doorNews{1, 2, 3}})
	pinned.WantJSON("welcome", door.Answer{Status: door.Welcome, Group: encode(welcome{1, 2, setOf(0), new(exitList), setOf(1), doorNews{}})})
	pinned.WantJSON("answer", door.Answer{Status: door.Elsewhere, Contacts: []string{"where"}, Reason: "why"})
	pinned.WantJSON("knock", door.Knock{Version: 2, Job: "digest", Entry: directory.Entry{ID: sennit.ID{1}, Addr: "where", Launched: 7}, Admitted: true, Welcomed: true})

	vote := agree.Vote{Veto: true, Key: 5, Differ: true, Offer: []byte{1}}
	outcome := &agree.Outcome{Vote: vote, Failed: setOf(8), Left: setOf(1)}
	report := &agree.Report{Unproven: setOf(1), Indirect: setOf(2), Direct: setOf(3), Left: setOf(3), Doubt: true, Vote: vote, Lost: [][2]int{{4, 1}}, Accepted: outcome, Ballot: 1}
	state := agree.Message{Kind: agree.State, Ballot: 3, End: 8, Report: report}
	pinned.WantJSON("state, in full", control{Group: 1, Agree: &agreementStep{Purpose: toShrink, Number: 2, Message: state}})
	pinned.WantJSON("quit, in full", control{Agree: &agreementStep{Purpose: toGrow, Message: agree.Message{Kind: agree.Quit, Ballot: 1, End: 3, Quits: 2}}})
	pinned.WantJSON("decide", control{Agree: &agreementStep{Message: agree.Message{Kind: agree.Decide, Outcome: new(agree.Outcome)}}})
	pinned.WantJSON("other kinds", []agree.Kind{agree.Query, agree.Propose, agree.Accept, agree.Refuse, agree.Poll})
	pinned.WantJSON("fan", agree.Fan)
}
