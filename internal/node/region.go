package node

import (
	"context"
	"fmt"
	"slices"

	"github.com/sennit-go/sennit/internal/base/device"
	"github.com/sennit-go/sennit/internal/proto"
)

// Access says what peers may do to a region.
type Access int

// The values of Access.
const (
	ReadOnly Access = iota
	ReadWrite
)

// Region is memory that the node has exposed.
type Region struct {
	node   *Node
	region *proto.Region
}

func (n *Node) Expose(mem []byte, access Access) (*Region, error) {
	if access != ReadOnly && access != ReadWrite {
		return nil, fmt.Errorf("access is %d, and not ReadOnly or ReadWrite", access)
	}
	if err := device.FenceOf(mem).Wait(context.Background()); err != nil {
		return nil, err
	}
	n.lock.Lock()
	defer n.lock.Unlock()
	r, err := n.core.Expose(mem, access == ReadWrite)
	if err != nil {
		return nil, err
	}
	return &Region{node: n, region: r}, nil
}

func (r *Region) Key() []byte { return slices.Clone(r.region.Key[:]) }

func (r *Region) Close(ctx context.Context) error {
	n := r.node
	n.lock.Enter()
	defer n.lock.FlushAndLeave()
	op := r.region.StartClose()
	if n.await(ctx, op, nil); !op.Done() {
		n.core.Abandon(op, r.region.Unfinished(ctx.Err()))
		r.region.CutOff()
	}
	_, err := n.collect(op)
	return err
}
