package proto

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sennit-go/sennit/internal/base/device"
)

// A put or a get with device memory goes through the region's gate if it can, and otherwise by a Transfer. One that has to
// wait for its device is queued as a fenced request. It leaves the queue again if it then goes through the gate.

// devicePartBytes is how much goes through a gate between looks at the context.
const devicePartBytes = 256 << 20

// ErrGateClosed is for an access that could not enter.
var ErrGateClosed = errors.New("the gate is closed")

// DeviceParts gives the memory of those ranges that are on a device.
func DeviceParts(ranges []Range) (parts [][]byte) {
	for _, each := range ranges {
		if device.Holds(each.Bytes) {
			parts = append(parts, each.Bytes)
		}
	}
	return parts
}

// Reach does such an access on the caller's goroutine, without the lock, and does not wait for the device's queued work. It fails
// with device.ErrUnreachable if the access must go by frames. left says that the caller must call Remote.Left.
func (r *Remote) Reach(ctx context.Context, put bool, ranges []Range) (left bool, err error) {
	d := r.Gated
	if d == nil || r.OnDevice && slices.ContainsFunc(ranges, func(r Range) bool { return len(r.Bytes) > 0 && !device.Holds(r.Bytes) }) {
		return false, device.ErrUnreachable
	} else if !d.Enter() {
		return false, ErrGateClosed
	}
	defer func() { left = !d.Leave() }()
	for _, each := range ranges {
		offset := each.Offset
		for part := range slices.Chunk(each.Bytes, devicePartBytes) {
			switch err = ctx.Err(); {
			case err != nil:
			case r.OnDevice:
				err = d.neighbour.Reach(d.export, offset, part, put)
			case put:
				err = device.CopyNow(d.Bytes[offset:], part)
			default:
				err = device.CopyNow(part, d.Bytes[offset:])
			}
			if offset += len(part); err != nil {
				return false, err
			}
		}
	}
	return false, nil
}

// A reaching is the Reach that a fenced request does once its device is ready.
type reaching struct {
	moving  sync.Mutex  // held while it touches the memory
	decided atomic.Bool // it has begun, or else been cancelled
	ctx     context.Context
	cancel  func()
}

// mayCancel reports whether the access has not begun, and if so keeps it from beginning. g may be nil.
func (g *reaching) mayCancel() bool { return g == nil || !g.decided.Swap(true) }

// drain returns when it does so no more.
func (g *reaching) drain() {
	g.cancel()
	g.moving.Lock()
	defer g.moving.Unlock()
}

// fenceMove prepares a put or a get that is about to be queued.
func (r *Remote) fenceMove(op *Op) {
	s, q, generation := r.Session, op.request, op.Generation
	parts := DeviceParts(q.ranges)
	if q.onDevice = parts != nil; !q.onDevice {
		return
	}
	g, writes, ranges := new(reaching), op.kind == put, slices.Clone(q.ranges)
	g.ctx, g.cancel = context.WithCancel(context.Background())
	q.reaching = g
	r.WasFenced.Store(true)
	q.fenced = device.After(parts, func(err error) {
		left := false
		if g.moving.Lock(); err == nil && g.ctx.Err() == nil && !g.decided.Swap(true) {
			left, err = r.Reach(g.ctx, writes, ranges)
		}
		g.moving.Unlock()
		s.core.Locked(func() {
			if left {
				_ = r.Left() // a session that has ended has failed the request
			}
			switch {
			case op.Generation != generation || op.state != accessQueued:
			case errors.Is(err, device.ErrUnreachable) || err == ErrGateClosed: // which the owner's Reply explains
				q.fenced = false
				s.touch()
			case err != nil:
				s.core.failOnDevice(op, err)
			default:
				s.requests.queue.Remove(&op.queue)
				s.finishRequest(op, nil)
			}
		})
	})
}
