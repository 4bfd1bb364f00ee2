package node

import (
	"context"

	"github.com/sennit-go/sennit/internal/progress"
	"github.com/sennit-go/sennit/internal/proto"
)

// Info describes a message.
type Info struct {
	Peer *Peer
	Tag  uint64
	Len  int
}

// WaitOptions give a wait a second context that ends it, and a function to call before it sleeps. If
// that context has ended, the wait's error is its cause, whatever the state of the caller's own.
type WaitOptions = progress.WaitOptions

// waitError says why a wait has ended early. It needs no lock.
func waitError(ctx context.Context, o *WaitOptions) error {
	if o != nil && o.Abort.Err() != nil {
		return context.Cause(o.Abort)
	}
	return ctx.Err()
}

// finish gives the result of a blocking call's operation.
func (n *Node) finish(ctx context.Context, op *proto.Op, o *WaitOptions) (Info, error) {
	if !op.Done() {
		n.await(ctx, op, o)
	}
	if !op.Done() {
		n.core.Abandon(op, waitError(ctx, o))
	}
	return n.collect(op)
}

// finishFlush is finish for a flush, whose error counts the messages that are not delivered.
func (n *Node) finishFlush(ctx context.Context, op *proto.Op) error {
	n.await(ctx, op, nil)
	if !op.Done() {
		n.core.Abandon(op, op.Session.Unflushed(op, ctx.Err()))
	}
	_, err := n.collect(op)
	return err
}

// complete waits for op, and abandons it if the wait ends first.
func (n *Node) complete(ctx context.Context, op *proto.Op, o *WaitOptions) {
	n.await(ctx, op, o)
	if !op.Done() {
		n.core.Abandon(op, waitError(ctx, o))
	}
}

// await returns when op is done or a context has ended. It releases the lock meanwhile.
func (n *Node) await(ctx context.Context, op *proto.Op, o *WaitOptions) {
	if n.core.Dirty() {
		n.core.Flush()
	}
	if op.Done() {
		return
	}
	w := n.engine.Waiter()
	w.Options = o
	n.core.Attach(op, w)
	n.engine.Await(ctx, w, hint(op))
	detach(op, w)
	n.engine.Release(w)
}

// detach leaves op alone if it has been collected, and reused by somebody with another waiter.
func detach(op *proto.Op, w *progress.Waiter) {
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

// poll gives the links one turn, unless op is done. It may release the lock meanwhile.
func (n *Node) poll(op *proto.Op) {
	n.core.Flush()
	if !op.Done() {
		n.engine.Turn(hint(op))
	}
}

// collect frees an operation that is done, and gives its result.
func (n *Node) collect(op *proto.Op) (Info, error) {
	info, err := Info{Peer: peerOf(op.Session), Tag: op.Tag, Len: op.Len}, op.Err
	n.core.Free(op)
	if err != nil && n.observer != nil && info.Peer != nil {
		n.observer.OperationFailed(info.Peer.ID(), err)
	}
	return info, err
}
