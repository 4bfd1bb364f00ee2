package coll

import (
	"context"
	"errors"
	"fmt"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/base/sys/fpmode"
	"github.com/sennit-go/sennit/internal/job/joberr"
)

// An execution is the whole state of one run of a schedule. Only the steps doRecv and doWait wait for
// another rank, apart from the first step that needs a connection to it.
type execution struct {
	operands
	team    *Team
	tag     sennit.Tag
	steps   []step
	pc      int // the index of the current step
	round   int // of the loop that it is in, or 0
	awaited int // the rank that it waits for, or has failed on

	pending  []transfer
	reducers [segmentsAtOnce]reducer
	reducing int // how many of the reducers are in use
}

// A transfer is a send or a receive that has been started.
type transfer struct {
	request sennit.Request
	rank    int
	bytes   int // that a receive expects; -1 for a send
}

// run carries out the steps from pc on. If one fails, the pending transfers still hold their buffers.
func (e *execution) run(ctx context.Context) (err error) {
	p := &e.team.place
	for ; e.pc < len(e.steps) && err == nil; e.pc++ {
		switch s := &e.steps[e.pc]; s.action {
		case doSend, doStartRecv, doRecv, doRecvReduce:
			err = e.transfer(ctx, s)
		case doWait:
			err = e.wait(ctx)
		case doReduce:
			e.combine(e.resolve(p, &s.dst, e.round), e.resolve(p, &s.src, e.round), s.lower)
		case doCopy:
			copy(e.resolve(p, &s.dst, e.round), e.resolve(p, &s.src, e.round))
		case doConnect:
			e.team.connect(p.wrap(s.peer + e.round*s.peerStride))
		case doRepeat:
			e.round = (e.round + 1) % s.rounds
			if e.round > 0 {
				e.pc = s.loopStart - 1
			}
		}
	}
	return err
}

// transfer carries out a step that has a peer. A receive takes whatever comes next from that peer,
// and the tag is checked afterwards, so that a disagreement shows as an error and not as a hang.
func (e *execution) transfer(ctx context.Context, s *step) error {
	t := e.team
	rank := t.wrap(s.peer + e.round*s.peerStride)
	e.awaited = rank
	peer := t.peers[rank].Load()
	if peer == nil {
		var err error
		if peer, err = t.group.Peer(ctx, rank); err != nil {
			return err
		}
		t.peers[rank].Store(peer)
	}
	if s.action == doSend {
		e.pending = append(e.pending, transfer{t.space.StartSend(peer, e.tag, e.resolve(&t.place, &s.src, e.round)), rank, -1})
		return nil
	}
	next, dst := sennit.Match{Peer: peer, Ignore: sennit.AnyTag}, e.resolve(&t.place, &s.dst, e.round)
	switch s.action {
	case doRecv:
		got, err := t.space.Recv(t.waiting(ctx), next, dst)
		if err != nil || got.Tag != e.tag || got.Len != len(dst) {
			return e.check(len(dst), got, err)
		}
	case doStartRecv:
		e.pending = append(e.pending, transfer{t.space.StartRecv(next, dst), rank, len(dst)})
	default:
		request := t.space.StartView(next, e.resolve(&t.place, &s.src, e.round), e.nextReducer(dst, s.lower))
		e.pending = append(e.pending, transfer{request, rank, len(dst)})
	}
	return nil
}

func (e *execution) wait(ctx context.Context) error {
	for i := range e.pending {
		t := &e.pending[i]
		e.awaited = t.rank
		got, err := t.request.Wait(e.team.waiting(ctx))
		if err != nil || t.bytes >= 0 {
			err = e.check(t.bytes, got, err)
		}
		if err != nil {
			return err
		}
	}
	e.pending, e.reducing = e.pending[:0], 0
	return nil
}

// check judges the result of a receive of so many bytes from the awaited rank.
func (e *execution) check(bytes int, got sennit.Info, err error) error {
	switch t := e.team; {
	case err != nil && !errors.Is(err, sennit.ErrTruncated):
		return err
	case got.Tag != e.tag:
		return t.wrongTag(e.awaited, got.Tag)
	case got.Len != bytes:
		return fmt.Errorf("%w: in %v, rank %d expected %d bytes from rank %d, which sent %d", joberr.ErrMismatch, t.Last(), t.rank, bytes, e.awaited, got.Len)
	}
	return nil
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
				r.mode.Run(func() { e.combine(r.ours, message, r.lower) })
			}
			r.ours = nil
		}
	}
	return r.use
}
