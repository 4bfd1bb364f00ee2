package sennit

import (
	"context"

	"github.com/sennit-go/sennit/internal/node"
)

// Space is a separate world of tags, with its own flow control: its messages never meet another
// space's, and a flood in one does not block the rest. A library uses one of its own.
type Space node.Space

// Space opens the space with this name, or gives the one that is open. The empty name is the
// default space, which the methods of [Peer] use. Messages that arrive before a space is opened
// wait for it.
//
// Use a name once: after [Space.Close], its operations fail with [ErrClosed]. A node remembers the
// latest 16,384 names that it has closed, and takes an older one for new.
func (n *Node) Space(name string) *Space { return (*Space)((*node.Node)(n).Space(name)) }

// Name gives the name that the space was opened with.
func (s *Space) Name() string { return (*node.Space)(s).Name() }

// DiscardTruncated gives the space MPI's rule: from now on, a receive that fails with
// [ErrTruncated] also discards its message, so no later receive gets it. That includes
// [Space.RecvNew] and [Message.Recv]. For the sender, the message was received.
func (s *Space) DiscardTruncated() { (*node.Space)(s).DiscardTruncated() }

// IgnoreGaps is for a space whose messages do not depend on each other. From now on, a receive passes
// over a message that has died with its sender, and gets the next that matches.
func (s *Space) IgnoreGaps() { (*node.Space)(s).IgnoreGaps() }

// Flush is [Peer.Flush] for the messages in this space.
func (s *Space) Flush(ctx context.Context, to *Peer) error {
	return (*node.Space)(s).Flush(ctx, (*node.Peer)(to))
}

// Close ends this node's use of the space, and leaves its peers open. It waits as [Peer.Close]
// does for what was sent in the space, then drops what nobody has received here. In this space,
// peers then get [ErrPeerClosed], after what was sent to them. Calling it again gives the same result.
func (s *Space) Close(ctx context.Context) error { return (*node.Space)(s).Close(ctx) }

// Abort is [Space.Close] with no waiting. Every operation in the space fails at once with
// [ErrClosed], and messages that wait for their receive are not delivered.
func (s *Space) Abort() { (*node.Space)(s).Abort() }
