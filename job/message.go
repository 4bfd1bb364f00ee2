package job

import (
	"context"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/node"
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

// Recv is [sennit.Peer.Recv] from a rank, or from [AnySource], which outlasts any rank's departure.
func (g *Group) Recv(ctx context.Context, from int, tag sennit.Tag, buf []byte) (Info, error) {
	s, match := g.state, node.Match{Tag: uint64(tag)}
	if from != AnySource {
		if err := s.Check(from); err != nil {
			return Info{Rank: from}, err
		}
		p, err := s.Peer(ctx, from)
		if err != nil {
			return g.outcome(ctx, from, node.Info{}, err)
		}
		match.Peer = (*node.Peer)(p)
	}
	got, err := (*node.Space)(s.Messages).Recv(ctx, match, buf, &g.wait)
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

// Take is [sennit.Peer.Take] from a rank, or from [AnySource], with the errors of [Group.Recv].
func (g *Group) Take(ctx context.Context, from int, tag sennit.Tag) (*sennit.Buffer, Info, error) {
	s, match := g.state, node.Match{Tag: uint64(tag)}
	if from != AnySource {
		if err := s.Check(from); err != nil {
			return nil, Info{Rank: from}, err
		}
		p, err := s.Peer(ctx, from)
		if err != nil {
			return nil, Info{Rank: from}, s.Explain(ctx, from, err)
		}
		match.Peer = (*node.Peer)(p)
	}
	b, got, err := (*node.Space)(s.Messages).Take(ctx, match, &g.wait)
	info, err := g.outcome(ctx, from, got, err)
	return (*sennit.Buffer)(b), info, err
}

func (g *Group) outcome(ctx context.Context, rank int, got node.Info, err error) (Info, error) {
	info := g.info(rank, got)
	if err != nil {
		err = g.state.Explain(ctx, info.Rank, err)
	}
	return info, err
}

func (g *Group) info(rank int, got node.Info) Info {
	if rank == AnySource {
		rank = g.RankOf((*sennit.Peer)(got.Peer))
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
	}
	if err := g.state.Check(rank); err != nil {
		return nil, err
	}
	return g.state.Members[rank].Route(), nil
}

// Wait is [sennit.Request.Wait]. If the group is revoked meanwhile, it abandons the request.
func (r Request) Wait(ctx context.Context) (Info, error) {
	g, request := r.group, node.Request(r.request)
	if g == nil {
		return Info{}, sennit.ErrSpent
	}
	got, err := request.Wait(ctx, &g.wait)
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
	info := r.group.info(r.rank, got)
	return info, r.group.state.Blame(info.Rank, err)
}
