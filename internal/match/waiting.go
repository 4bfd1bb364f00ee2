package match

import "github.com/sennit-go/sennit/internal/chain"

// Message is a message's place in a Waiting. Value is the caller's.
type Message[T any] struct {
	Value         *T
	byPeer, byTag node[Message[T]]
	arrival       chain.Link[Message[T]]
	order         uint64
	indexed       bool
}

// Tag gives the tag that m was stamped with.
func (m *Message[T]) Tag() uint64 { return m.byTag.tag }

// Waiting holds messages that no receive has taken. The zero value is empty.
//
// Receives mostly come in the order of their messages, so the newest messages only queue up. They
// are indexed when a receive does not match the first, or when there are mostFresh of them.
type Waiting[T any] struct {
	fresh         *Message[T] // the first that is not indexed. Nor are those after it.
	freshCount    int
	byPeer, byTag table[Message[T]]
	arrivals      chain.List[Message[T]]
	order         uint64
}

const mostFresh = 256

// Empty reports whether no message waits.
func (w *Waiting[T]) Empty() bool { return w.arrivals.Empty() }

// Stamp gives a new arrival its place in the order, whether or not it is added now.
func (w *Waiting[T]) Stamp(m *Message[T], peer, tag uint64) {
	w.order++
	m.order = w.order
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
		return
	}
	w.index()
	m.indexed = true
	later := func(other *Message[T]) bool { return other.order > m.order }
	w.byPeer.insert(&m.byPeer, later)
	w.byTag.insert(&m.byTag, later)
	for next := w.arrivals.Front(); next != nil; next = next.arrival.Next() {
		if later(next) {
			w.arrivals.InsertBefore(&m.arrival, m, &next.arrival)
			return
		}
	}
	w.arrivals.Push(&m.arrival, m)
}

func (w *Waiting[T]) index() {
	for m := w.fresh; m != nil; m = m.arrival.Next() {
		w.byPeer.push(&m.byPeer)
		w.byTag.push(&m.byTag)
		m.indexed = true
	}
	w.fresh, w.freshCount = nil, 0
}

// Remove takes out a message that is waiting.
func (w *Waiting[T]) Remove(m *Message[T]) {
	if m.indexed {
		w.byPeer.remove(&m.byPeer)
		w.byTag.remove(&m.byTag)
		m.indexed = false
	} else if w.freshCount--; m == w.fresh {
		w.fresh = m.arrival.Next()
	}
	w.arrivals.Remove(&m.arrival)
}

// Find gives the earliest message that matches, or nil. With ignored bits it scans in arrival order.
func (w *Waiting[T]) Find(want Pattern) *T {
	if want.Ignore != 0 {
		for m := w.arrivals.Front(); m != nil; m = m.arrival.Next() {
			if want.Matches(m.byPeer.peer, m.byPeer.tag) {
				return m.Value
			}
		}
		return nil
	}
	if m := w.arrivals.Front(); m != nil && want.Matches(m.byPeer.peer, m.byPeer.tag) {
		return m.Value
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
	for m := w.arrivals.Front(); m != nil; m = m.arrival.Next() {
		if peer == AnyPeer || m.byPeer.peer == peer {
			values = append(values, m.Value)
		}
	}
	return values
}
