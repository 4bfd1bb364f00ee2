package job

import (
	"context"
	"errors"
	"slices"
	"strings"
	"unicode"

	"github.com/sennit-go/sennit"
)

// mostEarly bounds the revocations kept for groups that this rank has yet to make.
const mostEarly = 4096

// A notice says that a group is revoked. Each member passes it on once: to those it is connected
// to, to those 1, 2, 4... places after it, and to the next living one, whom it watches. So it gets
// round however many die.
type notice struct {
	Rank  int    `json:"rank"`
	Class string `json:"class,omitempty"`
	Text  string `json:"text"`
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
	h := &hearsay{text: strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return '?'
		}
		return r
	}, n.Text[:min(len(n.Text), mostTextBytes)])}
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
	w := g.world
	for rank, inWorld := range g.members {
		var err error
		if p := w.known(inWorld); p != nil {
			err = p.Err()
		} else {
			err = w.failedDial(inWorld)
		}
		if errors.Is(err, sennit.ErrPeerLost) {
			return &RankError{Rank: rank, Cause: err}
		} else if found == nil && departure(err) {
			found = &RankError{Rank: rank, Cause: err}
		}
	}
	return found
}

func (w *world) failedDial(rank int) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if d := w.members[rank].dial; d != nil {
		select {
		case <-d.done:
			return d.err
		default:
		}
	}
	return nil
}

func (g *Group) revoke(cause error) {
	g.world.mu.Lock()
	defer g.world.mu.Unlock()
	g.revokeLocked(cause)
}

func (g *Group) revokeLocked(cause error) {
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
	} else if _, known := w.early[id]; !known {
		if len(w.early) >= mostEarly {
			clear(w.early) // they are for groups that this rank has left, all but perhaps the last few
		}
		w.early[id] = n
	}
}

// spread needs world.mu.
func (g *Group) spread(n notice, cause error) {
	w := g.world
	if !g.end(&RevokedError{Rank: n.Rank, Cause: cause}) {
		return
	}
	g.notice = &n
	w.warned.Store(true)
	for distance := 2; distance < g.Size(); distance++ {
		to := g.members[(g.rank+distance)%g.Size()]
		if distance&(distance-1) == 0 || w.known(to) != nil {
			w.post(to, control{Group: g.id, Revoke: g.notice})
		}
	}
	w.revokedGroups = append(w.revokedGroups, g)
	g.passOn()
}

// passOn gives the notice to the next member round the ring that is not known to have gone.
func (g *Group) passOn() {
	w := g.world
	successor := func() int { return g.members[(g.rank+g.next)%g.Size()] }
	for g.next == 0 || g.next < g.Size() && w.members[successor()].gone != nil {
		if g.next++; g.next < g.Size() {
			w.post(successor(), control{Group: g.id, Revoke: g.notice})
			w.watch(successor())
		}
	}
}

// handOn finds a living member to take each notice further, since a rank that has left can no
// longer watch its successor.
func (w *world) handOn(ctx context.Context) {
	w.mu.Lock()
	groups := slices.Clone(w.revokedGroups)
	w.mu.Unlock()
	for _, g := range groups {
		for distance := 1; distance < g.Size() && ctx.Err() == nil && !g.handTo(ctx, distance); {
			distance++
		}
	}
}

// handTo reports whether the member so many places on has lived to get the notice.
func (g *Group) handTo(ctx context.Context, distance int) bool {
	w := g.world
	member := func(distance int) int { return g.members[(g.rank+distance)%g.Size()] }
	w.mu.Lock()
	w.post(member(distance), control{Group: g.id, Revoke: g.notice})
	if distance&(distance-1) == 0 { // a long run of ranks that have gone is not dialled one by one
		for ahead := distance; ahead < min(2*distance, g.Size()); ahead++ {
			w.startDial(&w.members[member(ahead)])
		}
	}
	w.mu.Unlock()
	p, err := w.peer(ctx, member(distance))
	if err == nil {
		_, err = p.Ping(ctx)
	}
	return err == nil
}
