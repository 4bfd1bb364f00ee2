package sennit

import (
	"context"
	"iter"

	"github.com/sennit-go/sennit/internal/node"
)

// Health is what the evidence says of a peer.
type Health int

const (
	// Alive means that the peer's process answers, or that its data arrives.
	Alive = Health(node.Alive)
	// Stalled means that its kernel answers and its process does not. Operations wait. It never
	// becomes Lost, unless [Config.StallLimit] is set.
	Stalled = Health(node.Stalled)
	// Unreachable means that nothing answers on any path. Operations wait while it is redialled,
	// and nothing is lost if it comes back within [Config.LostAfter].
	Unreachable = Health(node.Unreachable)
	// Lost means that it has gone without a goodbye. [Peer.Err] states the evidence.
	Lost = Health(node.Lost)
	// Closed means that either side has closed the connection.
	Closed = Health(node.Closed)
)

// String gives the constant's name in lower case.
func (h Health) String() string { return node.Health(h).String() }

// Health gives the peer's health now.
func (p *Peer) Health() Health { return Health((*node.Peer)(p).Health()) }

// Event is a peer's arrival, or a change in its health.
type Event struct {
	// Peer is the one that arrived or changed.
	Peer *Peer
	// Health is the peer's as of this event. [Peer.Health] may have moved on.
	Health Health
	// Arrived marks a peer's first event.
	Arrived bool
	// Missed counts the events dropped before this one, from a watcher that fell 65,536 behind.
	Missed int
}

// Watch gives an arrival for each present peer, then every event from this call on, in order. The
// sequence ends with ctx, or after the node has closed, and can be ranged over once. Any number of
// watchers may run, and a slow one holds up nothing.
func (n *Node) Watch(ctx context.Context) iter.Seq[Event] {
	events := (*node.Node)(n).Watch(ctx)
	return func(yield func(Event) bool) {
		for p, e := range events {
			if !yield(Event{Peer: (*Peer)(p), Health: Health(e.Health), Arrived: e.Arrived, Missed: e.Missed}) {
				return
			}
		}
	}
}
