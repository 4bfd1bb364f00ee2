package node

import (
	"context"
	"errors"

	"github.com/sennit-go/sennit/internal/proto"
)

// Space is a separate world of tags.
type Space struct {
	node     *Node
	space    *proto.Space
	name     string
	closeErr error
}

func (n *Node) Space(name string) *Space {
	n.lock.Lock()
	defer n.lock.Unlock()
	sp := n.core.Space(name)
	if sp.Owner == nil {
		sp.Owner = &Space{node: n, space: sp, name: name}
	}
	return sp.Owner.(*Space)
}

func (s *Space) Name() string { return s.name }

// owns reports whether p is a peer of the space's node. It needs no lock.
func (s *Space) owns(p *Peer) bool { return p != nil && p.node == s.node }

func (s *Space) DiscardTruncated() {
	s.node.lock.Lock()
	defer s.node.lock.Unlock()
	s.space.Discarding = true
}

// ListenSeldom is for a space whose messages are rare, and can wait some milliseconds.
func (s *Space) ListenSeldom() {
	s.node.lock.Lock()
	defer s.node.lock.Unlock()
	s.space.Seldom = true
}

// ExpectSoon says that a caller is about to sleep until the space's listener has heard something.
func (s *Space) ExpectSoon() {
	s.node.lock.Lock()
	defer s.node.lock.Unlock()
	s.node.engine.Asleep()
}

func (s *Space) IgnoreGaps() {
	s.node.lock.Lock()
	defer s.node.lock.Unlock()
	s.space.IgnoreGaps()
}

func (s *Space) Flush(ctx context.Context, to *Peer) error {
	if !s.owns(to) {
		return errForeignPeer
	}
	s.node.lock.Enter()
	defer s.node.lock.FlushAndLeave()
	return s.node.finishFlush(ctx, to.session.StartFlush(s.space))
}

func (s *Space) Close(ctx context.Context) error {
	s.node.lock.Lock()
	defer s.node.lock.Unlock()
	var failures []error
	for _, flush := range s.space.StartClose() {
		failures = append(failures, s.node.finishFlush(ctx, flush))
	}
	s.space.Shut(s.space.ClosedError())
	if s.closeErr == nil {
		s.closeErr = errors.Join(failures...)
	}
	return s.closeErr
}

func (s *Space) Abort() {
	s.node.lock.Lock()
	defer s.node.lock.Unlock()
	s.space.Shut(s.space.ClosedError())
}
