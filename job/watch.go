package job

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/sennit-go/sennit"
)

// EventKind says what an [Event] is about.
type EventKind int

// The kinds of event.
const (
	// Lost means that a member has died or been cut off.
	Lost EventKind = iota + 1
	// Left means that a member has left the group or the job.
	Left
	// Waiting means that the number of newcomers at the door has changed.
	Waiting
	// Joined means that [Group.Grow] has admitted a newcomer.
	Joined
)

// String gives "lost", "left", "waiting" or "joined".
func (k EventKind) String() string {
	if k < Lost || k > Joined {
		return fmt.Sprintf("EventKind(%d)", int(k))
	}
	return [...]string{"lost", "left", "waiting", "joined"}[k-Lost]
}

// An Event is a change in a group.
type Event struct {
	// Kind says what has happened.
	Kind EventKind
	// Rank is the member that was lost, left or joined, or -1.
	Rank int
	// Err says how a member has gone, as a [*RankError].
	Err error
	// Newcomers is what [Group.Newcomers] gave at the time. It is 0 in a group that cannot grow.
	Newcomers int
}

// Watch yields the group's events, starting with the departures so far. A departure comes once, after all that
// the member sent has arrived. It ends with ctx, or when this rank has shrunk or left the group. It goes on
// through a revocation, and follows the group as that grows.
//
// It connects this rank to every member, so in a large job it is for a few ranks, such as a manager.
func (g *Group) Watch(ctx context.Context) iter.Seq[Event] {
	return func(yield func(Event) bool) {
		for seen, waiting := 0, 0; ctx.Err() == nil; {
			changes, newcomers, more := g.state.Changes(seen)
			for _, c := range changes {
				e := Event{Kind: Joined, Rank: c.Rank, Newcomers: newcomers}
				if c.Err != nil {
					if e.Kind, e.Err = Lost, g.state.Blame(c.Rank, c.Err); errors.Is(c.Err, sennit.ErrPeerClosed) {
						e.Kind = Left
					}
				}
				if seen++; !yield(e) {
					return
				}
			}
			if more == nil || newcomers != waiting && !yield(Event{Kind: Waiting, Rank: -1, Newcomers: newcomers}) {
				return
			}
			waiting = newcomers
			select {
			case <-more:
			case <-ctx.Done():
			}
		}
	}
}
