package recovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/base/ranks"
	"github.com/sennit-go/sennit/internal/job/joberr"
	"github.com/sennit-go/sennit/internal/job/roster"
)

// This file finds the first cause of a failure, and gives it to both the program and the launcher.

// noticeTime bounds the wait of a call that has failed for a revocation to leave or to arrive. It
// runs out only if a rank is stopped or out of reach.
const noticeTime = 100 * time.Millisecond

// reports records what the program has been told, so that Leave need not fail over it again.
type reports struct {
	departures ranks.Set
	revoked    bool // some group has been revoked
}

// blame tells the launcher that this rank has seen a world rank go, or revoke a group. It needs no lock.
func (w *World) blame(rank int) {
	if w.Launcher != nil {
		w.Launcher.Blame(w.Everyone().At(rank).Launched)
	}
}

// unreported takes from a Close's error the losses to ranks whose departure the program knows of. It takes the lock.
func (w *World) unreported(err error) error {
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok {
		return err
	}
	w.Lock()
	defer w.Unlock()
	return errors.Join(slices.DeleteFunc(slices.Clone(joined.Unwrap()), func(each error) bool {
		var loss *sennit.UndeliveredError
		if !errors.As(each, &loss) || !joberr.IsDeparture(loss.Cause) {
			return false
		}
		m := w.Find(loss.Peer)
		return m != nil && (w.reports.revoked || w.reports.departures.Has(m.Rank) || w.isIndependent(m))
	})...)
}

// Err is Ended, for a result that goes to the program.
func (g *Group) Err() error {
	err := g.Ended()
	if err != nil {
		g.reported.Store(true)
		g.World.Launcher.Affected()
	}
	return err
}

// Blame names the rank in an error that is about it, and that is on its way to the program.
func (g *Group) Blame(rank int, err error) error {
	w, departed := g.World, joberr.IsDeparture(err)
	g = g.latest()
	switch {
	case errors.Is(err, joberr.ErrRevoked):
		g.reported.Store(true)
		w.Launcher.Affected()
	case g.has(rank) && (departed || errors.Is(err, sennit.ErrWithdrawn) || errors.As(err, new(*sennit.DialError))):
		w.blame(g.Ranks.At(rank))
		w.Launcher.Affected()
		w.Lock()
		defer w.Unlock()
		if departed {
			w.reports.departures.Add(g.Ranks.At(rank))
		}
		return &joberr.RankError{Rank: rank, Cause: err}
	}
	return err
}

// Explain gives the error for a message that has failed. If the rank left, or withdrew the message,
// because the group was revoked, then that is the cause.
func (g *Group) Explain(ctx context.Context, rank int, err error) error {
	g = g.latest()
	withdrawn := errors.Is(err, sennit.ErrWithdrawn) && g.has(rank)
	if withdrawn { // a notice that was started first has arrived after one round trip
		brief, stop := context.WithTimeout(ctx, noticeTime)
		if _, gone := g.Member(rank).Known().Ping(brief); errors.Is(gone, sennit.ErrPeerLost) {
			err = fmt.Errorf("%w, and then: %w", err, gone)
		}
		stop()
	}
	if !withdrawn && !joberr.IsDeparture(err) {
		return g.Blame(rank, err)
	}
	g.World.inbox.drain(ctx)
	err = g.Blame(rank, err)
	switch first := g.Ended(); {
	case first == nil:
		return err
	case !errors.Is(err, sennit.ErrPeerLost):
		return g.Err()
	case errors.Is(first, joberr.ErrMismatch):
		return errors.Join(g.Err(), err)
	}
	return err
}

// Fail revokes the group over a collective's own error, and gives the error for the collective's
// caller. rank is the one whose transfer failed, or -1.
func (g *Group) Fail(ctx context.Context, rank int, own error) error {
	w := g.World
	if errors.Is(own, errGrown) {
		return own
	}
	own = g.Blame(rank, own)
	if joberr.IsDeparture(own) || errors.Is(own, sennit.ErrWithdrawn) {
		w.inbox.drain(ctx)
		w.Lock()
		w.tallies.check(g) // the rank may have left after a different collective
		w.Unlock()
	}
	if errors.Is(own, sennit.ErrWithdrawn) && g.has(rank) {
		own = g.causeOfWithdrawal(ctx, rank, own)
	}
	w.Lock()
	g.revoke(own)
	if g.noticesDue.IsZero() { // once, however many started collectives fail in turn
		g.noticesDue = time.Now().Add(noticeTime)
	}
	brief, stop := context.WithDeadline(ctx, g.noticesDue)
	w.Unlock()
	// The others hear the cause before they see a message withdrawn, or this process exit.
	g.awaitNotices(brief)
	stop()
	first := g.Err()
	for _, class := range []error{sennit.ErrPeerLost, joberr.ErrMismatch, ctx.Err()} {
		if class != nil && errors.Is(own, class) && !errors.Is(first, class) {
			return errors.Join(first, own)
		}
	}
	return first
}

// causeOfWithdrawal waits to learn why a collective's message was withdrawn. Its sender has revoked
// the group, so either the notice comes, or the sender goes first, which is then the cause.
func (g *Group) causeOfWithdrawal(ctx context.Context, rank int, withdrawn error) error {
	p := g.Member(rank).Known()
	select {
	case <-ctx.Done():
	case <-g.Usable.Done():
	case <-p.Done():
		g.World.inbox.drain(ctx)
		return g.Blame(rank, p.Err())
	}
	return cmp.Or(ctx.Err(), withdrawn)
}

// awaitNotices waits until the control messages for the members that are connected have gone out.
func (g *Group) awaitNotices(ctx context.Context) {
	g.World.outbox.await(ctx, func(m *roster.Member) bool {
		return g.rankOf(m) >= 0 && m.Known() != nil
	})
}
