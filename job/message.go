package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/sennit-go/sennit"
)

// AnySource, as the rank to receive from, matches every member.
const AnySource = -1

// Info describes a message, as [sennit.Info] does.
type Info struct {
	// Rank is the sender, or for a send the receiver. It is -1 if a receive from [AnySource] failed
	// before it matched.
	Rank int
	// Tag is the message's.
	Tag sennit.Tag
	// Len is the size of the whole message in bytes, even if the buffer was too small.
	Len int
}

// Send is [sennit.Peer.Send] to a rank, which may be this one. If that rank has gone, the error is
// a [*RankError]; the group stays usable.
func (g *Group) Send(ctx context.Context, to int, tag sennit.Tag, buf []byte) error {
	if err := g.check(to); err != nil {
		return err
	}
	c := g.guard(ctx)
	p, err := g.world.peer(c, g.members[to])
	if err == nil {
		err = g.messages.Send(c, p, tag, buf)
	}
	c.free()
	if err != nil {
		return g.explain(ctx, to, err)
	}
	return nil
}

// Recv is [sennit.Peer.Recv] from a rank, or from [AnySource], which outlasts any rank's departure.
func (g *Group) Recv(ctx context.Context, from int, tag sennit.Tag, buf []byte) (Info, error) {
	c := g.guard(ctx)
	var got sennit.Info
	p, err := g.source(c, from)
	if err == nil {
		got, err = g.messages.Recv(c, sennit.Match{Peer: p, Tag: tag}, buf)
	}
	c.free()
	return g.outcome(ctx, from, got, err)
}

func (g *Group) source(ctx context.Context, from int) (*sennit.Peer, error) {
	if from == AnySource {
		return nil, nil
	}
	if err := g.check(from); err != nil {
		return nil, err
	}
	return g.world.peer(ctx, g.members[from])
}

func (g *Group) outcome(ctx context.Context, rank int, got sennit.Info, err error) (Info, error) {
	if rank == AnySource {
		rank = g.RankOf(got.Peer)
	}
	if err != nil {
		err = g.explain(ctx, rank, err)
	}
	return Info{Rank: rank, Tag: got.Tag, Len: got.Len}, err
}

// explain gives the error for a message that failed. If the rank left, or withdrew the message,
// because the group was revoked, that is the cause.
func (g *Group) explain(ctx context.Context, rank int, err error) error {
	withdrawn := errors.Is(err, sennit.ErrWithdrawn) && g.check(rank) == nil
	if withdrawn { // a notice that was started first has arrived after one round trip
		brief, stop := context.WithTimeout(ctx, noticeTime)
		if _, gone := g.world.known(g.members[rank]).Ping(brief); errors.Is(gone, sennit.ErrPeerLost) {
			err = fmt.Errorf("%w, and then: %w", err, gone)
		}
		stop()
	}
	if !withdrawn && !departure(err) {
		return g.blame(rank, err)
	}
	g.world.drain(ctx)
	err = g.blame(rank, err)
	switch first := g.ended(); {
	case first == nil:
		return err
	case !errors.Is(err, sennit.ErrPeerLost):
		return g.Err()
	case errors.Is(first, ErrMismatch):
		return errors.Join(g.Err(), err)
	}
	return err
}

// blame names the rank in an error that is about it.
func (g *Group) blame(rank int, err error) error {
	switch {
	case errors.Is(err, ErrRevoked):
		g.reported.Store(true)
		g.world.launcher.Affected()
	case rank < 0 || rank >= len(g.members):
	case departure(err):
		g.world.launcher.Blame(g.members[rank])
		g.world.launcher.Affected()
		g.world.members[g.members[rank]].reported.Store(true)
		return &RankError{Rank: rank, Cause: err}
	case errors.Is(err, sennit.ErrWithdrawn) || errors.As(err, new(*sennit.DialError)):
		g.world.launcher.Blame(g.members[rank])
		g.world.launcher.Affected()
		return &RankError{Rank: rank, Cause: err}
	}
	return err
}

// Request is a send or a receive that has been started. As with [sennit.Request], its result is
// collected once, by Wait or Abandon. To test or cancel an operation, start it in [Group.Space].
type Request struct {
	group   *Group
	rank    int
	request sennit.Request
}

// StartSend starts a [Group.Send]. It never waits, even for the two ranks to connect, so if the
// other has gone, it is the request that fails. buf is Sennit's until that completes or is abandoned.
func (g *Group) StartSend(ctx context.Context, to int, tag sennit.Tag, buf []byte) (Request, error) {
	if err := g.check(to); err != nil {
		return Request{}, err
	}
	p, err := g.prepare(ctx, to)
	if err != nil {
		return Request{}, err
	}
	return Request{g, to, g.messages.StartSend(p, tag, buf)}, nil
}

// StartRecv starts a [Group.Recv], as [Group.StartSend] does a send.
func (g *Group) StartRecv(ctx context.Context, from int, tag sennit.Tag, buf []byte) (Request, error) {
	p, err := g.prepare(ctx, from)
	if err != nil {
		return Request{}, err
	}
	return Request{g, from, g.messages.StartRecv(sennit.Match{Peer: p, Tag: tag}, buf)}, nil
}

func (g *Group) prepare(ctx context.Context, rank int) (*sennit.Peer, error) {
	if err := cmp.Or(g.Err(), ctx.Err()); err != nil || rank == AnySource {
		return nil, err
	}
	if err := g.check(rank); err != nil {
		return nil, err
	}
	p, _ := g.world.route(g.members[rank])
	return p, nil
}

// Wait is [sennit.Request.Wait]. If the group is revoked meanwhile, it abandons the request.
func (r Request) Wait(ctx context.Context) (Info, error) {
	g := r.group
	if g == nil {
		return Info{}, sennit.ErrSpent
	}
	c := g.guard(ctx)
	got, err := r.request.Wait(c)
	c.free()
	if err != nil && err == g.ended() {
		if late, lateErr := r.request.Abandon(); lateErr == nil {
			got, err = late, nil
		}
	}
	return g.outcome(ctx, r.rank, got, err)
}

// Abandon is [sennit.Request.Abandon].
func (r Request) Abandon() (Info, error) {
	if r.group == nil {
		return Info{}, sennit.ErrSpent
	}
	got, err := r.request.Abandon()
	if r.rank == AnySource {
		r.rank = r.group.RankOf(got.Peer)
	}
	return Info{Rank: r.rank, Tag: got.Tag, Len: got.Len}, r.group.blame(r.rank, err)
}
