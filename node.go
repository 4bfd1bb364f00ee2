package sennit

import (
	"context"
	"time"

	"github.com/sennit-go/sennit/internal/node"
	"github.com/sennit-go/sennit/internal/wire"
)

// ID is a node's identity: 16 random bytes, made by [New]. It is comparable. Its String method
// gives the first 8 hex digits, and MarshalText all 32.
type ID = wire.ID

// Node is one end of any number of connections.
type Node node.Node

// New starts a node. A bad setting is an error that names it and says what it accepts.
func New(config Config) (*Node, error) {
	n, err := node.New(node.Config(config), node.Options{})
	return (*Node)(n), err
}

// ID gives the node's identity.
func (n *Node) ID() ID { return (*node.Node)(n).ID() }

// Addr gives the node's address for [Node.Dial]: its identity, and every place where it may be
// reached. It is one token with no spaces, and holds no secret.
func (n *Node) Addr() string { return (*node.Node)(n).Addr() }

// HostPort gives the listener's plain "host:port", or "" for a node that only dials. Of several,
// it gives the one most likely to work from another host.
func (n *Node) HostPort() string { return (*node.Node)(n).HostPort() }

// Dial connects to the node at addr, which is its [Node.Addr] or a plain "host:port". If nobody
// listens there yet, it tries until ctx ends. Two nodes have one connection, so Dial gives the
// existing peer if there is one, whichever side dialled. A node may dial itself.
//
// The error is a [*DialError]. With a wrong secret or version it comes at once, and matches
// [ErrRejected].
func (n *Node) Dial(ctx context.Context, addr string) (*Peer, error) {
	return publicPeer((*node.Node)(n).Dial(ctx, addr, false))
}

// TryDial is [Node.Dial] for a node that should be there already: it fails as soon as each of the
// address's places has refused, or has not answered for 5 s.
func (n *Node) TryDial(ctx context.Context, addr string) (*Peer, error) {
	return publicPeer((*node.Node)(n).Dial(ctx, addr, true))
}

// Accept gives each peer that has dialled this node, once, even if it has closed since. Messages
// are delivered whether or not Accept is ever called. Of the peers that have left with no message
// waiting, at least the latest 4,096 are kept for it.
func (n *Node) Accept(ctx context.Context) (*Peer, error) {
	return publicPeer((*node.Node)(n).Accept(ctx))
}

// Peers lists the peers that are neither [Lost] nor [Closed], oldest first.
func (n *Node) Peers() []*Peer {
	var peers []*Peer
	for _, p := range (*node.Node)(n).Peers() {
		peers = append(peers, (*Peer)(p))
	}
	return peers
}

// Peer gives the latest peer with this identity, even if it has closed or been lost, or nil if
// there is none. A peer that has gone is remembered while it has messages waiting, or is among the
// last 4,096 to go.
func (n *Node) Peer(id ID) *Peer { return (*Peer)((*node.Node)(n).Peer(id)) }

// LostAfter gives [Config.LostAfter] as it is in force.
func (n *Node) LostAfter() time.Duration { return (*node.Node)(n).LostAfter() }

// Recv receives the earliest message with this tag from any peer. It outlasts any peer's departure,
// unless it matches a message that has died with that peer: it then fails with the peer's error.
func (n *Node) Recv(ctx context.Context, tag Tag, buf []byte) (Info, error) {
	return withInfo(func() (node.Info, error) {
		return (*node.Node)(n).DefaultSpace().Recv(ctx, node.Match{Tag: uint64(tag)}, buf, nil)
	})
}

// Close closes every peer as [Peer.Close] does, then frees all that the node holds, even if ctx
// ends first. Operations that are still waiting fail with [ErrClosed].
//
// A nil error means that everything sent has reached the other processes. Otherwise the error joins
// an [*UndeliveredError] for each peer, including those that left earlier, unless [Peer.Close] or
// [Space.Close] has reported it. Calling Close again gives the same result.
func (n *Node) Close(ctx context.Context) error { return (*node.Node)(n).Close(ctx) }

func publicPeer(p *node.Peer, err error) (*Peer, error) { return (*Peer)(p), err }
