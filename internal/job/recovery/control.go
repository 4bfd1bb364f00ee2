package recovery

import (
	"encoding/json"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/base/ranks"
	"github.com/sennit-go/sennit/internal/boot/door"
	"github.com/sennit-go/sennit/internal/job/coll"
	"github.com/sennit-go/sennit/internal/job/roster"
)

// ControlSpace is the space of the control messages of all groups.
const ControlSpace = door.KnockSpace

// The tags of control messages. An empty message asks its receiver to take a duty over from a rank
// that is leaving, and receiving it is the promise to do so. The next tag is [door.TagKnock].
const (
	tagControl  sennit.Tag = iota // if it is empty, the duty is to pass on the notice that came before it
	tagTakeOver                   // always empty: the duty is to keep the exits that came before it
)

// A control message has one part beside Group, and Among or Party.
type control struct {
	Group   uint64         `json:"group"`
	Among   ranks.Set      `json:"among,omitempty"` // the world ranks to pass it on to, for a rank that does not have the group
	Revoke  *notice        `json:"revoke,omitempty"`
	Inquiry *coll.Record   `json:"inquiry,omitempty"`
	Agree   *agreementStep `json:"agree,omitempty"`
	Watch   bool           `json:"watch,omitempty"`
	Left    bool           `json:"left,omitempty"`
	Tally   *coll.Record   `json:"tally,omitempty"`
	Ask     *int           `json:"ask,omitempty"` // whether this rank of the job has exited
	Exits   *exitList      `json:"exits,omitempty"`
	Due     *dueRound      `json:"due,omitempty"`
	Door    *doorNews      `json:"door,omitempty"`
	Lost    *int           `json:"lost,omitempty"`  // this rank of the job has gone before its time
	Abort   *int32         `json:"abort,omitempty"` // every rank is to exit with this status

	Party    []byte     `json:"party,omitempty"`     // in place of Among, the description of a group that spans jobs
	Halt     *int       `json:"halt,omitempty"`      // this rank of the group has halted it
	IsHalted bool       `json:"is_halted,omitempty"` // asks for the group's Halt if there has been one, and then for Answered
	Answered bool       `json:"answered,omitempty"`
	LostNode *sennit.ID `json:"lost_node,omitempty"` // this process of another job has gone before its time
	Jobs     []uint64   `json:"jobs,omitempty"`      // those that Abort is for, if there are several
}

// isNews reports whether the message is one that a rank that leaves need not wait long for.
func (c control) isNews() bool {
	return c.Lost != nil || c.LostNode != nil || c.Abort != nil || c.Door != nil || c.IsHalted || c.Answered
}

func (c control) encode() []byte { return encode(c) }

func encode(message any) []byte {
	text, err := json.Marshal(message)
	if err != nil {
		panic("sennit: encoding a control message: " + err.Error())
	}
	return text
}

// handle gives a control message to the part that it is for.
func (w *World) handle(from *roster.Member, c control) {
	g := w.groups.byID[c.Group]
	switch {
	case w.IsGuest(from.Rank) && !c.crossesJobs():
	case !c.Among.Within(0, w.Table().Len()):
		w.door.group.growth.keep(from, c, w.Table().Len())
	case c.Revoke != nil:
		w.onNotice(c, from)
	case c.Halt != nil:
		w.onHalt(c, from)
	case c.IsHalted:
		w.onIsHalted(c.Group, from)
	case c.Answered:
		w.onAnswered(from)
	case c.Inquiry != nil && g != nil:
		g.onInquiry(from, *c.Inquiry)
	case c.Agree != nil:
		w.agreements.onStep(from, agreementKey{c.Group, c.Agree.Purpose, c.Agree.Number}, c.Agree.Message)
	case c.Watch:
		w.groups.onWatch(from, c.Group)
	case c.Left && g != nil:
		w.agreements.onLeft(g, from)
	case c.Tally != nil:
		w.tallies.onTally(from, c.Group, *c.Tally)
	case c.Ask != nil && w.hasRank(*c.Ask):
		w.search.onAsk(from, w.Member(*c.Ask))
	case c.Exits != nil:
		w.exits.onList(from, c.Exits)
	case c.Due != nil && g != nil:
		g.onDue(*c.Due, from)
		g.advanceGrowth()
	case c.Due != nil:
		w.spreadDue(c, from)
	case c.Door != nil:
		w.door.onNews(c, from)
	case c.Lost != nil && w.hasRank(*c.Lost):
		w.news.onLost(from, *c.Lost)
	case c.LostNode != nil:
		w.news.onLostElsewhere(*c.LostNode)
	case c.Abort != nil:
		w.news.onAbort(from, *c.Abort, c.Jobs)
	}
}

func (w *World) hasRank(rank int) bool { return rank >= 0 && rank < w.Table().Len() }
