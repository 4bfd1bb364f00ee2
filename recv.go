package sennit

import (
	"context"
	"math"

	"github.com/sennit-go/sennit/internal/proto"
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

// AnyTag, as [Match.Ignore], matches every tag.
const AnyTag = ^Tag(0)

// selector reports false if from names another node's peer.
func (s *Space) selector(from Match) (_ proto.Selector, ok bool) {
	selector := proto.Selector{Tag: uint64(from.Tag), Ignore: uint64(from.Ignore)}
	if from.Peer != nil {
		selector.Session = from.Peer.session
	}
	return selector, from.Peer == nil || from.Peer.node == s.node
}

// start needs the lock.
func (s *Space) start(kind proto.Kind, from Match, buf []byte, limit int) *proto.Op {
	if selector, ok := s.selector(from); ok {
		return s.space.StartRecv(kind, selector, buf, limit)
	}
	return s.node.core.Failed(errForeignPeer)
}

// Recv is [Peer.Recv] in this space, with any match. With no [Match.Peer], it outlasts any peer's
// departure, as [Node.Recv] does, unless it matches a message that has died with its sender. It then
// fails with that peer's error, and [Info] describes the message.
func (s *Space) Recv(ctx context.Context, from Match, buf []byte) (Info, error) {
	if err := ctx.Err(); err != nil {
		return Info{}, err
	}
	n := s.node
	n.lock.Enter()
	if p := from.Peer; s.owns(p) {
		if ring := s.space.Direct(p.session); ring != nil {
			if word, stamp := ring.Expect(); n.engine.Glance(p.peer.Hint, word, stamp) {
				if tag, size := p.session.TakeDirect(uint64(from.Tag), uint64(from.Ignore), buf); size >= 0 {
					n.lock.Leave(n.core.Pending())
					return Info{Peer: p, Tag: Tag(tag), Len: size}, nil
				}
			}
		}
	}
	return n.finish(ctx, s.start(proto.Recv, from, buf, len(buf)))
}

// StartRecv starts a [Space.Recv]. buf is Sennit's until the request completes or is abandoned.
func (s *Space) StartRecv(from Match, buf []byte) Request {
	n := s.node
	if n.lock.Enter(); s.owns(from.Peer) && from.Ignore == 0 {
		if op := s.space.TryPost(from.Peer.session, uint64(from.Tag), buf); op != nil {
			r := Request{node: n, op: op, generation: op.Generation}
			n.lock.Leave(n.core.Pending())
			return r
		}
	}
	return n.started(s.start(proto.Recv, from, buf, len(buf)))
}

// StartView is [Space.StartRecv] for a message that is read once, as by a sum. It saves a copy: use
// is shown the message where it lies, or else in buf, and then the request succeeds. If the request
// fails, use has not been called.
//
// use runs on any goroutine, and the whole node waits for it. It must not block, panic or call the
// node, nor change the bytes or keep them. They may be unaligned, and a faulty peer can change them
// while they are read.
func (s *Space) StartView(from Match, buf []byte, use func(message []byte)) Request {
	n := s.node
	n.lock.Enter()
	if selector, ok := s.selector(from); ok {
		return n.started(s.space.StartView(selector, buf, use))
	}
	return n.started(n.core.Failed(errForeignPeer))
}

// RecvNew receives a message into a new slice. A peer cannot make it allocate more than maxBytes: a
// longer message fails it with [ErrTruncated], and stays receivable unless [Space.DiscardTruncated]
// has been called.
func (s *Space) RecvNew(ctx context.Context, from Match, maxBytes int) ([]byte, Info, error) {
	m, err := s.claim(ctx, from, maxBytes, true)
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
	if err := ctx.Err(); err != nil {
		return Info{}, err
	}
	s.node.lock.Enter()
	return s.node.finish(ctx, s.start(proto.Peek, from, nil, 0))
}

// StartPeek starts a [Space.Peek]. With a [Queue], it tells an event loop the size of a message.
func (s *Space) StartPeek(from Match) Request {
	s.node.lock.Enter()
	return s.node.started(s.start(proto.Peek, from, nil, 0))
}

// TryPeek is [Space.Peek] with no waiting. It reports false if no message matches now.
func (s *Space) TryPeek(from Match) (info Info, found bool, err error) {
	n := s.node
	n.lock.Enter()
	defer n.leave()
	op := s.start(proto.Peek, from, nil, 0)
	found = n.tryOnce(op)
	info, err = n.collect(op)
	if !found {
		return Info{}, false, nil
	}
	return info, err == nil, err
}

// Claim waits for a message and takes it out of matching. The caller must then receive or discard
// it: until then it takes up the node's buffer, and its sender may be waiting.
func (s *Space) Claim(ctx context.Context, from Match) (Message, error) {
	return s.claim(ctx, from, math.MaxInt, true)
}

// TryClaim is [Space.Claim] with no waiting. It reports false if no message matches now.
func (s *Space) TryClaim(from Match) (m Message, found bool, err error) {
	m, err = s.claim(context.Background(), from, math.MaxInt, false)
	return m, m.message != nil, err
}

func (s *Space) claim(ctx context.Context, from Match, limit int, wait bool) (m Message, err error) {
	if err := ctx.Err(); err != nil {
		return Message{}, err
	}
	n := s.node
	n.lock.Enter()
	defer n.leave()
	op := s.start(proto.Claim, from, nil, limit)
	if wait {
		n.complete(ctx, op)
	} else if !n.tryOnce(op) {
		n.core.Free(op)
		return Message{}, nil
	}
	if claimed := op.Claimed(); claimed != nil {
		m = Message{node: n, message: claimed, generation: claimed.Generation}
	}
	m.Info, err = n.collect(op)
	return m, err
}

// Message is a claimed message. It is a small value, and is spent by the first receive whose buffer
// is large enough, or by Discard. After [Space.DiscardTruncated], any receive spends it.
type Message struct {
	Info
	node       *Node
	message    *proto.Message
	generation uint64
}

// start needs the lock.
func (m Message) start(buf []byte) *proto.Op {
	if m.message.Generation != m.generation {
		return m.node.core.Failed(ErrSpent)
	}
	return m.node.core.Receive(m.message, buf)
}

// Recv receives the message into buf. If buf is too small it fails with [ErrTruncated], and the
// message stays claimed unless [Space.DiscardTruncated] has been called. If ctx ends first, the
// message is no longer claimed, and goes back to its place among the waiting ones.
func (m Message) Recv(ctx context.Context, buf []byte) (Info, error) {
	if m.node == nil {
		return Info{}, ErrSpent
	}
	m.node.lock.Enter()
	return m.node.finish(ctx, m.start(buf))
}

// StartRecv starts a [Message.Recv]. buf is Sennit's until the request completes or is abandoned.
func (m Message) StartRecv(buf []byte) Request {
	if m.node == nil {
		return Request{}
	}
	m.node.lock.Enter()
	return m.node.started(m.start(buf))
}

// Discard drops the message, without fetching its data. For its sender, it was received. If the
// message is spent, Discard does nothing.
func (m Message) Discard() {
	if m.node == nil {
		return
	}
	m.node.lock.Enter()
	defer m.node.leave()
	if m.message.Generation == m.generation {
		_ = m.node.core.Discard(m.message) // that it had been withdrawn makes no difference
	}
}
