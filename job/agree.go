package job

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/job/internal/agree"
)

// mostEarly bounds the agreements, and the watchers, kept for groups that this rank has yet to make.
const mostEarly = 4096

// mostEarlyMessages bounds what is kept for one agreement that this rank has yet to enter, for
// each rank of the world. An honest member sends two at most.
const mostEarlyMessages = 4

// An agreementKey names the number'th Agree, or Shrink, of a group.
type agreementKey struct {
	group  uint64
	shrink bool
	number uint64
}

// An agreement runs in the background, under world.mu, from when this rank enters it.
type agreement struct {
	key    agreementKey
	group  *Group
	member *agree.Member // nil until then
	early  []earlyMessage
	done   chan struct{}
}

type earlyMessage struct {
	from    int
	message agree.Message
}

// Agree gives every surviving member the same answer: whether all that took part passed true. It
// works in a revoked group, and while members die, so it can settle whether a collective finished
// everywhere. It needs a majority as [Group.Shrink] does.
//
// If ctx ends first, the agreement goes on, and the next call of Agree waits for that one again.
func (g *Group) Agree(ctx context.Context, ok bool) (bool, error) {
	outcome, _, err := g.agree(ctx, false, ok)
	return err == nil && outcome.Flag, err
}

// Shrink gives every surviving member the same new group: of those that called it, in their old
// order. It revokes the old group. A member that dies meanwhile may still be in the new one, whose
// next collective then fails. Of two members that have lost each other, it keeps one.
//
// It needs a majority of the members that are not proven to have exited or left, so that a
// partition cannot make two groups. The others get [ErrNoMajority].
//
// If ctx ends first, the next call of Shrink waits for the same outcome.
func (g *Group) Shrink(ctx context.Context) (*Group, error) {
	w := g.world
	// With nobody gone, the others may be finishing a collective that is going to succeed.
	if cause := g.knownDeparture(); cause != nil {
		g.revoke(cause)
	}
	outcome, number, err := g.agree(ctx, true, true)
	if err != nil {
		return nil, err
	}
	var survivors []int
	w.mu.Lock()
	for rank, inWorld := range g.members {
		if outcome.Has(rank) {
			survivors = append(survivors, inWorld)
		} else if outcome.Failed(rank) {
			w.exclude(inWorld)
		}
	}
	// Every survivor has the outcome, or will get it, so none needs the notice any more.
	g.end(&RevokedError{Rank: g.rank, Cause: errors.New("it has been shrunk")})
	g.reported.Store(true)
	w.stopRelay(g.id)
	w.mu.Unlock()
	g.team.Release()
	g.messages.Abort()
	g.collectives.Abort()
	w.launcher.Recovered()
	next := w.newGroup(g.childID("shrink", number, 0), survivors, g.whole)
	w.mu.Lock()
	defer w.mu.Unlock()
	next.shrunkFrom = g
	return next, nil
}

func (g *Group) agree(ctx context.Context, shrink, flag bool) (*agree.Outcome, uint64, error) {
	w, counter := g.world, &g.agrees
	var lost []int
	if shrink {
		counter, lost = &g.shrinks, g.lostWithoutProof()
	}
	w.mu.Lock()
	if w.leaving || g.left {
		w.mu.Unlock()
		return nil, 0, errLeft
	}
	w.groups[g.id] = g // in case it was retired
	a := w.agreement(agreementKey{g.id, shrink, *counter})
	if a.member == nil {
		a.enter(g, flag, lost)
	}
	w.mu.Unlock()
	select {
	case <-a.done:
	case <-w.ctx.Done():
		return nil, 0, errLeft
	case <-ctx.Done():
		return nil, 0, ctx.Err()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if g.left {
		return nil, 0, errLeft
	} else if *counter != a.key.number {
		return nil, 0, errors.New("another goroutine has called Agree or Shrink on this group at the same time")
	}
	*counter++
	// Every member has entered this one, so none is still asking about the one before the last.
	delete(w.agreements, agreementKey{g.id, shrink, a.key.number - 2})
	switch outcome, _ := a.member.Result(); {
	case outcome == nil && w.members[w.rank].leftOut:
		return nil, 0, fmt.Errorf("%w: other ranks of the job have gone on without this one%s", ErrNoMajority, g.doubts())
	case outcome == nil:
		return nil, 0, fmt.Errorf("%w: too many of the group's %d ranks are out of reach, and not proven gone%s", ErrNoMajority, g.Size(), g.doubts())
	case !outcome.Has(g.rank):
		return nil, 0, fmt.Errorf("%w: the other ranks have gone on without this one", ErrNoMajority)
	default:
		for rank, inWorld := range g.members {
			if outcome.Failed(rank) {
				w.launcher.Blame(inWorld)
				w.members[inWorld].reported.Store(true)
				w.members[inWorld].dropped = true
			}
		}
		if g.shrunkFrom != nil {
			w.retire(g.shrunkFrom)
			g.shrunkFrom = nil
		}
		return outcome, a.key.number, nil
	}
}

// lostWithoutProof lists the members that this rank cannot talk to, and that others perhaps can.
func (g *Group) lostWithoutProof() (ranks []int) {
	for rank, inWorld := range g.members {
		if err := g.world.departureOf(inWorld); err != nil && !proven(err) {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

// proven reports whether err, the end of a peer, shows that its rank has exited or left.
func proven(err error) bool {
	var lost *sennit.LostError
	var closed *sennit.ClosedError
	return errors.As(err, &lost) && lost.Proven || errors.As(err, &closed) && !closed.Local
}

// doubts describes the first few losses that this rank has seen without proof. It needs world.mu.
func (g *Group) doubts() string {
	var text []string
	for rank, inWorld := range g.members {
		if m := &g.world.members[inWorld]; m.gone != nil && m.evidence == agree.None && len(text) < 3 {
			g.world.launcher.Blame(inWorld)
			text = append(text, fmt.Sprintf("; rank %d: %v", rank, m.gone))
		}
	}
	return strings.Join(text, "")
}

func (w *world) agreement(key agreementKey) *agreement {
	if w.agreements[key] == nil {
		w.agreements[key] = &agreement{key: key, done: make(chan struct{})}
	}
	return w.agreements[key]
}

func (a *agreement) enter(g *Group, flag bool, lost []int) {
	w := g.world
	a.group, a.member = g, agree.New(g.rank, g.Size(), a)
	w.undecided = append(w.undecided, a)
	if w.members[w.rank].leftOut {
		a.member.LeftOut()
	}
	for _, each := range a.early {
		a.receive(each.from, each.message)
	}
	a.early = nil
	for rank, inWorld := range g.members {
		if g.leavers[inWorld] {
			a.member.Left(rank)
		} else if m := &w.members[inWorld]; m.gone != nil {
			a.member.Failed(rank, g.evidenceOf(m))
		}
	}
	a.member.Start(flag, w.inDoubt(), lost...)
	a.check()
}

func (w *world) onAgreeing(from int, key agreementKey, m agree.Message) {
	if w.departed.has(key.group) {
		return // whoever waits for an answer has asked to be told of that
	}
	a := w.agreements[key]
	if a == nil && len(w.agreements) < mostEarly+4*len(w.groups) && !w.past(key) {
		a = w.agreement(key)
	}
	switch {
	case a == nil:
		if m.Kind != agree.Decide && m.Kind != agree.Quit && m.Kind != agree.Accept {
			w.post(from, control{Group: key.group, Agree: &agreeing{key.shrink, key.number, agree.Message{Kind: agree.Quit}}})
		}
	case a.member != nil:
		a.receive(from, m)
		a.check()
	case len(a.early) < mostEarlyMessages*len(w.members):
		a.early = append(a.early, earlyMessage{from, m})
	}
}

// past reports whether this rank has finished an agreement, and forgotten it.
func (w *world) past(key agreementKey) bool {
	g := w.groups[key.group]
	return g != nil && (key.shrink && key.number < g.shrinks || !key.shrink && key.number < g.agrees)
}

func (a *agreement) receive(from int, m agree.Message) {
	if rank, isMember := a.group.rankOf[from]; isMember && rank != a.group.rank {
		a.member.Receive(rank, m)
	}
}

func (a *agreement) onGone(inWorld int) {
	if rank, isMember := a.group.rankOf[inWorld]; isMember {
		a.member.Failed(rank, a.group.evidenceOf(&a.group.world.members[inWorld]))
		a.check()
	}
}

// evidenceOf allows for witnesses outside the group, which do not know whom it has gone on without.
func (g *Group) evidenceOf(m *member) agree.Evidence {
	if !g.whole && m.peer.Load() == nil {
		return min(m.evidence, agree.Indirect)
	}
	return m.evidence
}

func (a *agreement) check() {
	w := a.group.world
	if outcome, finished := a.member.Result(); finished {
		if at := slices.Index(w.undecided, a); at >= 0 {
			w.undecided = slices.Delete(w.undecided, at, at+1)
			w.noteLeftOut(a.group.unprovenIn(outcome), a.done)
		}
	}
}

// Send implements agree.Host.
func (a *agreement) Send(to int, m agree.Message) {
	a.group.world.post(a.group.members[to], control{Group: a.key.group, Agree: &agreeing{a.key.shrink, a.key.number, m}})
}

// Watch implements agree.Host.
func (a *agreement) Watch(rank int) { a.group.watch(a.group.members[rank]) }
