package sennit

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sennit-go/sennit/internal/base/chain"
	"github.com/sennit-go/sennit/internal/base/sys"
	"github.com/sennit-go/sennit/internal/proto"
)

// Completion is the result of a request that was added to a [Queue].
type Completion struct {
	// Token is what the request was added with.
	Token uint64
	// Info is what [Request.Wait] would have given.
	Info Info
	// Err is the request's error, or nil if it succeeded.
	Err error
}

// Queue collects the results of many requests, so that an event loop needs no goroutine for each.
type Queue struct {
	node    *Node
	flag    *sys.Flag // raised while ready is not empty
	pending chain.List[queueEntry]
	ready   chain.List[queueEntry]
	spare   chain.List[queueEntry]
	spares  int
	waiters []proto.Notifier
	closed  bool
}

type queueEntry struct {
	Completion
	queue *Queue
	op    *proto.Op
	debt  proto.UnseenFailure
	link  chain.Link[queueEntry]
}

const keptEntries = 4096 // for reuse

var errQueueClosed = fmt.Errorf("the queue is %w", ErrClosed)

// NewQueue makes a queue for this node's requests. It holds descriptors until [Queue.Close], which
// closing the node does not call: the queue then gives the failures of what was pending.
func (n *Node) NewQueue() (*Queue, error) {
	flag, err := sys.NewFlag()
	if err != nil {
		return nil, fmt.Errorf("making a queue: %w", err)
	}
	return &Queue{node: n, flag: flag}, nil
}

// FD gives a descriptor that is readable while [Queue.Poll] has something to give. Wait for it with
// poll, epoll or the like, but neither read nor close it.
func (q *Queue) FD() int { return q.flag.FD() }

// Add hands a request to the queue, which will give its result with token. The request can still be
// cancelled or abandoned. Add fails, and leaves the request as it was, if the queue is closed, or if
// the request is spent or of another node.
func (q *Queue) Add(r Request, token uint64) error {
	n := q.node
	if r.node == nil {
		return ErrSpent
	} else if r.node != n {
		return errors.New("the request belongs to another node than the queue")
	}
	n.mesh.Lock()
	defer n.mesh.Unlock()
	if q.closed {
		return errQueueClosed
	}
	if err := r.check(); err != nil {
		return err
	}
	entry := q.spare.Front()
	if entry == nil {
		entry = &queueEntry{queue: q}
	} else {
		q.spare.Remove(&entry.link)
		q.spares--
	}
	entry.Token, entry.op = token, r.op
	q.pending.Push(&entry.link, entry)
	if r.op.Done() {
		entry.Fire()
	} else {
		r.op.Notify = entry
		n.engine.Asleep()
	}
	return nil
}

// Fire moves a request that has completed to the ready list.
func (e *queueEntry) Fire() {
	q := e.queue
	e.debt = e.op.TakeUnseen()
	e.Info, e.Err = q.node.collect(e.op)
	e.op = nil
	if q.ready.Empty() {
		q.flag.Raise()
	}
	q.pending.Remove(&e.link)
	q.ready.Push(&e.link, e)
	q.wakeAll()
}

func (q *Queue) wakeAll() {
	for _, w := range q.waiters {
		w.Fire()
	}
}

// Poll fills out with results, in the order of completion, and gives how many. It never waits.
func (q *Queue) Poll(out []Completion) int {
	q.node.lock.Enter()
	defer q.node.leave()
	return q.take(out)
}

func (q *Queue) take(out []Completion) (count int) {
	for e := q.ready.Front(); e != nil && count < len(out); e = q.ready.Front() {
		e.debt.MarkSeen()
		out[count], e.Completion, e.debt = e.Completion, Completion{}, proto.UnseenFailure{}
		count++
		if q.ready.Remove(&e.link); q.spares < keptEntries {
			q.spare.Push(&e.link, e)
			q.spares++
		}
	}
	if count > 0 && q.ready.Empty() {
		q.flag.Lower()
	}
	return count
}

// Wait is [Queue.Poll] that waits for at least one result, unless out is empty. It fails only if
// ctx ends or the queue is closed.
func (q *Queue) Wait(ctx context.Context, out []Completion) (int, error) {
	n := q.node
	n.lock.Enter()
	defer n.leave()
	for q.ready.Empty() && len(out) > 0 {
		if q.closed {
			return 0, errQueueClosed
		} else if err := ctx.Err(); err != nil {
			return 0, err
		}
		w := n.engine.Waiter()
		q.waiters = append(q.waiters, w)
		n.engine.Await(ctx, w, nil)
		at := slices.Index(q.waiters, proto.Notifier(w))
		q.waiters = slices.Delete(q.waiters, at, at+1)
		n.engine.Release(w)
	}
	return q.take(out), nil
}

// Close abandons the requests that are pending, drops the results that are left, and closes the
// descriptor.
func (q *Queue) Close() {
	n := q.node
	n.lock.Enter()
	defer n.leave()
	if q.closed {
		return
	}
	for e := q.pending.Front(); e != nil; e = q.pending.Front() {
		n.core.Abandon(e.op, ErrCanceled)
	}
	q.closed, q.ready, q.spare = true, chain.List[queueEntry]{}, chain.List[queueEntry]{}
	q.flag.Close()
	q.wakeAll()
}
