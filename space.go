package sennit

import (
	"context"
	"errors"

	"github.com/sennit-go/sennit/internal/proto"
)

// Space is a separate world of tags, with its own flow control: its messages never meet another
// space's, and a flood in one does not block the rest. A library uses one of its own.
type Space struct {
	node     *Node
	space    *proto.Space
	name     string
	closeErr error // under the engine's lock
}

// Space opens the space with this name, or gives the one that is open. The empty name is the
// default space, which the methods of [Peer] use. Messages that arrive before a space is opened
// wait for it.
//
// Use a name once: after [Space.Close], its operations fail with [ErrClosed]. A node remembers the
// latest 16,384 names that it has closed, and takes an older one for new.
func (n *Node) Space(name string) *Space {
	n.mesh.Lock()
	defer n.mesh.Unlock()
	sp := n.core.Space(name)
	if sp.Owner == nil {
		sp.Owner = &Space{node: n, space: sp, name: name}
	}
	return sp.Owner.(*Space)
}

// Name gives the name that the space was opened with.
func (s *Space) Name() string { return s.name }

// DiscardTruncated gives the space MPI's rule: from now on, a receive that fails with
// [ErrTruncated] also discards its message, so no later receive gets it. That includes
// [Space.RecvNew] and [Message.Recv]. For the sender, the message was received.
func (s *Space) DiscardTruncated() {
	s.node.mesh.Lock()
	defer s.node.mesh.Unlock()
	s.space.Discarding = true
}

// IgnoreGaps is for a space whose messages do not depend on each other. From now on, a receive passes
// over a message that has died with its sender, and gets the next that matches.
func (s *Space) IgnoreGaps() {
	s.node.mesh.Lock()
	defer s.node.mesh.Unlock()
	s.space.IgnoreGaps()
}

// Flush is [Peer.Flush] for the messages in this space.
func (s *Space) Flush(ctx context.Context, to *Peer) error {
	if !s.owns(to) {
		return errForeignPeer
	}
	s.node.lock.Enter()
	defer s.node.leave()
	return s.node.awaitFlush(ctx, to.session.StartFlush(s.space))
}

// Close ends this node's use of the space, and leaves its peers open. It waits as [Peer.Close]
// does for what was sent in the space, then drops what nobody has received here. In this space,
// peers then get [ErrPeerClosed], after what was sent to them. Calling it again gives the same result.
func (s *Space) Close(ctx context.Context) error {
	n := s.node
	n.mesh.Lock()
	defer n.mesh.Unlock()
	var failures []error
	for _, flush := range s.space.StartClose() {
		failures = append(failures, n.awaitFlush(ctx, flush))
	}
	if s.space.Shut(s.space.ClosedError()); s.closeErr == nil {
		s.closeErr = errors.Join(failures...)
	}
	return s.closeErr
}

// Abort is [Space.Close] with no waiting. Every operation in the space fails at once with
// [ErrClosed], and messages that wait for their receive are not delivered.
func (s *Space) Abort() {
	s.node.mesh.Lock()
	defer s.node.mesh.Unlock()
	s.space.Shut(s.space.ClosedError())
}

func (s *Space) owns(p *Peer) bool { return p != nil && p.node == s.node }
