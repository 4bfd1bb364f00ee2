package recovery

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/sennit-go/sennit/internal/job/joberr"
	"github.com/sennit-go/sennit/internal/job/roster"
)

const (
	// mostEarly bounds the agreements, the watchers and the tallies of groups that this rank has yet to make.
	mostEarly = 4096
	// mostDeparted is how many of the groups that it has left a rank remembers, at least.
	mostDeparted = 8192
)

// A registry has the groups that this rank is in, and remembers those that it has left.
//
// A rank that leaves a part of the job keeps its connections, so they do not show that it has gone,
// and telling every member would connect every pair. So it tells only the members that have asked, as
// one that waits for it in an agreement does.
type registry struct {
	w        *World
	byID     map[uint64]*Group
	watchers map[uint64][]*roster.Member // those to tell when this rank leaves a group
	departed departed
}

// departed holds the identities of the latest groups that this rank has left.
type departed struct{ newer, older map[uint64]struct{} }

func (d *departed) add(id uint64) {
	if d.newer == nil || len(d.newer) == mostDeparted {
		d.newer, d.older = map[uint64]struct{}{}, d.newer
	}
	d.newer[id] = struct{}{}
}

func (d *departed) has(id uint64) bool {
	_, newer := d.newer[id]
	_, older := d.older[id]
	return newer || older
}

// hasRoom reports whether a table with so many entries may take one for another group.
func (r *registry) hasRoom(entries int) bool { return entries < mostEarly+len(r.byID) }

func (r *registry) onWatch(from *roster.Member, id uint64) {
	watchers, known := r.watchers[id]
	switch {
	case r.departed.has(id):
		r.w.outbox.post(from, control{Group: id, Left: true})
	case !slices.Contains(watchers, from) && (known || r.hasRoom(len(r.watchers))):
		r.watchers[id] = append(watchers, from)
	}
}

// depart frees all that is kept for a group that this rank has left, apart from its relay.
func (r *registry) depart(id uint64) {
	r.w.agreements.forget(cmp.Or(r.byID[id], &Group{id: id}), 2)
	r.w.agreements.abandon(id)
	r.departed.add(id)
	for _, m := range r.watchers[id] {
		r.w.outbox.post(m, control{Group: id, Left: true})
	}
	r.remove(id)
}

// retire frees all that is kept for a group that has been shrunk or has grown, once every survivor has
// finished that. The program may still hold the group, and use it to agree again.
func (r *registry) retire(g *Group) {
	if slices.ContainsFunc(r.w.agreements.undecided, func(a *agreement) bool { return a.group == g && a.key.purpose != toGrow }) {
		return
	}
	r.w.agreements.forget(g, 0)
	r.w.agreements.abandon(g.id) // a round of growth that some members never came to
	delete(r.w.agreements.byKey, agreementKey{g.id, toGrow, g.growth.round})
	r.w.relays.remove(r.w.relays.revoking(g.id))
	r.w.relays.remove(r.w.relays.find(g.id, isDue))
	clear(g.watched)
	r.remove(g.id)
	r.w.exits.forgetExcluded()
}

func (r *registry) remove(id uint64) {
	delete(r.byID, id)
	delete(r.watchers, id)
	delete(r.w.tallies.byGroup, id)
}

// openGroups lists the groups that this rank is in. It takes the lock.
func (w *World) openGroups() []*Group {
	w.Lock()
	defer w.Unlock()
	return slices.Collect(maps.Values(w.groups.byID))
}

// Leave leaves the group. For the whole job, that closes the node.
func (g *Group) Leave(ctx context.Context) error {
	w := g.World
	if g.whole {
		var failures []error
		for _, each := range w.openGroups() {
			failures = append(failures, each.Team.Settle(ctx), each.flushWindows(ctx))
		}
		w.inbox.drain(ctx)
		failures = append(failures, w.leave.run(ctx))
		for _, each := range w.openGroups() {
			_ = each.Team.CloseRegions(ctx) // as the node has; another rank's last direct access is no failure of this one
		}
		return errors.Join(failures...)
	}
	unfinished := errors.Join(g.Team.Settle(ctx), g.flushWindows(ctx))
	w.inbox.drain(ctx)
	disagreement := w.tallies.compare(ctx, []*Group{g}, toldTallies{})
	if errors.Is(g.Ended(), joberr.ErrRevoked) {
		g.awaitNotices(ctx) // the others hear the cause before they see the spaces close
	}
	err := errors.Join(unfinished, disagreement, g.Team.CloseRegions(ctx), w.unreported(g.Messages.Close(ctx)), w.unreported(g.CollectiveSpace.Close(ctx)))
	g.Team.Release()
	w.Lock()
	defer w.Unlock()
	g.end(joberr.ErrLeft)
	for each := g; each != nil; each = each.madeFrom {
		each.left = true
		each.departures.end()
		w.groups.depart(each.id)
	}
	g.madeFrom = nil
	return err
}

// Discard leaves a group whose Split has failed here, as it may have succeeded on other members.
func (w *World) Discard(id uint64) {
	w.space(id, "messages").Abort()
	w.space(id, "collectives").Abort()
	w.Lock()
	defer w.Unlock()
	w.groups.depart(id)
}
