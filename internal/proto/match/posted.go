// Package match pairs receives with messages. Posted holds the receives that came first, and
// Waiting the messages that did. The time for a step does not grow, on average, with how many others
// wait.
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

// Covers reports whether p selects every tag that q does.
func (p Pattern) Covers(q Pattern) bool {
	return q.Ignore&^p.Ignore == 0 && (p.Tag^q.Tag)&^p.Ignore == 0
}

// A mask has the bits of a message's peer and tag that a pattern looks at.
type mask struct{ peer, tag uint64 }

func (p Pattern) mask() mask {
	if p.Peer == AnyPeer {
		return mask{0, ^p.Ignore}
	}
	return mask{^uint64(0), ^p.Ignore}
}

// Receive is a posted receive's place in a Posted. Value is the caller's.
type Receive[T any] struct {
	Value *T
	want  Pattern
	next  *Receive[T]
	node  node[Receive[T]]
	shape *shape[T]
	order uint64
	named node[Receive[T]] // in Posted.byPeer
}

// Pattern gives what r was posted with.
func (r *Receive[T]) Pattern() Pattern { return r.want }

// A shape holds the receives that ignore the same things, so one look-up serves them all.
type shape[T any] struct {
	mask  mask
	table table[Receive[T]]
}

const keptShapes = 4 // beyond this many, an empty one is dropped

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
	byPeer      *table[Receive[T]] // made by the first List for one peer, and kept while any is indexed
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
	for r := p.first; r != nil; r = p.first {
		p.first, r.next = r.next, nil
		p.order++
		r.order, r.shape = p.order, p.shape(r.want.mask())
		r.node.peer, r.node.tag, r.node.owner = r.want.Peer, r.want.Tag&^r.want.Ignore, r
		if r.shape.table.push(&r.node); p.byPeer != nil {
			p.indexByPeer(r)
		}
	}
	p.last, p.indexed = nil, p.count
}

func (p *Posted[T]) indexByPeer(r *Receive[T]) {
	r.named.peer, r.named.owner = r.want.Peer, r
	p.byPeer.push(&r.named)
}

// shape finds the shape with this mask, or gives an empty one a new use.
func (p *Posted[T]) shape(m mask) *shape[T] {
	var spare *shape[T]
	for _, s := range p.shapes {
		if s.mask == m {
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
	spare.mask = m
	return spare
}

// Find gives the earliest receive that matches a message, or nil.
func (p *Posted[T]) Find(peer, tag uint64) *Receive[T] {
	if p.indexed > 0 {
		if r := p.findIndexed(peer, tag); r != nil {
			return r
		}
	}
	if r := p.first; r == nil || r.want.Matches(peer, tag) {
		return r
	}
	p.index()
	return p.findIndexed(peer, tag)
}

// Take removes and returns the receive that Find gives.
func (p *Posted[T]) Take(peer, tag uint64) *T {
	if p.indexed > 0 {
		if r := p.findIndexed(peer, tag); r != nil {
			p.removeIndexed(r)
			return r.Value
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
	return p.Take(peer, tag)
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
	r := p.first
	p.first, r.next = r.next, nil
	p.count--
}

func (p *Posted[T]) findIndexed(peer, tag uint64) (best *Receive[T]) {
	for _, s := range p.shapes {
		if n := s.table.first(peer&s.mask.peer, tag&s.mask.tag); n != nil && (best == nil || n.owner.order < best.order) {
			best = n.owner
		}
	}
	return best
}

// Remove takes out a receive that is posted.
func (p *Posted[T]) Remove(r *Receive[T]) {
	if r == p.first {
		p.DropFirst()
		return
	}
	if r.shape == nil {
		p.index()
	}
	p.removeIndexed(r)
}

func (p *Posted[T]) removeIndexed(r *Receive[T]) {
	s := r.shape
	if s.table.remove(&r.node); s.table.keys == 0 && len(p.shapes) > keptShapes {
		at := slices.Index(p.shapes, s)
		p.shapes = slices.Delete(p.shapes, at, at+1)
	}
	r.shape = nil
	p.count--
	if p.indexed--; p.byPeer != nil {
		if p.byPeer.remove(&r.named); p.indexed == 0 {
			p.byPeer = nil
		}
	}
}

// List gives the receives that name peer, or all of them for AnyPeer, earliest first.
func (p *Posted[T]) List(peer uint64) []*T {
	p.index()
	var found []*Receive[T]
	collect := func(n *node[Receive[T]]) { found = append(found, n.owner) }
	if peer == AnyPeer {
		p.eachIndexed(collect)
	} else {
		if p.byPeer == nil {
			p.byPeer = new(table[Receive[T]])
			p.eachIndexed(func(n *node[Receive[T]]) { p.indexByPeer(n.owner) })
		}
		p.byPeer.first(peer, 0).each(collect)
	}
	slices.SortFunc(found, func(a, b *Receive[T]) int { return cmp.Compare(a.order, b.order) })
	values := make([]*T, len(found))
	for i, r := range found {
		values[i] = r.Value
	}
	return values
}

func (p *Posted[T]) eachIndexed(visit func(*node[Receive[T]])) {
	for _, s := range p.shapes {
		s.table.each(visit)
	}
}
