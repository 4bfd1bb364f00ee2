package node

import (
	"math"

	"github.com/sennit-go/sennit/internal/errs"
	"github.com/sennit-go/sennit/internal/proto"
)

// These are the forms of Alloc, Give and Take that never wait.

// Reuse gives a buffer of the pool's that is idle, or nil. Its bytes are as they were left.
func (n *Node) Reuse(size int) *Buffer {
	n.lock.Enter()
	defer n.lock.FlushAndLeave()
	held, reused := n.core.Reuse(size)
	if !reused {
		n.engine.Turn(nil) // a peer may have just released one
		if held, reused = n.core.Reuse(size); !reused {
			return nil
		}
	}
	return n.newBuffer(held)
}

// PoolUse gives the bytes in the node's pool, and how many segments it maps, its own and its peers'.
func (n *Node) PoolUse() (bytes, segments int) {
	n.lock.Lock()
	defer n.lock.Unlock()
	return n.core.MemoryStats().PoolBytes, n.core.Segments()
}

// Of reports whether the buffer is n's.
func (b *Buffer) Of(n *Node) bool { return b != nil && b.node == n }

// Shared reports whether the buffer is in a segment, and not on the heap.
func (b *Buffer) Shared() bool { return b.held != nil && b.held.Shared() }

// TryGive hands b to a peer that has it mapped already, or else does nothing. The caller still has to release b.
func (s *Space) TryGive(to *Peer, tag uint64, b *Buffer) bool {
	s.node.lock.Enter()
	defer s.node.lock.FlushAndLeave()
	return s.space.TryGive(to.session, tag, b.held)
}

// StartGive starts a Give or a Lend of one of the node's buffers. The caller still has to release b, once the request has ended.
func (s *Space) StartGive(to *Peer, tag uint64, b *Buffer, lend bool) Request {
	n := s.node
	n.lock.Enter()
	defer n.lock.FlushAndLeave()
	return n.request(s.space.StartGive(to.session, tag, b.held, lend))
}

// TakeGiven takes the first message that matches, if that is here and has been handed over. Otherwise it gives nil.
func (s *Space) TakeGiven(from Match) (*Buffer, Info) {
	n := s.node
	n.lock.Enter()
	defer n.lock.FlushAndLeave()
	op := s.newRecv(proto.Take, from, nil, math.MaxInt)
	if !op.Done() {
		n.core.Abandon(op, errs.ErrCanceled)
	}
	if op.Err != nil {
		n.core.Free(op)
		return nil, Info{}
	}
	m, info, _ := n.collectProbe(op)
	held, given := n.core.TakeBuffer(m.message)
	if !given {
		n.core.Unclaim(m.message)
		return nil, Info{}
	}
	return n.newBuffer(held), info
}
