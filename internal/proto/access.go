package proto

import (
	"errors"
	"fmt"

	"github.com/sennit-go/sennit/internal/base/atomics"
	"github.com/sennit-go/sennit/internal/base/device"
	"github.com/sennit-go/sennit/internal/errs"
	"github.com/sennit-go/sennit/internal/wire"
)

// Range pairs a place in a region with memory of this process.
type Range struct {
	Offset int
	Bytes  []byte
}

// Atomic is an atomic operation on an integer in a region.
type Atomic struct {
	Op               atomics.Op
	Offset, Bytes    int
	Operand, Compare int64
}

// A Notification is the empty message that follows a put. Its Space is nil if there is none.
type Notification struct {
	Space *Space
	Tag   uint64
}

// A request is what an operation on a region has beyond any other. It stays with its Op, for reuse.
type request struct {
	remote *Remote
	order  uint64

	ranges       []Range // none of them empty
	next         int     // the first that has not been asked for
	onDevice     bool    // some of them are device memory
	fenced       bool    // the device has work queued for those
	reaching     *reaching
	bytes        int // in them all
	notification Notification
	flow         *flow // of that
	atomic       Atomic
	old          *int64 // for an atomic's result, or nil
	result       int64
	key          [wire.KeyBytes]byte
	opened       *Remote

	waitsFor int     // of a flush
	region   *Region // of a close
	grant    *grant  // of a transfer that this end serves
}

func (op *Op) useRequest() *request {
	if op.request == nil {
		op.request = new(request)
	}
	return op.request
}

// reset keeps the results. When it returns, no device touches the ranges.
func (q *request) reset() {
	if q.reaching != nil {
		q.reaching.drain()
	}
	if clear(q.ranges); cap(q.ranges) > keptParts {
		q.ranges = nil
	}
	*q = request{ranges: q.ranges[:0], result: q.result, opened: q.opened}
}

// Old gives the result of an atomic operation that has succeeded.
func (op *Op) Old() int64 { return op.request.result }

// Check gives an error unless the region allows an access to n bytes from offset. It needs no lock.
func (r *Remote) Check(offset, n int, write bool) error {
	if offset < 0 || n > r.Size-offset || write && !r.Writable {
		return r.refusal(offset, n)
	}
	return nil
}

func (r *Remote) refusal(offset, n int) error {
	if offset < 0 || n > r.Size-offset {
		return fmt.Errorf("%w: %d bytes at offset %d, in a region of %d", errs.ErrOutOfRange, n, offset, r.Size)
	}
	return fmt.Errorf("%w: peer %v has exposed it for reading", errs.ErrReadOnly, r.Session.peer)
}

// CheckAtomic is Check for an atomic operation.
func (r *Remote) CheckAtomic(a *Atomic) error {
	if !a.Op.Valid() || a.Bytes != 4 && a.Bytes != 8 {
		return fmt.Errorf("there is no atomic operation %d on an integer of %d bytes", a.Op, a.Bytes)
	}
	if r.OnDevice {
		return fmt.Errorf("%w: an atomic operation on a region in device memory", errors.ErrUnsupported)
	}
	err := r.Check(a.Offset, a.Bytes, a.Op != atomics.Load)
	if err == nil && (r.Skew+a.Offset)&(a.Bytes-1) != 0 {
		err = fmt.Errorf("%w: the integer at offset %d is not aligned to %d bytes in the owner's memory", errs.ErrOutOfRange, a.Offset, a.Bytes)
	}
	return err
}

// StartMove starts a put or a get of ranges that have passed Check. It copies the list.
func (r *Remote) StartMove(write bool, ranges []Range, then Notification) *Op {
	op := r.Session.core.newOp(get, r.Session, then.Tag)
	if write {
		op.kind = put
	}
	q := op.useRequest()
	for _, each := range ranges {
		if len(each.Bytes) > 0 {
			q.ranges, q.bytes = append(q.ranges, each), q.bytes+len(each.Bytes)
		}
	}
	if q.notification, op.Len = then, q.bytes; !device.Unused() {
		r.fenceMove(op)
	}
	return r.start(op)
}

// StartAtomic starts an operation that has passed CheckAtomic. If it succeeds, it sets *old, unless old is nil.
func (r *Remote) StartAtomic(a *Atomic, old *int64) *Op {
	op := r.Session.core.newOp(atomicOp, r.Session, 0)
	q := op.useRequest()
	q.atomic, q.old, op.Len = *a, old, a.Bytes
	return r.start(op)
}

func (r *Remote) start(op *Op) *Op {
	if op.request.remote = r; r.err != nil {
		op.Err = r.err
		op.request.reset()
		return op
	}
	return r.Session.request(op)
}

// DoneAccess gives an access of n bytes that needed no frame, and had this result.
func (r *Remote) DoneAccess(n int, err error) *Op {
	op := r.Session.core.newOp(get, r.Session, 0)
	op.Len, op.Err = n, err
	return op
}

func (c *Core) beginAccess(op *Op, state opState) {
	c.begin(op, state)
	c.accesses.Push(&op.inFlow, op)
}

func (c *Core) completeAccess(op *Op, err error) {
	c.accesses.Remove(&op.inFlow)
	op.request.reset()
	c.complete(op, err)
}

// abandonAccess is Abandon for an operation on a region.
func (c *Core) abandonAccess(op *Op, cause error) {
	switch op.kind {
	case closeRegion:
		op.request.region.closers.Remove(&op.queue)
		c.completeAccess(op, cause)
	case flushRemote:
		op.request.remote.flushes.Remove(&op.queue)
		c.completeAccess(op, cause)
	default:
		op.Session.withdrawRequest(op, cause)
	}
}
