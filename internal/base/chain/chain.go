// Package chain is a doubly linked list whose links live inside its members, so that joining and
// leaving allocate nothing.
package chain

// Link is a member's place in at most one list.
type Link[T any] struct {
	next, prev *Link[T]
	owner      *T // nil while in no list
}

// Linked reports whether l is in a list.
func (l *Link[T]) Linked() bool { return l.owner != nil }

// Next gives the member after l, or nil.
func (l *Link[T]) Next() *T {
	if l.next == nil {
		return nil
	}
	return l.next.owner
}

// Prev gives the member before l, or nil.
func (l *Link[T]) Prev() *T {
	if l.prev == nil {
		return nil
	}
	return l.prev.owner
}

// List is a queue of members. The zero List is empty.
type List[T any] struct{ head, tail *Link[T] }

// Empty reports whether the list has no member.
func (q *List[T]) Empty() bool { return q.head == nil }

// Front gives the first member, or nil.
func (q *List[T]) Front() *T {
	if q.head == nil {
		return nil
	}
	return q.head.owner
}

// Push adds owner at the back, unless l is in the list already.
func (q *List[T]) Push(l *Link[T], owner *T) {
	if l.owner == nil {
		q.InsertBefore(l, owner, nil)
	}
}

// InsertBefore adds owner ahead of next, or at the back if next is nil.
func (q *List[T]) InsertBefore(l *Link[T], owner *T, next *Link[T]) {
	l.owner, l.next = owner, next
	if next == nil {
		l.prev, q.tail = q.tail, l
	} else {
		l.prev, next.prev = next.prev, l
	}
	if l.prev == nil {
		q.head = l
	} else {
		l.prev.next = l
	}
}

// Remove takes l out, if it is in the list.
func (q *List[T]) Remove(l *Link[T]) {
	if l.owner == nil {
		return
	}
	if l.prev == nil {
		q.head = l.next
	} else {
		l.prev.next = l.next
	}
	if l.next == nil {
		q.tail = l.prev
	} else {
		l.next.prev = l.prev
	}
	*l = Link[T]{}
}
