package match

import (
	"math/bits"
	"math/rand/v2"
)

// seed keeps a peer from choosing tags that all fall in one bucket.
var seed = rand.Uint64()

const (
	leastBuckets = 16
	keptBuckets  = 4096 // a table shrinks no further, so that a steady load does not regrow it
)

// A node is one member of a key's queue. The queue is a circle, and its oldest member stands for
// it in the bucket's chain.
type node[T any] struct {
	peer, tag  uint64
	next, prev *node[T]
	chain      *node[T]
	owner      *T
}

// A table maps (peer, tag) to a queue. Unlike a Go map, it allocates nothing for a new key.
type table[T any] struct {
	buckets []*node[T]
	keys    int
}

// slot finds the pointer to the key's queue, or to the nil that ends its bucket.
func (t *table[T]) slot(peer, tag uint64) **node[T] {
	hi, lo := bits.Mul64(tag^seed+peer*0xd6e8feb86659fd93, 0x9e3779b97f4a7c15)
	at := &t.buckets[(hi^lo>>32)&uint64(len(t.buckets)-1)]
	for n := *at; n != nil && (n.tag != tag || n.peer != peer); n = *at {
		at = &n.chain
	}
	return at
}

func (t *table[T]) first(peer, tag uint64) *node[T] {
	if t.keys == 0 {
		return nil
	}
	return *t.slot(peer, tag)
}

// push adds n at the back of its key's queue.
func (t *table[T]) push(n *node[T]) {
	if t.keys >= len(t.buckets) {
		t.resize(max(leastBuckets, 2*len(t.buckets)))
	}
	at := t.slot(n.peer, n.tag)
	if head := *at; head != nil {
		n.linkBefore(head)
		return
	}
	n.next, n.prev, n.chain = n, n, nil
	*at = n
	t.keys++
}

// insert adds n ahead of the first member of its queue that is later.
func (t *table[T]) insert(n *node[T], later func(*T) bool) {
	head := t.first(n.peer, n.tag)
	if head == nil || !later(head.prev.owner) {
		t.push(n)
		return
	}
	next := head
	for !later(next.owner) {
		next = next.next
	}
	n.linkBefore(next)
	if next == head {
		at := t.slot(n.peer, n.tag)
		n.chain, head.chain = head.chain, nil
		*at = n
	}
}

func (n *node[T]) linkBefore(next *node[T]) {
	n.next, n.prev = next, next.prev
	n.prev.next, next.prev = n, n
}

func (t *table[T]) remove(n *node[T]) {
	at := t.slot(n.peer, n.tag)
	if n.next == n {
		*at = n.chain
		if t.keys--; len(t.buckets) > keptBuckets && t.keys < len(t.buckets)/64 {
			t.resize(max(keptBuckets, len(t.buckets)/16))
		}
	} else {
		n.prev.next, n.next.prev = n.next, n.prev
		if *at == n {
			n.next.chain = n.chain
			*at = n.next
		}
	}
	n.next, n.prev, n.chain = nil, nil, nil
}

func (t *table[T]) resize(buckets int) {
	old := t.buckets
	t.buckets = make([]*node[T], buckets)
	for _, head := range old {
		for head != nil {
			moved := head
			head, moved.chain = head.chain, nil
			*t.slot(moved.peer, moved.tag) = moved
		}
	}
}

// each visits every member, in no order. The table must not change meanwhile.
func (t *table[T]) each(visit func(*node[T])) {
	for _, head := range t.buckets {
		for ; head != nil; head = head.chain {
			head.each(visit)
		}
	}
}

// each visits the queue whose oldest member is head, which may be nil.
func (head *node[T]) each(visit func(*node[T])) {
	if head == nil {
		return
	}
	visit(head)
	for n := head.next; n != head; n = n.next {
		visit(n)
	}
}
