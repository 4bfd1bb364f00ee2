package recovery

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/base/ranks"
	"github.com/sennit-go/sennit/internal/job/joberr"
	"github.com/sennit-go/sennit/internal/job/roster"
)

// A Subscriber hears of every rank that goes before its time, whether or not this rank talks to it,
// and of an abort. The MPI library is one. Its methods are called with the lock held, and must not wait.
type Subscriber interface {
	Lost(rank int, cause error)
	// Aborted passes nothing on. The subscriber does that with [World.Abort], when it is ready to exit.
	// from is the launcher's number for the sender.
	Aborted(from int, status int32)
}

// news spreads losses and aborts to the whole job, whatever the launcher does. It keeps those that
// arrive before there is a subscriber.
type news struct {
	w          *World
	subscriber Subscriber
	lost       map[int]error
	abort      func() // gives the first abort to the subscriber

	lostElsewhere map[sennit.ID]bool // processes of other jobs, whether or not they are guests here
	lookouts      lookouts
	abortedJobs   []uint64 // of the first abort
}

// Subscribe makes this rank report the losses that it sees. Every rank of the job must call it.
// Ranks connect only when they talk, so it connects to the next rank, in order to see that one go.
func (w *World) Subscribe(ctx context.Context, s Subscriber) {
	next := w.Member((w.Self.Rank + 1) % w.Table().Len())
	w.Lock()
	w.news.subscriber = s
	if w.news.abort != nil {
		w.news.abort()
	}
	for _, rank := range slices.Sorted(maps.Keys(w.news.lost)) {
		s.Lost(rank, w.news.lost[rank])
	}
	w.Unlock()
	if next == w.Self {
		return
	}
	_, _ = next.Connect(ctx) // the watch sees a failure
	w.Lock()
	defer w.Unlock()
	w.news.watch(next)
}

// ExpectDepartures says that the job is ending, so that a rank that leaves from now on is no loss.
func (w *World) ExpectDepartures() {
	w.Lock()
	defer w.Unlock()
	w.leave.stage = max(w.leave.stage, finishing)
}

// onEnded has onGone called for a connected member, once its last control messages have been handled.
func (n *news) onEnded(m *roster.Member) {
	if n.subscriber != nil && m.Peer() != nil {
		n.watch(m)
	}
}

func (n *news) watch(m *roster.Member) {
	n.w.exits.watch(m)
	if n.w.exits.of(m).gone != nil { // an earlier watch has ended already
		n.onGone(m)
	}
}

func (n *news) onGone(m *roster.Member) {
	end := m.Departure()
	// For a member that was never connected, an orderly exit looks like a loss.
	died := m.Peer() != nil && errors.Is(end, sennit.ErrPeerLost)
	if n.w.IsGuest(m.Rank) { // it may leave at any time
		if died || n.lookouts.dialled.Has(m.Rank) && errors.Is(end, sennit.ErrPeerLost) {
			n.noteLoss(m.Rank, end)
			n.onLostElsewhere(m.ID)
			n.lookPast(m)
		}
	} else if n.subscriber != nil && (died || joberr.IsDeparture(end) && n.w.leave.stage < finishing) {
		n.reportLoss(m.Rank, end)
	}
}

func (n *news) onLost(from *roster.Member, rank int) {
	n.reportLoss(rank, fmt.Errorf("%w, says rank %d", sennit.ErrPeerLost, from.Rank))
}

func (n *news) reportLoss(rank int, cause error) {
	if n.lost[rank] != nil {
		return
	}
	n.lost[rank] = cause
	n.w.blame(rank)
	n.spread(control{Lost: &rank})
	if n.subscriber != nil {
		n.subscriber.Lost(rank, cause)
	}
}

// noteLoss is reportLoss for news that travels in another way.
func (n *news) noteLoss(rank int, cause error) {
	if n.lost[rank] != nil {
		return
	}
	if n.lost[rank] = cause; n.subscriber != nil {
		n.subscriber.Lost(rank, cause)
	}
}

// spread tells the job and the guests. It leaves out the ranks that are lost and not connected, as a dial to one could last for LostAfter.
func (n *news) spread(message control) {
	all := ranks.Range(n.w.Table().Len())
	among := all.Set()
	for rank := range n.lost {
		if m := n.w.Member(rank); m != n.w.Self && (!m.Adopt() || m.Departure() != nil) {
			among.Remove(rank)
		}
	}
	n.w.relays.start(among, message, nil)
	if message.Lost != nil {
		id := n.w.Table().ID(*message.Lost)
		message = control{LostNode: &id}
	}
	n.w.tellGuests(message)
}

func (n *news) onAbort(from *roster.Member, status int32, jobs []uint64) {
	if n.abort != nil {
		return
	}
	n.abortedJobs = jobs
	n.abort = func() { n.subscriber.Aborted(from.Launched, status) }
	if n.subscriber != nil {
		n.abort()
	}
}

// Abort tells the other ranks to exit with a status. It returns when those that this rank tells hold
// the message or have gone, or when ctx ends.
func (w *World) Abort(ctx context.Context, status int32) {
	w.Lock()
	if w.news.abort == nil { // the one that aborted decides, as it may have left a group that this rank is still in
		w.news.abortedJobs = w.connectedJobs()
	}
	w.news.spread(control{Abort: &status, Jobs: w.news.abortedJobs})
	w.Unlock()
	w.outbox.await(ctx, everyMember)
	for _, p := range w.Node.Peers() {
		_ = w.control.Flush(ctx, p) // a rank that cannot be told has gone, or will find that this one has
	}
}

// Drain handles the control messages that have arrived, such as another rank's abort.
func (w *World) Drain(ctx context.Context) { w.inbox.drain(ctx) }
