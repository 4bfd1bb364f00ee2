package coll

import "context"

// A guard is a caller's context that also ends with the group. Package sennit asks for Done just
// before it sleeps, so a collective that does not sleep allocates nothing.
type guard struct {
	context.Context
	team    *Team
	done    <-chan struct{}
	release func()
}

func (t *Team) waiting(ctx context.Context) context.Context {
	t.guard.Context, t.guard.team = ctx, t
	return &t.guard
}

func (g *guard) Err() error {
	if g.team.usable.Err() != nil {
		return context.Cause(g.team.usable)
	}
	return g.Context.Err()
}

func (g *guard) Done() <-chan struct{} {
	g.team.inquireLater()
	if g.done != nil {
		return g.done
	}
	if g.done = g.team.usable.Done(); g.Context.Done() != nil {
		either, cancel := context.WithCancel(g.Context)
		unwatch := context.AfterFunc(g.team.usable, cancel)
		g.done, g.release = either.Done(), func() {
			unwatch()
			cancel()
		}
	}
	return g.done
}

func (g *guard) reset() {
	if g.release != nil {
		g.release()
	}
	*g = guard{}
}
