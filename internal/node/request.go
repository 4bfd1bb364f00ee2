package node

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sennit-go/sennit/internal/errs"
	"github.com/sennit-go/sennit/internal/proto"
)

// Request is one use of an operation. Operations are recycled, so a request is spent once its
// generation is no longer the operation's.
type Request struct {
	node       *Node
	op         *proto.Op
	generation uint64
}

var errAwaited = fmt.Errorf("%w: another goroutine or a queue waits for it", errs.ErrSpent)

func (n *Node) request(op *proto.Op) Request {
	return Request{node: n, op: op, generation: op.Generation}
}

func (r Request) spent() bool { return r.op.Generation != r.generation }

// check gives an error unless the caller may wait for the request.
func (r Request) check() error {
	switch {
	case r.spent():
		return errs.ErrSpent
	case r.op.Notify != nil:
		return errAwaited
	}
	return nil
}

// succeeded reports whether there is nothing left to do but recycle the operation.
func (r Request) succeeded() bool { return !r.spent() && r.op.Succeeded() }

// Wait takes options, which may be nil.
func (r Request) Wait(ctx context.Context, o *WaitOptions) (Info, error) {
	n := r.node
	if n == nil {
		return Info{}, errs.ErrSpent
	}
	n.lock.Enter()
	if op := r.op; r.succeeded() {
		info := Info{Peer: op.Session.Owner.(*Peer), Tag: op.Tag, Len: op.Len}
		n.core.Recycle(op)
		n.lock.Leave(n.core.Urgent())
		return info, nil
	}
	info, err := r.wait(ctx, o)
	n.lock.FlushAndLeave()
	return info, err
}

func (r Request) wait(ctx context.Context, o *WaitOptions) (Info, error) {
	if err := r.check(); err != nil {
		return Info{}, err
	}
	if s := r.op.Session; s != nil {
		s.EndBurst()
	}
	for turns := 0; r.glance() && turns < quickYields && r.node.engine.GiveWay(); turns++ {
		if err := r.check(); err != nil { // another goroutine may have taken the request
			return Info{}, err
		}
	}
	if !r.op.Done() {
		r.node.await(ctx, r.op, o)
	}
	switch {
	case r.spent():
		return Info{}, errs.ErrSpent
	case !r.op.Done():
		return Info{}, waitError(ctx, o)
	}
	return r.node.collect(r.op)
}

// glance looks for a receive's message in its peer's ring, as [Space.Recv] does, which costs less than a wait.
// It reports whether the message has yet to come there.
func (r Request) glance() (missing bool) {
	n, s, ring := r.node, r.op.Session, r.op.Awaits()
	if ring == nil || n.core.Dirty() {
		return false
	}
	if word, old, ready := ring.Watch(); !n.engine.SpinOn(peerOf(s).peer.Hint, word, old, ready) {
		return !ready
	}
	s.ExpectReply()
	s.Port().DeliverSmall()
	return false
}

func (r Request) Test() (info Info, done bool, err error) {
	n := r.node
	if n == nil {
		return Info{}, true, errs.ErrSpent
	}
	n.lock.Enter()
	defer n.lock.FlushAndLeave()
	if r.check() == nil {
		n.poll(r.op)
	}
	if err := r.check(); err != nil { // another goroutine may have taken the request during the poll
		return Info{}, true, err
	}
	if !r.op.Done() {
		return Info{}, false, nil
	}
	info, err = n.collect(r.op)
	return info, true, err
}

func (r Request) Cancel() {
	if r.node == nil {
		return
	}
	r.node.lock.Enter()
	defer r.node.lock.FlushAndLeave()
	if !r.spent() {
		r.node.core.Cancel(r.op)
	}
}

func (r Request) Abandon() (Info, error) {
	n := r.node
	if n == nil {
		return Info{}, errs.ErrSpent
	}
	n.lock.Enter()
	defer n.lock.FlushAndLeave()
	if r.spent() {
		return Info{}, errs.ErrSpent
	}
	collector, queued := r.op.Notify.(interface{ result() (Info, error) })
	n.core.Abandon(r.op, errs.ErrCanceled)
	if queued { // a queue or a reactor has collected the result
		return collector.result()
	}
	return n.collect(r.op)
}

// WaitAll takes the lock once for each run of requests that are of one node.
func WaitAll(ctx context.Context, requests []Request) error {
	var failures []error
	for i := 0; i < len(requests); {
		n := requests[i].node
		if n == nil {
			i++
			continue
		}
		n.lock.Enter()
		for ; i < len(requests) && requests[i].node == n; i++ {
			r := requests[i]
			if r.succeeded() {
				n.core.Recycle(r.op)
			} else if _, err := waitFirst(ctx, requests[i:]); err != nil {
				failures = append(failures, err)
				if r.check() == nil { // it is still pending, so it was ctx that ended
					n.lock.FlushAndLeave()
					return errors.Join(failures...)
				}
			}
			requests[i] = Request{}
		}
		n.lock.FlushAndLeave()
	}
	return errors.Join(failures...)
}

// waitFirst waits for the first of the requests. If a run of messages is still to come through that one's ring, it
// lets the writer get ahead, because a reader that is right behind takes each cache line away as it is written.
func waitFirst(ctx context.Context, requests []Request) (Info, error) {
	const run = 8
	r := requests[0]
	if len(requests) > run && requests[run].node == r.node && !r.node.core.Dirty() {
		if ring := r.op.Awaits(); ring != nil && ring == requests[run].op.Awaits() {
			r.node.engine.Lag()
		}
	}
	return r.wait(ctx, nil)
}

func WaitAny(ctx context.Context, requests []Request) (int, Info, error) {
	first := slices.IndexFunc(requests, func(r Request) bool { return r.node != nil })
	if first < 0 {
		return -1, Info{}, errs.ErrSpent
	}
	n, rest := requests[first].node, requests[first:]
	n.lock.Enter()
	defer n.lock.FlushAndLeave()
	i := n.firstReady(rest)
	if i < 0 {
		n.awaitAny(ctx, rest)
		i = n.firstReady(rest)
	}
	if i < 0 {
		return -1, Info{}, ctx.Err()
	}
	r := rest[i]
	if r.node != n {
		return -1, Info{}, errors.New("WaitAny needs requests of one node")
	}
	rest[i] = Request{}
	info, err := r.wait(ctx, nil)
	return first + i, info, err
}

// FirstDone gives the index of a request for which WaitAny would not wait, or -1. It does not poll.
func FirstDone(requests []Request) int {
	first := slices.IndexFunc(requests, func(r Request) bool { return r.node != nil })
	if first < 0 {
		return -1
	}
	n := requests[first].node
	n.lock.Enter()
	defer n.lock.FlushAndLeave()
	return n.firstReady(requests)
}

// firstReady finds a request that needs no wait, because it is done, spent or of another node.
func (n *Node) firstReady(requests []Request) int {
	for i, r := range requests {
		if r.node != nil && (r.node != n || r.check() != nil || r.op.Done()) {
			return i
		}
	}
	return -1
}

func (n *Node) awaitAny(ctx context.Context, requests []Request) {
	w := n.engine.Waiter()
	var last *proto.Op
	for _, r := range requests {
		if r.node != nil {
			n.core.Attach(r.op, w)
			last = r.op
		}
	}
	n.engine.Await(ctx, w, hint(last))
	for _, r := range requests {
		if r.node != nil {
			detach(r.op, w)
		}
	}
	n.engine.Release(w)
}
