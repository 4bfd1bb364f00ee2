package coll

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/base/cpu"
	"github.com/sennit-go/sennit/internal/job/joberr"
	"github.com/sennit-go/sennit/internal/job/reduce"
	"github.com/sennit-go/sennit/internal/node"
)

// An execution is the state of the collective that is under way.
type execution struct {
	operands
	team     *Team
	tag      uint64
	resolved step // the current step, if it is one that varies
	awaited  int  // the rank that it waits for, or has failed on
	filler   cpu.Filler
	sparse   bool // empty transfers are left out
	pending  []transfer
	spare    []byte // for combineCustom

	replays, replayed int // transfers that are left to replay, and receives that have been: see plan.go
}

// A transfer is a send or a receive that has been started.
type transfer struct {
	request node.Request
	rank    int
	bytes   int // that a receive expects; -1 for a send
}

// reserveScratch makes sure of the scratch memory that a schedule needs.
func (o *operands) reserveScratch(s *schedule) {
	if s.scratchBytes > len(o.slots[scratchSlot]) {
		o.slots[scratchSlot] = alignedBytes(s.scratchBytes)
	}
}

// alignedBytes gives at least n bytes that suit every element.
func alignedBytes(n int) []byte { return reduce.Bytes(make([]uint64, (n+7)/8)) }

// run carries out a schedule. If a step fails, the pending transfers still hold their buffers.
func (e *execution) run(ctx context.Context, sc *schedule) error { return e.runFrom(ctx, sc, 0) }

func (e *execution) runFrom(ctx context.Context, sc *schedule, first int) (err error) {
	for pc, round := first, 0; pc < len(sc.steps) && err == nil; pc++ {
		s := &sc.steps[pc]
		if s.varies {
			e.resolved = *s
			s = &e.resolved
			sc.resolve(s, round, &e.layouts)
		}
		if e.packed != nil {
			var done bool
			if done, err = e.packedStep(ctx, sc, s); done {
				continue
			}
			s = &e.resolved
		}
		switch s.action {
		case doPost:
			err = e.post(ctx, s)
		case doAwait, doTake:
			err = e.await(ctx, s)
		case doGive:
			err = e.give(s)
		case doClaim:
			e.team.segment.TurnEarly()
			err = e.claim(ctx, &s.dst)
		case doPublish:
			err = e.publish(ctx)
		case doSend, doStartRecv, doRecv:
			err = e.transfer(ctx, s, sc.inGroup(s.peer))
		case doWait:
			if len(e.pending) > 0 { // there are none after a small send over shared memory
				err = e.wait(ctx)
			}
		case doConnect:
			e.connect(sc, s.peer)
		case doCombine:
			if e.inPlace != nil && e.inPlace.combine != nil { // one that does not reduce may combine checksums
				err = e.inPlace.step(e, s)
			} else if e.op.Custom != nil {
				e.combineCustom(ctx, sc, s)
			} else {
				e.op.Combine(&sc.element, e.memory(&s.dst), e.memory(&s.src), e.memory(&s.right))
			}
		case doCopy, doStream:
			if e.inPlace != nil {
				err = e.inPlace.step(e, s)
			} else if s.action == doCopy {
				copy(e.memory(&s.dst), e.memory(&s.src))
			} else {
				cpu.Stream(e.memory(&s.dst), e.memory(&s.src))
			}
		case doCall:
			outer := e.enter(sc, s)
			err = e.runFrom(ctx, s.child, 0)
			e.leave(outer)
		case doRepeat:
			if round = (round + 1) % s.rounds; round > 0 {
				pc, e.awaited = s.loopStart-1, -1
				err = e.team.ended(ctx) // long data has many rounds, which need never wait
			}
		case doSumCounts:
			binary.LittleEndian.PutUint64(e.memory(&s.dst), e.layouts.sumCounts(&sc.place))
		case doTrustCounts:
			e.sparse = binary.LittleEndian.Uint64(e.memory(&s.src)) == 0
		}
	}
	return err
}

// A frame has a schedule's operands while its child runs.
type frame struct {
	op      reduce.Op
	slots   [firstPost][]byte
	layouts layouts
}

// enter gives the operands to the child that a step of parent calls.
func (o *operands) enter(parent *schedule, call *step) frame {
	outer, child := frame{o.op, [firstPost][]byte(o.slots), o.layouts}, call.child
	o.slots[sendSlot], o.slots[recvSlot], o.slots[scratchSlot] = o.memory(&call.src), o.memory(&call.dst), o.slots[scratchSlot][parent.ownScratchBytes:]
	o.layouts = layouts{child.blocks, child.blocks}
	if child.code != 0 {
		o.op = reduce.Op{Code: child.code}
	}
	return outer
}

func (o *operands) leave(outer frame) {
	o.op, o.layouts = outer.op, outer.layouts
	copy(o.slots, outer.slots[:])
}

// peer gives the connection to a rank of the group, which it makes if need be.
func (e *execution) peer(ctx context.Context, rank int) (*node.Peer, error) {
	t := e.team
	e.awaited = rank
	if peer := t.peers.Load(rank); peer != nil {
		return peer, nil
	}
	found, err := t.config.Group.Peer(ctx, rank)
	if err == nil {
		t.peers.Store(rank, (*node.Peer)(found))
	}
	return (*node.Peer)(found), err
}

func (e *execution) transfer(ctx context.Context, s *step, rank int) error {
	if e.sparse && s.src.len == 0 && s.dst.len == 0 {
		return nil
	}
	peer, err := e.peer(ctx, rank)
	if err != nil {
		return err
	} else if e.replays > 0 {
		e.replay(s, peer)
		return nil
	}
	switch t := e.team; s.action {
	case doSend:
		e.send(peer, e.memory(&s.src))
	case doStartRecv:
		e.pending = append(e.pending, transfer{t.space.StartRecv(nextFrom(peer), e.memory(&s.dst)), rank, s.dst.len})
	default:
		got, err := t.space.Recv(ctx, nextFrom(peer), e.memory(&s.dst), &t.waiting)
		if err != nil || got.Tag != e.tag || got.Len != s.dst.len {
			return e.explain(s.dst.len, got, err)
		}
	}
	return nil
}

// send starts a send to the peer that [execution.peer] has just given.
func (e *execution) send(peer *node.Peer, data []byte) {
	if request, done := e.team.space.SendOrStart(peer, e.tag, data); !done {
		e.pending = append(e.pending, transfer{request, e.awaited, -1})
	}
}

// connect starts to connect to a window of ranks, from first on and no further than round to this one.
func (e *execution) connect(sc *schedule, first int) {
	for each, left := first, window; left > 0 && each != sc.rank; each, left = sc.wrap(each+1), left-1 {
		if rank := sc.inGroup(each); e.team.peers.Load(rank) == nil && (!e.sparse || e.layouts[sendSlot].bytes(each) > 0) {
			e.team.config.Group.Connect(rank)
		}
	}
}

// dialPartners starts the connections that a new schedule needs, so that they are not made one after another.
// Of two partners only the higher dials, as dials that cross cost twice. Loops connect a window at a time.
func (t *Team) dialPartners(sc *schedule) {
	for i := range sc.steps {
		if s := &sc.steps[i]; s.action == doCall {
			t.dialPartners(s.child)
		} else if s.action <= doRecv && !s.varies {
			if rank := sc.inGroup(s.peer); rank < t.rank && t.peers.Load(rank) == nil {
				t.config.Group.Connect(rank)
			}
		}
	}
}

// nextFrom matches whatever comes next from a peer. The tag is checked afterwards, so that a
// disagreement shows as an error and not as a hang.
func nextFrom(peer *node.Peer) node.Match {
	return node.Match{Peer: peer, Ignore: uint64(sennit.AnyTag)}
}

func (e *execution) wait(ctx context.Context) error { return e.waitFrom(ctx, 0) }

// waitFrom waits for the pending transfers from one on.
func (e *execution) waitFrom(ctx context.Context, first int) error {
	for i := first; i < len(e.pending); i++ {
		t := &e.pending[i]
		e.awaited = t.rank
		got, err := t.request.Wait(ctx, &e.team.waiting)
		if err != nil || t.bytes >= 0 && (got.Tag != e.tag || got.Len != t.bytes) {
			return e.explain(t.bytes, got, err)
		}
	}
	e.pending = e.pending[:first]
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
	e.pending = e.pending[:0]
}
