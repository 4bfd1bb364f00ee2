package node

import (
	"cmp"
	"context"

	"github.com/sennit-go/sennit/internal/base/atomics"
	"github.com/sennit-go/sennit/internal/base/cpu"
	"github.com/sennit-go/sennit/internal/base/device"
	"github.com/sennit-go/sennit/internal/proto"
)

// Range and Atomic have the fields of sennit's.
type (
	Range  = proto.Range
	Atomic = proto.Atomic
)

// Remote is a peer's region. A direct one is reached with no lock, on the caller's goroutine.
type Remote struct {
	direct *proto.Direct
	remote *proto.Remote
	space  *Space // of its notifications
	peer   *Peer
}

func (s *Space) Open(ctx context.Context, owner *Peer, key []byte) (*Remote, error) {
	if !s.owns(owner) {
		return nil, errForeignPeer
	} else if err := ctx.Err(); err != nil {
		return nil, err
	}
	n := s.node
	n.lock.Enter()
	defer n.lock.FlushAndLeave()
	op := owner.session.StartOpen(key)
	var r *Remote
	if n.complete(ctx, op, nil); op.Err == nil {
		opened := op.Opened()
		if r = (&Remote{remote: opened, space: s, peer: owner}); !opened.OnDevice {
			r.direct = opened.Gated
		}
	}
	_, err := n.collect(op)
	return r, err
}

func (r *Remote) Len() int       { return r.remote.Size }
func (r *Remote) IsDirect() bool { return r.direct != nil }

// Get, Put and Add serve the commonest direct access themselves, as each further call adds about a tenth to it.

func (r *Remote) Get(ctx context.Context, offset int, dst []byte) error {
	if d := r.direct; d != nil && len(dst) <= cpu.PartBytes && offset >= 0 && len(dst) <= len(d.Bytes)-offset && !device.Holds(dst) && ctx.Err() == nil && d.Enter() {
		if copy(dst, d.Bytes[offset:]); d.Leave() {
			return nil
		}
		return r.left()
	}
	return r.Move(ctx, false, []Range{{Offset: offset, Bytes: dst}}, nil)
}

func (r *Remote) Put(ctx context.Context, offset int, src []byte) error {
	if d := r.direct; d != nil && len(src) <= cpu.PartBytes && offset >= 0 && len(src) <= len(d.Bytes)-offset && r.remote.Writable && !device.Holds(src) && ctx.Err() == nil && d.Enter() {
		if copy(d.Bytes[offset:], src); d.Leave() {
			return nil
		}
		return r.left()
	}
	return r.Move(ctx, true, []Range{{Offset: offset, Bytes: src}}, nil)
}

func (r *Remote) Add(ctx context.Context, offset int, delta int64) (old int64, err error) {
	if d := r.direct; d != nil && offset >= 0 && offset <= len(d.Bytes)-8 && (r.remote.Skew+offset)&7 == 0 && r.remote.Writable && ctx.Err() == nil && d.Enter() {
		if old = atomics.Int64(d.Bytes[offset:]).Add(delta) - delta; d.Leave() {
			return old, nil
		}
		return old, r.left()
	}
	return r.Atomic(ctx, Atomic{Op: atomics.Add, Offset: offset, Bytes: 8, Operand: delta})
}

// Move puts the ranges, or gets them. A put is followed by an empty message with the tag, unless that is nil.
func (r *Remote) Move(ctx context.Context, put bool, ranges []Range, tag *uint64) error {
	total, err := r.check(put, ranges)
	if err != nil {
		return err
	} else if err := ctx.Err(); err != nil {
		return err
	}
	if done, err := r.moveByItself(ctx, put, ranges, total); done {
		if err != nil || tag == nil {
			return err
		}
		return r.space.Send(ctx, r.peer, *tag, nil, nil)
	}
	n := r.space.node
	n.lock.Enter()
	op := r.remote.StartMove(put, ranges, r.notification(tag))
	if op.Succeeded() && tag == nil { // a small put, which nothing waits for until a flush
		n.core.Recycle(op)
		n.lock.Gather(r.remote.Session, total)
		return nil
	}
	_, err = n.finish(ctx, op, nil)
	n.lock.FlushAndLeave()
	return err
}

// StartMove starts a Move. A direct one has copied its data when this returns.
func (r *Remote) StartMove(put bool, ranges []Range, tag *uint64) Request {
	total, err := r.check(put, ranges)
	if err != nil {
		return r.done(total, err)
	}
	if done, err := r.moveByItself(context.Background(), put, ranges, total); done && err == nil && tag != nil {
		return r.space.StartSend(r.peer, *tag, nil)
	} else if done {
		return r.done(total, err)
	}
	n := r.space.node
	n.lock.Enter()
	defer n.lock.Gather(r.remote.Session, total)
	return n.request(r.remote.StartMove(put, ranges, r.notification(tag)))
}

func (r *Remote) check(put bool, ranges []Range) (total int, err error) {
	for _, each := range ranges {
		if err := r.remote.Check(each.Offset, len(each.Bytes), put); err != nil {
			return 0, err
		}
		total += len(each.Bytes)
	}
	return total, nil
}

func (r *Remote) notification(tag *uint64) proto.Notification {
	if tag == nil {
		return proto.Notification{}
	}
	return proto.Notification{Space: r.space.space, Tag: *tag}
}

// Atomic gives the integer's old value.
func (r *Remote) Atomic(ctx context.Context, a Atomic) (old int64, err error) {
	if err := r.remote.CheckAtomic(&a); err != nil {
		return 0, err
	} else if err := ctx.Err(); err != nil {
		return 0, err
	}
	if d := r.direct; d != nil {
		if !d.Enter() {
			return 0, r.refused()
		}
		if old = atomics.Apply(a.Op, d.Bytes[a.Offset:][:a.Bytes], a.Operand, a.Compare); d.Leave() {
			return old, nil
		}
		return old, r.left()
	}
	n := r.space.node
	n.lock.Enter()
	defer n.lock.FlushAndLeave()
	op := r.remote.StartAtomic(&a, nil)
	if n.complete(ctx, op, nil); op.Err == nil {
		old = op.Old()
	}
	_, err = n.collect(op)
	return old, err
}

func (r *Remote) StartAtomic(a Atomic, old *int64) Request {
	if r.direct != nil || r.remote.CheckAtomic(&a) != nil {
		result, err := r.Atomic(context.Background(), a)
		if err == nil && old != nil {
			*old = result
		}
		return r.done(a.Bytes, err)
	}
	n := r.space.node
	n.lock.Enter()
	defer n.lock.Gather(r.remote.Session, a.Bytes)
	return n.request(r.remote.StartAtomic(&a, old))
}

func (r *Remote) Flush(ctx context.Context) error {
	if d := r.direct; d != nil && d.Open() && !r.remote.WasFenced.Load() { // each access has ended with a barrier
		return nil
	}
	return r.flush(ctx)
}

// The rest of this file takes the lock as it needs.

func (r *Remote) flush(ctx context.Context) error {
	n := r.space.node
	n.lock.Enter()
	defer n.lock.FlushAndLeave()
	_, err := n.finish(ctx, r.remote.StartFlush(), nil)
	return err
}

func (r *Remote) StartFlush() Request {
	n := r.space.node
	n.lock.Enter()
	defer n.lock.FlushAndLeave()
	return n.request(r.remote.StartFlush())
}

// done gives the request for an access that needed no frame.
func (r *Remote) done(bytes int, err error) Request {
	n := r.space.node
	n.lock.Enter()
	defer n.lock.FlushAndLeave()
	return n.request(r.remote.DoneAccess(bytes, err))
}

// moveDirectly stays in the gate for all the ranges, so that a region that is closing waits for them.
func (r *Remote) moveDirectly(ctx context.Context, put bool, ranges []Range, total int) (err error) {
	d := r.direct
	if !d.Enter() {
		return r.refused()
	}
	defer func() { // even if the caller's memory faults
		if !d.Leave() {
			err = cmp.Or(r.left(), err)
		}
	}()
	copied := 0
	for _, each := range ranges {
		dst, src := each.Bytes, d.Bytes[each.Offset:][:len(each.Bytes)]
		if put {
			dst, src = src, dst
		}
		for len(src) > 0 {
			if copied >= cpu.PartBytes {
				if copied = 0; ctx.Err() != nil {
					return ctx.Err()
				}
			}
			n := min(len(src), cpu.PartBytes)
			cpu.CopyPart(dst, src[:n], total)
			dst, src, copied = dst[n:], src[n:], copied+n
		}
	}
	return nil
}

// refused gives the error for a gate that is closed.
func (r *Remote) refused() error {
	n := r.space.node
	n.lock.Enter()
	defer n.lock.FlushAndLeave()
	n.engine.Turn(r.peer.peer.Hint) // a frame may say why
	_, err := n.collect(r.remote.DoneAccess(0, r.remote.Err()))
	return err
}

func (r *Remote) left() error {
	r.space.node.lock.Lock()
	defer r.space.node.lock.Unlock()
	return r.remote.Left()
}
