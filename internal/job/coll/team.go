package coll

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/base/device"
	"github.com/sennit-go/sennit/internal/base/ranks"
	"github.com/sennit-go/sennit/internal/boot/supervised"
	"github.com/sennit-go/sennit/internal/job/reduce"
	"github.com/sennit-go/sennit/internal/job/segment"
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
	Group    Group
	Rank     int
	Size     int
	Host     func(rank int) int       // a number that stands for a rank's host; the team keeps this, and calls it with no lock
	Process  func(rank int) (pid int) // of a rank on this host
	Node     *sennit.Node
	Space    *sennit.Space      // used for nothing but the collectives
	Usable   context.Context    // ends when the group does, with the reason as its cause
	Launcher *supervised.Client // nil unless the group is the whole job
}

// A Team is one rank's state for the collectives of one group. It runs one at a time.
type Team struct {
	// AtPoint, if set, is called at each point of a round of the segment. Tests stop or kill a rank there.
	AtPoint func(Point)

	place
	host    place // among the ranks that would share its segment
	oneHost bool  // all the ranks are on it
	config  Config
	node    *node.Node
	space   *node.Space
	waiting node.WaitOptions
	peers   ranks.Sparse[node.Peer] // those that a collective has used

	history    history
	direct     Direct
	inquirer   inquirer
	backlog    backlog
	windows    windows
	released   atomic.Bool
	departures atomic.Pointer[departure]

	// These belong to the goroutine that has made history busy.
	schedules   cache
	execution   execution
	attachAfter uint64 // the number of collectives after which the host's ranks try for a segment
	segment     *segment.Segment
	spinner     node.Spinner
	planned     []int // the ranks that the plans name
	wantsRoutes bool
	mayVote     bool // it has a segment, and a rank of its host may have a device
	device      *onDevice
}

// Package job sets these, for the bindings. They give what a *job.Group and a *job.Op have inside.
var (
	TeamOf func(group any) *Team
	OpOf   func(op any) reduce.Op
)

// keptScratchBytes bounds the scratch memory that a team keeps from one collective to the next.
const keptScratchBytes = 8 << 20

var errConcurrent = errors.New("two collectives were called on one group at once")

// NewTeam gives a team that has run no collective.
func NewTeam(c Config) *Team {
	hosts := surveyHosts(c.Size, c.Host)
	t := &Team{place: hosts.place(c.Rank), config: c, node: (*node.Node)(c.Node), space: (*node.Space)(c.Space)}
	t.host, t.peers = t.place, ranks.MakeSparse[node.Peer](t.size)
	if t.hosts != nil {
		t.host = t.onHost()
	}
	t.oneHost, t.attachAfter = len(hosts.hosts) == 1, never
	if t.host.size > 1 && t.host.size <= segment.MostRanks && (t.oneHost || t.hosts != nil) {
		t.attachAfter, t.warmingUp = WarmUp, t.oneHost
	}
	t.waiting = node.WaitOptions{Abort: c.Usable, BeforeSleep: t.inquireLater}
	t.execution.team, t.execution.slots = t, make([][]byte, firstPost)
	t.spinner.Node = t.node
	t.history.init()
	t.space.LeaveUnfenced()      // a collective waits for the device once, for the work that came before it
	t.space.SendOnlyWhenPulled() // partners often start together, and would send their data twice
	return t
}

// Run runs a collective, after any that have been started. One that works in place has its data in recv. Any
// failure revokes the group. It takes the Args by value, as a pointer would escape to the heap where the caller
// is inlined into another package.
func Run[T reduce.Number](ctx context.Context, t *Team, a Args, send, recv []T) error {
	if t.backlog.last.Load() != nil && !a.started {
		if err := t.awaitStarted(ctx); err != nil {
			return err
		}
	}
	signature := a.sign(reduce.KindOf[T](), t.size)
	tag, idle := t.history.begin(signature)
	awaited := -1 // the rank that direct code was waiting for, if that has begun the collective
	if !idle {
		if tag, awaited = t.takeOver(signature); awaited < 0 {
			t.backlog.told.Store(true)
			return t.config.Group.Fail(ctx, -1, errConcurrent)
		}
	}
	e, key := &t.execution, cacheKey{signature, a.Count}
	if a.Apart {
		key.count = ^key.count
	}
	e.tag, e.awaited, e.sparse = tag, -1, false
	e.op, e.slots[sendSlot], e.slots[recvSlot] = a.Op, reduce.Bytes(send), reduce.Bytes(recv)
	if a.Send != nil || a.Recv != nil {
		e.packed = &packedSlots{sendSlot: {of: a.Send}, recvSlot: {of: a.Recv}}
	}
	blames, s, err := t.config.Launcher.Blames(), t.schedules.find(key), ctx.Err()
	if t.config.Usable.Err() != nil {
		err = context.Cause(t.config.Usable)
	}
	hasDevice := !device.Unused() && e.hasDeviceMemory()
	if err == nil && hasDevice {
		err = t.runOnDevice(ctx, key, &a, reduce.ElementOf[T]())
	} else if err == nil && (s == nil || t.history.count() > t.attachAfter || !e.fits(s)) {
		s, err = t.prepare(ctx, key, &a, reduce.ElementOf[T]())
	}
	if err == nil && !hasDevice {
		if e.reserveScratch(s); a.Op.Code == reduce.Avg {
			err = e.average(ctx, s)
		} else if awaited >= 0 {
			err = e.resume(ctx, s, awaited)
		} else {
			err = e.run(ctx, s)
		}
	}
	if blames != 0 && err == nil && kinds[a.Kind].needsAll {
		t.config.Launcher.Survived(blames) // every rank has gone on since the launcher heard of a failure
	}
	if err != nil || t.inquirer.armed || e.packed != nil || hasDevice || len(e.slots[scratchSlot]) > keptScratchBytes {
		err = t.cleanUp(ctx, err, a.started)
	}
	e.slots[sendSlot], e.slots[recvSlot] = nil, nil
	if t.history.end(); t.released.Load() {
		t.Release()
	}
	return err
}

// ended gives why a collective cannot go on, or nil.
func (t *Team) ended(ctx context.Context) error {
	if t.config.Usable.Err() != nil {
		return context.Cause(t.config.Usable)
	}
	return ctx.Err()
}

// Usable gives a context that ends when the group does, with the reason as its cause.
func (t *Team) Usable() context.Context { return t.config.Usable }

// Fail revokes the group over an error in a collective that has steps outside the team, and gives the
// error for its caller. rank is the one whose transfer failed, or -1.
func (t *Team) Fail(ctx context.Context, rank int, err error) error {
	return t.config.Group.Fail(ctx, rank, err)
}

// prepare checks the arguments, makes the segment if it is due, and gives the schedule.
func (t *Team) prepare(ctx context.Context, key cacheKey, a *Args, element reduce.Element) (*schedule, error) {
	e := &t.execution
	lengths := [...]int{e.length(sendSlot), e.length(recvSlot)}
	shape, err := e.check(&t.place, a, &element)
	if err != nil {
		return nil, fmt.Errorf("%v: %w", a.Kind, err)
	}
	if t.wantsSegment(a, element.Size) {
		if err := t.attach(ctx); err != nil {
			return nil, err
		}
	}
	if a.Op.Code == reduce.Avg && element.Kind == reduce.KindFloat16 {
		e.widenShape(&shape)
	}
	schedules, at, votes := &t.schedules, t.place, t.mayVote && t.votes(&shape)
	if votes {
		if onDevices, err := t.vote(ctx); err != nil {
			return nil, err
		} else if onDevices {
			schedules, at.postBytes, at.cellBytes, shape.onDevices = &t.deviceState().schedules, 0, 0, t.oneHost
		}
	}
	s := schedules.find(key)
	if s == nil {
		s = schedules.add(key, at, shape, &e.layouts)
		t.dialPartners(s)
	}
	s.checked, s.recheck = lengths, s.recheck || votes
	return s, nil
}

// cleanUp comes at the end of a collective that has failed, slept, packed or needed much memory. It gives the caller's error.
func (t *Team) cleanUp(ctx context.Context, err error, started bool) error {
	e := &t.execution
	if err != nil {
		err = t.config.Group.Fail(ctx, e.awaited, err) // first, so that the others hear the cause before they see a message withdrawn
		e.abandon()
		t.backlog.told.CompareAndSwap(false, !started)
	}
	if t.inquirer.armed {
		t.inquirer.disarm()
	}
	if err != nil || len(e.slots[scratchSlot]) > keptScratchBytes {
		e.slots[scratchSlot], e.spare = nil, nil
	}
	if t.device != nil {
		t.device.trim()
	}
	e.packed = nil
	return err
}

// becomeIdle ends a collective, or another use of the fields that history guards. Run has its own copy, to save a call.
func (t *Team) becomeIdle() {
	t.execution.slots[sendSlot], t.execution.slots[recvSlot] = nil, nil
	if t.history.end(); t.released.Load() {
		t.Release()
	}
}

// Release frees the memory of a team whose group has ended. If a collective has yet to see that, it
// does so when it ends.
func (t *Team) Release() {
	t.Halt()
	t.released.Store(true)
	t.backlog.told.Store(true)
	if !t.history.reserve() {
		return
	}
	if t.segment != nil {
		t.segment.Close()
	}
	if t.device != nil {
		t.device.dropScratch()
	}
	t.segment, t.postBytes, t.attachAfter, t.schedules, t.mayVote, t.device = nil, 0, never, cache{}, false, nil
	t.execution.operands, t.execution.spare = operands{slots: make([][]byte, firstPost)}, nil
	t.history.end()
}
