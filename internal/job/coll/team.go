package coll

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync/atomic"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/boot/supervised"
	"github.com/sennit-go/sennit/internal/job/reduce"
	"github.com/sennit-go/sennit/internal/node"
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
	Space             *sennit.Space      // used for nothing but the collectives
	Usable            context.Context    // ends when the group does, with the reason as its cause
	Launcher          *supervised.Client // nil unless the group is the whole job
}

// A Team is one rank's state for the collectives of one group. It runs one at a time.
type Team struct {
	place
	config  Config
	space   *node.Space
	waiting node.WaitOptions
	peers   []atomic.Pointer[node.Peer] // by rank: those that a collective has used

	history  history
	inquirer inquirer

	// These belong to the goroutine that has made history busy.
	schedules cache
	execution execution
}

// keptScratchBytes bounds the scratch memory that a team keeps from one collective to the next.
const keptScratchBytes = 8 << 20

var errConcurrent = errors.New("two collectives were called on one group at once")

// NewTeam gives a team that has run no collective.
func NewTeam(c Config) *Team {
	t := &Team{place: place{c.Rank, c.Size, c.Hosts}, config: c, space: (*node.Space)(c.Space), peers: make([]atomic.Pointer[node.Peer], c.Size)}
	t.waiting = node.WaitOptions{Abort: c.Usable, BeforeSleep: t.inquireLater}
	t.execution.team = t
	t.history.init()
	return t
}

// Run runs a collective. One that works in place has its data in recv. Any failure revokes the group.
// A pointer to the Args would escape to the heap where the caller is inlined into another package.
func Run[T reduce.Number](ctx context.Context, t *Team, a Args, send, recv []T) error {
	signature := a.sign(reflect.TypeFor[T]().Kind(), t.size)
	tag, idle := t.history.begin(signature)
	if !idle {
		return t.config.Group.Fail(ctx, -1, errConcurrent)
	}
	e, key := &t.execution, cacheKey{signature, a.Count}
	e.tag, e.pc, e.round, e.awaited = tag, 0, 0, -1
	e.op, e.slots[sendSlot], e.slots[recvSlot], e.schedule = a.Op, reduce.Bytes(send), reduce.Bytes(recv), t.schedules.find(key)
	blames := t.config.Launcher.Blames()
	err := ctx.Err()
	if t.config.Usable.Err() != nil {
		err = context.Cause(t.config.Usable)
	}
	if err == nil && (e.schedule == nil || e.schedule.recheck) {
		err = t.prepare(key, &a, reduce.ElementOf[T]())
	}
	if err == nil {
		if bytes := e.schedule.scratchBytes; bytes > len(e.slots[scratchSlot]) {
			e.slots[scratchSlot] = reduce.Bytes(make([]uint64, (bytes+7)/8)) // aligned for every element
		}
		err = e.run(ctx)
	}
	if blames != 0 && err == nil && kinds[a.Kind].needsAll {
		t.config.Launcher.Survived(blames) // every rank has gone on since the launcher heard of a failure
	}
	return t.finish(ctx, err)
}

// Split runs the collective part of splitting a group. It gives the color and the key of each rank in turn.
func (t *Team) Split(ctx context.Context, color, key int) ([]int64, error) {
	all := make([]int64, 2*t.size)
	return all, Run(ctx, t, Args{Kind: Split, Count: 2}, []int64{int64(color), int64(key)}, all)
}

// prepare checks the arguments, and builds their schedule if the cache has none.
func (t *Team) prepare(key cacheKey, a *Args, element reduce.Element) error {
	e := &t.execution
	shape, err := e.check(&t.place, a, &element)
	if err != nil {
		return fmt.Errorf("%v: %w", a.Kind, err)
	}
	if e.schedule == nil {
		e.schedule = t.schedules.add(key, t.place, shape, &e.layouts)
	}
	return nil
}

// finish ends the collective that is under way, and gives its caller's error.
func (t *Team) finish(ctx context.Context, err error) error {
	e := &t.execution
	if err != nil {
		err = t.config.Group.Fail(ctx, e.awaited, err) // first, so that the others hear the cause before they see a message withdrawn
		e.abandon()
	}
	if t.inquirer.armed {
		t.inquirer.disarm()
	}
	e.slots[sendSlot], e.slots[recvSlot] = nil, nil
	if err != nil || len(e.slots[scratchSlot]) > keptScratchBytes {
		e.slots[scratchSlot] = nil
	}
	t.history.end()
	return err
}

// connect starts to connect to a window of ranks, from first on and no further than round to this one.
func (t *Team) connect(first int) {
	for rank, left := first, window; left > 0 && rank != t.rank; rank, left = t.wrap(rank+1), left-1 {
		if t.peers[rank].Load() == nil {
			t.config.Group.Connect(rank)
		}
	}
}

// Release frees the memory of a team whose group has ended. If a collective has yet to see that, it
// drops its own scratch memory when it fails.
func (t *Team) Release() {
	if t.history.reserve() {
		t.execution.operands, t.schedules = operands{}, cache{}
		t.history.end()
	}
}
