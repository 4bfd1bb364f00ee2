package measure

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"reflect"
	"slices"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/node"
)

const (
	tagPing sennit.Tag = iota + 1
	tagStream
	tagAck
	tagBarrier
	tagShare
	tagVerdict
	tagPlan

	mostPlanBytes = 64 << 10
)

// ErrPayload reports that the bytes received differ from those sent.
var ErrPayload = errors.New("the payload arrived changed")

// Pair is one of the two processes of a point-to-point measurement. It is a [Team].
type Pair struct {
	peer     *sennit.Peer
	leader   bool
	in, out  []byte
	word     [8]byte
	requests [mostWindow]sennit.Request
}

// Lead runs plan against a peer that has called [Follow]. starting, unless nil, is called before
// each case, and so only once the peer has taken the plan.
func Lead(ctx context.Context, peer *sennit.Peer, plan Plan, starting func(Case)) ([]Result, error) {
	p, err := newPair(peer, plan, true)
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(plan)
	if err != nil {
		return nil, err
	}
	if err := (*sennit.Space)((*node.Peer)(peer).DefaultSpace()).SendSync(ctx, peer, tagPlan, text); err != nil {
		return nil, err
	}
	return p.run(ctx, plan, starting)
}

// Follow waits for any peer of node to call [Lead], and does the other half of its plan.
func Follow(ctx context.Context, node *sennit.Node) error {
	text := make([]byte, mostPlanBytes)
	info, err := node.Recv(ctx, tagPlan, text)
	if err != nil {
		return err
	}
	var plan Plan
	if err := json.Unmarshal(text[:info.Len], &plan); err != nil {
		return fmt.Errorf("reading the plan: %w", err)
	}
	p, err := newPair(info.Peer, plan, false)
	if err != nil {
		return err
	}
	_, err = p.run(ctx, plan, nil)
	return err
}

func newPair(peer *sennit.Peer, plan Plan, leader bool) (*Pair, error) {
	largest, err := plan.check()
	if err != nil {
		return nil, err
	}
	p := &Pair{peer: peer, leader: leader, in: pageAligned(largest), out: pageAligned(largest)}
	for i := range p.out {
		p.out[i] = byte(i%251 + 1) // never zero, and out of step with any power of two
	}
	return p, nil
}

func pageAligned(n int) []byte {
	page := os.Getpagesize()
	b := make([]byte, max(n, 64<<10)+page) // large enough to be on the heap, where it does not move
	return b[int(-reflect.ValueOf(b).Pointer())&(page-1):][:n]
}

func (p *Pair) run(ctx context.Context, plan Plan, starting func(Case)) ([]Result, error) {
	return plan.run(starting, func(c Case) (Result, error) { return p.measure(ctx, plan, c) })
}

func (p *Pair) measure(ctx context.Context, plan Plan, c Case) (Result, error) {
	in, out := p.in[:c.Bytes], p.out[:c.Bytes]
	step, messages := PingPong(p.peer, p.leader, tagPing, in, out), 2.0
	if c.Test == Stream {
		step, messages = p.stream(in, out, c.window()), float64(c.window())
	}
	clear(in)
	batches, err := plan.Run(ctx, p, step, c.Bytes)
	if err != nil {
		return Result{}, err
	}
	result := Result{Case: c, Mean: Mean(batches) / messages, Median: Median(batches) / messages}
	if c.Test == Latency && plan.Percentiles {
		samples, err := plan.Sample(ctx, p, step, Median(batches))
		if err != nil {
			return Result{}, err
		}
		slices.Sort(samples)
		result.P50, result.P99, result.Samples = percentile(samples, 50)/2, percentile(samples, 99)/2, len(samples)
	}
	return result, p.agree(ctx, c.Test == Stream && p.leader || bytes.Equal(in, out))
}

// PingPong gives one round trip: the leader sends out and then receives into in, and its peer does the reverse.
func PingPong(peer *sennit.Peer, leader bool, tag sennit.Tag, in, out []byte) Step {
	if leader {
		return func(ctx context.Context) error {
			if err := peer.Send(ctx, tag, out); err != nil {
				return err
			}
			_, err := peer.Recv(ctx, tag, in)
			return err
		}
	}
	return func(ctx context.Context) error {
		if _, err := peer.Recv(ctx, tag, in); err != nil {
			return err
		}
		return peer.Send(ctx, tag, out)
	}
}

func (p *Pair) stream(in, out []byte, window int) Step {
	requests, ack := p.requests[:window], p.word[:1]
	if p.leader {
		return func(ctx context.Context) error {
			for i := range requests {
				requests[i] = p.peer.StartSend(tagStream, out)
			}
			if err := waitAll(ctx, requests); err != nil {
				return err
			}
			_, err := p.peer.Recv(ctx, tagAck, ack)
			return err
		}
	}
	return func(ctx context.Context) error {
		for i := range requests {
			requests[i] = p.peer.StartRecv(tagStream, in)
		}
		if err := waitAll(ctx, requests); err != nil {
			return err
		}
		return p.peer.Send(ctx, tagAck, ack)
	}
}

// waitAll gives only the first error: a whole window fails for one reason.
func waitAll(ctx context.Context, requests []sennit.Request) error {
	err := sennit.WaitAll(ctx, requests)
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		return joined.Unwrap()[0]
	}
	return err
}

// agree fails on both sides if either found its payload changed.
func (p *Pair) agree(ctx context.Context, intact bool) error {
	ours, theirs := []byte{0}, []byte{0}
	if intact {
		ours[0] = 1
	}
	if err := PingPong(p.peer, p.leader, tagVerdict, theirs, ours)(ctx); err != nil {
		return err
	}
	if !intact || theirs[0] != 1 {
		return ErrPayload
	}
	return nil
}

// Barrier implements Team.
func (p *Pair) Barrier(ctx context.Context) error {
	return PingPong(p.peer, p.leader, tagBarrier, nil, nil)(ctx)
}

// Share implements Team.
func (p *Pair) Share(ctx context.Context, value float64) (float64, error) {
	if p.leader {
		binary.LittleEndian.PutUint64(p.word[:], math.Float64bits(value))
		return value, p.peer.Send(ctx, tagShare, p.word[:])
	}
	_, err := p.peer.Recv(ctx, tagShare, p.word[:])
	return math.Float64frombits(binary.LittleEndian.Uint64(p.word[:])), err
}
