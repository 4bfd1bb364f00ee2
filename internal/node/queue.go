package node

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sennit-go/sennit/internal/base/chain"
	"github.com/sennit-go/sennit/internal/base/sys"
	"github.com/sennit-go/sennit/internal/errs"
	"github.com/sennit-go/sennit/internal/progress"
	"github.com/sennit-go/sennit/internal/proto"
)

// Queue collects the results of many requests.
type Queue struct {
	node    *Node
	state   queueState
	flag    *sys.Flag
	pending chain.List[queueEntry]
	ready   chain.List[queueEntry]
	spare   []*queueEntry
	waiters []*progress.Waiter
	hint    *progress.Slot // the link of the request that was added last, while any is pending
}

type queueState int

const (
	queueUnwatched queueState = iota // nobody has asked for the descriptor, so the flag's system calls are saved
	queueWatched                     // the flag is raised while a result is ready
	queueClosed
)

type queueEntry struct {
	queue  *Queue
	link   chain.Link[queueEntry]
	token  uint64
	op     *proto.Op // while pending; the fields below are its result
	info   Info
	err    error
	unseen proto.UnseenFailure
}

const mostSpareEntries = 4096

var errQueueClosed = fmt.Errorf("the queue is %w", errs.ErrClosed)

func (n *Node) NewQueue() (*Queue, error) {
	flag, err := sys.NewFlag()
	if err != nil {
		return nil, fmt.Errorf("making a queue: %w", err)
	}
	return &Queue{node: n, flag: flag}, nil
}

// NewWaitQueue makes a queue that holds no descriptor, for a caller that uses neither FD nor Close.
func (n *Node) NewWaitQueue() *Queue { return &Queue{node: n} }

func (q *Queue) FD() int {
	q.node.lock.Lock()
	defer q.node.lock.Unlock()
	if q.state == queueUnwatched {
		q.state = queueWatched
		if !q.ready.Empty() {
			q.flag.Raise()
		}
	}
	return q.flag.FD()
}

func (q *Queue) Add(r Request, token uint64) error {
	n := q.node
	if r.node == nil {
		return errs.ErrSpent
	} else if r.node != n {
		return errors.New("the request belongs to another node than the queue")
	}
	n.lock.Lock()
	defer n.lock.Unlock()
	if q.state == queueClosed {
		return errQueueClosed
	}
	if err := r.check(); err != nil {
		return err
	}
	var entry *queueEntry
	if last := len(q.spare) - 1; last >= 0 {
		entry, q.spare = q.spare[last], q.spare[:last]
	} else {
		entry = new(queueEntry)
	}
	entry.queue, entry.token, entry.op = q, token, r.op
	q.pending.Push(&entry.link, entry)
	if r.op.Done() {
		entry.Fire()
	} else {
		n.core.Attach(r.op, entry)
		q.hint = hint(r.op)
		n.engine.Asleep()
	}
	return nil
}

// Fire moves a request that has completed to the ready list.
func (e *queueEntry) Fire() {
	q := e.queue
	e.unseen = e.op.TakeUnseen()
	e.info, e.err = q.node.collect(e.op)
	e.op = nil
	if q.state == queueWatched && q.ready.Empty() {
		q.flag.Raise()
	}
	q.pending.Remove(&e.link)
	if q.pending.Empty() {
		q.hint = nil
	}
	q.ready.Push(&e.link, e)
	q.wakeAll()
}

func (e *queueEntry) result() (Info, error) { return e.info, e.err }

func (q *Queue) wakeAll() {
	for _, w := range q.waiters {
		w.Fire()
	}
}

// A Sink stores a queue's i'th result for the caller of Poll or Wait. It runs under the lock.
type Sink func(i int, token uint64, info Info, err error)

// Poll gives up to limit results to sink, and counts them.
func (q *Queue) Poll(limit int, sink Sink) int {
	q.node.lock.Enter()
	defer q.node.lock.FlushAndLeave()
	return q.take(limit, sink)
}

// Wait is Poll that waits for at least one result, unless limit is 0.
func (q *Queue) Wait(ctx context.Context, limit int, sink Sink) (int, error) {
	n := q.node
	n.lock.Enter()
	defer n.lock.FlushAndLeave()
	for q.ready.Empty() && limit > 0 {
		if q.state == queueClosed {
			return 0, errQueueClosed
		} else if err := ctx.Err(); err != nil {
			return 0, err
		}
		w := n.engine.Waiter()
		q.waiters = append(q.waiters, w)
		n.engine.Await(ctx, w, q.hint)
		at := slices.Index(q.waiters, w)
		q.waiters = slices.Delete(q.waiters, at, at+1)
		n.engine.Release(w)
	}
	return q.take(limit, sink), nil
}

func (q *Queue) take(limit int, sink Sink) (count int) {
	for ; count < limit && !q.ready.Empty(); count++ {
		e := q.ready.Front()
		q.ready.Remove(&e.link)
		e.unseen.MarkSeen()
		sink(count, e.token, e.info, e.err)
		*e = queueEntry{}
		if len(q.spare) < mostSpareEntries {
			q.spare = append(q.spare, e)
		}
	}
	if q.state == queueWatched && count > 0 && q.ready.Empty() {
		q.flag.Lower()
	}
	return count
}

func (q *Queue) Close() {
	q.node.lock.Enter()
	defer q.node.lock.FlushAndLeave()
	if q.state == queueClosed {
		return
	}
	for e := q.pending.Front(); e != nil; e = q.pending.Front() {
		q.node.core.Abandon(e.op, errs.ErrCanceled)
	}
	q.state, q.ready, q.spare = queueClosed, chain.List[queueEntry]{}, nil
	q.flag.Close()
	q.wakeAll()
}
