//go:build cgo

package python

import (
	"context"
	"slices"
	"sync"
)

// An inbox holds what a goroutine has read ahead for Python: messages, streams, peers or events.
//
// Python takes an item at once, or is told later, by an empty reply, to try again. So no item is ever on its way
// through a port, where the cancellation of its task would lose it. The exception is a direct
// inbox, which is a stream's: a message goes straight to a waiter, and Python can put a copy back.
type inbox[T any] struct {
	give    func(T) reply
	discard func(T)
	direct  bool

	mu      sync.Mutex
	room    sync.Cond
	items   []weighed[T]
	weight  int
	err     error // given once the items have been taken
	isShut  bool
	waiters []waiter
}

type waiter struct {
	call   *call
	finish func(reply)
}

type weighed[T any] struct {
	item   T
	weight int
	token  uint64 // of the take that gave it up, or 0
}

// Reading ahead stops at this weight.
const fullInbox = 256 << 10

type taker interface{ take(*call) reply }

func newInbox[T any](give func(T) reply, discard func(T)) *inbox[T] {
	b := &inbox[T]{give: give, discard: discard}
	b.room.L = &b.mu
	return b
}

// fill runs until next fails. What next gives after the inbox has been shut is discarded.
func (b *inbox[T]) fill(next func() (item T, weight int, err error)) {
	for {
		item, weight, err := next()
		if err != nil {
			b.end(err)
			return
		}
		b.put(item, weight)
	}
}

func (b *inbox[T]) put(item T, weight int) {
	b.mu.Lock()
	if b.err != nil {
		b.mu.Unlock()
		b.discard(item)
		return
	}
	defer b.mu.Unlock()
	if b.direct && len(b.waiters) > 0 {
		b.waiters[0].finish(b.give(item))
		b.waiters[0], b.waiters = waiter{}, b.waiters[1:]
		return
	}
	b.items, b.weight = append(b.items, weighed[T]{item: item, weight: weight}), b.weight+weight
	for b.wake(); b.weight >= fullInbox; {
		b.room.Wait()
	}
}

// putBack puts an item before all but those that earlier takes gave up.
func (b *inbox[T]) putBack(item T, token uint64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.isShut {
		b.discard(item)
		return
	}
	at := 0
	for at < len(b.items) && b.items[at].token != 0 && b.items[at].token < token {
		at++
	}
	b.items = slices.Insert(b.items, at, weighed[T]{item: item, token: token})
	b.wake()
}

func (b *inbox[T]) wake() {
	for _, w := range b.waiters {
		w.finish(reply{})
	}
	b.waiters = nil
}

func (b *inbox[T]) end(err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.err == nil {
		b.err = err
	}
	b.wake()
}

// shut discards the items, and makes every take give err.
func (b *inbox[T]) shut(err error) {
	b.mu.Lock()
	items := b.items
	b.items, b.weight, b.err, b.isShut = nil, 0, err, true
	b.wake()
	b.room.Signal()
	b.mu.Unlock()
	for _, each := range items {
		b.discard(each.item)
	}
}

// exhausted reports whether every take from now on will fail.
func (b *inbox[T]) exhausted() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.err != nil && len(b.items) == 0
}

func (b *inbox[T]) take(c *call) reply {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case len(b.items) > 0:
		first := b.items[0]
		b.items[0], b.items, b.weight = weighed[T]{}, b.items[1:], b.weight-first.weight
		b.room.Signal()
		return b.give(first.item)
	case b.err != nil:
		return failed(b.err)
	}
	b.waiters = append(b.waiters, waiter{c, c.begin(func() { b.dismiss(c) })})
	return later
}

func (b *inbox[T]) dismiss(c *call) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if i := slices.IndexFunc(b.waiters, func(w waiter) bool { return w.call == c }); i >= 0 {
		b.waiters[i].finish(failed(context.Canceled))
		b.waiters = slices.Delete(b.waiters, i, i+1)
	}
}

// A feed is an inbox that is filled until Python drops it.
type feed[T any] struct {
	*inbox[T]
	stop context.CancelFunc
}

func newFeed[T any](give func(T) reply) (feed[T], context.Context) {
	ctx, stop := context.WithCancel(context.Background())
	return feed[T]{newInbox(give, func(T) {}), stop}, ctx
}

func (f feed[T]) release() {
	f.stop()
	f.shut(context.Canceled)
}
