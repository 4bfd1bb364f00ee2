package job

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/job/coll"
)

// Group is a set of a job's processes, numbered from 0. Each group has its own tags. Any goroutine
// may send and receive in it, but its collectives must be called one at a time.
type Group struct {
	world   *world
	id      uint64 // the same on all members
	rank    int
	members []int       // their ranks in the world
	rankOf  map[int]int // the other way round
	whole   bool        // it is the job, or what is left of it

	messages, collectives *sennit.Space

	failure  atomic.Pointer[error] // why it cannot be used
	usable   context.Context       // ends after failure is set
	spoil    context.CancelCauseFunc
	team     *coll.Team
	splits   atomic.Uint64
	reported atomic.Bool // the caller has been given failure, or a disagreement

	// Under world.mu:
	agrees, shrinks  uint64
	left             bool
	shrunkFrom       *Group       // while that may have to answer slower ranks
	watched, leavers map[int]bool // by rank in the world
}

func (w *world) newGroup(id uint64, members []int, whole bool) *Group {
	g := &Group{
		world: w, id: id, members: members, whole: whole,
		rank:    slices.Index(members, w.rank),
		rankOf:  make(map[int]int, len(members)),
		watched: map[int]bool{},
		leavers: map[int]bool{},
	}
	g.messages, g.collectives = w.spaces(id)
	for rank, inWorld := range members {
		g.rankOf[inWorld] = rank
	}
	g.usable, g.spoil = context.WithCancelCause(context.Background())
	g.team = g.newTeam(g.collectives)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.groups[id] = g
	if r := w.relayOf(id); r != nil {
		w.onNotice(g, id, r.notice)
	}
	if w.leaving {
		g.end(errLeft)
	}
	return g
}

func (w *world) spaces(id uint64) (messages, collectives *sennit.Space) {
	return w.node.Space(fmt.Sprintf("sennit/job/%x/messages", id)), w.node.Space(fmt.Sprintf("sennit/job/%x/collectives", id))
}

// childID names a group made from g, such that all its members work out the same name.
func (g *Group) childID(how string, number uint64, color int) uint64 {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %s %d %d", g.id, how, number, color))
	return binary.LittleEndian.Uint64(sum[:])
}

// Rank gives this process's number in the group.
func (g *Group) Rank() int { return g.rank }

// Size counts the group's members.
func (g *Group) Size() int { return len(g.members) }

// WorldRank gives the rank that a member had at [Join], or -1 if there is no such member.
func (g *Group) WorldRank(rank int) int {
	if rank < 0 || rank >= len(g.members) {
		return -1
	}
	return g.members[rank]
}

// Node gives the job's node, for its statistics, or to open more spaces. [Group.Leave] closes it.
func (g *Group) Node() *sennit.Node { return g.world.node }

// Space gives the space of [Group.Send] and [Group.Recv]. With [Group.Peer] and [Group.RankOf], it
// offers the rest of package sennit's messaging. Revoking the group does not wake calls made that way.
func (g *Group) Space() *sennit.Space { return g.messages }

// Peer gives the connection to a member, which it makes if there is none yet. It fails if the group
// has no such rank, or if that rank has gone before there was one.
func (g *Group) Peer(ctx context.Context, rank int) (*sennit.Peer, error) {
	if err := g.check(rank); err != nil {
		return nil, err
	}
	p, err := g.world.peer(ctx, g.members[rank])
	return p, g.blame(rank, err)
}

// RankOf gives the rank of a peer in the group, or -1 if it is not a member.
func (g *Group) RankOf(p *sennit.Peer) int {
	if p == nil {
		return -1
	}
	if inWorld, ok := g.world.byID[p.ID()]; ok {
		if rank, ok := g.rankOf[inWorld]; ok {
			return rank
		}
	}
	return -1
}

func (g *Group) check(rank int) error {
	if rank < 0 || rank >= len(g.members) {
		return fmt.Errorf("a group of %d has no rank %d", len(g.members), rank)
	}
	return nil
}

// Err is nil while the group can be used. Then it is a [*RevokedError], or matches
// [sennit.ErrClosed] after Leave.
func (g *Group) Err() error {
	err := g.ended()
	if err != nil {
		g.reported.Store(true)
		g.world.launcher.Affected()
	}
	return err
}

// ended is Err for a result that does not go to the caller.
func (g *Group) ended() error {
	if failure := g.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

// end makes the group unusable, unless it is already. It needs world.mu.
func (g *Group) end(why error) {
	g.failure.CompareAndSwap(nil, &why)
	g.spoil(g.ended())
}

// Leave ends this process's part in a group. The others need not leave at the same time, and what
// it sent them stays receivable.
//
// For the group that [Join] gave, or one shrunk from it, that is the whole job: Leave closes the
// node, as [sennit.Node.Close] does. For a group from [Group.Split], [Group.Dup] or
// [Group.Subgroup], it frees only that group.
//
// A nil error means that everything sent has reached the other processes, apart from those whose
// departure an earlier error, or a revocation, has reported. The error matches [ErrMismatch] if the
// members have disagreed on a collective, or on how many there were, and no call has said so. Of two
// that differ, at least one is told.
func (g *Group) Leave(ctx context.Context) error {
	if g.whole {
		return g.world.leave(ctx)
	}
	return g.leavePart(ctx)
}
