package job

import (
	"context"
	"errors"
	"maps"
	"slices"
)

// A rank that leaves a group from Split keeps its connections, so they do not show that it has gone.
// Telling every member would connect every pair. It tells only those that have asked, as one that
// waits for it in an agreement does, and remembers the group's identity for those that ask later.

// leavePart leaves a group that is not the whole job.
func (g *Group) leavePart(ctx context.Context) error {
	w := g.world
	w.drain(ctx)
	if errors.Is(g.Err(), ErrRevoked) {
		g.awaitOutboxes(ctx) // the others hear the cause before they see the spaces close
	}
	err := errors.Join(w.unexpected(g.messages.Close(ctx)), w.unexpected(g.collectives.Close(ctx)))
	w.mu.Lock()
	defer w.mu.Unlock()
	g.end(errLeft)
	w.depart(g.id)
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
	for _, each := range emptied {
		select {
		case <-each:
		case <-ctx.Done():
		}
	}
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
	w.departed[id] = true
	delete(w.groups, id)
	maps.DeleteFunc(w.agreements, func(key agreementKey, _ *agreement) bool { return key.group == id })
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
	case w.departed[id]:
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
