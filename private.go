package sennit

import (
	"time"

	"github.com/sennit-go/sennit/internal/mesh"
	"github.com/sennit-go/sennit/internal/private"
	"github.com/sennit-go/sennit/internal/proto"
)

// A jobNode has the methods of a node that only package job uses.
type jobNode Node

func init() {
	private.Node = func(node any) any { return (*jobNode)(node.(*Node)) }
}

// PeerOrStandIn is [Node.Peer], but gives a stand-in in place of nil, as [private.Route] describes.
// A node has at most one for an identity, until that peer arrives or EndStandIn is called. If gone
// is not nil, it gives one whose operations fail with that.
func (n *jobNode) PeerOrStandIn(id ID, gone error) *Peer {
	n.mesh.Lock()
	defer n.mesh.Unlock()
	if p := n.mesh.Find(id); p != nil && gone == nil {
		return peerOf(p.Session)
	}
	p := &Peer{node: (*Node)(n), peer: &mesh.Peer{ID: id}}
	p.session = n.core.StandIn(id, func(s *proto.Session) {
		if s.Err() == nil { // or else the stand-in has failed too, and counts its own sends
			p.session, p.peer.Hint = s, peerOf(s).peer.Hint
		}
	})
	if p.session.Owner = p; gone != nil {
		n.core.EndStandIn(id, gone)
	}
	return p
}

// EndStandIn fails the operations of the stand-in for id, if there is one.
func (n *jobNode) EndStandIn(id ID, cause error) {
	n.mesh.Lock()
	defer n.mesh.Unlock()
	n.core.EndStandIn(id, cause)
}

// Sending counts the sends to a peer, or to a stand-in, that are under way.
func (n *jobNode) Sending(p *Peer) int {
	n.mesh.Lock()
	defer n.mesh.Unlock()
	return p.session.Sending()
}

// HasSession reports whether the node has a connection to id, even one that it has yet to show.
func (n *jobNode) HasSession(id ID) bool {
	n.mesh.Lock()
	defer n.mesh.Unlock()
	return n.mesh.HasSession(id)
}

// Seal closes a space to the peers that have yet to use it, and gives those that have.
func (n *jobNode) Seal(s *Space) (users []*Peer) {
	n.mesh.Lock()
	defer n.mesh.Unlock()
	for _, session := range s.space.Seal() {
		users = append(users, peerOf(session))
	}
	return users
}

// OnFailure has a function called, under the node's lock, with each error that an operation with a
// peer is about to give its caller.
func (n *jobNode) OnFailure(failed func(ID, error)) {
	n.mesh.Lock()
	defer n.mesh.Unlock()
	n.failed = &failed
}

// StallLimit gives that setting, wherever it came from.
func (n *jobNode) StallLimit() time.Duration { return n.mesh.StallLimit() }

// ReportExit ends a peer on another process's word that it has exited.
func (n *jobNode) ReportExit(p *Peer, evidence error) {
	n.mesh.Lock()
	defer n.mesh.Unlock()
	p.peer.ReportExit(evidence)
}
