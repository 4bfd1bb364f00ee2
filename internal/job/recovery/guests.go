package recovery

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/base/ranks"
	"github.com/sennit-go/sennit/internal/boot/directory"
	"github.com/sennit-go/sennit/internal/job/recovery/agree"
	"github.com/sennit-go/sennit/internal/job/roster"
)

// A group can span jobs. Grow cannot make one, as it needs every member of the job, and gives the newcomers ranks
// in it. Here only the group's own members admit each other, as guests (see package roster), and each job keeps its
// ranks, its witnesses and its launcher. What passes between jobs names a group's rank or a node's identity.

// mostStrangerMessages bounds the control messages that are kept for processes that have yet to be admitted.
const mostStrangerMessages = 256

// The first byte of a description.
const (
	byRank  = 'r' // the world ranks follow, as varints
	byTable = 't' // a table of the processes follows
)

// Describe lists some world ranks for [World.Admit] in another process. forGuests says that this may be of another job.
func (w *World) Describe(members *ranks.List, forGuests bool) []byte {
	if forGuests || w.HasGuests(members) {
		return append([]byte{byTable}, w.Pack(members).Bytes()...)
	}
	text := []byte{byRank}
	for _, rank := range members.All() {
		text = binary.AppendUvarint(text, uint64(rank))
	}
	return text
}

// Admit gives the world ranks of the processes in a description, which is not empty. Those of other jobs become guests.
func (w *World) Admit(description []byte) (ranks.List, error) {
	w.Lock()
	defer w.Unlock()
	return w.admit(description)
}

var errDescription = errors.New("a list of processes is malformed")

func (w *World) admit(description []byte) (members ranks.List, _ error) {
	switch {
	case len(description) < 2 || description[0] != byRank && description[0] != byTable:
		return members, errDescription
	case description[0] == byTable:
		return w.admitTable(description[1:])
	}
	var seen ranks.Set
	for rest := description[1:]; len(rest) > 0; {
		rank, length := binary.Uvarint(rest)
		if length <= 0 || rank >= uint64(w.Table().Len()) || seen.Has(int(rank)) {
			return members, errDescription
		}
		seen.Add(int(rank))
		members.Append(int(rank))
		rest = rest[length:]
	}
	return members, nil
}

func (w *World) admitTable(text []byte) (ranks.List, error) {
	table, err := directory.Parse(text)
	if err != nil {
		return ranks.List{}, err
	}
	members, added, err := w.Roster.Admit(table)
	if added.Len() == 0 || w.leave.open.Err() != nil {
		return members, err
	}
	for _, rank := range added.All() {
		if id := w.Everyone().ID(rank); w.news.lostElsewhere[id] {
			w.news.applyLoss(w.Member(rank))
		} else if w.Node.Peer(id) != nil { // its events went by while it was a stranger
			w.news.watch(w.Member(rank))
		}
	}
	w.Background.Go(func() { w.inbox.drain(w.Running) }) // for what they have sent already
	return members, nil
}

// Form makes a group of world ranks, which include this one, with no communication. Each member forms it with the
// same identity, which no other group of its own has had.
func (w *World) Form(id uint64, members ranks.List) *Group {
	w.Lock()
	defer w.Unlock()
	return w.newGroup(id, members, false, w.newLine(id))
}

// ID gives the group's identity, which is the same on all members.
func (g *Group) ID() uint64 { return g.id }

// Spans reports whether the group has processes of several jobs.
func (g *Group) Spans() bool { return g.spans }

// Package job sets these, so that a binding can have a group's state beside its *job.Group.
var (
	Public  func(*Group) any
	StateOf func(any) *Group
)

// address adds to a message of the group what a member needs to pass it on, even if it does not have the group.
func (g *Group) address(c control) control {
	if c.Group = g.id; g.spans {
		c.Party = g.World.Describe(&g.Ranks, true)
	} else if g.id != 0 { // every rank has that group from its start
		c.Among = g.Ranks.Set()
	}
	return c
}

// relay spreads a message that [Group.address] has made. g is nil if this rank does not have the group.
func (w *World) relay(g *Group, c control, from *roster.Member) {
	switch {
	case g != nil && g.spans:
		w.relays.startInOrder(g.Ranks, c, from)
	case g != nil:
		w.relays.start(g.Ranks.Set(), c, from)
	case c.Party == nil:
		w.relays.start(c.Among, c, from)
	case len(c.Party) > 0 && c.Party[0] == byTable:
		if members, err := w.admit(c.Party); err == nil {
			w.relays.startInOrder(members, c, from)
		}
	}
}

// crossesJobs reports whether a guest may send the message. The others have world ranks in them.
func (c control) crossesJobs() bool {
	return c.Among == nil && c.Ask == nil && c.Exits == nil && c.Due == nil && c.Door == nil && c.Lost == nil
}

// isIndependent reports whether a member is a guest that shares no group with this rank any more. It may die before it has
// acknowledged what it has received, and that is no failure of this rank's.
func (w *World) isIndependent(m *roster.Member) bool {
	for _, g := range w.groups.byID {
		if g.Ranks.Index(m.Rank) >= 0 {
			return false
		}
	}
	return w.IsGuest(m.Rank)
}

// connectedJobs lists the jobs in this rank's groups that span several.
func (w *World) connectedJobs() []uint64 {
	jobs := map[uint64]bool{}
	for _, g := range w.groups.byID {
		for i := 0; g.spans && i < g.Size(); i++ {
			jobs[w.jobOf(g.Ranks.At(i))] = true
		}
	}
	return slices.Sorted(maps.Keys(jobs))
}

// tellGuests posts a message to the guests that this rank shares a group with: to those that are connected, and
// in each group to one that is not known to be lost. Each passes it on in its own job. A loss also goes to the
// lookouts, as only the process that is lost may have shared a group with their jobs.
func (w *World) tellGuests(c control) {
	told := memberSet{}
	for _, g := range w.groups.byID {
		if !g.spans {
			continue
		}
		first := true
		for _, rank := range g.Ranks.All() {
			if !w.IsGuest(rank) || w.news.lost[rank] != nil || c.Abort != nil && !slices.Contains(c.Jobs, w.jobOf(rank)) {
				continue
			} else if m := w.Kept(rank); first || m != nil && m.Known() != nil {
				if m = w.Member(rank); m.Departure() == nil {
					told[m], first = true, false
				}
			}
		}
	}
	for rank := range w.news.lookouts.dialled.All() {
		if m := w.Member(rank); c.Abort == nil && m.Adopt() && m.Departure() == nil {
			told[m] = true
		}
	}
	for m := range told {
		w.outbox.post(m, c)
	}
}

// onLostElsewhere takes the news that a process of another job is lost, and passes it on. That may be admitted later.
func (n *news) onLostElsewhere(id sennit.ID) {
	w, m := n.w, n.w.Find(id)
	if n.lostElsewhere[id] || len(n.lostElsewhere) >= directory.MostRanks || m != nil && !w.IsGuest(m.Rank) {
		return
	}
	n.lostElsewhere[id] = true
	if m != nil {
		n.applyLoss(m)
	}
	n.spread(control{LostNode: &id})
}

// applyLoss ends the dials to a guest that is lost, as no witness of this job could, and tells the subscriber.
func (n *news) applyLoss(m *roster.Member) {
	n.w.exits.learn(m, agree.Indirect, false, "another process has lost it")
	n.noteLoss(m.Rank, fmt.Errorf("%w, says another process", sennit.ErrPeerLost))
}
