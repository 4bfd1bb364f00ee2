package recovery

import (
	"context"
	"errors"
	"fmt"

	"github.com/sennit-go/sennit/internal/base/ranks"
	"github.com/sennit-go/sennit/internal/job/joberr"
	"github.com/sennit-go/sennit/internal/job/recovery/agree"
)

// Agree reports whether all the members that took part passed true.
func (g *Group) Agree(ctx context.Context, ok bool) (bool, error) {
	g, err := g.Settled(ctx)
	if err != nil {
		return false, err
	}
	outcome, _, err := g.agree(ctx, toAgree, agree.Vote{Veto: !ok})
	return err == nil && !outcome.Veto, err
}

// Shrink ends the group, and makes a new one of the members that have called it.
func (g *Group) Shrink(ctx context.Context) (*Group, error) {
	g, err := g.Settled(ctx)
	if err != nil {
		return nil, err
	}
	w := g.World
	w.Lock()
	// With nobody gone, the others may be finishing a collective that is going to succeed.
	if cause := g.knownDeparture(); cause != nil {
		g.revoke(cause)
	}
	w.Unlock()
	outcome, number, err := g.agree(ctx, toShrink, agree.Vote{})
	if err != nil {
		return nil, err
	}
	var survivors ranks.List
	for rank, worldRank := range g.Ranks.All() {
		if outcome.Has(rank) {
			survivors.Append(worldRank)
		}
	}
	w.Lock()
	g.exclude(outcome)
	g.end(&joberr.RevokedError{Rank: g.Rank, Cause: errors.New("it has been shrunk")})
	g.departures.end()
	g.reported.Store(true)
	if r := w.relays.revoking(g.id); r != nil {
		r.state = stopped // every survivor has the outcome or will get it, so none needs the notice
	}
	w.Unlock()
	g.Team.Release()
	g.Messages.Abort()
	g.CollectiveSpace.Abort()
	w.Launcher.Recovered()
	w.Lock()
	defer w.Unlock()
	id := g.ChildID("shrink", number, 0)
	next := w.newGroup(id, survivors, g.whole, w.newLine(id))
	next.madeFrom, next.shrunk = g, true
	w.door.changed()
	return next, nil
}

// exclude cuts off the members that an outcome has gone on without.
func (g *Group) exclude(outcome *agree.Outcome) {
	for rank := range outcome.Failed.All() {
		g.World.exits.excluded.Add(g.Ranks.At(rank))
		g.World.Launcher.Dropped(g.World.Everyone().At(g.Ranks.At(rank)).Launched)
	}
	for rank, m := range g.met {
		if outcome.Failed.Has(rank) {
			m.Exclude()
		}
	}
}

// counter gives the number of the group's next agreement for a purpose.
func (g *Group) counter(p purpose) *uint64 {
	switch p {
	case toShrink:
		return &g.shrinks
	case toGrow:
		return &g.growth.round
	}
	return &g.agrees
}

// agree enters the group's next agreement, and waits for it. It gives the outcome and the agreement's number.
func (g *Group) agree(ctx context.Context, p purpose, vote agree.Vote) (*agree.Outcome, uint64, error) {
	w, counter := g.World, g.counter(p)
	w.Lock()
	if w.leave.stage >= quiet || g.left {
		w.Unlock()
		return nil, 0, joberr.ErrLeft
	}
	var lost []int // the members that this rank cannot talk to, and that others perhaps can
	for rank, m := range g.met {
		if err := m.Departure(); p == toShrink && err != nil && !joberr.ProvesExit(err) {
			lost = append(lost, rank)
		}
	}
	w.groups.byID[g.id] = g // in case it was retired
	number := *counter
	a := w.agreements.enter(g, agreementKey{g.id, p, number}, vote, lost)
	w.Unlock()
	w.expectSoon()
	select {
	case <-a.done:
	case <-w.Running.Done():
		return nil, 0, joberr.ErrLeft
	case <-ctx.Done():
		return nil, 0, ctx.Err()
	}
	w.Lock()
	defer w.Unlock()
	if g.left {
		return nil, 0, joberr.ErrLeft
	} else if *counter != number {
		return nil, 0, errors.New("another goroutine has called Agree or Shrink on this group at the same time")
	}
	*counter++
	// Every member has entered this one, so none is still asking about the one before the last.
	delete(w.agreements.byKey, agreementKey{g.id, p, number - 2})
	outcome, _ := a.machine.Result()
	return outcome, number, g.accept(outcome)
}

// accept acts on an agreement's outcome, or says why this rank is not part of a majority.
func (g *Group) accept(outcome *agree.Outcome) error {
	w := g.World
	switch {
	case outcome == nil && w.exits.heard.LeftOut.Has(w.Self.Rank):
		return fmt.Errorf("%w: other ranks of the job have gone on without this one%s", joberr.ErrNoMajority, g.blameUnproven())
	case outcome == nil:
		return fmt.Errorf("%w: too many of the group's %d ranks are out of reach, and not proven gone%s", joberr.ErrNoMajority, g.Size(), g.blameUnproven())
	case !outcome.Has(g.Rank):
		return fmt.Errorf("%w: the other ranks have gone on without this one", joberr.ErrNoMajority)
	}
	for rank := range outcome.Failed.All() {
		worldRank := g.Ranks.At(rank)
		w.blame(worldRank)
		w.reports.departures.Add(worldRank)
		w.exits.dropped.Add(worldRank)
	}
	if g == w.door.group {
		clear(w.door.admitted) // they have taken part, or failed
	}
	if g.madeFrom != nil {
		w.groups.retire(g.madeFrom)
		g.madeFrom = nil
	}
	return nil
}

// blameUnproven blames and describes the first three members that this rank has lost without proof of an exit.
func (g *Group) blameUnproven() (text string) {
	listed := 0
	for rank, m := range g.met {
		if e := g.World.exits.of(m); e.unproven() && listed < 3 {
			g.World.blame(m.Rank)
			text += fmt.Sprintf("; rank %d: %v", rank, e.gone)
			listed++
		}
	}
	return text
}
