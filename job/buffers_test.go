package job

import (
	"context"
	"errors"
	"slices"
	"testing"
)

func TestBuffersMayBeLongerThanTheirCounts(t *testing.T) {
	inSim(t, 3, func(c *cluster) {
		c.all(func(ctx context.Context, g *Group) (err error) {
			rank, ones := g.Rank(), []int{1, 1, 1}
			own, each := []int{rank}, []int{rank, rank, rank, 99}
			try := func(want []int, call func(recv []int) error) {
				recv := slices.Repeat([]int{-1}, len(want)+2)
				err = errors.Join(err, compare(call(recv), recv, append(want, -1, -1)))
			}
			all, atRoot := []int{0, 1, 2}, [][]int{{0, 1, 2}, nil, nil}[rank]
			try(all, func(recv []int) error { return AllToAllV(ctx, g, each, ones, recv, ones) })
			try(all, func(recv []int) error { return AllToAll(ctx, g, each[:3], recv) })
			try(all, func(recv []int) error { return AllGatherV(ctx, g, own, recv, ones) })
			try(all, func(recv []int) error { return AllGather(ctx, g, own, recv) })
			try(atRoot, func(recv []int) error { return GatherV(ctx, g, 0, own, recv, ones) })
			try(atRoot, func(recv []int) error { return Gather(ctx, g, 0, own, recv) })
			try([]int{3}, func(recv []int) error { return ReduceScatter(ctx, g, Sum, each, recv, ones) })
			try([]int{2}, func(recv []int) error { return ScatterV(ctx, g, 2, each, ones, recv[:1]) })
			return err
		})
	})
}
