package job

import (
	"context"
	"errors"
	"math"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/job/joberr"
	"github.com/sennit-go/sennit/internal/job/recovery"
	"github.com/sennit-go/sennit/internal/node"
)

// The ranks to receive from that match every member. Such a receive fails with [ErrAlone] once every other
// member has gone and no message matches.
const (
	// AnySource outlasts any one member's departure.
	AnySource = -1
	// AnyOrGone also fails, with a [*RankError], once for each member that goes. It first gives that member's
	// messages that match. It connects this rank to every member, and serves only [Group.Recv] and [Group.Take].
	AnyOrGone = math.MinInt32
)

var errStartedAnyOrGone = errors.New("a started receive cannot be from AnyOrGone: use Recv, or AnySource and Watch")

// A receiver is a receive or a take with a given tag, from a peer or from any.
type receiver func(from *node.Peer, o *node.WaitOptions) (node.Info, error)

func (g *Group) fromAny(ctx context.Context, from int, tag sennit.Tag, receive receiver) (Info, error) {
	o := g.state.BeginAny()
	defer g.state.EndAny()
	if from == AnyOrGone {
		return g.fromAnyOrGone(ctx, tag, receive)
	}
	got, err := receive(nil, o)
	return g.anyOutcome(ctx, tag, receive, got, err)
}

// anyOutcome gives a message that is still waiting, if the receive has ended for want of other members.
func (g *Group) anyOutcome(ctx context.Context, tag sennit.Tag, receive receiver, got node.Info, err error) (Info, error) {
	if err != nil && errors.Is(err, ErrAlone) {
		g.awaitOwn(ctx)
		waiting, found, gap := g.Space().TryPeek(sennit.Match{Tag: tag})
		if !found && gap == nil {
			return Info{Rank: AnySource}, g.alone(err)
		}
		got, err = receive((*node.Peer)(waiting.Peer), &g.wait)
	}
	return g.outcome(ctx, AnySource, got, err)
}

// awaitOwn waits until what this rank has sent to itself has arrived.
func (g *Group) awaitOwn(ctx context.Context) {
	if self := g.state.World.Self.Known(); self != nil {
		_, _ = self.Ping(ctx) // it fails only if the receive is to end anyway
	}
}

// waitAny is [Request.Wait] for a receive from any rank.
func (r Request) waitAny(ctx context.Context) (node.Info, error) {
	g, request := r.group, node.Request(r.request)
	o := g.state.BeginAny()
	defer g.state.EndAny()
	got, err := request.Wait(ctx, o)
	if err == nil || !errors.Is(err, ErrAlone) {
		return got, err
	}
	g.awaitOwn(ctx)
	r.request.Cancel() // one that has matched goes on
	if got, late := request.Wait(ctx, &g.wait); !errors.Is(late, sennit.ErrCanceled) {
		return got, late
	}
	return node.Info{}, g.alone(err)
}

func (g *Group) alone(err error) error {
	if ended := g.Err(); ended != nil {
		return ended
	}
	g.state.BlameAll()
	return err
}

func (g *Group) fromAnyOrGone(ctx context.Context, tag sennit.Tag, receive receiver) (Info, error) {
	for {
		alert := g.state.Alert()
		if rank := alert.Unreported; rank >= 0 && g.state.Ended() == nil {
			if p := alert.Member.Peer(); p != nil {
				if _, found, _ := g.Space().TryPeek(sennit.Match{Peer: p, Tag: tag}); found {
					got, err := receive((*node.Peer)(p), &g.wait)
					if !joberr.IsDeparture(err) {
						return g.outcome(ctx, rank, got, err)
					}
				}
			}
			if g.state.Report(rank) {
				return g.outcome(ctx, rank, node.Info{}, alert.Cause)
			}
			continue
		}
		got, err := receive(nil, &alert.WaitOptions)
		// A message that was lost with its sender is no news: the departure is reported after those that did arrive.
		if err != recovery.ErrAlerted && (got.Peer == nil || !joberr.IsDeparture(err)) {
			return g.anyOutcome(ctx, tag, receive, got, err)
		}
	}
}
