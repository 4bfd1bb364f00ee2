package sennit

import (
	"context"

	"github.com/sennit-go/sennit/internal/node"
)

// Send is [Peer.Send] in this space.
func (s *Space) Send(ctx context.Context, to *Peer, tag Tag, buf []byte) error {
	return (*node.Space)(s).Send(ctx, (*node.Peer)(to), uint64(tag), buf, nil)
}

// SendParts is [Space.Send] of the parts, joined, as one message.
func (s *Space) SendParts(ctx context.Context, to *Peer, tag Tag, parts ...[]byte) error {
	return (*node.Space)(s).SendAs(ctx, node.Standard, (*node.Peer)(to), uint64(tag), nil, parts)
}

// SendSync is a [Space.Send] that, however small, completes only once a receive has taken the
// message, or it has been discarded.
func (s *Space) SendSync(ctx context.Context, to *Peer, tag Tag, buf []byte) error {
	return (*node.Space)(s).SendAs(ctx, node.Synchronous, (*node.Peer)(to), uint64(tag), buf, nil)
}

// StartSend is [Peer.StartSend] in this space.
func (s *Space) StartSend(to *Peer, tag Tag, buf []byte) Request {
	return Request((*node.Space)(s).StartSend((*node.Peer)(to), uint64(tag), buf))
}

// StartSendParts starts a [Space.SendParts]. The parts are Sennit's until the request completes or
// is abandoned, but the list of them is not.
func (s *Space) StartSendParts(to *Peer, tag Tag, parts ...[]byte) Request {
	return Request((*node.Space)(s).StartSendAs(node.Standard, (*node.Peer)(to), uint64(tag), nil, parts))
}

// StartSendSync starts a [Space.SendSync]. buf is Sennit's until the request completes or is
// abandoned.
func (s *Space) StartSendSync(to *Peer, tag Tag, buf []byte) Request {
	return Request((*node.Space)(s).StartSendAs(node.Synchronous, (*node.Peer)(to), uint64(tag), buf, nil))
}

// StartNotice is [Space.StartSend] for a message that matters only while the peer stays, such as an
// acknowledgement. If it fails because the peer has left, Flush and Close report no loss.
func (s *Space) StartNotice(to *Peer, tag Tag, buf []byte) Request {
	return Request((*node.Space)(s).StartSendAs(node.BestEffort, (*node.Peer)(to), uint64(tag), buf, nil))
}
