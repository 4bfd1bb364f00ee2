package measure

import (
	"context"

	"github.com/sennit-go/sennit"
)

// These tests are patterns that real programs have and benchmarks seldom do. Each gives the time per message in a window.
const (
	// Rewritten is blocking sends from a buffer that is written anew before each.
	Rewritten Test = "rewritten"
	// Late is a window of started sends that have all come before the first receive.
	Late Test = "late"
	// BothWays is half a window of started sends in each direction at once.
	BothWays Test = "both ways"
)

// Patterns is the work of "mpibench patterns", in bench/compare/peers/mpibench.c.
func Patterns(timing Timing) Plan {
	plan := Plan{Timing: timing}
	for _, test := range []Test{Rewritten, Late, BothWays} {
		plan.Cases = append(plan.Cases, Case{test, 8}, Case{test, 64 << 10}, Case{test, 1 << 20})
	}
	return plan
}

// receiveWindow receives a window one message at a time, and acknowledges it.
func (p *Pair) receiveWindow(ctx context.Context, in []byte, window int) error {
	for range window {
		if _, err := p.peer.Recv(ctx, tagStream, in); err != nil {
			return err
		}
	}
	return p.peer.Send(ctx, tagAck, nil)
}

func (p *Pair) rewritten(in, out []byte, window int) Step {
	if !p.leader {
		return func(ctx context.Context) error { return p.receiveWindow(ctx, in, window) }
	}
	return func(ctx context.Context) error {
		for range window {
			copy(in, out)
			if err := p.peer.Send(ctx, tagStream, in); err != nil {
				return err
			}
		}
		return p.awaitAck(ctx, nil)
	}
}

func (p *Pair) late(in, out []byte, window int) Step {
	if !p.leader {
		return func(ctx context.Context) error {
			if _, err := p.peer.Recv(ctx, tagPing, nil); err != nil {
				return err
			}
			return p.receiveWindow(ctx, in, window)
		}
	}
	requests := p.requests[:window]
	return func(ctx context.Context) error {
		p.startSends(requests, out)
		if err := p.peer.Send(ctx, tagPing, nil); err != nil {
			return err
		}
		return p.awaitAck(ctx, requests)
	}
}

func (p *Pair) bothWays(in, out []byte, window int) Step {
	requests := p.requests[:window&^1]
	return func(ctx context.Context) error {
		p.startReceives(requests[:window/2], in)
		p.startSends(requests[window/2:], out)
		return waitAll(ctx, requests)
	}
}

func (p *Pair) startSends(requests []sennit.Request, out []byte) {
	for i := range requests {
		requests[i] = p.peer.StartSend(tagStream, out)
	}
}

func (p *Pair) startReceives(requests []sennit.Request, in []byte) {
	for i := range requests {
		requests[i] = p.peer.StartRecv(tagStream, in)
	}
}
