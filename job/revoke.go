package job

import (
	"errors"
	"slices"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/base/safe"
)

// A notice says that a group is revoked.
type notice struct {
	Rank  int    `json:"rank"`
	Class string `json:"class,omitempty"`
	Text  string `json:"text"`
	// Members is for a rank that has left the group, or has yet to make it. Group 0 needs none.
	Members []int `json:"members,omitempty"`
}

var classes = []struct {
	name string
	err  error
}{{"lost", sennit.ErrPeerLost}, {"mismatch", ErrMismatch}, {"closed", sennit.ErrPeerClosed}}

// hearsay is another rank's error.
type hearsay struct {
	text  string
	class error
}

func (h *hearsay) Error() string { return h.text }
func (h *hearsay) Unwrap() error { return h.class }

const mostTextBytes = 1000

func (n notice) cause() error {
	h := &hearsay{text: safe.Clip(n.Text, mostTextBytes)}
	for _, class := range classes {
		if class.name == n.Class {
			h.class = class.err
		}
	}
	return h
}

// Revoke makes the group unusable on every member: each call that waits in it, and each later one,
// fails with a [*RevokedError]. [Group.Agree], [Group.Shrink] and [Group.Leave] still work. Revoke
// does not wait for the others to hear of it.
func (g *Group) Revoke() {
	cause := g.knownDeparture()
	if cause == nil {
		cause = errors.New("it called Revoke")
	}
	g.revoke(cause)
}

// knownDeparture gives the loss of a member, or else the leaving of one, if this rank has seen any.
func (g *Group) knownDeparture() (found error) {
	for rank, inWorld := range g.members {
		if err := g.world.departureOf(inWorld); errors.Is(err, sennit.ErrPeerLost) {
			return &RankError{Rank: rank, Cause: err}
		} else if found == nil && err != nil {
			found = &RankError{Rank: rank, Cause: err}
		}
	}
	return found
}

// departureOf gives how a rank of the world has gone, if this one has seen that.
func (w *world) departureOf(rank int) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.adopt(&w.members[rank]) {
		return w.members[rank].peer.Load().Err()
	}
	return w.members[rank].neverMet
}

func (g *Group) revoke(cause error) {
	g.world.mu.Lock()
	defer g.world.mu.Unlock()
	g.revokeLocked(cause)
}

func (g *Group) revokeLocked(cause error) {
	if blamed, ok := errors.AsType[*RankError](cause); ok && g.ended() == nil && g.check(blamed.Rank) == nil {
		g.world.launcher.Blame(g.members[blamed.Rank])
	}
	text := cause.Error()
	n := notice{Rank: g.rank, Text: text[:min(len(text), mostTextBytes)]}
	for _, class := range slices.Backward(classes) {
		if errors.Is(cause, class.err) {
			n.Class = class.name
		}
	}
	g.spread(n, cause)
}

func (w *world) onNotice(g *Group, id uint64, n notice) {
	if g != nil {
		g.spread(n, n.cause())
	} else if len(n.Members) <= len(w.members) && slices.Contains(n.Members, w.rank) &&
		slices.Min(n.Members) >= 0 && slices.Max(n.Members) < len(w.members) {
		w.startRelay(id, n.Members, n)
	}
}

// spread needs world.mu.
func (g *Group) spread(n notice, cause error) {
	if g.ended() != nil {
		return
	}
	if g.check(n.Rank) == nil {
		g.world.launcher.Blame(g.members[n.Rank])
	}
	if n.Members = nil; g.id != 0 {
		n.Members = g.members
	}
	g.world.warned.Store(true)
	g.world.startRelay(g.id, g.members, n) // before the calls that it ends withdraw their messages
	g.end(&RevokedError{Rank: n.Rank, Cause: cause})
}
