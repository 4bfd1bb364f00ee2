package recovery

import (
	"cmp"
	"fmt"

	"github.com/sennit-go/sennit/internal/job/joberr"
	"github.com/sennit-go/sennit/internal/job/recovery/agree"
	"github.com/sennit-go/sennit/internal/job/roster"
)

// advanceGrowth votes in the next round, if that is due and this rank knows how.
func (g *Group) advanceGrowth() {
	w, s := g.World, &g.growth
	if s.call != nil && !s.call.voted && g.Ended() != nil {
		g.endCall(g.Ended())
	}
	if s.voting != nil || g.next.Load() != nil || w.groups.byID[g.id] != g || w.leave.stage >= quiet {
		return
	}
	next := dueRound{Rounds: s.round + 1}
	if s.call != nil && s.declined == 0 && s.due.after(next) {
		g.decline(errOtherStopped)
	}
	switch {
	case s.declined > 0:
		g.onDue(dueRound{next.Rounds, true}, nil)
		g.vote(agree.Vote{Veto: true})
	case g.Ended() != nil && s.due.Rounds >= next.Rounds: // it may never call Grow, and others may have voted
		g.vote(agree.Vote{Veto: true})
	case s.call != nil:
		offer := w.door.offer(s.call.newcomers)
		if offer != nil || g.hasNewLoss() {
			g.onDue(next, nil)
		}
		if s.due == next {
			s.call.voted = true
			g.vote(agree.Vote{Key: s.call.key, Offer: offer})
		}
	}
}

// hasNewLoss reports whether a member has been lost without proof since the last look. This rank may then be
// in a minority, which only a round can tell. Any partition cuts the tree somewhere, so it watches its neighbours there.
func (g *Group) hasNewLoss() (found bool) {
	tree := g.tree()
	for child := range tree.Blocks(g.Rank, tree.End(g.Rank)) {
		g.watch(g.Member(child))
	}
	if g.Rank > 0 {
		g.watch(g.Member(tree.Parent(g.Rank)))
	}
	for rank, m := range g.met {
		if g.World.exits.of(m).unproven() && !g.World.exits.dropped.Has(m.Rank) && !g.growth.losses.Has(rank) {
			g.growth.losses.Add(rank)
			found = true
		}
	}
	return found
}

// onDue takes the news that a round is due, and passes it on.
func (g *Group) onDue(due dueRound, from *roster.Member) {
	if due.after(g.growth.due) {
		g.growth.due = due
		g.World.spreadDue(control{Group: g.id, Among: g.Ranks.Set(), Due: &due}, from)
	}
}

// spreadDue also serves a group that this rank has yet to make.
func (w *World) spreadDue(c control, from *roster.Member) {
	if r := w.relays.find(c.Group, isDue); r == nil || c.Due.after(*r.message.Due) {
		w.relays.remove(r)
		w.relays.start(c.Among, c, from)
	}
}

func (g *Group) vote(v agree.Vote) {
	w := g.World
	a := w.agreements.enter(g, agreementKey{g.id, toGrow, g.growth.round}, v, nil)
	g.growth.voting, g.growth.concluded = a, make(chan struct{})
	w.Background.Go(func() {
		select {
		case <-a.done:
		case <-w.Running.Done():
			return
		}
		w.Lock()
		g.conclude(a)
		w.Unlock()
		w.inbox.drain(w.Running) // for the messages that newcomers have sent already
	})
}

// conclude acts on the end of a round.
func (g *Group) conclude(a *agreement) {
	w, s := g.World, &g.growth
	outcome, finished := a.machine.Result()
	s.round++
	delete(w.agreements.byKey, agreementKey{g.id, toGrow, a.key.number - 2})
	if r := w.relays.find(g.id, isDue); r != nil && outcome != nil && r.message.Due.Rounds <= s.round {
		r.state = stopped
	}
	if call := s.call; call == nil || !call.voted {
		s.declined = max(0, s.declined-1)
	} else if !finished || w.leave.stage >= quiet {
		g.endCall(joberr.ErrLeft)
	} else if err := g.act(outcome); err != nil || g.next.Load() != nil {
		g.endCall(err)
	} else {
		call.voted = false
	}
	s.voting = nil
	close(s.concluded)
	ahead := s.ahead
	s.ahead = nil
	for _, each := range ahead {
		w.handle(each.from, each.control)
	}
	w.door.review()
	g.advanceGrowth()
}

// act grows the group if the outcome says so. It gives no error, too, if another round is needed.
func (g *Group) act(outcome *agree.Outcome) error {
	switch err := g.accept(outcome); {
	case err != nil:
		return err
	case outcome.Differ:
		g.revoke(fmt.Errorf("%w: they called Grow with different sizes, or after different collectives", joberr.ErrMismatch))
		return g.Ended()
	case outcome.Veto:
		return cmp.Or(g.Ended(), errOtherStopped)
	case outcome.Offer == nil:
		return nil
	}
	newcomers, err := readOffer(outcome.Offer, g.growth.call.newcomers)
	if err != nil {
		g.revoke(err)
		return g.Ended()
	}
	g.admit(newcomers, outcome)
	return nil
}
