package job

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/job/coll"
)

// noticeTime bounds the wait of a call that has failed for a revocation to leave or to arrive. It
// runs out only if a rank is stopped or out of reach.
const noticeTime = 100 * time.Millisecond

// A collGroup is a Group as its collectives see it.
type collGroup struct{ *Group }

func (g *Group) newTeam(space *sennit.Space) *coll.Team {
	config := coll.Config{Group: collGroup{g}, Rank: g.rank, Size: g.Size(), Hosts: 1, Space: space, Usable: g.usable}
	if g.whole {
		config.Launcher = g.world.launcher
	}
	return coll.NewTeam(config)
}

func (g collGroup) Peer(ctx context.Context, rank int) (*sennit.Peer, error) {
	c := g.guard(ctx)
	defer c.free()
	return g.world.peer(c, g.members[rank])
}

func (g collGroup) Connect(rank int) {
	w := g.world
	if m := &w.members[g.members[rank]]; m.peer.Load() == nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.startDial(m)
	}
}

func (g collGroup) Inquire(rank int, ours coll.Record) {
	w := g.world
	w.mu.Lock()
	defer w.mu.Unlock()
	if m := &w.members[g.members[rank]]; len(m.outbox) == 0 && m.peer.Load() != nil {
		w.post(m.rank, control{Group: g.id, Inquiry: &ours})
	}
}

func (g collGroup) Fail(ctx context.Context, rank int, own error) error {
	own = g.blame(rank, own)
	if departure(own) || errors.Is(own, sennit.ErrWithdrawn) {
		g.world.drain(ctx)
		g.world.mu.Lock()
		g.checkTallies() // the rank may have left after a different call
		g.world.mu.Unlock()
	}
	if errors.Is(own, sennit.ErrWithdrawn) && rank >= 0 {
		own = g.behindWithdrawal(ctx, rank, own)
	}
	g.revoke(own)
	// The others hear the cause before they see a message withdrawn, or this process exit.
	notifying, stop := context.WithTimeout(ctx, noticeTime)
	g.awaitOutboxes(notifying)
	stop()
	first := g.Err()
	for _, class := range []error{sennit.ErrPeerLost, ErrMismatch, ctx.Err()} {
		if class != nil && errors.Is(own, class) && !errors.Is(first, class) {
			return errors.Join(first, own)
		}
	}
	return first
}

// behindWithdrawal waits to learn why a message was withdrawn. Its sender has revoked the group, so
// either its notice comes, or it goes first, which is then the cause.
func (g collGroup) behindWithdrawal(ctx context.Context, rank int, withdrawn error) error {
	p := g.world.known(g.members[rank])
	select {
	case <-ctx.Done():
	case <-g.usable.Done():
	case <-p.Done():
		g.world.drain(ctx)
		return g.blame(rank, p.Err())
	}
	return cmp.Or(ctx.Err(), withdrawn)
}
