package recovery

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/job/coll"
	"github.com/sennit-go/sennit/internal/job/joberr"
	"github.com/sennit-go/sennit/internal/job/roster"
)

// A Group is a set of members that can be revoked, shrunk and left. Its exported fields never change.
type Group struct {
	World   *World
	Rank    int
	Members []*roster.Member
	Usable  context.Context // ends when the group is revoked or left, with that error as its cause
	Team    *coll.Team

	Messages, CollectiveSpace *sennit.Space

	id       uint64 // the same on all members
	whole    bool   // it is the job, or what is left of it
	rankOf   map[*roster.Member]int
	end      context.CancelCauseFunc // ends Usable; it needs the lock
	reported atomic.Bool             // the program has been told of the group's end, or of a disagreement

	agrees, shrinks  uint64 // how many have finished
	left             bool
	noticesDue       time.Time // until when a collective that fails waits for the revocation to go out
	shrunkFrom       *Group    // kept while that may have to answer slower ranks
	watched, leavers memberSet // those that have been asked to say when they leave the group, and those that have said so
}

// Child makes a group of some of g's ranks, with an identity from [Group.ChildID].
func (g *Group) Child(id uint64, ranks []int) *Group {
	g.World.Lock()
	defer g.World.Unlock()
	return g.World.newGroup(id, pick(g.Members, ranks), false)
}

// ChildID gives the identity of a group that is made from g, which all its members work out alike.
func (g *Group) ChildID(how string, number uint64, color int) uint64 {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %s %d %d", g.id, how, number, color))
	return binary.LittleEndian.Uint64(sum[:])
}

// newGroup makes a group that takes control messages, starting with a revocation that has come early.
func (w *World) newGroup(id uint64, members []*roster.Member, whole bool) *Group {
	g := &Group{
		World: w, Rank: slices.Index(members, w.Self), Members: members, whole: whole,
		id: id, rankOf: make(map[*roster.Member]int, len(members)), watched: memberSet{}, leavers: memberSet{},
	}
	g.Messages, g.CollectiveSpace = w.spaces(id)
	g.Usable, g.end = context.WithCancelCause(context.Background())
	for rank, m := range members {
		g.rankOf[m] = rank
	}
	config := coll.Config{
		Group: g, Rank: g.Rank, Size: len(members), Host: func(rank int) int { return members[rank].Host },
		Node: w.Node, Space: g.CollectiveSpace, Usable: g.Usable,
		Process: func(rank int) int { return members[rank].Process.PID },
	}
	if whole {
		config.Launcher = w.Launcher
	}
	g.Team = coll.NewTeam(config)
	w.groups.byID[id] = g
	if r := w.relays.revoking(id); r != nil {
		w.onNotice(id, *r.message.Revoke)
	}
	if w.leave.stage >= quiet {
		g.end(joberr.ErrLeft)
	}
	return g
}

func (w *World) spaces(id uint64) (messages, collectives *sennit.Space) {
	return w.Node.Space(fmt.Sprintf("sennit/job/%x/messages", id)), w.Node.Space(fmt.Sprintf("sennit/job/%x/collectives", id))
}

// Used reports whether this rank has had a group with this identity.
func (w *World) Used(id uint64) bool {
	w.Lock()
	defer w.Unlock()
	if w.groups.byID[id] != nil || w.groups.departed.has(id) {
		return true
	}
	// The node remembers the spaces that it has closed for a time of its own.
	_, collectives := w.spaces(id)
	_, _, err := collectives.TryPeek(anything)
	return errors.Is(err, sennit.ErrClosed) && !joberr.IsDeparture(err) && w.leave.stage < quiet
}

// Ended gives why the group can no longer be used, or nil. Use Err for a result that goes to the program.
func (g *Group) Ended() error {
	if g.Usable.Err() == nil {
		return nil
	}
	return context.Cause(g.Usable)
}

func (g *Group) has(rank int) bool { return rank >= 0 && rank < len(g.Members) }

// Check fails if the group has no such rank.
func (g *Group) Check(rank int) error {
	if !g.has(rank) {
		return fmt.Errorf("a group of %d has no rank %d", len(g.Members), rank)
	}
	return nil
}

// RankOf gives the rank of a peer in the group, or -1.
func (g *Group) RankOf(p *sennit.Peer) int {
	if p != nil {
		if rank, isMember := g.rankOf[g.World.Find(p.ID())]; isMember {
			return rank
		}
	}
	return -1
}

// hosts gives the number of each member's host.
func (g *Group) hosts() []int {
	hosts := make([]int, len(g.Members))
	for rank, m := range g.Members {
		hosts[rank] = m.Host
	}
	return hosts
}

func (g *Group) worldRanks() []int {
	ranks := make([]int, len(g.Members))
	for i, m := range g.Members {
		ranks[i] = m.Rank
	}
	return ranks
}

// Peer gives the connection to a rank, which it makes if need be. It stops waiting if the group ends.
func (g *Group) Peer(ctx context.Context, rank int) (*sennit.Peer, error) {
	if p := g.Members[rank].Peer(); p != nil {
		return p, nil
	}
	either, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(g.Usable, cancel)()
	p, err := g.Members[rank].Connect(either)
	if err != nil && err == either.Err() {
		err = cmp.Or(g.Ended(), ctx.Err())
	}
	return p, err
}

// Connect starts to make the connection to a rank, if there is none.
func (g *Group) Connect(rank int) {
	g.World.Lock()
	defer g.World.Unlock()
	g.Members[rank].StartDial()
}
