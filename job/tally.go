package job

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/job/coll"
)

// Ranks that disagree can all finish, if what each has sent to one that differs is never received.
// So a rank that leaves a group tells its partners what its last collective was,
// whose tag stands for all. It waits until they hold that, and not for them to leave: of any two,
// the later has the other's.

// A tally is another member's last collective.
type tally struct {
	from int // in the world
	coll.Record
}

// tallied is a rank of the world that has been told of a group.
type tallied struct {
	group uint64
	rank  int
}

// onTally keeps two that differ at most, as no rank can match both. It needs w.mu.
func (w *world) onTally(from int, id uint64, last coll.Record) {
	if g := w.groups[id]; g != nil {
		g.onInquiry(from, last)
	}
	kept := w.tallies[id]
	if len(kept) == 0 && !w.departed.has(id) && len(w.tallies) < mostEarly+len(w.groups) || len(kept) == 1 && kept[0].Tag != last.Tag {
		w.tallies[id] = append(kept, tally{from, last})
	}
}

// compare is for groups that this rank is leaving. It gives the disagreements in them that no call
// has reported. It adds to told the members that it tells, with whether they have taken that.
func (w *world) compare(ctx context.Context, groups []*Group, told map[tallied]*bool) error {
	untold := map[*Group]int{} // a partner that has left a message, and cannot learn of this rank's calls
	for more := true; more; {
		var telling sync.WaitGroup
		more = false
		for _, g := range groups {
			last := g.team.Last()
			for _, p := range g.partners() {
				key, m := tallied{g.id, g.members[p.Rank]}, &w.members[g.members[p.Rank]]
				if told[key] == nil {
					taken := new(bool)
					told[key], more = taken, true
					telling.Go(func() { *taken = w.tellTally(ctx, m, control{Group: g.id, Tally: &last}) })
				} else if p.Stray && !*told[key] && ctx.Err() == nil && !errors.Is(w.departureOf(m.rank), sennit.ErrPeerLost) {
					untold[g] = g.rankOf[m.rank]
				}
			}
		}
		telling.Wait()
	}
	w.drain(ctx)
	var failures []error
	for _, g := range groups {
		err := g.disagreement()
		if rank, found := untold[g]; found && err == nil && g.ended() == nil {
			err = g.team.StrayError(rank)
		}
		if err != nil && !g.reported.Swap(true) {
			failures = append(failures, err)
		}
	}
	return errors.Join(failures...)
}

// tellTally reports whether a member has a tally, or is going to. It waits out an outage. A member
// that is stopped reads it later, if this rank stays in the job.
func (w *world) tellTally(ctx context.Context, to *member, c control) bool {
	p := w.known(to.rank)
	if p == nil {
		return false
	}
	ctx, stop := untilStalled(ctx, p)
	defer stop()
	if taken := w.tell(ctx, to, c); taken || ctx.Err() == nil {
		return taken
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.parting {
		w.post(to.rank, c)
	}
	return !w.parting
}

// partners lists those of a group that is usable, and lets no other rank become one. It revokes the
// group if a message that is left over shows a disagreement.
func (g *Group) partners() []coll.Partner {
	if g.ended() != nil || g.team.Busy() {
		return nil
	}
	found, err := g.team.Partners(g.RankOf)
	if err != nil {
		g.revoke(err)
	}
	return found
}

// onInquiry needs world.mu.
func (g *Group) onInquiry(from int, theirs coll.Record) {
	if rank, isMember := g.rankOf[from]; isMember {
		if err := g.team.Check(rank, theirs); err != nil {
			g.revokeLocked(err)
		}
	}
}

// checkTallies revokes the group if a rank has left it after a call that differs from this one's.
// It needs w.mu.
func (g *Group) checkTallies() {
	for _, theirs := range g.world.tallies[g.id] {
		g.onInquiry(theirs.from, theirs.Record)
	}
}

// disagreement gives the one that revoked the group, or else one that a tally shows.
func (g *Group) disagreement() error {
	w := g.world
	w.mu.Lock()
	defer w.mu.Unlock()
	g.checkTallies()
	if err := g.ended(); errors.Is(err, ErrMismatch) {
		return err
	} else if err != nil || g.team.Busy() {
		return nil
	}
	ours := g.team.Last()
	at := slices.IndexFunc(w.tallies[g.id], func(t tally) bool { return t.Number != ours.Number })
	if at < 0 {
		return nil
	}
	theirs := w.tallies[g.id][at]
	rank, isMember := g.rankOf[theirs.from]
	if !isMember {
		return nil
	}
	if theirs.Number < ours.Number {
		w.launcher.BlameEarlier(theirs.from)
		w.launcher.Affected()
	}
	return g.team.CheckFinal(rank, theirs.Record)
}
