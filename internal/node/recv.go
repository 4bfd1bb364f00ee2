package node

import (
	"context"

	"github.com/sennit-go/sennit/internal/base/device"
	"github.com/sennit-go/sennit/internal/errs"
	"github.com/sennit-go/sennit/internal/proto"
)

// Match says which messages a receive takes.
type Match struct {
	Peer        *Peer
	Tag, Ignore uint64
}

// selector reports false if from names another node's peer.
func (s *Space) selector(from Match) (_ proto.Selector, ok bool) {
	selector := proto.Selector{Tag: from.Tag, Ignore: from.Ignore}
	if from.Peer != nil {
		selector.Session = from.Peer.session
	}
	return selector, from.Peer == nil || from.Peer.node == s.node
}

func (s *Space) newRecv(kind proto.Kind, from Match, buf []byte, limit int) *proto.Op {
	if selector, ok := s.selector(from); ok {
		return s.space.StartRecv(kind, selector, buf, limit)
	}
	return s.node.core.Failed(errForeignPeer)
}

// Recv takes options, which may be nil, for its wait. If nothing else is in the way, it spins briefly
// on the peer's ring and takes the message from there, with no operation.
func (s *Space) Recv(ctx context.Context, from Match, buf []byte, o *WaitOptions) (Info, error) {
	if ctx.Err() != nil || o != nil && o.Abort.Err() != nil {
		return Info{}, waitError(ctx, o)
	}
	n := s.node
	n.lock.Enter()
	if p := from.Peer; s.owns(p) && !device.Holds(buf) {
		if ring := s.space.Direct(p.session); ring != nil {
			if word, old, ready := ring.Watch(); n.engine.SpinOn(p.peer.Hint, word, old, ready) {
				if !ready {
					p.session.ExpectReply()
				}
				if tag, size := p.session.TakeDirect(from.Tag, from.Ignore, buf); size >= 0 {
					n.lock.Leave(n.core.Urgent())
					return Info{Peer: p, Tag: tag, Len: size}, nil
				}
			}
		}
	}
	info, err := n.finish(ctx, s.newRecv(proto.Recv, from, buf, len(buf)), o)
	n.lock.FlushAndLeave()
	return info, err
}

func (s *Space) StartRecv(from Match, buf []byte) Request {
	n := s.node
	n.lock.Enter()
	if s.owns(from.Peer) && from.Ignore == 0 && !device.Holds(buf) {
		if op := s.space.TryPost(from.Peer.session, from.Tag, buf); op != nil {
			r := n.request(op)
			n.lock.Leave(n.core.Urgent())
			return r
		}
	}
	r := n.request(s.newRecv(proto.Recv, from, buf, len(buf)))
	n.lock.FlushAndLeave()
	return r
}

func (s *Space) StartView(from Match, buf []byte, use func(message []byte)) Request {
	n := s.node
	n.lock.Enter()
	defer n.lock.FlushAndLeave()
	if selector, ok := s.selector(from); ok {
		return n.request(s.space.StartView(selector, buf, use))
	}
	return n.request(n.core.Failed(errForeignPeer))
}

func (s *Space) StartPeek(from Match) Request {
	s.node.lock.Enter()
	defer s.node.lock.FlushAndLeave()
	return s.node.request(s.newRecv(proto.Peek, from, nil, 0))
}

// Message is a message that has been taken out of matching. The zero Message is spent.
type Message struct {
	node       *Node
	message    *proto.Message
	generation uint64
}

// The kinds of probe. Peek leaves the message to be matched, and gives the zero Message.
const (
	Peek  = proto.Peek
	Claim = proto.Claim
)

// Probe waits for a message, and describes it. A Claim fails with ErrTruncated if it is longer than limit.
func (s *Space) Probe(ctx context.Context, kind proto.Kind, from Match, limit int) (Message, Info, error) {
	if err := ctx.Err(); err != nil {
		return Message{}, Info{}, err
	}
	n := s.node
	n.lock.Enter()
	defer n.lock.FlushAndLeave()
	op := s.newRecv(kind, from, nil, limit)
	n.complete(ctx, op, nil)
	return n.collectProbe(op)
}

// TryProbe is Probe with one poll in place of the wait. If nothing matches, all its results are zero.
func (s *Space) TryProbe(kind proto.Kind, from Match, limit int) (Message, Info, error) {
	n := s.node
	n.lock.Enter()
	defer n.lock.FlushAndLeave()
	op := s.newRecv(kind, from, nil, limit)
	n.poll(op)
	if !op.Done() {
		n.core.Abandon(op, errs.ErrCanceled)
		n.core.Free(op)
		return Message{}, Info{}, nil
	}
	return n.collectProbe(op)
}

func (n *Node) collectProbe(op *proto.Op) (m Message, info Info, err error) {
	if claimed := op.Claimed(); claimed != nil {
		m = Message{node: n, message: claimed, generation: claimed.Generation}
	}
	info, err = n.collect(op)
	return m, info, err
}

func (m Message) newRecv(buf []byte) *proto.Op {
	if m.message.Generation != m.generation {
		return m.node.core.Failed(errs.ErrSpent)
	}
	return m.node.core.Receive(m.message, buf)
}

func (m Message) Recv(ctx context.Context, buf []byte) (Info, error) {
	if m.node == nil {
		return Info{}, errs.ErrSpent
	}
	m.node.lock.Enter()
	defer m.node.lock.FlushAndLeave()
	return m.node.finish(ctx, m.newRecv(buf), nil)
}

func (m Message) StartRecv(buf []byte) Request {
	if m.node == nil {
		return Request{}
	}
	m.node.lock.Enter()
	defer m.node.lock.FlushAndLeave()
	return m.node.request(m.newRecv(buf))
}

func (m Message) Discard() {
	if m.node == nil {
		return
	}
	m.node.lock.Enter()
	defer m.node.lock.FlushAndLeave()
	if m.message.Generation == m.generation {
		_ = m.node.core.Discard(m.message) // it makes no difference if the sender had withdrawn it
	}
}
