package sennit

import (
	"context"
	"errors"
	"time"

	"github.com/sennit-go/sennit/internal/inject"
	"github.com/sennit-go/sennit/internal/inspect"
	"github.com/sennit-go/sennit/internal/mesh"
	"github.com/sennit-go/sennit/internal/progress"
	"github.com/sennit-go/sennit/internal/proto"
	"github.com/sennit-go/sennit/internal/wire"
)

// ID is a node's identity: 16 random bytes, made by [New]. It is comparable. Its String method
// gives the first 8 hex digits, and MarshalText all 32.
type ID = wire.ID

// Node is one end of any number of connections.
type Node struct {
	lock   *progress.Lock
	engine *progress.Engine
	core   *proto.Core
	mesh   *mesh.Mesh
	space  *Space          // the default
	status *inspect.Server // nil if it does not answer "sennit status"

	failed *func(ID, error) // under the lock; see OnFailure. A bare function would make Node incomparable.
}

func init() {
	inject.NewNode = func(config any, options mesh.Options) (any, error) { return newNode(config.(Config), options) }
	inject.LastRejection = func(node any) (string, error) { return node.(*Node).mesh.LastRejection() }
}

// New starts a node. A bad setting is an error that names it and says what it accepts.
func New(config Config) (*Node, error) { return newNode(config, mesh.Options{}) }

func newNode(config Config, options mesh.Options) (*Node, error) {
	set, err := config.resolve()
	if err != nil {
		return nil, err
	}
	n := new(Node)
	n.engine, n.lock, err = progress.New(progress.Options{Mode: set.Progress, NoTimer: options.NoTimers, NoPoller: options.Network != nil})
	if err != nil {
		return nil, err
	}
	began := time.Now()
	n.core = proto.New(set.BufferBytes, func() time.Duration { return time.Since(began) + 1 })
	adopt := func(p *mesh.Peer) { p.Session.Owner = &Peer{node: n, peer: p, session: p.Session} }
	owner := mesh.Node{Locker: (*flushingLock)(n), Engine: n.engine, Core: n.core, Await: n.await, Adopt: adopt}
	if n.mesh, err = mesh.New(owner, config.Listen, set, config.Logger, options); err != nil {
		n.engine.Close()
		return nil, err
	}
	n.space = n.Space("")
	n.mesh.Start()
	if options.Network == nil {
		n.serveStatus(config.Logger)
	}
	return n, nil
}

// ID gives the node's identity.
func (n *Node) ID() ID { return n.mesh.ID() }

// Addr gives the node's address for [Node.Dial]: its identity, and every place where it may be
// reached. It is one token with no spaces, and holds no secret.
func (n *Node) Addr() string { return n.mesh.Addr() }

// HostPort gives the listener's plain "host:port", or "" for a node that only dials. Of several,
// it gives the one most likely to work from another host.
func (n *Node) HostPort() string { return n.mesh.HostPort() }

// Dial connects to the node at addr, which is its [Node.Addr] or a plain "host:port". If nobody
// listens there yet, it tries until ctx ends. Two nodes have one connection, so Dial gives the
// existing peer if there is one, whichever side dialled. A node may dial itself.
//
// The error is a [*DialError]. With a wrong secret or version it comes at once, and matches
// [ErrRejected].
func (n *Node) Dial(ctx context.Context, addr string) (*Peer, error) {
	return public(n.mesh.Dial(ctx, addr, false))
}

// TryDial is [Node.Dial] for a node that should be there already: it fails as soon as each of the
// address's places has refused, or has not answered for 5 s.
func (n *Node) TryDial(ctx context.Context, addr string) (*Peer, error) {
	return public(n.mesh.Dial(ctx, addr, true))
}

// Accept gives each peer that has dialled this node, once, even if it has closed since. Messages
// are delivered whether or not Accept is ever called. Of the peers that have left with no message
// waiting, at least the latest 4,096 are kept for it.
func (n *Node) Accept(ctx context.Context) (*Peer, error) { return public(n.mesh.Accept(ctx)) }

func public(p *mesh.Peer, err error) (*Peer, error) {
	if err != nil {
		return nil, err
	}
	return peerOf(p.Session), nil
}

// Peers lists the peers that are neither [Lost] nor [Closed], oldest first.
func (n *Node) Peers() []*Peer {
	n.mesh.Lock()
	defer n.mesh.Unlock()
	var peers []*Peer
	for _, p := range n.mesh.Peers() {
		peers = append(peers, peerOf(p.Session))
	}
	return peers
}

// Peer gives the latest peer with this identity, even if it has closed or been lost, or nil if
// there is none. A peer that has gone is remembered while it has messages waiting, or is among the
// last 4,096 to go.
func (n *Node) Peer(id ID) *Peer {
	n.mesh.Lock()
	defer n.mesh.Unlock()
	if p := n.mesh.Find(id); p != nil {
		return peerOf(p.Session)
	}
	return nil
}

// LostAfter gives [Config.LostAfter] as it is in force.
func (n *Node) LostAfter() time.Duration { return n.mesh.LostAfter() }

// Recv receives the earliest message with this tag from any peer. It outlasts any peer's departure,
// unless it matches a message that has died with that peer: it then fails with the peer's error.
func (n *Node) Recv(ctx context.Context, tag Tag, buf []byte) (Info, error) {
	return n.space.Recv(ctx, Match{Tag: tag}, buf)
}

// Close closes every peer as [Peer.Close] does, then frees all that the node holds, even if ctx
// ends first. Operations that are still waiting fail with [ErrClosed].
//
// A nil error means that everything sent has reached the other processes. Otherwise the error joins
// an [*UndeliveredError] for each peer, including those that left earlier, unless [Peer.Close] or
// [Space.Close] has reported it. Calling Close again gives the same result.
func (n *Node) Close(ctx context.Context) error {
	defer n.status.Close() // last, so that a Close that waits can be looked at
	return n.mesh.Close(ctx)
}

// leave ends a call that began with engine.Lock.
func (n *Node) leave() {
	if n.core.Dirty() {
		n.core.Flush()
	}
	n.lock.Leave(n.core.Pending())
}

var errForeignPeer = errors.New("the peer is nil, or belongs to another node")
