package suite

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"reflect"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/mesh"
	"github.com/sennit-go/sennit/internal/progress"
)

// A lockstep holds each move that a waiting caller makes for its own link, until the other link is in such
// a move too. Moves that were made in turn would never meet.
type lockstep struct {
	begun    [2]chan struct{} // closed at each far end's first move
	meet     chan struct{}
	both     context.Context // ends with either transfer
	meetings atomic.Int64
}

// begin holds a far end in its first move, so that neither transfer ends before the other has begun.
func (l *lockstep) begin(link int) {
	close(l.begun[link])
	select {
	case <-l.begun[1-link]:
	case <-l.both.Done():
	}
}

func (l *lockstep) afterMove() {
	if !bytes.Contains(debug.Stack(), []byte("progress.(*Engine).tend(")) {
		return
	}
	select {
	case l.meet <- struct{}{}:
		l.meetings.Add(1)
	case <-l.meet:
	case <-l.both.Done():
	}
}

// slotOf gives the place of a peer's only link in its engine, which no API shows.
func slotOf(p *sennit.Peer) *progress.Slot {
	return (*mesh.Peer)(reflect.ValueOf(p).Elem().FieldByName("peer").UnsafePointer()).Hint
}

// A mover is one side of the transfer of buf.
type mover func(ctx context.Context, n *sennit.Node, p *sennit.Peer, tag sennit.Tag, buf []byte) error

func blockingSend(ctx context.Context, _ *sennit.Node, p *sennit.Peer, tag sennit.Tag, buf []byte) error {
	return p.Send(ctx, tag, buf)
}

func blockingRecv(ctx context.Context, _ *sennit.Node, p *sennit.Peer, tag sennit.Tag, buf []byte) error {
	return errOf(p.Recv(ctx, tag, buf))
}

func recvFromAnyone(ctx context.Context, n *sennit.Node, _ *sennit.Peer, tag sennit.Tag, buf []byte) error {
	return errOf(n.Recv(ctx, tag, buf))
}

// inParts starts so many requests, and waits for them together, or else in turn as a stream does.
func inParts(parts int, together bool, start func(*sennit.Peer, sennit.Tag, []byte) sennit.Request) mover {
	return func(ctx context.Context, _ *sennit.Node, p *sennit.Peer, tag sennit.Tag, buf []byte) (err error) {
		requests, size := make([]sennit.Request, parts), len(buf)/parts
		for i := range requests {
			requests[i] = start(p, tag, buf[i*size:][:size])
		}
		if together {
			return sennit.WaitAll(ctx, requests)
		}
		for _, r := range requests {
			err = errors.Join(err, errOf(r.Wait(ctx)))
		}
		return err
	}
}

type overlapCase struct {
	near, far mover
	receives  bool
	listens   bool // another goroutine waits for each peer meanwhile, as a stream's dispatcher does
}

func TestCallersMoveDataToDifferentPeersAtTheSameTime(t *testing.T) {
	sends, recvs := (*sennit.Peer).StartSend, (*sennit.Peer).StartRecv
	for name, c := range map[string]overlapCase{
		"Send":              {near: blockingSend, far: blockingRecv},
		"StartSend":         {near: inParts(1, false, sends), far: blockingRecv},
		"WaitAll of sends":  {near: inParts(4, true, sends), far: inParts(4, true, recvs)},
		"a stream's writer": {near: inParts(4, false, sends), far: inParts(4, true, recvs), listens: true},
		"Recv":              {near: blockingRecv, far: blockingSend, receives: true},
		"Recv from anyone":  {near: recvFromAnyone, far: blockingSend, receives: true},
		"a stream's reader": {near: inParts(4, false, recvs), far: inParts(4, true, sends), receives: true, listens: true},
	} {
		t.Run(name, func(t *testing.T) {
			each(t, func(t *testing.T, s setup) {
				t.Run("plain", func(t *testing.T) { c.run(t, s, "never") })
				if s.Transport == "tcp" {
					t.Run("encrypted", func(t *testing.T) { c.run(t, s, "always") })
				}
			})
		})
	}
}

func (c overlapCase) run(t *testing.T, s setup, encrypt string) {
	size, longestMove := 16<<20, 1<<20
	ctx := deadline(t)
	both, oneEnded := context.WithCancel(ctx)
	defer oneEnded()
	config := s.config()
	if config.Encrypt = encrypt; s.Transport == "shm" {
		size, longestMove = 4<<20, 44<<10
	}
	hub := start(t, config, mesh.Options{})
	steps := &lockstep{begun: [2]chan struct{}{make(chan struct{}), make(chan struct{})}, meet: make(chan struct{}), both: both}
	config.Progress = "block"

	var running sync.WaitGroup
	goMove := func(move mover, n *sennit.Node, p *sennit.Peer, i int, receives bool) {
		defer oneEnded()
		buf := make([]byte, size)
		if !receives {
			fill(buf, i)
		}
		if err := errors.Join(move(ctx, n, p, sennit.Tag(i), buf), verify(buf, i, size)); err != nil {
			t.Error(err)
		}
	}
	var near, far []func()
	for i := range 2 {
		other := start(t, config, mesh.Options{})
		there, back := connect(t, hub, other)
		slotOf(there).AfterMove, slotOf(back).AfterMove = steps.afterMove, sync.OnceFunc(func() { steps.begin(i) })
		near = append(near, func() { goMove(c.near, hub, there, i, c.receives) })
		far = append(far, func() { goMove(c.far, other, back, i, !c.receives) })
		if c.listens {
			near = append(near, func() { _, _ = there.Recv(both, 99, nil) })
		}
	}
	parks := hub.Stats().Parks + uint64(len(near))
	if s.Progress == "poll" {
		parks--
	}
	for _, f := range near {
		running.Go(f)
	}
	until(t, "the callers wait", func() bool { return hub.Stats().Parks >= parks })
	for _, f := range far {
		running.Go(f)
	}
	running.Wait()
	// Whoever finds that a link has data again may make the first move itself.
	if got, least := steps.meetings.Load(), int64(size/longestMove/2); got < least {
		t.Errorf("moves were under way on both links %d times, want at least %d", got, least)
	}
}

// Transfers are given up at every stage, while their callers tend the links.
func TestCallersOnSeveralLinksCanGiveUp(t *testing.T) {
	each(t, func(t *testing.T, s setup) {
		const size, rounds = 2 << 20, 12
		s.NoTimers = true
		hub, ctx := s.node(t), deadline(t)
		var results []<-chan error
		for i := range 3 {
			receiver := s.node(t)
			there, back := connect(t, hub, receiver)
			if i == 0 {
				there, back, receiver = back, there, hub
			}
			results = append(results, background(func() error {
				buf := make([]byte, size)
				for round := range rounds {
					fill(buf, round)
					soon, cancel := context.WithTimeout(ctx, 50*time.Microsecond<<(round%8))
					err := there.Send(soon, 1, buf)
					if cancel(); err != nil && !errors.Is(err, context.DeadlineExceeded) {
						return err
					}
					fill(buf, rounds)
					if err := there.Send(ctx, 2, buf); err != nil {
						return err
					}
				}
				return there.Send(ctx, 3, nil)
			}), background(func() error {
				for buf, round := make([]byte, size), 0; ; {
					info, err := receiver.Space("").Recv(ctx, sennit.Match{Peer: back, Ignore: sennit.AnyTag}, buf)
					switch {
					case errors.Is(err, sennit.ErrWithdrawn):
						continue
					case err != nil:
					case info.Tag == 1:
						err = verify(buf, round, size)
					case info.Tag == 2:
						round, err = round+1, verify(buf, rounds, size)
					case round == rounds:
						return nil
					default:
						err = fmt.Errorf("only %d rounds came", round)
					}
					if err != nil {
						return err
					}
				}
			}))
		}
		for _, result := range results {
			must(t, <-result)
		}
	})
}
