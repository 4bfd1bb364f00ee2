package node

import (
	"cmp"
	"context"
	"errors"

	"github.com/sennit-go/sennit/internal/base/device"
	"github.com/sennit-go/sennit/internal/proto"
)

// moveByItself does an access that needs no frame and no wait for a device, or else reports false.
func (r *Remote) moveByItself(ctx context.Context, put bool, ranges []Range, total int) (done bool, err error) {
	var parts [][]byte
	if !device.Unused() {
		parts = proto.DeviceParts(ranges)
	}
	switch {
	case parts == nil && r.direct != nil:
		return true, r.moveDirectly(ctx, put, ranges, total)
	case parts == nil || r.remote.Gated == nil || device.Busy(parts):
		return false, nil
	}
	left, err := r.remote.Reach(ctx, put, ranges)
	if left {
		err = cmp.Or(r.left(), err)
	} else if err == proto.ErrGateClosed {
		err = r.refused()
	}
	return !errors.Is(err, device.ErrUnreachable), err
}
