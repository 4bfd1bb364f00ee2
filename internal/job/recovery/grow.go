package recovery

import (
	"context"
	"errors"
	"fmt"

	"github.com/sennit-go/sennit/internal/base/ranks"
	"github.com/sennit-go/sennit/internal/boot/directory"
	"github.com/sennit-go/sennit/internal/job/joberr"
	"github.com/sennit-go/sennit/internal/job/roster"
)

// A growth is a member's part in growing a group. That goes in rounds, each an agreement on whom to admit.
//
// The long wait for newcomers comes before the vote. So a member that stops waiting can vote against the
// round, and knows at once that the group stays as it is. A round is due when a member says so, because it
// has enough newcomers at its door, has stopped waiting, or has lost another. If the newcomers' member dies, another round follows.
type growth struct {
	round     uint64         // how many have finished
	due       dueRound       // the latest that a member has called for
	call      *growCall      // the Grow that has yet to get its result
	declined  int            // calls that have returned, and still owe their round a vote against
	voting    *agreement     // the round that this rank has voted in, until that has finished
	concluded chan struct{}  // closed then
	losses    ranks.Set      // that have made a round due
	ahead     []earlyControl // messages for the newcomers too, from members that have had that round's outcome first
}

type earlyControl struct {
	from *roster.Member
	control
}

func (s *growth) keep(from *roster.Member, c control, jobSize int) {
	if s.voting != nil && len(s.ahead) < mostEarlyMessages*jobSize {
		s.ahead = append(s.ahead, earlyControl{from, c})
	}
}

// A dueRound is the control message that has the members vote.
type dueRound struct {
	Rounds uint64 `json:"rounds"`        // the round's number, from 1
	Off    bool   `json:"off,omitempty"` // a member is voting against it
}

func (d dueRound) after(other dueRound) bool {
	return d.Rounds > other.Rounds || d.Rounds == other.Rounds && d.Off && !other.Off
}

func isDue(c control) bool { return c.Due != nil }

type growCall struct {
	newcomers int
	key       uint64 // the same on members that agree on the size, and on the collectives so far
	voted     bool   // for a round that has yet to finish
	done      chan struct{}
	err       error
}

var errOtherStopped = fmt.Errorf("%w: another member has stopped waiting for the newcomers", joberr.ErrNotGrown)

// Grow waits until the members have agreed to admit enough newcomers to make a group of this size.
func (g *Group) Grow(ctx context.Context, size int) (*Group, error) {
	call, err := g.startGrow(ctx, size)
	if err != nil {
		return nil, err
	} else if call == nil {
		return g, nil
	}
	w := g.World
	w.expectSoon()
	select {
	case <-call.done:
	case <-w.Running.Done():
		return nil, joberr.ErrLeft
	case <-ctx.Done():
	}
	w.Lock()
	switch {
	case g.growth.call != call:
	case call.voted:
		w.Unlock()
		return nil, g.Fail(ctx, -1, ctx.Err()) // the others may yet grow, so it cannot go on as it is
	default:
		g.decline(fmt.Errorf("%w: %d of %d newcomers were at the door: %w", joberr.ErrNotGrown, w.door.count(), call.newcomers, ctx.Err()))
		g.advanceGrowth()
	}
	w.Unlock()
	if call.err != nil {
		return nil, g.Blame(-1, call.err)
	}
	return g.next.Load(), nil
}

// startGrow gives no call if the group has that size already.
func (g *Group) startGrow(ctx context.Context, size int) (*growCall, error) {
	w, newcomers := g.World, size-g.Size()
	switch {
	case !g.whole:
		return nil, errors.New("only the job's own group can grow, and not one from Split, Dup or Subgroup")
	case w.Everyone() != w.Table():
		return nil, errors.New("a job cannot grow once it has shared a group with another job")
	case g.next.Load() != nil:
		return nil, errGrown
	case g.Ended() != nil:
		return nil, g.Err()
	case newcomers < 0:
		return nil, fmt.Errorf("a group of %d cannot grow to %d ranks", g.Size(), size)
	case newcomers > mostWaiting:
		return nil, fmt.Errorf("a group of %d cannot grow to %d ranks at once: the limit is %d more", g.Size(), size, mostWaiting)
	case w.Table().Len()+newcomers > directory.MostRanks:
		return nil, fmt.Errorf("a job can have %d processes in its life, and this one has had %d", directory.MostRanks, w.Table().Len())
	case newcomers == 0:
		return nil, nil
	}
	if err := g.Team.Settle(ctx); err != nil {
		return nil, err
	}
	call := &growCall{newcomers: newcomers, key: g.ChildID("size", uint64(g.Team.Last().Tag), size) | 1, done: make(chan struct{})}
	hasWindows := g.Team.HasWindows()
	w.Lock()
	defer w.Unlock()
	if g.growth.call != nil || g.next.Load() != nil {
		return nil, errors.New("another goroutine has called Grow on this group at the same time")
	} else if w.door.group != g {
		return nil, errors.New("only the job's newest group can grow, and a later Shrink has made another")
	}
	if g.growth.call = call; hasWindows {
		g.decline(fmt.Errorf("%w: close its windows first, as they cannot take in the newcomers", joberr.ErrNotGrown))
	}
	g.advanceGrowth()
	return call, nil
}

func (g *Group) endCall(err error) {
	call := g.growth.call
	call.err, g.growth.call = err, nil
	close(call.done)
}

func (g *Group) decline(err error) {
	g.growth.declined++
	g.endCall(err)
}

// latest gives the group that this one has grown into, or itself. It needs no lock.
func (g *Group) latest() *Group {
	for next := g.next.Load(); next != nil; next = g.next.Load() {
		g = next
	}
	return g
}

// Settled is latest, once any round that this rank has voted for has finished.
func (g *Group) Settled(ctx context.Context) (*Group, error) {
	w := g.World
	for {
		w.Lock()
		g = g.latest()
		call, concluded := g.growth.call, g.growth.concluded
		voted := call != nil && call.voted
		w.Unlock()
		if !voted {
			return g, nil
		}
		select {
		case <-concluded:
		case <-w.Running.Done():
			return nil, joberr.ErrLeft
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
