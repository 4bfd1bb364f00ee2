package coll

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/boot/supervised"
	"github.com/sennit-go/sennit/internal/job/reduce"
)

// Group is what collectives need from the group that they run in. Ranks are the group's.
type Group interface {
	// Peer gives the connection to a rank, which it makes if need be. It also fails if the group ends.
	Peer(ctx context.Context, rank int) (*sennit.Peer, error)
	// Connect starts to make the connection to a rank, if there is none.
	Connect(rank int)
	// Inquire asks a rank to compare a collective with its own. It must not wait.
	Inquire(rank int, ours Record)
	// Fail revokes the group over a collective's error, and gives the error for the collective's caller.
	// rank is the one whose transfer failed, or -1.
	Fail(ctx context.Context, rank int, err error) error
}

// Config describes a group to [NewTeam].
type Config struct {
	Group             Group
	Rank, Size, Hosts int
	Space             *sennit.Space                      // used for nothing but the collectives
	Usable            context.Context                    // ends when the group does, with the reason as its cause
	Launcher          *supervised.Link                   // nil unless the group is the whole job
	Seal              func(*sennit.Space) []*sennit.Peer // closes a space to new peers, and gives those that have used it
}

// A Team is one rank's state for the collectives of one group. It runs one at a time.
type Team struct {
	place
	group    Group
	space    *sennit.Space
	usable   context.Context
	launcher *supervised.Link
	seal     func(*sennit.Space) []*sennit.Peer
	peers    []atomic.Pointer[sennit.Peer] // by rank: those that a collective has used

	history  history
	inquirer inquirer

	// These belong to the goroutine that has made history busy.
	schedules cache
	execution execution
	guard     guard
}

// keptScratchBytes bounds the scratch memory that a team keeps from one collective to the next.
const keptScratchBytes = 8 << 20

var errConcurrent = errors.New("two collectives were called on one group at once")

// NewTeam gives a team that has run no collective.
func NewTeam(c Config) *Team {
	t := &Team{
		place: place{c.Rank, c.Size, c.Hosts}, group: c.Group, space: c.Space, usable: c.Usable, launcher: c.Launcher, seal: c.Seal,
		peers: make([]atomic.Pointer[sennit.Peer], c.Size),
	}
	t.execution.team = t
	t.history.init()
	return t
}

// Run runs a collective. One that works in place has its data in recv. Any failure revokes the group.
func Run[T reduce.Number](ctx context.Context, t *Team, a *Args, send, recv []T) error {
	element := reduce.ElementOf[T]()
	tag, idle := t.history.begin(a.sign(element.Kind, t.size))
	if !idle {
		return t.group.Fail(ctx, -1, errConcurrent)
	}
	e := &t.execution
	e.tag, e.element, e.slots[sendSlot].buf, e.slots[recvSlot].buf = tag, element, reduce.Bytes(send), reduce.Bytes(recv)
	return t.run(ctx, a)
}

// Split runs the collective part of splitting a group. It gives the color and the key of each rank in turn.
func (t *Team) Split(ctx context.Context, color, key int) ([]int64, error) {
	all := make([]int64, 2*t.size)
	return all, Run(ctx, t, &Args{Kind: Split, Count: 2}, []int64{int64(color), int64(key)}, all)
}

// run carries out and ends the collective that has begun.
func (t *Team) run(ctx context.Context, a *Args) error {
	e, blames := &t.execution, t.launcher.Blames()
	err := t.prepare(ctx, a)
	if err == nil {
		err = e.run(ctx)
	}
	if err != nil {
		err = t.group.Fail(ctx, e.awaited, err) // first, so that the others hear the cause before they see a message withdrawn
		e.abandon()
	} else if blames != 0 && kinds[a.Kind].needsAll {
		t.launcher.Survived(blames) // every rank has gone on since the launcher heard of a failure
	}
	if t.inquirer.armed {
		t.inquirer.disarm()
	}
	t.guard.reset()
	e.slots[sendSlot].buf, e.slots[recvSlot].buf = nil, nil
	if scratch := &e.slots[scratchSlot].buf; err != nil || len(*scratch) > keptScratchBytes {
		*scratch = nil
	}
	t.history.end()
	return err
}

// prepare checks the arguments, and sets the execution at the first step of their schedule.
func (t *Team) prepare(ctx context.Context, a *Args) error {
	e := &t.execution
	e.awaited = -1
	if t.usable.Err() != nil {
		return context.Cause(t.usable)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := e.bind(&t.place, a); err != nil {
		return fmt.Errorf("%v: %w", a.Kind, err)
	}
	s := t.schedules.get(&t.place, &e.operands)
	if scratch := &e.slots[scratchSlot].buf; s.scratchBytes > len(*scratch) {
		*scratch = reduce.Bytes(make([]uint64, (s.scratchBytes+7)/8)) // aligned for every element
	}
	e.steps, e.pc, e.round = s.steps, 0, 0
	return nil
}

// connect starts to connect to a window of ranks, from first on and no further than round to this one.
func (t *Team) connect(first int) {
	for rank, left := first, window; left > 0 && rank != t.rank; rank, left = t.wrap(rank+1), left-1 {
		if t.peers[rank].Load() == nil {
			t.group.Connect(rank)
		}
	}
}

// Release frees the memory of a team whose group has ended. If a collective has yet to see that, it
// drops its own scratch memory when it fails.
func (t *Team) Release() {
	if t.history.reserve() {
		t.execution.slots, t.execution.steps, t.schedules = [slots]buffer{}, nil, cache{}
		t.history.end()
	}
}
