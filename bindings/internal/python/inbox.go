//go:build cgo

package python

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"
)

// An inbox holds what has been read ahead for Python: messages, streams, peers or events.
//
// Python takes an item at once, or else waits for an empty reply that tells it to try again. So no item
// is ever on its way through a port, where the cancellation of its task would lose it. A stream's inbox
// is the exception: a message goes directly to a waiter, and Python puts a copy back if it is cancelled.
type inbox[T any] struct {
	toReply func(T) reply
	discard func(T)
	direct  bool
	limit   int // the cost, in bytes, at which reading ahead stops

	mu      sync.Mutex
	room    sync.Cond
	entries []entry[T]
	cost    int   // of all the entries
	err     error // given once the entries have been taken
	isShut  bool
	waiters []*operation
}

type entry[T any] struct {
	item  T
	cost  int
	token uint64 // of the cancelled take that put it back, or 0
}

// fullInbox is the limit of any inbox but a stream's. An item that is given this cost is read ahead alone.
const fullInbox = 1

type taker interface{ take(*command) reply }

func newInbox[T any](toReply func(T) reply, discard func(T)) *inbox[T] {
	b := &inbox[T]{toReply: toReply, discard: discard, limit: fullInbox}
	b.room.L = &b.mu
	return b
}

// fill runs until next fails. What next gives after the inbox has been shut is discarded.
func (b *inbox[T]) fill(next func() (item T, cost int, err error)) {
	for {
		item, cost, err := next()
		if err != nil {
			b.end(err)
			return
		}
		b.put(item, cost)
	}
}

// put is add that then waits for room.
func (b *inbox[T]) put(item T, cost int) {
	b.add(item, cost)
	b.mu.Lock()
	defer b.mu.Unlock()
	for b.cost >= b.limit {
		b.room.Wait()
	}
}

func (b *inbox[T]) hasRoom() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.cost < b.limit
}

func (b *inbox[T]) add(item T, cost int) {
	b.mu.Lock()
	if b.err != nil {
		b.mu.Unlock()
		b.discard(item)
		return
	}
	defer b.mu.Unlock()
	if b.direct && len(b.waiters) > 0 {
		b.waiters[0].finish(b.toReply(item))
		b.waiters[0], b.waiters = nil, b.waiters[1:]
		return
	}
	b.entries, b.cost = append(b.entries, entry[T]{item: item, cost: cost}), b.cost+cost
	b.wake()
}

// admit waits until an item of this cost fits the limit, or a take wants it. It reports false if it would be discarded.
func (b *inbox[T]) admit(ctx context.Context, cost int) (bool, error) {
	defer context.AfterFunc(ctx, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.room.Signal()
	})()
	b.mu.Lock()
	defer b.mu.Unlock()
	for cost > b.limit-b.cost && len(b.waiters) == 0 && !b.isShut && ctx.Err() == nil {
		b.room.Wait()
	}
	return !b.isShut, ctx.Err()
}

// putBack returns the item of a cancelled take. It goes first, or after those that earlier takes have put back.
func (b *inbox[T]) putBack(item T, token uint64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.isShut {
		b.discard(item)
		return
	}
	at := 0
	for at < len(b.entries) && b.entries[at].token != 0 && b.entries[at].token < token {
		at++
	}
	b.entries = slices.Insert(b.entries, at, entry[T]{item: item, token: token})
	b.wake()
}

// wake tells every waiter to try again. It needs b.mu.
func (b *inbox[T]) wake() {
	for _, w := range b.waiters {
		w.finish(reply{})
	}
	b.waiters = nil
}

func (b *inbox[T]) end(err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.err = cmp.Or(b.err, err)
	b.wake()
}

// shut discards the items, and makes every take give err.
func (b *inbox[T]) shut(err error) {
	b.mu.Lock()
	entries := b.entries
	b.entries, b.cost, b.err, b.isShut = nil, 0, err, true
	b.wake()
	b.room.Signal()
	b.mu.Unlock()
	for _, each := range entries {
		b.discard(each.item)
	}
}

// exhausted reports whether every take from now on will fail.
func (b *inbox[T]) exhausted() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.err != nil && len(b.entries) == 0
}

func (b *inbox[T]) take(c *command) reply {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case len(b.entries) > 0:
		first := b.entries[0]
		b.entries[0], b.entries, b.cost = entry[T]{}, b.entries[1:], b.cost-first.cost
		b.room.Signal()
		return b.toReply(first.item)
	case b.err != nil:
		return failed(b.err)
	}
	o := c.begin(func() { b.failTake(c, context.Canceled) })
	if c.timeout > 0 {
		o.timer = time.AfterFunc(c.timeout, func() { b.failTake(c, context.DeadlineExceeded) })
	}
	b.waiters = append(b.waiters, o)
	b.room.Signal()
	return later
}

func (b *inbox[T]) failTake(c *command, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if i := slices.IndexFunc(b.waiters, func(w *operation) bool { return w.command == c }); i >= 0 {
		b.waiters[i].finish(failed(err))
		b.waiters = slices.Delete(b.waiters, i, i+1)
	}
}

// A feed is an inbox that is filled until Python drops it.
type feed[T any] struct {
	*inbox[T]
	stop context.CancelFunc
}

func newFeed[T any](toReply func(T) reply) (feed[T], context.Context) {
	ctx, stop := context.WithCancel(context.Background())
	return feed[T]{newInbox(toReply, func(T) {}), stop}, ctx
}

func (f feed[T]) release() {
	f.stop()
	f.shut(context.Canceled)
}
