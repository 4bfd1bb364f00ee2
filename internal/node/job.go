package node

import (
	"github.com/sennit-go/sennit/internal/inspect"
	"github.com/sennit-go/sennit/internal/mesh"
	"github.com/sennit-go/sennit/internal/proto"
	"github.com/sennit-go/sennit/internal/wire"
)

// The methods in this file are what a job needs of its node, beyond the public API.

// PeerOrStandIn is [Node.Peer], but gives a stand-in in place of nil. A stand-in serves only as the
// destination of a send and as Match.Peer. Its operations keep their order and can be cancelled, and
// the real peer takes them over when it connects. A node has at most one for an identity, until then
// or until EndStandIn. If gone is not nil, the result is a stand-in whose operations fail with that.
func (n *Node) PeerOrStandIn(id wire.ID, gone error) *Peer {
	n.lock.Lock()
	defer n.lock.Unlock()
	if p := n.mesh.Find(id); p != nil && gone == nil {
		return peerOf(p.Session)
	}
	p := &Peer{node: n, peer: &mesh.Peer{ID: id}}
	p.session = n.core.StandIn(id, func(s *proto.Session) {
		if s.Err() == nil { // or else the stand-in has failed too, and counts its own sends
			p.session, p.peer.Hint = s, peerOf(s).peer.Hint
		}
	})
	p.session.Owner = p
	if gone != nil {
		n.core.EndStandIn(id, gone)
	}
	return p
}

// EndStandIn fails the operations of the stand-in for id, if there is one.
func (n *Node) EndStandIn(id wire.ID, cause error) {
	n.lock.Lock()
	defer n.lock.Unlock()
	n.core.EndStandIn(id, cause)
}

// HasSession reports whether the node has a connection to id, even one that Peer does not show yet.
func (n *Node) HasSession(id wire.ID) bool {
	n.lock.Lock()
	defer n.lock.Unlock()
	return n.mesh.HasSession(id)
}

// Forget frees what the node keeps of a peer that has gone, and whose departure the program knows of.
func (n *Node) Forget(id wire.ID) {
	n.lock.Lock()
	defer n.lock.Unlock()
	n.mesh.Forget(id)
}

// SharesMemory reports whether the node's settings and its system let it use shared memory. It needs no lock.
func (n *Node) SharesMemory() bool { return n.mesh.SharesMemory() }

// Sending counts the sends to the peer, or stand-in, that are under way.
func (p *Peer) Sending() int {
	p.node.lock.Lock()
	defer p.node.lock.Unlock()
	return p.session.Sending()
}

// ReportExit ends the peer because another process has seen it exit.
func (p *Peer) ReportExit(evidence error) {
	p.node.lock.Lock()
	defer p.node.lock.Unlock()
	p.peer.ReportExit(evidence)
}

// SendOnlyWhenPulled keeps the space from sending a large message unasked, which is wasted if no receive waits.
func (s *Space) SendOnlyWhenPulled() {
	s.node.lock.Lock()
	defer s.node.lock.Unlock()
	s.space.NeverAhead = true
}

// Seal closes the space to the peers that have yet to use it, and gives those that have.
func (s *Space) Seal() (users []*Peer) {
	s.node.lock.Lock()
	defer s.node.lock.Unlock()
	for _, session := range s.space.Seal() {
		users = append(users, peerOf(session))
	}
	return users
}

// CheckBuffer fails as Give would for a buffer that is nil, another node's, or spent.
func (n *Node) CheckBuffer(b *Buffer) error {
	if b == nil || b.node != n {
		return errForeignBuffer
	}
	n.lock.Lock()
	defer n.lock.Unlock()
	if b.held == nil {
		return proto.ErrBufferSpent
	}
	return nil
}

// ExcuseLosses keeps the Flush and Close of the remote's peer from reporting its puts, as the program knows that they may be lost.
func (r *Remote) ExcuseLosses() {
	r.space.node.lock.Lock()
	defer r.space.node.lock.Unlock()
	r.remote.Excuse()
}

// A FailureObserver sees each failed operation with a peer before the operation's caller does. A job uses
// one to tell its launcher which rank failed first, before the program can exit on that error.
type FailureObserver interface {
	// OperationFailed runs under the node's lock, so it must not call the node.
	OperationFailed(peer wire.ID, err error)
}

// ObserveFailures sets the node's one observer.
func (n *Node) ObserveFailures(observer FailureObserver) {
	n.lock.Lock()
	defer n.lock.Unlock()
	n.observer = observer
}

// DescribeJob adds the job's state to what the node tells "sennit status".
func (n *Node) DescribeJob(describe func() *inspect.Job) { n.status.SetJob(describe) }

// LeaveUnfenced is for a user that waits by itself for the work that is queued for its device memory.
func (s *Space) LeaveUnfenced() {
	s.node.lock.Lock()
	defer s.node.lock.Unlock()
	s.space.Unfenced = true
}
