package sennit

import (
	"context"

	"github.com/sennit-go/sennit/internal/progress"
	"github.com/sennit-go/sennit/internal/proto"
)

// How calls wait for their operations. All of this needs the lock.

// started ends a call that has started op.
func (n *Node) started(op *proto.Op) Request {
	r := Request{node: n, op: op, generation: op.Generation}
	n.leave()
	return r
}

// finish ends a blocking call.
func (n *Node) finish(ctx context.Context, op *proto.Op) (Info, error) {
	if !op.Done() {
		n.complete(ctx, op)
	}
	info, err := n.collect(op)
	n.leave()
	return info, err
}

// complete waits for op, and abandons it if ctx ends first.
func (n *Node) complete(ctx context.Context, op *proto.Op) {
	if n.await(ctx, op); !op.Done() {
		n.core.Abandon(op, ctx.Err())
	}
}

// await returns when op is done or ctx has ended. By then another goroutine may have collected
// op, if it belongs to a request.
func (n *Node) await(ctx context.Context, op *proto.Op) {
	if n.core.Dirty() {
		n.core.Flush()
	}
	if op.Done() {
		return
	}
	w := n.engine.Waiter()
	op.Notify = w
	n.engine.Await(ctx, w, hint(op))
	forget(op, w)
	n.engine.Release(w)
}

func forget(op *proto.Op, w *progress.Waiter) {
	if attached, _ := op.Notify.(*progress.Waiter); attached == w {
		op.Notify = nil
	}
}

// hint gives the link that op's result should come over, if that is known.
func hint(op *proto.Op) *progress.Slot {
	if op.Session == nil {
		return nil
	}
	return peerOf(op.Session).peer.Hint
}

// poll gives the links one turn, unless op is done.
func (n *Node) poll(op *proto.Op) {
	if n.core.Flush(); !op.Done() {
		n.engine.Turn(hint(op))
	}
}

// tryOnce reports whether op completes after one poll. If not, it abandons op.
func (n *Node) tryOnce(op *proto.Op) bool {
	n.poll(op)
	done := op.Done()
	n.core.Abandon(op, ErrCanceled)
	return done
}

func (n *Node) collect(op *proto.Op) (Info, error) {
	info, err := Info{Peer: peerOf(op.Session), Tag: Tag(op.Tag), Len: op.Len}, op.Err
	if n.core.Free(op); err != nil && n.failed != nil && info.Peer != nil {
		(*n.failed)(info.Peer.ID(), err)
	}
	return info, err
}

func (n *Node) awaitFlush(ctx context.Context, op *proto.Op) error {
	if n.await(ctx, op); !op.Done() {
		n.core.Abandon(op, op.Session.Unflushed(op, ctx.Err()))
	}
	_, err := n.collect(op)
	return err
}

// flushingLock writes what is due before it releases the lock.
type flushingLock Node

func (l *flushingLock) Lock() { l.lock.Lock() }

func (l *flushingLock) Unlock() {
	l.core.Flush()
	l.lock.Unlock()
}
