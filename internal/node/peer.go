package node

import (
	"context"
	"errors"
	"iter"
	"sync/atomic"
	"time"

	"github.com/sennit-go/sennit/internal/mesh"
	"github.com/sennit-go/sennit/internal/mesh/liveness"
	"github.com/sennit-go/sennit/internal/proto"
	"github.com/sennit-go/sennit/internal/wire"
)

// Health is what the evidence says of a peer.
type Health = liveness.Health

// The values of Health.
const (
	Alive       = liveness.Alive
	Stalled     = liveness.Stalled
	Unreachable = liveness.Unreachable
	Lost        = liveness.Lost
	Closed      = liveness.Closed
)

var errForeignPeer = errors.New("the peer is nil, or belongs to another node")

// Peer joins the protocol's session with another node to the mesh's record of its links.
type Peer struct {
	node        *Node
	session     *proto.Session
	peer        *mesh.Peer
	neverLeased atomic.Bool
	label       label
}

func (n *Node) adopt(p *mesh.Peer) { p.Session.Owner = &Peer{node: n, peer: p, session: p.Session} }

func peerOf(s *proto.Session) *Peer {
	if s == nil {
		return nil
	}
	return s.Owner.(*Peer)
}

func connected(p *mesh.Peer, err error) (*Peer, error) {
	if err != nil {
		return nil, err
	}
	return peerOf(p.Session), nil
}

// Dial is sennit's Dial, or with tryOnce its TryDial.
func (n *Node) Dial(ctx context.Context, addr string, tryOnce bool) (*Peer, error) {
	return connected(n.mesh.Dial(ctx, addr, tryOnce))
}

func (n *Node) Accept(ctx context.Context) (*Peer, error) { return connected(n.mesh.Accept(ctx)) }

func (n *Node) Peers() (peers []*Peer) {
	n.lock.Lock()
	defer n.lock.Unlock()
	for _, p := range n.mesh.Peers() {
		peers = append(peers, peerOf(p.Session))
	}
	return peers
}

func (n *Node) Peer(id wire.ID) *Peer {
	n.lock.Lock()
	defer n.lock.Unlock()
	if p := n.mesh.Find(id); p != nil {
		return peerOf(p.Session)
	}
	return nil
}

// Watch gives each of the mesh's events, with the peer that it is about.
func (n *Node) Watch(ctx context.Context) iter.Seq2[*Peer, mesh.Event] {
	w := n.mesh.Watch()
	unwatch := context.AfterFunc(ctx, w.Stop)
	return func(yield func(*Peer, mesh.Event) bool) {
		defer w.Stop()
		defer unwatch()
		for {
			event, ok := w.Next(ctx)
			if !ok || !yield(peerOf(event.Peer.Session), event) {
				return
			}
		}
	}
}

func (p *Peer) ID() wire.ID                     { return p.peer.ID }
func (p *Peer) DefaultSpace() *Space            { return p.node.space }
func (p *Peer) Health() Health                  { return p.peer.Health() }
func (p *Peer) Done() <-chan struct{}           { return p.peer.Done() }
func (p *Peer) Close(ctx context.Context) error { return p.peer.Close(ctx) }
func (p *Peer) Abort()                          { p.peer.Abort() }

func (p *Peer) Err() error {
	p.node.lock.Lock()
	defer p.node.lock.Unlock()
	return p.session.Err()
}

func (p *Peer) Flush(ctx context.Context) error {
	p.node.lock.Enter()
	defer p.node.lock.FlushAndLeave()
	return p.node.finishFlush(ctx, p.session.StartFlush(nil))
}

func (p *Peer) Ping(ctx context.Context) (time.Duration, error) {
	began := time.Now()
	p.node.lock.Enter()
	defer p.node.lock.FlushAndLeave()
	if _, err := p.node.finish(ctx, p.session.StartPing(), nil); err != nil {
		return 0, err
	}
	return time.Since(began), nil
}
