package sennit

import (
	"context"

	"github.com/sennit-go/sennit/internal/base/atomics"
	"github.com/sennit-go/sennit/internal/node"
)

// AtomicOp says what an [Atomic] does to its integer.
type AtomicOp uint8

// The operations, which are those of [sync/atomic], and exclusive or.
const (
	AtomicLoad           = AtomicOp(atomics.Load)
	AtomicSwap           = AtomicOp(atomics.Swap)
	AtomicAdd            = AtomicOp(atomics.Add)
	AtomicAnd            = AtomicOp(atomics.And)
	AtomicOr             = AtomicOp(atomics.Or)
	AtomicXor            = AtomicOp(atomics.Xor)
	AtomicCompareAndSwap = AtomicOp(atomics.CompareAndSwap)
)

// Atomic is an operation on a signed integer in a region. It is atomic against those of all peers, near and far, and against
// the owner's use of [sync/atomic]. The integer is in the owner's byte order, and must be aligned in the owner's memory.
type Atomic struct {
	// Op is the operation.
	Op AtomicOp
	// Offset is the integer's place in the region, and Bytes its size: 4 or 8.
	Offset, Bytes int
	// Operand is what Op stores, adds or combines. AtomicCompareAndSwap stores it only if the integer equals Compare. For 4
	// bytes, only their low halves count.
	Operand, Compare int64
}

func (a Atomic) internal() node.Atomic {
	return node.Atomic{Op: atomics.Op(a.Op), Offset: a.Offset, Bytes: a.Bytes, Operand: a.Operand, Compare: a.Compare}
}

// Atomic does a, and gives the integer's old value.
func (r *Remote) Atomic(ctx context.Context, a Atomic) (old int64, err error) {
	return (*node.Remote)(r).Atomic(ctx, a.internal())
}

// StartAtomic starts a [Remote.Atomic], which sets *old if it succeeds. old may be nil.
func (r *Remote) StartAtomic(a Atomic, old *int64) Request {
	return Request((*node.Remote)(r).StartAtomic(a.internal(), old))
}

// Add adds delta to the 64-bit integer at offset, as an [Atomic].
func (r *Remote) Add(ctx context.Context, offset int, delta int64) (old int64, err error) {
	return (*node.Remote)(r).Add(ctx, offset, delta)
}

// CompareAndSwap sets the 64-bit integer at offset to new if it is old, as an [Atomic].
func (r *Remote) CompareAndSwap(ctx context.Context, offset int, old, new int64) (swapped bool, err error) {
	was, err := r.Atomic(ctx, Atomic{Op: AtomicCompareAndSwap, Offset: offset, Bytes: 8, Operand: new, Compare: old})
	return err == nil && was == old, err
}

// Add32 is [Remote.Add] for a 32-bit integer.
func (r *Remote) Add32(ctx context.Context, offset int, delta int32) (old int32, err error) {
	was, err := r.Atomic(ctx, Atomic{Op: AtomicAdd, Offset: offset, Bytes: 4, Operand: int64(delta)})
	return int32(was), err
}

// CompareAndSwap32 is [Remote.CompareAndSwap] for a 32-bit integer.
func (r *Remote) CompareAndSwap32(ctx context.Context, offset int, old, new int32) (swapped bool, err error) {
	was, err := r.Atomic(ctx, Atomic{Op: AtomicCompareAndSwap, Offset: offset, Bytes: 4, Operand: int64(new), Compare: int64(old)})
	return err == nil && int32(was) == old, err
}
