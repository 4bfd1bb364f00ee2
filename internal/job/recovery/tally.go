package recovery

import (
	"context"
	"errors"
	"sync"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/job/coll"
	"github.com/sennit-go/sennit/internal/job/joberr"
	"github.com/sennit-go/sennit/internal/job/roster"
)

// Inquire asks a connected rank to compare a collective with its own, unless earlier messages still wait.
func (g *Group) Inquire(rank int, ours coll.Record) {
	w, m := g.World, g.Member(rank)
	w.Lock()
	defer w.Unlock()
	if w.outbox.queues[m] == nil && m.Peer() != nil {
		w.outbox.post(m, control{Group: g.id, Inquiry: &ours})
	}
}

func (g *Group) onInquiry(from *roster.Member, theirs coll.Record) {
	if rank := g.rankOf(from); rank >= 0 && g.next.Load() == nil {
		if err := g.Team.Check(rank, theirs); err != nil {
			g.revoke(err)
		}
	}
}

// tallies finds the disagreements that no collective has met. Ranks that disagree can all finish, if
// what each has sent to one that differs is never received. So a rank that leaves a group tells its
// partners what its last collective was. It waits until they hold that, and not for them to leave. Of
// any two, the one that leaves later then has the other's tally.
type tallies struct {
	w       *World
	byGroup map[uint64][]tally
}

// A tally is the last collective of a member that has left.
type tally struct {
	from *roster.Member
	coll.Record
}

// toldTallies records, for each rank of a group that has been sent the tally, whether it has taken it.
type toldTallies map[groupRank]*bool

type groupRank struct {
	group *Group
	rank  int
}

// onTally keeps two that differ at most, as no rank can match both.
func (t *tallies) onTally(from *roster.Member, id uint64, last coll.Record) {
	groups := &t.w.groups
	if g := groups.byID[id]; g != nil {
		g.onInquiry(from, last)
		if rank := g.rankOf(from); rank >= 0 && from.Host == t.w.Self.Host {
			g.Team.Departed(rank, &sennit.ClosedError{Peer: from.ID})
		}
	}
	kept := t.byGroup[id]
	if len(kept) == 0 && !groups.departed.has(id) && groups.hasRoom(len(t.byGroup)) || len(kept) == 1 && kept[0].Tag != last.Tag {
		t.byGroup[id] = append(kept, tally{from, last})
	}
}

// compare sends the tallies of groups that this rank is leaving, and adds the receivers to told. It
// gives the disagreements in those groups that no call has reported.
func (t *tallies) compare(ctx context.Context, groups []*Group, told toldTallies) error {
	w := t.w
	untold := map[*Group]int{} // a partner that has left a message, and cannot learn of this rank's collectives
	for more := true; more; {
		var telling sync.WaitGroup
		more = false
		for _, g := range groups {
			if g.Ended() != nil || g.Team.Busy() || g.next.Load() != nil {
				continue
			}
			last := g.Team.Last()
			partners, err := g.Team.Partners(g.RankOf)
			w.Lock()
			if err != nil {
				g.revoke(err)
			}
			for _, p := range partners {
				key, m := groupRank{g, p.Rank}, g.Member(p.Rank)
				if told[key] == nil {
					taken := new(bool)
					told[key], more = taken, true
					telling.Go(func() { *taken = t.tell(ctx, m, control{Group: g.id, Tally: &last}) })
				} else if p.Stray && !*told[key] && ctx.Err() == nil && !errors.Is(m.Departure(), sennit.ErrPeerLost) {
					untold[g] = p.Rank
				}
			}
			w.Unlock()
		}
		telling.Wait()
	}
	w.inbox.drain(ctx)
	w.Lock()
	defer w.Unlock()
	var failures []error
	for _, g := range groups {
		err := t.disagreement(g)
		if rank, found := untold[g]; found && err == nil && g.Ended() == nil {
			err = g.Team.StrayError(rank)
		}
		if err != nil && !g.reported.Swap(true) {
			failures = append(failures, err)
		}
	}
	return errors.Join(failures...)
}

// tell reports whether a member has a tally, or is going to. It waits out an outage. A member that is
// stopped reads the tally later, if this rank stays in the job.
func (t *tallies) tell(ctx context.Context, to *roster.Member, c control) bool {
	p := to.Known()
	if p == nil {
		return false
	}
	ctx, stop := untilStalled(ctx, p)
	defer stop()
	taken := t.w.outbox.tell(ctx, to, c)
	if taken || ctx.Err() == nil {
		return taken
	}
	t.w.Lock()
	defer t.w.Unlock()
	staying := t.w.leave.stage < leaving
	if staying {
		t.w.outbox.post(to, c)
	}
	return staying
}

// check revokes the group if a rank has left it after a collective that differs from this rank's.
func (t *tallies) check(g *Group) {
	for _, theirs := range t.byGroup[g.id] {
		g.onInquiry(theirs.from, theirs.Record)
	}
}

// disagreement gives the one that revoked the group, or else one that a tally shows.
func (t *tallies) disagreement(g *Group) error {
	t.check(g)
	if err := g.Ended(); errors.Is(err, joberr.ErrMismatch) {
		return err
	} else if err != nil || g.Team.Busy() {
		return nil
	}
	ours := g.Team.Last()
	for _, theirs := range t.byGroup[g.id] {
		if rank := g.rankOf(theirs.from); rank >= 0 && theirs.Number != ours.Number {
			if theirs.Number < ours.Number {
				t.w.Launcher.BlameEarlier(theirs.from.Launched)
				t.w.Launcher.Affected()
			}
			return g.Team.CheckFinal(rank, theirs.Record)
		}
	}
	return nil
}
