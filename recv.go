package sennit

import (
	"context"
	"math"

	"github.com/sennit-go/sennit/internal/node"
)

// Match says which messages a receive takes. Of the receives that match a message, the one posted
// earliest gets it. The time that takes does not grow with how many others wait, on average, as
// long as a space sees no more than a few different values of Ignore.
type Match struct {
	// Peer is the sender, or nil for any.
	Peer *Peer
	// Tag must equal the message's in every bit that is not set in Ignore.
	Tag, Ignore Tag
}

func (m Match) internal() node.Match {
	return node.Match{Peer: (*node.Peer)(m.Peer), Tag: uint64(m.Tag), Ignore: uint64(m.Ignore)}
}

// AnyTag, as [Match.Ignore], matches every tag.
const AnyTag = ^Tag(0)

// Recv is [Peer.Recv] in this space, with any match. With no [Match.Peer], it outlasts any peer's
// departure, as [Node.Recv] does, unless it matches a message that has died with its sender. It then
// fails with that peer's error, and [Info] describes the message.
func (s *Space) Recv(ctx context.Context, from Match, buf []byte) (Info, error) {
	return withInfo(func() (node.Info, error) { return (*node.Space)(s).Recv(ctx, from.internal(), buf, nil) })
}

// StartRecv starts a [Space.Recv]. buf is Sennit's until the request completes or is abandoned.
func (s *Space) StartRecv(from Match, buf []byte) Request {
	return Request((*node.Space)(s).StartRecv(from.internal(), buf))
}

// StartView is [Space.StartRecv] for a message that is read once, as by a sum. It saves a copy: use
// is shown the message where it lies, or else in buf, and then the request succeeds. If the request
// fails, use has not been called.
//
// use runs on any goroutine, and the whole node waits for it. It must not block, panic or call the
// node, nor change the bytes or keep them. They may be unaligned, and a faulty peer can change them
// while they are read.
func (s *Space) StartView(from Match, buf []byte, use func(message []byte)) Request {
	return Request((*node.Space)(s).StartView(from.internal(), buf, use))
}

// RecvNew receives a message into a new slice. A peer cannot make it allocate more than maxBytes: a
// longer message fails it with [ErrTruncated], and stays receivable unless [Space.DiscardTruncated]
// has been called.
func (s *Space) RecvNew(ctx context.Context, from Match, maxBytes int) ([]byte, Info, error) {
	m, err := publicMessage((*node.Space)(s).Probe(ctx, node.Claim, from.internal(), maxBytes))
	if err != nil {
		return nil, m.Info, err
	}
	buf := make([]byte, m.Len)
	if _, err := m.Recv(ctx, buf); err != nil {
		return nil, m.Info, err
	}
	return buf, m.Info, nil
}

// Peek waits for a message and describes it, but leaves it to be received. Another goroutine may
// then take it first; [Space.Claim] rules that out.
func (s *Space) Peek(ctx context.Context, from Match) (Info, error) {
	_, info, err := (*node.Space)(s).Probe(ctx, node.Peek, from.internal(), 0)
	return publicInfo(info), err
}

// StartPeek starts a [Space.Peek]. With a [Queue], it tells an event loop the size of a message.
func (s *Space) StartPeek(from Match) Request {
	return Request((*node.Space)(s).StartPeek(from.internal()))
}

// TryPeek is [Space.Peek] with no waiting. It reports false if no message matches now.
func (s *Space) TryPeek(from Match) (info Info, found bool, err error) {
	_, peeked, err := (*node.Space)(s).TryProbe(node.Peek, from.internal(), 0)
	return publicInfo(peeked), peeked.Peer != nil && err == nil, err
}

// Claim waits for a message and takes it out of matching. The caller must then receive or discard
// it: until then it takes up the node's buffer, and its sender may be waiting.
func (s *Space) Claim(ctx context.Context, from Match) (Message, error) {
	return publicMessage((*node.Space)(s).Probe(ctx, node.Claim, from.internal(), math.MaxInt))
}

// TryClaim is [Space.Claim] with no waiting. It reports false if no message matches now.
func (s *Space) TryClaim(from Match) (m Message, found bool, err error) {
	m, err = publicMessage((*node.Space)(s).TryProbe(node.Claim, from.internal(), math.MaxInt))
	return m, m.claimed != node.Message{}, err
}

// Message is a claimed message. It is a small value, and is spent by the first receive whose buffer
// is large enough, or by Discard. After [Space.DiscardTruncated], any receive spends it.
type Message struct {
	Info
	claimed node.Message
}

func publicMessage(m node.Message, info node.Info, err error) (Message, error) {
	return Message{Info: publicInfo(info), claimed: m}, err
}

// Recv receives the message into buf. If buf is too small it fails with [ErrTruncated], and the
// message stays claimed unless [Space.DiscardTruncated] has been called. If ctx ends first, the
// message is no longer claimed, and goes back to its place among the waiting ones.
func (m Message) Recv(ctx context.Context, buf []byte) (Info, error) {
	return withInfo(func() (node.Info, error) { return m.claimed.Recv(ctx, buf) })
}

// StartRecv starts a [Message.Recv]. buf is Sennit's until the request completes or is abandoned.
func (m Message) StartRecv(buf []byte) Request { return Request(m.claimed.StartRecv(buf)) }

// Discard drops the message, without fetching its data. For its sender, it was received. If the
// message is spent, Discard does nothing.
func (m Message) Discard() { m.claimed.Discard() }
