package coll

import (
	"context"
	"errors"
	"fmt"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/base/sys/fpmode"
	"github.com/sennit-go/sennit/internal/job/joberr"
	"github.com/sennit-go/sennit/internal/node"
)

// An execution is the whole state of one run of a schedule. Only the steps doRecv and doWait wait for
// another rank, apart from the first step that needs a connection to it.
type execution struct {
	operands
	team     *Team
	schedule *schedule
	tag      uint64
	pc       int  // the index of the current step
	round    int  // of the loop that it is in, or 0
	resolved step // the current step, if it is one that varies
	awaited  int  // the rank that it waits for, or has failed on

	pending  []transfer
	reducers [segmentsAtOnce]reducer
	reducing int // how many of the reducers are in use
}

// A transfer is a send or a receive that has been started.
type transfer struct {
	request node.Request
	rank    int
	bytes   int // that a receive expects; -1 for a send
}

// run carries out the steps from pc on. If one fails, the pending transfers still hold their buffers.
func (e *execution) run(ctx context.Context) error {
	for t, steps := e.team, e.schedule.steps; e.pc < len(steps); e.pc++ {
		s := &steps[e.pc]
		if s.action == doWait && len(e.pending) == 0 { // as after any small send over shared memory
			continue
		}
		if s.varies {
			e.resolved = *s
			s = &e.resolved
			e.schedule.resolve(s, e.round, &e.layouts)
		}
		var peer *node.Peer
		if s.action <= doRecvReduce {
			e.awaited, peer = s.peer, t.peers[s.peer].Load()
			if peer == nil {
				found, err := t.config.Group.Peer(ctx, s.peer)
				if err != nil {
					return err
				}
				peer = (*node.Peer)(found)
				t.peers[s.peer].Store(peer)
			}
		}
		switch s.action {
		case doSend:
			if request, done := t.space.SendOrStart(peer, e.tag, e.memory(&s.src)); !done {
				e.pending = append(e.pending, transfer{request, s.peer, -1})
			}
		case doStartRecv:
			e.pending = append(e.pending, transfer{t.space.StartRecv(nextFrom(peer), e.memory(&s.dst)), s.peer, s.dst.len})
		case doRecv:
			got, err := t.space.Recv(ctx, nextFrom(peer), e.memory(&s.dst), &t.waiting)
			if err != nil || got.Tag != e.tag || got.Len != s.dst.len {
				return e.explain(s.dst.len, got, err)
			}
		case doRecvReduce:
			request := t.space.StartView(nextFrom(peer), e.memory(&s.src), e.nextReducer(e.memory(&s.dst), s.lower))
			e.pending = append(e.pending, transfer{request, s.peer, s.dst.len})
		case doWait:
			if err := e.wait(ctx); err != nil {
				return err
			}
		case doReduce:
			e.op.Into(&e.schedule.element, e.memory(&s.dst), e.memory(&s.src), s.lower)
		case doCopy:
			copy(e.memory(&s.dst), e.memory(&s.src))
		case doConnect:
			t.connect(s.peer)
		case doRepeat:
			e.round = (e.round + 1) % s.rounds
			if e.round > 0 {
				e.pc = s.loopStart - 1
			}
		}
	}
	return nil
}

// nextFrom matches whatever comes next from a peer. The tag is checked afterwards, so that a
// disagreement shows as an error and not as a hang.
func nextFrom(peer *node.Peer) node.Match {
	return node.Match{Peer: peer, Ignore: uint64(sennit.AnyTag)}
}

func (e *execution) wait(ctx context.Context) error {
	for i := range e.pending {
		t := &e.pending[i]
		e.awaited = t.rank
		got, err := t.request.Wait(ctx, &e.team.waiting)
		if err != nil || t.bytes >= 0 && (got.Tag != e.tag || got.Len != t.bytes) {
			return e.explain(t.bytes, got, err)
		}
	}
	e.pending, e.reducing = e.pending[:0], 0
	return nil
}

// explain gives the error for a transfer with the awaited rank that failed, or brought the wrong message.
func (e *execution) explain(bytes int, got node.Info, err error) error {
	t := e.team
	if err != nil && !errors.Is(err, sennit.ErrTruncated) {
		return err
	}
	if got.Tag != e.tag {
		return t.wrongTag(e.awaited, got.Tag)
	}
	return fmt.Errorf("%w: in %v, rank %d expected %d bytes from rank %d, which sent %d", joberr.ErrMismatch, t.Last(), t.rank, bytes, e.awaited, got.Len)
}

// abandon takes back the buffers of the pending transfers.
func (e *execution) abandon() {
	for _, t := range e.pending {
		_, _ = t.request.Abandon() // the collective has failed already
	}
	e.pending, e.reducing, e.reducers = e.pending[:0], 0, [segmentsAtOnce]reducer{}
}

// A reducer combines one segment straight out of its message, which saves a copy.
type reducer struct {
	ours  []byte
	lower bool
	mode  fpmode.Mode          // the caller's, as use runs on any thread
	use   func(message []byte) // made once, so that a segment allocates nothing
}

// nextReducer gives the function that combines a message into ours. It runs before the message's tag
// is checked: a wrong message leaves garbage, and then fails the collective.
func (e *execution) nextReducer(ours []byte, lower bool) func(message []byte) {
	r := &e.reducers[e.reducing]
	e.reducing++
	r.ours, r.lower, r.mode = ours, lower, fpmode.Current()
	if r.use == nil {
		r.use = func(message []byte) {
			if len(message) == len(r.ours) {
				r.mode.Run(func() { e.op.Into(&e.schedule.element, r.ours, message, r.lower) })
			}
			r.ours = nil
		}
	}
	return r.use
}
