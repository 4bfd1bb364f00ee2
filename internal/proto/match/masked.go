package match

const (
	mostMasked  = 8 // indexes; a ninth mask replaces the one that has been unused longest
	keptEntries = 256
)

// A masked index serves the patterns that ignore the same tag bits. It holds only the messages that
// such a look-up has had to pass over, so it never costs more than a scan would, and no message is
// passed over twice.
type masked[T any] struct {
	mask  mask
	table table[Message[T]]
	next  *Message[T] // the first that it does not hold. Nor does it hold those after it.
}

// An entry is a message's place in one masked index.
type entry[T any] struct {
	node  node[Message[T]]
	index *masked[T]
	next  *entry[T] // of the same message
}

func (w *Waiting[T]) findMasked(want Pattern) *T {
	x := w.maskedFor(want.mask())
	if n := x.table.first(want.Peer, want.Tag&x.mask.tag); n != nil {
		return n.owner.Value
	}
	for m := x.next; m != nil; m = x.next {
		if want.Matches(m.byPeer.peer, m.byPeer.tag) {
			return m.Value
		}
		w.advance(x)
	}
	return nil
}

func (w *Waiting[T]) advance(x *masked[T]) {
	x.table.push(w.enter(x, x.next))
	x.next = x.next.arrival.Next()
}

// maskedFor gives the index for a mask, which it makes if need be.
func (w *Waiting[T]) maskedFor(want mask) *masked[T] {
	at := 0
	for at < len(w.masked) && w.masked[at].mask != want {
		at++
	}
	if at == len(w.masked) {
		if at == mostMasked {
			at--
			w.dropEntries(w.masked[at])
		}
		w.masked = append(w.masked[:at], &masked[T]{mask: want, next: w.arrivals.Front()})
	}
	x := w.masked[at]
	copy(w.masked[1:], w.masked[:at])
	w.masked[0] = x
	return x
}

// enter gives m a node for x's table.
func (w *Waiting[T]) enter(x *masked[T], m *Message[T]) *node[Message[T]] {
	e := w.spare
	if e == nil {
		e = new(entry[T])
	} else {
		w.spare, w.spareCount = e.next, w.spareCount-1
	}
	e.node.peer, e.node.tag, e.node.owner = m.byPeer.peer&x.mask.peer, m.byPeer.tag&x.mask.tag, m
	e.index, e.next, m.entries = x, m.entries, e
	return &e.node
}

// removeMasked takes m out of every masked index.
func (w *Waiting[T]) removeMasked(m *Message[T]) {
	for _, x := range w.masked {
		if x.next == m {
			x.next = m.arrival.Next()
		}
	}
	for e := m.entries; e != nil; e = m.entries {
		e.index.table.remove(&e.node)
		if m.entries = e.next; w.spareCount < keptEntries {
			*e = entry[T]{next: w.spare}
			w.spare, w.spareCount = e, w.spareCount+1
		}
	}
}

// dropEntries is for an index that will not be used again.
func (w *Waiting[T]) dropEntries(x *masked[T]) {
	for m := w.arrivals.Front(); m != x.next; m = m.arrival.Next() {
		at := &m.entries
		for (*at).index != x {
			at = &(*at).next
		}
		*at = (*at).next
	}
}
