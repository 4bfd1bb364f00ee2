// Package match pairs receives with messages. Posted holds the receives that came first, and
// Waiting the messages that did. With an exact tag, each step takes constant time however many
// others wait.
package match

import (
	"cmp"
	"slices"
)

// AnyPeer in a Pattern matches every peer. Real peers are numbered from 1.
const AnyPeer = 0

// Pattern selects the messages whose tag equals Tag in every bit that is not set in Ignore.
type Pattern struct{ Peer, Tag, Ignore uint64 }

// Matches reports whether p selects a message.
func (p Pattern) Matches(peer, tag uint64) bool {
	return (p.Peer == AnyPeer || p.Peer == peer) && (p.Tag^tag)&^p.Ignore == 0
}

// Receive is a posted receive's place in a Posted. Value is the caller's.
type Receive[T any] struct {
	Value *T
	want  Pattern
	next  *Receive[T]
	node  node[Receive[T]]
	shape *shape[T]
	order uint64
}

// A shape holds the receives that ignore the same things, so one look-up serves them all.
type shape[T any] struct {
	peerMask, tagMask uint64
	table             table[Receive[T]]
}

// Posted holds receives that wait for a message. The zero value is empty.
//
// Messages mostly come in the order of their receives, so the newest receives only queue up. They
// are indexed when a message matches neither an older receive nor the first of them.
type Posted[T any] struct {
	first, last *Receive[T]
	count       int
	indexed     int
	shapes      []*shape[T]
	order       uint64
}

// Len counts the receives.
func (p *Posted[T]) Len() int { return p.count }

// Add posts r behind all others.
func (p *Posted[T]) Add(r *Receive[T], want Pattern) {
	r.want, r.next = want, nil
	if p.first == nil {
		p.first = r
	} else {
		p.last.next = r
	}
	p.last = r
	p.count++
}

func (p *Posted[T]) index() {
	for r := p.first; r != nil; r = r.next {
		peerMask := ^uint64(0)
		if r.want.Peer == AnyPeer {
			peerMask = 0
		}
		p.order++
		r.order, r.shape = p.order, p.shape(peerMask, ^r.want.Ignore)
		r.node.peer, r.node.tag, r.node.owner = r.want.Peer, r.want.Tag&^r.want.Ignore, r
		r.shape.table.push(&r.node)
	}
	p.first, p.last, p.indexed = nil, nil, p.count
}

// shape finds the shape with these masks, or gives an empty one a new use.
func (p *Posted[T]) shape(peerMask, tagMask uint64) *shape[T] {
	var spare *shape[T]
	for _, s := range p.shapes {
		if s.peerMask == peerMask && s.tagMask == tagMask {
			return s
		}
		if s.table.keys == 0 {
			spare = s
		}
	}
	if spare == nil {
		spare = new(shape[T])
		p.shapes = append(p.shapes, spare)
	}
	spare.peerMask, spare.tagMask = peerMask, tagMask
	return spare
}

// Take removes and returns the earliest receive that matches a message, or nil.
func (p *Posted[T]) Take(peer, tag uint64) *T {
	if p.indexed > 0 {
		if value := p.takeIndexed(peer, tag); value != nil {
			return value
		}
	}
	r := p.first
	if r == nil {
		return nil
	}
	if r.want.Matches(peer, tag) {
		p.DropFirst()
		return r.Value
	}
	p.index()
	return p.takeIndexed(peer, tag)
}

// First gives what Take would, if that needs no index. Otherwise it gives nil.
func (p *Posted[T]) First(peer, tag uint64) *T {
	if r := p.first; p.indexed == 0 && r != nil && r.want.Matches(peer, tag) {
		return r.Value
	}
	return nil
}

// DropFirst removes the receive that First gave.
func (p *Posted[T]) DropFirst() {
	p.first = p.first.next
	p.count--
}

func (p *Posted[T]) takeIndexed(peer, tag uint64) *T {
	var best *Receive[T]
	for _, s := range p.shapes {
		if n := s.table.first(peer&s.peerMask, tag&s.tagMask); n != nil && (best == nil || n.owner.order < best.order) {
			best = n.owner
		}
	}
	if best == nil {
		return nil
	}
	p.Remove(best)
	return best.Value
}

// Remove takes out a receive that is posted.
func (p *Posted[T]) Remove(r *Receive[T]) {
	if r.shape == nil {
		p.index()
	}
	p.indexed--
	r.shape.table.remove(&r.node)
	r.shape = nil
	p.count--
}

// List gives the receives that name peer, or all of them for AnyPeer, earliest first.
func (p *Posted[T]) List(peer uint64) []*T {
	p.index()
	var found []*Receive[T]
	for _, s := range p.shapes {
		s.table.each(func(n *node[Receive[T]]) {
			if peer == AnyPeer || n.peer == peer {
				found = append(found, n.owner)
			}
		})
	}
	slices.SortFunc(found, func(a, b *Receive[T]) int { return cmp.Compare(a.order, b.order) })
	values := make([]*T, len(found))
	for i, r := range found {
		values[i] = r.Value
	}
	return values
}
