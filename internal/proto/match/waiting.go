package match

import (
	"cmp"

	"github.com/sennit-go/sennit/internal/base/chain"
)

// Message is a message's place in a Waiting. Value is the caller's.
type Message[T any] struct {
	Value         *T
	byPeer, byTag node[Message[T]]
	arrival       chain.Link[Message[T]]
	order         uint64
	entries       *entry[T] // its places in the masked indexes
}

func (m *Message[T]) indexed() bool { return m.byTag.next != nil }

// Order is greater for a message that was stamped later.
func (m *Message[T]) Order() uint64 { return m.order }

// Tag gives the tag that m was stamped with.
func (m *Message[T]) Tag() uint64 { return m.byTag.tag }

// Waiting holds messages that no receive has taken. The zero value is empty.
//
// Receives mostly come in the order of their messages, so the newest messages only queue up. They
// are indexed when a receive does not match the first, or when there are mostFresh of them. That serves
// exact tags; masked.go has the rest.
type Waiting[T any] struct {
	fresh         *Message[T] // the first that is not indexed. Nor are those after it.
	freshCount    int
	byPeer, byTag table[Message[T]]
	arrivals      chain.List[Message[T]]
	order         uint64
	finger        *Message[T]  // near the last that left or was put back, where a put-back starts to look
	masked        []*masked[T] // the most recently used first
	spare         *entry[T]
	spareCount    int
}

const mostFresh = 256

// Empty reports whether no message waits.
func (w *Waiting[T]) Empty() bool { return w.arrivals.Empty() }

// Stamp gives a new arrival its place in the order, whether or not it is added now.
func (w *Waiting[T]) Stamp(m *Message[T], peer, tag uint64) {
	w.StampAs(m, peer, tag, w.order+1)
}

// StampAs is Stamp for a message that takes the Order of one in another Waiting.
func (w *Waiting[T]) StampAs(m *Message[T], peer, tag, order uint64) {
	m.order, w.order = order, max(order, w.order)
	m.byPeer.peer, m.byPeer.tag, m.byPeer.owner = peer, tag, m
	m.byTag.peer, m.byTag.tag, m.byTag.owner = AnyPeer, tag, m
}

// Add puts a stamped message in its place: at the back if it is the newest, or else where it was.
func (w *Waiting[T]) Add(m *Message[T]) {
	if m.order == w.order {
		if w.arrivals.Push(&m.arrival, m); w.fresh == nil {
			w.fresh = m
		}
		if w.freshCount++; w.freshCount == mostFresh {
			w.index()
		}
		for _, x := range w.masked {
			if x.next == nil {
				x.next = m
			}
		}
		return
	}
	w.index()
	later := func(other *Message[T]) bool { return other.order > m.order }
	w.byPeer.insert(&m.byPeer, later)
	w.byTag.insert(&m.byTag, later)
	w.insertArrival(m)
	for _, x := range w.masked {
		if x.next == nil || later(x.next) {
			x.table.insert(w.enter(x, m), later)
		}
	}
}

func (w *Waiting[T]) insertArrival(m *Message[T]) {
	next := cmp.Or(w.finger, w.arrivals.Front())
	w.finger = m
	for next != nil && next.order < m.order {
		next = next.arrival.Next()
	}
	if next == nil {
		w.arrivals.Push(&m.arrival, m)
		return
	}
	for prev := next.arrival.Prev(); prev != nil && prev.order > m.order; prev = prev.arrival.Prev() {
		next = prev
	}
	w.arrivals.InsertBefore(&m.arrival, m, &next.arrival)
}

func (w *Waiting[T]) index() {
	for m := w.fresh; m != nil; m = m.arrival.Next() {
		w.byPeer.push(&m.byPeer)
		w.byTag.push(&m.byTag)
	}
	w.fresh, w.freshCount = nil, 0
}

// Remove takes out a message that is waiting.
func (w *Waiting[T]) Remove(m *Message[T]) {
	if m.indexed() {
		w.byPeer.remove(&m.byPeer)
		w.byTag.remove(&m.byTag)
	} else if w.freshCount--; m == w.fresh {
		w.fresh = m.arrival.Next()
	}
	if len(w.masked) > 0 {
		w.removeMasked(m)
	}
	w.finger = m.arrival.Prev()
	w.arrivals.Remove(&m.arrival)
}

// Find gives the earliest message that matches, or nil.
func (w *Waiting[T]) Find(want Pattern) *T {
	m := w.arrivals.Front()
	if m == nil {
		return nil
	}
	if want.Matches(m.byPeer.peer, m.byPeer.tag) {
		return m.Value
	}
	if want.Ignore != 0 {
		return w.findMasked(want)
	}
	w.index()
	index := &w.byPeer
	if want.Peer == AnyPeer {
		index = &w.byTag
	}
	if n := index.first(want.Peer, want.Tag); n != nil {
		return n.owner.Value
	}
	return nil
}

// List gives the messages from peer, or all of them for AnyPeer, earliest first.
func (w *Waiting[T]) List(peer uint64) []*T {
	var values []*T
	if peer == AnyPeer {
		for m := w.arrivals.Front(); m != nil; m = m.arrival.Next() {
			values = append(values, m.Value)
		}
		return values
	}
	x := w.maskedFor(Pattern{Peer: peer, Ignore: ^uint64(0)}.mask())
	for x.next != nil {
		w.advance(x)
	}
	x.table.first(peer, 0).each(func(n *node[Message[T]]) { values = append(values, n.owner.Value) })
	return values
}
