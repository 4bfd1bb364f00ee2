package job

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/sennit-go/sennit"
)

// Ranks that disagree can all finish, if what each has sent to one that differs is never received.
// So a rank that leaves a group tells those that it has dealt with what its last collective was,
// whose tag stands for all. It waits until they hold that, and not for them to leave: of any two,
// the later has the other's.

// A tally is another member's last collective.
type tally struct {
	from int // in the world
	inquiry
}

// tallied is a rank of the world that has been told of a group.
type tallied struct {
	group uint64
	rank  int
}

// onTally keeps two that differ at most, as no rank can match both. It needs w.mu.
func (w *world) onTally(from int, id uint64, last inquiry) {
	if g := w.groups[id]; g != nil {
		g.onInquiry(from, last)
	}
	kept := w.tallies[id]
	if len(kept) == 0 && !w.departed.has(id) && len(w.tallies) < mostEarly+len(w.groups) || len(kept) == 1 && kept[0].Tag != last.Tag {
		w.tallies[id] = append(kept, tally{from, last})
	}
}

// compare is for groups that this rank is leaving. It gives the disagreements in them that no call
// has reported, and adds to told the members that it tells.
func (w *world) compare(ctx context.Context, groups []*Group, told map[tallied]bool) error {
	for more := true; more; {
		var telling sync.WaitGroup
		more = false
		for _, g := range groups {
			last := g.run.inquiry(g.run.count())
			for _, rank := range g.partners() {
				if key := (tallied{g.id, rank}); !told[key] {
					told[key], more = true, true
					telling.Go(func() { w.tellTally(ctx, &w.members[rank], control{Group: g.id, Tally: &last}) })
				}
			}
		}
		telling.Wait()
	}
	w.drain(ctx)
	var failures []error
	for _, g := range groups {
		if err := g.disagreement(); err != nil && !g.reported.Swap(true) {
			failures = append(failures, err)
		}
	}
	return errors.Join(failures...)
}

// tellTally waits out an outage, and leaves a member that is stopped to read it later.
func (w *world) tellTally(ctx context.Context, to *member, c control) {
	p := w.known(to.rank)
	if p == nil {
		return
	}
	ctx, stop := untilStalled(ctx, p)
	defer stop()
	if !w.tell(ctx, to, c) && ctx.Err() != nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		if !w.parting {
			w.post(to.rank, c)
		}
	}
}

// partners lists the other ranks of the world that this one's collectives in a group that is
// usable have dealt with, or have left a message of. It revokes the group if such a message shows
// a disagreement.
func (g *Group) partners() (ranks []int) {
	if g.ended() != nil || g.run.busy() {
		return nil
	}
	_, strays, err := g.collectives.TryPeek(anything)
	strays = strays || departure(err)
	for rank, inWorld := range g.members {
		dealt := g.run.peers[rank].Load() != nil
		if p := g.world.members[inWorld].peer.Load(); strays {
			if p == nil {
				p = g.world.known(inWorld)
			}
			if stray, found := g.strayOf(p); found {
				if err := g.decode(g.run.count(), rank, stray); err != nil {
					g.revoke(err)
				}
				dealt = true
			}
		}
		if dealt && rank != g.rank {
			ranks = append(ranks, inWorld)
		}
	}
	return ranks
}

func (g *Group) strayOf(p *sennit.Peer) (tag sennit.Tag, found bool) {
	if p == nil {
		return 0, false
	}
	stray, found, _ := g.collectives.TryPeek(sennit.Match{Peer: p, Ignore: sennit.AnyTag})
	return stray.Tag, found
}

// checkTallies revokes the group if a rank has left it after a call that differs from this one's.
// It needs w.mu.
func (g *Group) checkTallies() {
	for _, theirs := range g.world.tallies[g.id] {
		g.onInquiry(theirs.from, theirs.inquiry)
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
	} else if err != nil || g.run.busy() {
		return nil
	}
	ours := g.run.inquiry(g.run.count())
	at := slices.IndexFunc(w.tallies[g.id], func(t tally) bool { return t.Number != ours.Number })
	if at < 0 {
		return nil
	}
	theirs := w.tallies[g.id][at]
	rank, isMember := g.rankOf[theirs.from]
	if !isMember {
		return nil
	}
	last := ours
	if theirs.Number > ours.Number {
		last = theirs.inquiry
	}
	return fmt.Errorf("%w: rank %d left the group after %d collectives, and rank %d after %d; the last was %v",
		ErrMismatch, rank, theirs.Number, g.rank, ours.Number, last.Fields)
}
