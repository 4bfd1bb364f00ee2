package sennit

import (
	"context"

	"github.com/sennit-go/sennit/internal/proto"
)

// Send is [Peer.Send] in this space.
func (s *Space) Send(ctx context.Context, to *Peer, tag Tag, buf []byte) error {
	if err := s.checkSend(ctx, to); err != nil {
		return err
	}
	n := s.node
	var op *proto.Op
	if n.lock.Enter(); !s.space.TrySend(to.session, uint64(tag), buf) {
		op = s.space.StartSend(to.session, proto.Send, uint64(tag), buf, nil)
	} else if n.core.Dirty() {
		op = s.space.Sent(to.session, uint64(tag), len(buf))
	} else { // it is in the peer's ring
		n.lock.Leave(n.core.Pending())
		return nil
	}
	_, err := n.finish(ctx, op)
	return err
}

// SendParts is [Space.Send] of the parts, joined, as one message.
func (s *Space) SendParts(ctx context.Context, to *Peer, tag Tag, parts ...[]byte) error {
	return s.send(ctx, to, proto.Send, tag, nil, parts)
}

// SendSync is a [Space.Send] that, however small, completes only once a receive has taken the
// message, or it has been discarded.
func (s *Space) SendSync(ctx context.Context, to *Peer, tag Tag, buf []byte) error {
	return s.send(ctx, to, proto.SyncSend, tag, buf, nil)
}

func (s *Space) send(ctx context.Context, to *Peer, kind proto.Kind, tag Tag, buf []byte, parts [][]byte) error {
	if err := s.checkSend(ctx, to); err != nil {
		return err
	}
	s.node.lock.Enter()
	_, err := s.node.finish(ctx, s.space.StartSend(to.session, kind, uint64(tag), buf, parts))
	return err
}

func (s *Space) checkSend(ctx context.Context, to *Peer) error {
	if to == nil || to.node != s.node {
		return errForeignPeer
	}
	return ctx.Err()
}

// StartSend is [Peer.StartSend] in this space.
func (s *Space) StartSend(to *Peer, tag Tag, buf []byte) Request {
	if !s.owns(to) {
		return s.node.startedSend(s.startSend(to, proto.Send, tag, buf, nil))
	}
	n := s.node
	if n.lock.Enter(); !s.space.TrySend(to.session, uint64(tag), buf) {
		return n.startedSend(s.space.StartSend(to.session, proto.Send, uint64(tag), buf, nil))
	}
	if n.core.Dirty() {
		return n.startedSend(s.space.Sent(to.session, uint64(tag), len(buf)))
	}
	op := n.core.DoneSend(to.session, uint64(tag), len(buf)) // it is in the peer's ring
	r := Request{node: n, op: op, generation: op.Generation}
	n.lock.Leave(n.core.Pending())
	return r
}

// StartSendParts starts a [Space.SendParts]. The parts are Sennit's until the request completes or
// is abandoned, but the list of them is not.
func (s *Space) StartSendParts(to *Peer, tag Tag, parts ...[]byte) Request {
	return s.node.startedSend(s.startSend(to, proto.Send, tag, nil, parts))
}

// StartSendSync starts a [Space.SendSync]. buf is Sennit's until the request completes or is
// abandoned.
func (s *Space) StartSendSync(to *Peer, tag Tag, buf []byte) Request {
	return s.node.startedSend(s.startSend(to, proto.SyncSend, tag, buf, nil))
}

// StartNotice is [Space.StartSend] for a message that matters only while the peer stays, such as an
// acknowledgement. If it fails because the peer has left, Flush and Close report no loss.
func (s *Space) StartNotice(to *Peer, tag Tag, buf []byte) Request {
	op := s.startSend(to, proto.Send, tag, buf, nil)
	op.BestEffort()
	return s.node.startedSend(op)
}

// startSend takes the lock, which startedSend releases.
func (s *Space) startSend(to *Peer, kind proto.Kind, tag Tag, buf []byte, parts [][]byte) *proto.Op {
	if s.node.lock.Enter(); !s.owns(to) {
		return s.node.core.Failed(errForeignPeer)
	}
	return s.space.StartSend(to.session, kind, uint64(tag), buf, parts)
}

func (n *Node) startedSend(op *proto.Op) Request {
	r := Request{node: n, op: op, generation: op.Generation}
	gathered := n.core.Dirty() && op.Session != nil && op.Session.Gather(op.Len)
	n.lock.Leave(gathered || n.core.Pending())
	return r
}
