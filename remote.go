package sennit

import (
	"context"

	"github.com/sennit-go/sennit/internal/node"
)

// Remote is a peer's [Region]. Offsets are in bytes, from the start of that.
//
// Each access happens once, whatever becomes of the links. One that is out of range ([ErrOutOfRange]) or not allowed
// ([ErrReadOnly]) fails whole, and touches nothing. If its context ends or the peer goes, an access may have happened,
// in whole or in part. Either way, Sennit does not touch the caller's memory once a blocking call has returned.
//
// One goroutine's blocking calls on a region take effect in order, and before any message that it then sends to the peer.
// Started ones take effect in any order. Their memory is Sennit's until the request completes or is abandoned. The
// caller's memory must not overlap the part of the region that it goes to or comes from.
type Remote node.Remote

// Range is one of the scattered pieces of a [Remote.GetRanges] or a [Remote.PutRanges].
type Range struct {
	// Offset is the piece's place in the region.
	Offset int
	// Bytes is its memory in this process.
	Bytes []byte
}

// Len gives the size of the region.
func (r *Remote) Len() int { return (*node.Remote)(r).Len() }

// Direct reports whether this process reaches the region by its own loads and stores. A Start method then does the
// whole access before it returns.
func (r *Remote) Direct() bool { return (*node.Remote)(r).IsDirect() }

// Get fills dst from the region.
func (r *Remote) Get(ctx context.Context, offset int, dst []byte) error {
	return (*node.Remote)(r).Get(ctx, offset, dst)
}

// Put writes src to the region. A nil error means that src is the caller's again. [Remote.Flush] says that the data is
// visible at the owner, or that the region was closed before it came.
func (r *Remote) Put(ctx context.Context, offset int, src []byte) error {
	return (*node.Remote)(r).Put(ctx, offset, src)
}

// PutNotify is a [Remote.Put] that also sends the owner an empty message with the tag. The owner can receive that once
// the data is visible there, and never if the put was refused.
func (r *Remote) PutNotify(ctx context.Context, offset int, src []byte, tag Tag) error {
	return (*node.Remote)(r).Move(ctx, true, []node.Range{{Offset: offset, Bytes: src}}, (*uint64)(&tag))
}

// GetRanges is [Remote.Get] of each range, at about the cost of one that is as long as all of them.
func (r *Remote) GetRanges(ctx context.Context, ranges []Range) error {
	return (*node.Remote)(r).Move(ctx, false, internalRanges(ranges), nil)
}

// PutRanges is [Remote.Put] of each range. Where two overlap, either may stay.
func (r *Remote) PutRanges(ctx context.Context, ranges []Range) error {
	return (*node.Remote)(r).Move(ctx, true, internalRanges(ranges), nil)
}

// Flush waits until every access to the region that this node has made or started before is over. On nil, each of those
// puts is visible at the owner, or was cancelled and will write no more. If one was refused or lost on its way, this and every
// later Flush fail.
// [Peer.Close] flushes too, and counts such a put as a message that was not delivered.
func (r *Remote) Flush(ctx context.Context) error { return (*node.Remote)(r).Flush(ctx) }

// StartGet starts a [Remote.Get].
func (r *Remote) StartGet(offset int, dst []byte) Request {
	return Request((*node.Remote)(r).StartMove(false, []node.Range{{Offset: offset, Bytes: dst}}, nil))
}

// StartPut starts a [Remote.Put].
func (r *Remote) StartPut(offset int, src []byte) Request {
	return Request((*node.Remote)(r).StartMove(true, []node.Range{{Offset: offset, Bytes: src}}, nil))
}

// StartPutNotify starts a [Remote.PutNotify].
func (r *Remote) StartPutNotify(offset int, src []byte, tag Tag) Request {
	return Request((*node.Remote)(r).StartMove(true, []node.Range{{Offset: offset, Bytes: src}}, (*uint64)(&tag)))
}

// StartGetRanges starts a [Remote.GetRanges]. The list is the caller's again at once.
func (r *Remote) StartGetRanges(ranges []Range) Request {
	return Request((*node.Remote)(r).StartMove(false, internalRanges(ranges), nil))
}

// StartPutRanges starts a [Remote.PutRanges]. The list is the caller's again at once.
func (r *Remote) StartPutRanges(ranges []Range) Request {
	return Request((*node.Remote)(r).StartMove(true, internalRanges(ranges), nil))
}

// StartFlush starts a [Remote.Flush].
func (r *Remote) StartFlush() Request { return Request((*node.Remote)(r).StartFlush()) }
