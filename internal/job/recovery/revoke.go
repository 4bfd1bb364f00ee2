package recovery

import (
	"cmp"
	"errors"
	"slices"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/base/safe"
	"github.com/sennit-go/sennit/internal/job/joberr"
	"github.com/sennit-go/sennit/internal/job/roster"
)

// A notice says that a group is revoked.
type notice struct {
	Rank  int    `json:"rank"`
	Class string `json:"class,omitempty"`
	Text  string `json:"text"`
	// Members lets a rank that has left the group, or has yet to make it, pass the notice on. Group 0 needs none.
	Members []int `json:"members,omitempty"`
}

const mostTextBytes = 1000

// classes has the errors that a cause still matches on another rank. The first that fits is sent.
var classes = []struct {
	name string
	err  error
}{{"lost", sennit.ErrPeerLost}, {"mismatch", joberr.ErrMismatch}, {"closed", sennit.ErrPeerClosed}}

// A remoteError is another rank's error.
type remoteError struct {
	text  string
	class error
}

func (e *remoteError) Error() string { return e.text }
func (e *remoteError) Unwrap() error { return e.class }

func (n notice) cause() error {
	e := &remoteError{text: safe.Clip(n.Text, mostTextBytes)}
	for _, class := range classes {
		if class.name == n.Class {
			e.class = class.err
		}
	}
	return e
}

// Revoke revokes the group. The cause is a member's departure, if this rank has seen one.
func (g *Group) Revoke() {
	g.World.Lock()
	defer g.World.Unlock()
	g.revoke(cmp.Or(g.knownDeparture(), errors.New("it called Revoke")))
}

// knownDeparture gives the loss of a member, or else the leaving of one, or else nil.
func (g *Group) knownDeparture() (found error) {
	for rank, m := range g.Members {
		if err := m.Departure(); errors.Is(err, sennit.ErrPeerLost) {
			return &joberr.RankError{Rank: rank, Cause: err}
		} else if found == nil && err != nil {
			found = &joberr.RankError{Rank: rank, Cause: err}
		}
	}
	return found
}

func (g *Group) revoke(cause error) {
	if blamed, ok := errors.AsType[*joberr.RankError](cause); ok && g.Ended() == nil && g.has(blamed.Rank) {
		g.World.Launcher.Blame(g.Members[blamed.Rank].Rank)
	}
	text := cause.Error()
	n := notice{Rank: g.Rank, Text: text[:min(len(text), mostTextBytes)]}
	for _, class := range slices.Backward(classes) {
		if errors.Is(cause, class.err) {
			n.Class = class.name
		}
	}
	g.spread(n, cause)
}

func (w *World) onNotice(id uint64, n notice) {
	if g := w.groups.byID[id]; g != nil {
		g.spread(n, n.cause())
		return
	}
	if w.relays.revoking(id) == nil && len(n.Members) <= len(w.Members()) && slices.Contains(n.Members, w.Self.Rank) &&
		w.hasRank(slices.Min(n.Members)) && w.hasRank(slices.Max(n.Members)) {
		w.relays.start(pick(w.Members(), n.Members), control{Group: id, Revoke: &n})
	}
}

// spread ends the group over a notice, and passes that on.
func (g *Group) spread(n notice, cause error) {
	w := g.World
	if g.Ended() != nil {
		return
	}
	if g.has(n.Rank) {
		w.Launcher.Blame(g.Members[n.Rank].Rank)
	}
	n.Members = nil
	if g.id != 0 {
		n.Members = g.worldRanks()
	}
	w.reports.revoked = true
	if w.relays.revoking(g.id) == nil { // the notice goes first, as the calls that end then withdraw their messages
		w.relays.start(g.Members, control{Group: g.id, Revoke: &n})
	}
	g.end(&joberr.RevokedError{Rank: n.Rank, Cause: cause})
}

func pick(members []*roster.Member, ranks []int) []*roster.Member {
	picked := make([]*roster.Member, len(ranks))
	for i, rank := range ranks {
		picked[i] = members[rank]
	}
	return picked
}
