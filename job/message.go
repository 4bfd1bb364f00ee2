package job

import (
	"context"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/node"
)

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
	s := g.state
	if err := s.Check(to); err != nil {
		return err
	}
	p, err := s.Peer(ctx, to)
	if err == nil {
		err = (*node.Space)(s.Messages).Send(ctx, (*node.Peer)(p), uint64(tag), buf, &g.wait)
	}
	if err != nil {
		return s.Explain(ctx, to, err)
	}
	return nil
}

// Recv is [sennit.Peer.Recv] from a rank, or from [AnySource] or [AnyOrGone].
func (g *Group) Recv(ctx context.Context, from int, tag sennit.Tag, buf []byte) (Info, error) {
	s, space := g.state, (*node.Space)(g.state.Messages)
	if from == AnySource || from == AnyOrGone {
		return g.fromAny(ctx, from, tag, func(p *node.Peer, o *node.WaitOptions) (node.Info, error) {
			return space.Recv(ctx, node.Match{Peer: p, Tag: uint64(tag)}, buf, o)
		})
	} else if err := s.Check(from); err != nil {
		return Info{Rank: from}, err
	}
	p, err := s.Peer(ctx, from)
	if err != nil {
		return g.outcome(ctx, from, node.Info{}, err)
	}
	got, err := space.Recv(ctx, node.Match{Peer: (*node.Peer)(p), Tag: uint64(tag)}, buf, &g.wait)
	return g.outcome(ctx, from, got, err)
}

// Give is [sennit.Peer.Give] to a rank, with the errors of [Group.Send]. b must be a buffer of [Group.Node].
func (g *Group) Give(ctx context.Context, to int, tag sennit.Tag, b *sennit.Buffer) error {
	s := g.state
	if err := s.Check(to); err != nil {
		return err
	}
	p, err := s.Peer(ctx, to)
	if err == nil {
		err = (*node.Space)(s.Messages).Give(ctx, (*node.Peer)(p), uint64(tag), (*node.Buffer)(b), false, &g.wait)
	}
	if err != nil {
		return s.Explain(ctx, to, err)
	}
	return nil
}

// Take is [sennit.Peer.Take] from a rank, or from any, with the errors of [Group.Recv].
func (g *Group) Take(ctx context.Context, from int, tag sennit.Tag) (*sennit.Buffer, Info, error) {
	var b *node.Buffer
	take := func(p *node.Peer, o *node.WaitOptions) (got node.Info, err error) {
		b, got, err = (*node.Space)(g.state.Messages).Take(ctx, node.Match{Peer: p, Tag: uint64(tag)}, o)
		return got, err
	}
	if from == AnySource || from == AnyOrGone {
		info, err := g.fromAny(ctx, from, tag, take)
		return (*sennit.Buffer)(b), info, err
	} else if err := g.state.Check(from); err != nil {
		return nil, Info{Rank: from}, err
	}
	p, err := g.state.Peer(ctx, from)
	if err != nil {
		return nil, Info{Rank: from}, g.state.Explain(ctx, from, err)
	}
	got, err := take((*node.Peer)(p), &g.wait)
	info, err := g.outcome(ctx, from, got, err)
	return (*sennit.Buffer)(b), info, err
}

func (g *Group) outcome(ctx context.Context, rank int, got node.Info, err error) (Info, error) {
	info := g.info(ctx, rank, got)
	if err != nil {
		err = g.state.Explain(ctx, info.Rank, err)
	}
	return info, err
}

func (g *Group) info(ctx context.Context, rank int, got node.Info) Info {
	if rank == AnySource {
		rank = g.state.SenderOf(ctx, (*sennit.Peer)(got.Peer))
	}
	return Info{Rank: rank, Tag: sennit.Tag(got.Tag), Len: got.Len}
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
	if err := g.state.Check(to); err != nil {
		return Request{}, err
	}
	p, err := g.prepare(ctx, to)
	if err != nil {
		return Request{}, err
	}
	return Request{g, to, g.Space().StartSend(p, tag, buf)}, nil
}

// StartRecv starts a [Group.Recv], as [Group.StartSend] does a send.
func (g *Group) StartRecv(ctx context.Context, from int, tag sennit.Tag, buf []byte) (Request, error) {
	p, err := g.prepare(ctx, from)
	if err != nil {
		return Request{}, err
	}
	return Request{g, from, g.Space().StartRecv(sennit.Match{Peer: p, Tag: tag}, buf)}, nil
}

func (g *Group) prepare(ctx context.Context, rank int) (*sennit.Peer, error) {
	if g.wait.Abort.Err() != nil {
		return nil, g.Err()
	}
	if err := ctx.Err(); err != nil || rank == AnySource {
		return nil, err
	} else if rank == AnyOrGone {
		return nil, errStartedAnyOrGone
	} else if err := g.state.Check(rank); err != nil {
		return nil, err
	}
	return g.state.Member(rank).Route(), nil
}

// Wait is [sennit.Request.Wait]. If the group is revoked meanwhile, it abandons the request. [ErrAlone] ends it too.
func (r Request) Wait(ctx context.Context) (Info, error) {
	g, request := r.group, node.Request(r.request)
	if g == nil {
		return Info{}, sennit.ErrSpent
	}
	var got node.Info
	var err error
	if r.rank == AnySource {
		got, err = r.waitAny(ctx)
	} else {
		got, err = request.Wait(ctx, &g.wait)
	}
	if err != nil && err == g.state.Ended() {
		if late, lateErr := request.Abandon(); lateErr == nil {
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
	got, err := node.Request(r.request).Abandon()
	now, cancel := context.WithCancel(context.Background())
	cancel()
	info := r.group.info(now, r.rank, got)
	return info, r.group.state.Blame(info.Rank, err)
}
