package sennit

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sennit-go/sennit/internal/proto"
)

// Request is an operation that has been started. It is a small value, and starting one allocates
// nothing.
//
// Its result is collected once, by Wait, Test, Abandon, [WaitAny], [WaitAll] or a [Queue]. After
// that, as for the zero Request, each of these gives [ErrSpent].
type Request struct {
	node       *Node
	op         *proto.Op
	generation uint64
}

var errAwaited = fmt.Errorf("%w: another goroutine or a queue waits for it", ErrSpent)

// check needs the lock.
func (r Request) check() error {
	switch {
	case r.op.Generation != r.generation:
		return ErrSpent
	case r.op.Notify != nil:
		return errAwaited
	}
	return nil
}

// succeeded reports whether there is nothing left to do but recycle the operation. It needs the lock.
func (r Request) succeeded() bool {
	return r.op.Generation == r.generation && r.op.Succeeded()
}

// Wait waits for the request to complete, and collects its result.
//
// If ctx ends first, only the wait ends: the request goes on, and its buffer stays Sennit's.
func (r Request) Wait(ctx context.Context) (Info, error) {
	n := r.node
	if n == nil {
		return Info{}, ErrSpent
	}
	n.lock.Enter()
	if op := r.op; r.succeeded() {
		info := Info{Peer: op.Session.Owner.(*Peer), Tag: Tag(op.Tag), Len: op.Len}
		n.core.Recycle(op)
		n.lock.Leave(n.core.Pending())
		return info, nil
	}
	info, err := r.wait(ctx)
	n.leave()
	return info, err
}

func (r Request) wait(ctx context.Context) (Info, error) {
	if err := r.check(); err != nil {
		return Info{}, err
	}
	if s := r.op.Session; s != nil {
		s.EndBurst()
	}
	if !r.op.Done() {
		if r.node.await(ctx, r.op); r.op.Generation != r.generation {
			return Info{}, ErrSpent
		} else if !r.op.Done() {
			return Info{}, ctx.Err()
		}
	}
	return r.node.collect(r.op)
}

// Test collects the result if the request has completed. Otherwise it reports false.
func (r Request) Test() (info Info, done bool, err error) {
	n := r.node
	if n == nil {
		return Info{}, true, ErrSpent
	}
	n.lock.Enter()
	defer n.leave()
	if err := r.check(); err != nil {
		return Info{}, true, err
	}
	if n.poll(r.op); !r.op.Done() {
		return Info{}, false, nil
	}
	info, err = n.collect(r.op)
	return info, true, err
}

// Cancel cancels the request if it has not been matched, in which case its result is
// [ErrCanceled]. Otherwise it goes on. Either way, the result is still to be collected. For a send
// that waits for its receive, only the peer knows which it is, so the result takes a round trip.
func (r Request) Cancel() {
	if n := r.node; n != nil {
		n.lock.Enter()
		defer n.leave()
		if r.op.Generation == r.generation {
			n.core.Cancel(r.op)
		}
	}
}

// Abandon ends the request now, as the end of its context does a blocking call, and collects its
// result: [ErrCanceled], unless it had completed. Sennit does not touch its buffer again.
//
// If the request is in a [Queue], the queue gives that result too.
func (r Request) Abandon() (Info, error) {
	n := r.node
	if n == nil {
		return Info{}, ErrSpent
	}
	n.lock.Enter()
	defer n.leave()
	if r.op.Generation != r.generation {
		return Info{}, ErrSpent
	}
	if entry, queued := r.op.Notify.(*queueEntry); queued {
		n.core.Abandon(r.op, ErrCanceled)
		return entry.Info, entry.Err
	}
	n.core.Abandon(r.op, ErrCanceled)
	return n.collect(r.op)
}

// WaitAll waits for all the requests, and collects their results. It gives their errors, joined.
// It sets each one that it has collected to the zero Request, and skips those, so it can be called
// again after ctx has ended.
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
			} else if _, err := r.wait(ctx); err != nil {
				if failures = append(failures, err); r.check() == nil {
					n.leave()
					return errors.Join(failures...)
				}
			}
			requests[i] = Request{}
		}
		n.leave()
	}
	return errors.Join(failures...)
}

// WaitAny waits for one of the requests, which must be of one node. It collects its result, sets
// it to the zero Request, and gives its index. It skips zero requests.
//
// The index is -1 if ctx ended first, or, with [ErrSpent], if there is no request to wait for.
//
// Each call looks through the requests up to the first that has completed. For thousands of them, a
// [Queue] is faster.
func WaitAny(ctx context.Context, requests []Request) (int, Info, error) {
	first := slices.IndexFunc(requests, func(r Request) bool { return r.node != nil })
	if first < 0 {
		return -1, Info{}, ErrSpent
	}
	n, rest := requests[first].node, requests[first:]
	n.lock.Enter()
	defer n.leave()
	i := n.firstReady(rest)
	if i < 0 {
		n.awaitAny(ctx, rest)
		if i = n.firstReady(rest); i < 0 {
			return -1, Info{}, ctx.Err()
		}
	}
	if rest[i].node != n {
		return -1, Info{}, errors.New("WaitAny needs requests of one node")
	}
	info, err := rest[i].wait(ctx)
	rest[i] = Request{}
	return first + i, info, err
}

// firstReady also stops at a request of another node.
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
			r.op.Notify, last = w, r.op
		}
	}
	n.engine.Await(ctx, w, hint(last))
	for _, r := range requests {
		if r.node != nil {
			forget(r.op, w)
		}
	}
	n.engine.Release(w)
}
