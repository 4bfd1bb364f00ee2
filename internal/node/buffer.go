package node

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/sennit-go/sennit/internal/base/memory"
	"github.com/sennit-go/sennit/internal/errs"
	"github.com/sennit-go/sennit/internal/proto"
	"github.com/sennit-go/sennit/internal/wire"
)

// Buffer is one hold on a buffer's memory. It is never reused, so a stale one is always known for that.
type Buffer struct {
	node *Node
	held *proto.Buffer // nil once the buffer is not the caller's
}

var errForeignBuffer = errors.New("the buffer is nil, or belongs to another node")

// newBuffer allocates the handle and its hold together.
func (n *Node) newBuffer(held proto.Buffer) *Buffer {
	both := &struct {
		Buffer
		proto proto.Buffer
	}{proto: held}
	both.Buffer = Buffer{node: n, held: &both.proto}
	return &both.Buffer
}

// Alloc is sennit's Alloc, or without zeroed its AllocUnzeroed.
func (n *Node) Alloc(size int, zeroed bool) (*Buffer, error) {
	if size < 0 {
		return nil, fmt.Errorf("a buffer cannot have %d bytes", size)
	}
	n.lock.Enter()
	held, reused, err := n.alloc(context.Background(), size)
	n.lock.FlushAndLeave()
	if err != nil {
		return nil, err
	}
	if reused && zeroed {
		clear(held.Bytes)
	}
	return n.newBuffer(held), nil
}

// alloc may release the lock.
func (n *Node) alloc(ctx context.Context, size int) (b proto.Buffer, reused bool, err error) {
	if b, reused = n.core.Reuse(size); !reused {
		n.engine.Turn(nil) // a peer may have just released one
		b, reused = n.core.Reuse(size)
	}
	if reused {
		return b, true, nil
	}
	if b, err = n.grow(ctx, size); errors.Is(err, errs.ErrNoRoom) {
		for _, s := range n.core.Borrowers() { // the caller may know of a release that this node has yet to read
			n.engine.Turn(peerOf(s).peer.Hint)
		}
		if b, reused = n.core.Reuse(size); reused {
			return b, true, nil
		}
		n.core.FreeIdle()
		b, err = n.grow(ctx, size)
	}
	if err != nil {
		return b, false, fmt.Errorf("allocating a buffer of %d bytes: %w", size, err)
	}
	return b, false, nil
}

// grow adds memory to the pool. It releases the lock meanwhile.
func (n *Node) grow(ctx context.Context, size int) (proto.Buffer, error) {
	r, err := n.core.Reserve(size)
	if err != nil {
		return proto.Buffer{}, err
	}
	freed := n.freed
	n.lock.Unlock()
	if freed != nil {
		<-freed
	}
	var m *memory.Mapping
	if !r.Private && !n.simulated {
		m, err = memory.Make(ctx, r.Bytes)
	} else if r.Bytes > wire.MaxEagerBytes && !n.simulated {
		_, err = memory.Fits(r.Bytes)
	}
	if m == nil && err == nil {
		m = memory.OnHeap(make([]byte, r.Bytes))
	}
	n.lock.Enter()
	if err != nil {
		n.core.Unreserve(r)
		return proto.Buffer{}, err
	}
	return n.core.Adopt(r, m, size), nil
}

// freeLater is the pool's way to give memory back, which can take a long time.
func (n *Node) freeLater(free func()) { n.freed = n.freeing.Go(free) }

// awaitFreed takes the lock itself.
func (n *Node) awaitFreed() {
	n.lock.Lock()
	freed := n.freed
	n.lock.Unlock()
	if freed != nil {
		<-freed
	}
}

func (b *Buffer) Bytes() []byte {
	if b.held == nil {
		return nil
	}
	return b.held.Bytes
}

func (b *Buffer) ReadOnly() bool {
	b.node.lock.Lock()
	defer b.node.lock.Unlock()
	return b.held != nil && b.held.ReadOnly
}

func (b *Buffer) Release() {
	n := b.node
	n.lock.Enter()
	defer n.lock.FlushAndLeave()
	if b.held == nil {
		panic("sennit: Release of a buffer that has been released, or given away")
	}
	n.core.Release(*b.held)
	b.held = nil
}

// Give is sennit's Give, or with lend its Lend. It takes options, which may be nil, for its wait.
func (s *Space) Give(ctx context.Context, to *Peer, tag uint64, b *Buffer, lend bool, o *WaitOptions) error {
	n := s.node
	switch {
	case !s.owns(to):
		return errForeignPeer
	case b == nil || b.node != n:
		return errForeignBuffer
	case ctx.Err() != nil || o != nil && o.Abort.Err() != nil:
		return waitError(ctx, o)
	}
	n.lock.Enter()
	defer n.lock.FlushAndLeave()
	held := b.held
	if held == nil {
		return proto.ErrBufferSpent
	} else if !lend {
		b.held = nil // so that no other goroutine gives it too
	}
	var err error
	if lend || !s.space.TryGive(to.session, tag, held) {
		_, err = n.finish(ctx, s.space.StartGive(to.session, tag, held, lend), o)
	}
	if !lend && err != nil {
		b.held = held
	} else if !lend {
		n.core.Release(*held)
	}
	return err
}

// Take takes options, which may be nil, for its waits.
func (s *Space) Take(ctx context.Context, from Match, o *WaitOptions) (*Buffer, Info, error) {
	if ctx.Err() != nil || o != nil && o.Abort.Err() != nil {
		return nil, Info{}, waitError(ctx, o)
	}
	n := s.node
	n.lock.Enter()
	defer n.lock.FlushAndLeave()
	if b, info := s.takeDirect(from); b != nil {
		return b, info, nil
	}
	op := s.newRecv(proto.Take, from, nil, math.MaxInt)
	n.complete(ctx, op, o)
	m, info, err := n.collectProbe(op)
	if err != nil {
		return nil, info, err
	}
	held, given := n.core.TakeBuffer(m.message)
	if given {
		return n.newBuffer(held), info, nil
	}
	if held, _, err = n.alloc(ctx, info.Len); err != nil {
		n.core.Unclaim(m.message)
		return nil, info, err
	}
	if info, err = n.finish(ctx, m.newRecv(held.Bytes), o); err != nil {
		n.core.Release(held)
		return nil, info, err
	}
	return n.newBuffer(held), info, nil
}

// takeDirect spins briefly on the peer's ring, as [Space.Recv] does, and takes a buffer from there if it can.
func (s *Space) takeDirect(from Match) (*Buffer, Info) {
	const mostFrames = 4
	n, p := s.node, from.Peer
	for frames := 0; frames < mostFrames && s.owns(p) && !n.core.Dirty(); frames++ {
		ring := s.space.Direct(p.session)
		if ring == nil {
			break
		}
		if word, old, ready := ring.Watch(); !n.engine.SpinOn(p.peer.Hint, word, old, ready) {
			break
		}
		p.session.ExpectReply()
		if held, tag, moved := p.session.TakeGiven(from.Tag, from.Ignore); held.Bytes != nil {
			return n.newBuffer(held), Info{Peer: p, Tag: tag, Len: len(held.Bytes)}
		} else if !moved {
			break
		}
	}
	return nil, Info{}
}
