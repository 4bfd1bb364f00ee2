package job

import (
	"context"
	"errors"
	"slices"
)

// A rank that leaves a group from Split keeps its connections, so they do not show that it has gone.
// Telling every member would connect every pair. It tells only those that have asked, as one that
// waits for it in an agreement does, and remembers the group's identity for those that ask later.

// mostDeparted is how many of the groups that it has left a rank remembers, at least.
const mostDeparted = 8192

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

// leavePart leaves a group that is not the whole job.
func (g *Group) leavePart(ctx context.Context) error {
	w := g.world
	w.drain(ctx)
	disagreement := w.compare(ctx, []*Group{g}, map[tallied]*bool{})
	if errors.Is(g.ended(), ErrRevoked) {
		g.awaitOutboxes(ctx) // the others hear the cause before they see the spaces close
	}
	err := errors.Join(disagreement, w.unexpected(g.messages.Close(ctx)), w.unexpected(g.collectives.Close(ctx)))
	g.team.Release()
	w.mu.Lock()
	defer w.mu.Unlock()
	g.end(errLeft)
	for each := g; each != nil; each = each.shrunkFrom {
		each.left = true
		w.depart(each.id)
	}
	g.shrunkFrom = nil
	return err
}

// awaitOutboxes waits until the control messages for the members that are connected have gone out.
func (g *Group) awaitOutboxes(ctx context.Context) {
	w := g.world
	var emptied []chan struct{}
	w.mu.Lock()
	for _, rank := range g.members {
		if m := &w.members[rank]; len(m.outbox) > 0 && w.known(rank) != nil {
			emptied = append(emptied, m.emptied)
		}
	}
	w.mu.Unlock()
	awaitAll(ctx, emptied)
}

// forgo leaves a group whose Split has failed here, as it may have succeeded on other members.
func (w *world) forgo(id uint64) {
	messages, collectives := w.spaces(id)
	messages.Abort()
	collectives.Abort()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.depart(id)
}

// depart frees all that is kept for a group, but for its relay. It needs w.mu.
func (w *world) depart(id uint64) {
	var agrees, shrinks uint64
	if g := w.groups[id]; g != nil {
		agrees, shrinks = g.agrees, g.shrinks
	}
	w.forgetAgreements(id, agrees+2, shrinks+2)
	w.departed.add(id)
	delete(w.groups, id)
	delete(w.tallies, id)
	w.undecided = slices.DeleteFunc(w.undecided, func(a *agreement) bool {
		if a.key.group == id {
			close(a.done)
		}
		return a.key.group == id
	})
	for _, rank := range w.watchers[id] {
		w.post(rank, control{Group: id, Left: true})
	}
	delete(w.watchers, id)
}

// retire frees all that is kept for a group that has been shrunk, once every survivor has finished
// that. The caller may still hold the group, and use it to agree again. It needs w.mu.
func (w *world) retire(g *Group) {
	if slices.ContainsFunc(w.undecided, func(a *agreement) bool { return a.group == g }) {
		return
	}
	w.forgetAgreements(g.id, g.agrees, g.shrinks)
	w.dropRelay(g.id)
	clear(g.watched)
	delete(w.groups, g.id)
	delete(w.watchers, g.id)
	delete(w.tallies, g.id)
}

// forgetAgreements drops a group's latest agreements below these numbers. It needs w.mu.
func (w *world) forgetAgreements(id, agrees, shrinks uint64) {
	for back := uint64(1); back <= 4; back++ {
		delete(w.agreements, agreementKey{id, false, agrees - back})
		delete(w.agreements, agreementKey{id, true, shrinks - back})
	}
}

// watch is world.watch, and has onLeft called if that rank leaves only this group. It needs world.mu.
func (g *Group) watch(inWorld int) {
	if g.world.watch(inWorld); !g.whole && !g.watched[inWorld] {
		g.watched[inWorld] = true
		g.world.post(inWorld, control{Group: g.id, Watch: true})
	}
}

func (w *world) onWatch(from int, id uint64) {
	watchers, known := w.watchers[id]
	switch {
	case w.departed.has(id):
		w.post(from, control{Group: id, Left: true})
	case !slices.Contains(watchers, from) && (known || len(w.watchers) < mostEarly+len(w.groups)):
		w.watchers[id] = append(watchers, from)
	}
}

func (g *Group) onLeft(from int) {
	rank, isMember := g.rankOf[from]
	if !isMember {
		return
	}
	g.leavers[from] = true
	for _, a := range slices.Clone(g.world.undecided) {
		if a.group == g {
			a.member.Left(rank)
			a.check()
		}
	}
}
