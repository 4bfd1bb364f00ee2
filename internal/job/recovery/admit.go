package recovery

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/sennit-go/sennit/internal/base/ranks"
	"github.com/sennit-go/sennit/internal/boot/directory"
	"github.com/sennit-go/sennit/internal/job/joberr"
	"github.com/sennit-go/sennit/internal/job/recovery/agree"
)

var errGrown = errors.New("this group has grown: use the one that Grow returned")

// An offer lists newcomers as a table does, after one empty rank.
func packOffer(newcomers []directory.Entry) []byte {
	return directory.New(directory.Job{}, []directory.Entry{{}}).Append(newcomers).Bytes()
}

func readOffer(offer []byte, count int) (newcomers []directory.Entry, _ error) {
	table, err := directory.Parse(offer)
	if err != nil || table.Len() != 1+count {
		return nil, errors.Join(errors.New("a member has offered the wrong newcomers"), err)
	}
	for rank := range count {
		newcomers = append(newcomers, table.At(1+rank))
	}
	return newcomers, nil
}

// admit makes the group that g grows into. That takes over g's messages, so none is lost, and the two end together.
func (g *Group) admit(newcomers []directory.Entry, outcome *agree.Outcome) {
	w, members := g.World, g.Ranks.Clone()
	for i := range newcomers {
		members.Append(w.Table().Len() + i)
	}
	w.Grow(w.Table().Append(newcomers))
	g.exclude(outcome)
	next := w.newGroup(g.ChildID("grow", g.growth.round, 0), members, true, g.line)
	next.madeFrom = g
	g.next.Store(next)
	g.endCollectives(errGrown)
	g.Team.Release()
	g.CollectiveSpace.Abort()
	if r := w.relays.revoking(g.id); r != nil { // the newcomers have to hear too
		r.state = stopped
		next.relayNotice(*r.message.Revoke, nil)
	}
	next.departures.onGrown(next, g.Size())
	w.door.sponsors = sponsors{g.Ranks, outcome}
	if w.leave.stage < leaving {
		w.Background.Go(func() { w.witnesses.appoint(w.leave.open) })
	}
}

// A welcome is what a newcomer is told of its group.
type welcome struct {
	Group    uint64    `json:"group"`
	Messages uint64    `json:"messages"` // the group whose space carries its messages
	Members  ranks.Set `json:"members"`
	Exits    *exitList `json:"exits"`
	Dropped  ranks.Set `json:"dropped,omitempty"`
	Door     doorNews  `json:"door"`
}

func (g *Group) welcome() []byte {
	w := g.World
	return encode(welcome{g.id, g.first, g.Ranks.Set(), w.exits.list(), w.exits.dropped, w.door.news})
}

// readWelcome gives what a rank is to start from. One of the first ranks has had no welcome.
func readWelcome(text []byte, table *directory.Table, rank int) (is welcome, _ error) {
	if text == nil {
		all := ranks.Range(table.Len())
		return welcome{Members: all.Set(), Exits: new(exitList)}, nil
	}
	if err := json.Unmarshal(text, &is); err != nil || is.Exits == nil || !is.Members.Has(rank) || !is.Members.Within(0, table.Len()) {
		return is, errors.Join(errors.New("the job's welcome is malformed"), err)
	} else if is.Dropped.Has(rank) {
		return is, fmt.Errorf("%w: the job admitted this process, but has gone on without it", joberr.ErrNoMajority)
	}
	return is, nil
}
