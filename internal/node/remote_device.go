package node

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/sennit-go/sennit/internal/base/device"
)

// devicePartBytes is how much a direct access to or from device memory moves between looks at its context.
const devicePartBytes = 256 << 20

func onDevice(r Range) bool { return device.Holds(r.Bytes) }

// moveByItself does an access that needs no frame, or else reports false.
func (r *Remote) moveByItself(ctx context.Context, put bool, ranges []Range, total int) (done bool, err error) {
	switch {
	case device.Unused() || !slices.ContainsFunc(ranges, onDevice):
		if r.direct == nil {
			return false, nil
		}
		return true, r.moveDirectly(ctx, put, ranges, total)
	case r.remote.Gated == nil:
		return false, nil
	}
	err = r.moveOnDevice(ctx, put, ranges)
	return !errors.Is(err, device.ErrUnreachable), err
}

// moveOnDevice is moveDirectly for ranges of which some are device memory. The region may be too.
func (r *Remote) moveOnDevice(ctx context.Context, put bool, ranges []Range) (err error) {
	d, parts := r.remote.Gated, make([][]byte, len(ranges))
	for i, each := range ranges {
		if parts[i] = each.Bytes; r.remote.OnDevice && len(each.Bytes) > 0 && !onDevice(each) {
			return device.ErrUnreachable
		}
	}
	if err := device.FenceOf(parts...).Wait(ctx); err != nil {
		return err
	} else if !d.Enter() {
		return r.refused()
	}
	defer func() {
		if !d.Leave() {
			err = cmp.Or(r.left(), err)
		}
	}()
	for _, each := range ranges {
		offset := each.Offset
		for part := range slices.Chunk(each.Bytes, devicePartBytes) {
			switch err = ctx.Err(); {
			case err != nil:
			case r.remote.OnDevice:
				err = device.Reach(d.Export, offset, part, put)
			case put:
				err = device.CopyNow(d.Bytes[offset:], part)
			default:
				err = device.CopyNow(part, d.Bytes[offset:])
			}
			if offset += len(part); err != nil {
				return err
			}
		}
	}
	return nil
}
