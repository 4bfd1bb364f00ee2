package node

import (
	"context"

	"github.com/sennit-go/sennit/internal/proto"
)

// Send and startSend are written out flat, as each further call on their way to a peer's ring costs
// a stream of small messages about 4%.

// Send takes options, which may be nil, for its wait.
func (s *Space) Send(ctx context.Context, to *Peer, tag uint64, buf []byte, o *WaitOptions) error {
	if !s.owns(to) {
		return errForeignPeer
	}
	if ctx.Err() != nil || o != nil && o.Abort.Err() != nil {
		return waitError(ctx, o)
	}
	n := s.node
	n.lock.Enter()
	var op *proto.Op
	switch sent := s.space.TrySend(to.session, tag, buf); {
	case !sent:
		op = s.space.StartSend(to.session, proto.Send, tag, buf, nil)
	case n.core.Dirty(): // it has yet to be written to a socket
		op = s.space.Sent(to.session, tag, len(buf))
	default: // it is in the peer's ring
		n.lock.Leave(n.core.Urgent())
		return nil
	}
	_, err := n.finish(ctx, op, o)
	n.lock.FlushAndLeave()
	return err
}

func (s *Space) StartSend(to *Peer, tag uint64, buf []byte) Request {
	return s.startSend(to, tag, buf, true)
}

// SendOrStart is StartSend, but makes no request for a message that goes straight into the peer's ring.
// It then reports that the send is done, and there is nothing to collect. Its caller is about to wait,
// so it never holds a message back for a burst.
func (s *Space) SendOrStart(to *Peer, tag uint64, buf []byte) (r Request, done bool) {
	r = s.startSend(to, tag, buf, false)
	return r, r.node == nil
}

// startSend is the body of the two methods above, and takes the lock for them.
func (s *Space) startSend(to *Peer, tag uint64, buf []byte, alwaysRequest bool) (r Request) {
	n := s.node
	n.lock.Enter()
	var op *proto.Op
	switch sent := s.owns(to) && s.space.TrySend(to.session, tag, buf); {
	case sent && !n.core.Dirty(): // it is in the peer's ring
		if alwaysRequest {
			r = n.request(n.core.DoneSend(to.session, tag, len(buf)))
		}
		n.lock.Leave(n.core.Urgent())
		return r
	case sent: // it has yet to be written to a socket
		op = s.space.Sent(to.session, tag, len(buf))
	case s.owns(to):
		op = s.space.StartSend(to.session, proto.Send, tag, buf, nil)
	default:
		op = n.core.Failed(errForeignPeer)
	}
	if r = n.request(op); alwaysRequest {
		n.lock.GatherAndLeave(op)
	} else {
		n.lock.FlushAndLeave()
	}
	return r
}

// StartTransmitting gives a send that completes when the messages that a guest has written to a peer have left the host.
func (s *Space) StartTransmitting(to *Peer) Request {
	s.node.lock.Enter()
	defer s.node.lock.FlushAndLeave()
	return s.node.request(s.space.StartTransmitting(to.session))
}

// MayRebase reports whether [Request.Rebase] serves the sends to this peer.
func (p *Peer) MayRebase() bool {
	p.node.lock.Lock()
	defer p.node.lock.Unlock()
	return p.session.MayRebase()
}

// Rebase has a send of one slice go on from a copy of that, unless it has ended. The slice is then the caller's again.
func (r Request) Rebase(twin []byte) {
	r.node.lock.Enter()
	defer r.node.lock.FlushAndLeave()
	if !r.spent() && !r.op.Done() {
		r.op.Session.Rebase(r.op, twin)
	}
}

// SendMode selects one of the less common kinds of send.
type SendMode int

// The modes. The last two can be combined.
const (
	Standard    SendMode = iota
	Synchronous          // completes only once a receive has taken the message
	BestEffort           // Flush and Close do not report its loss
)

// SendAs sends buf, or else the parts joined, in any mode.
func (s *Space) SendAs(ctx context.Context, mode SendMode, to *Peer, tag uint64, buf []byte, parts [][]byte) error {
	if err := ctx.Err(); err != nil && s.owns(to) {
		return err
	}
	s.node.lock.Enter()
	defer s.node.lock.FlushAndLeave()
	_, err := s.node.finish(ctx, s.newSend(mode, to, tag, buf, parts), nil)
	return err
}

// StartSendAs starts a SendAs.
func (s *Space) StartSendAs(mode SendMode, to *Peer, tag uint64, buf []byte, parts [][]byte) Request {
	s.node.lock.Enter()
	op := s.newSend(mode, to, tag, buf, parts)
	defer s.node.lock.GatherAndLeave(op)
	return s.node.request(op)
}

func (s *Space) newSend(mode SendMode, to *Peer, tag uint64, buf []byte, parts [][]byte) *proto.Op {
	if !s.owns(to) {
		return s.node.core.Failed(errForeignPeer)
	}
	kind := proto.Send
	if mode&Synchronous != 0 {
		kind = proto.SyncSend
	}
	op := s.space.StartSend(to.session, kind, tag, buf, parts)
	if mode&BestEffort != 0 {
		op.BestEffort()
	}
	return op
}
