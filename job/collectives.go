package job

import (
	"context"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/job/coll"
)

// Barrier returns once every member has called it. So it also brings out, on every member, any
// disagreement on an earlier collective that has gone unnoticed.
func (g *Group) Barrier(ctx context.Context) error {
	return coll.Run[byte](ctx, g.team, coll.Args{Kind: coll.Barrier}, nil, nil)
}

// Broadcast copies root's data to every member's, which must have the same length.
func Broadcast[T Number](ctx context.Context, g *Group, root int, data []T) error {
	return coll.Run(ctx, g.team, coll.Args{Kind: coll.Broadcast, Root: root, Count: len(data)}, nil, data)
}

// BroadcastBuffer gives every member a buffer with the bytes of root's b, and keeps one copy on each host.
// The members on root's host share b's own memory. The others need not know the size, and their b is ignored.
// A member that cannot share memory with its neighbours gets a copy of its own.
//
// From the call on, nobody may write to b or to the result. Each member must release its result, once: on
// root, that is b itself. After an error there is no result, and b is still root's to release.
func BroadcastBuffer(ctx context.Context, g *Group, root int, b *sennit.Buffer) (*sennit.Buffer, error) {
	return g.team.BroadcastBuffer(ctx, root, b)
}

// Reduce combines every member's data, all of one length, and leaves the result in root's. The
// others' is not changed.
func Reduce[T Number](ctx context.Context, g *Group, op Op, root int, data []T) error {
	return coll.Run(ctx, g.team, coll.Args{Kind: coll.Reduce, Op: op.op, Root: root, Count: len(data)}, nil, data)
}

// AllReduce combines every member's data, all of one length, and leaves the result in each.
func AllReduce[T Number](ctx context.Context, g *Group, op Op, data []T) error {
	return coll.Run(ctx, g.team, coll.Args{Kind: coll.AllReduce, Op: op.op, Count: len(data)}, nil, data)
}

// Gather collects every member's send, all of one length, in root's recv, in the order of the
// ranks. The other members' recv is ignored.
func Gather[T Number](ctx context.Context, g *Group, root int, send, recv []T) error {
	return coll.Run(ctx, g.team, coll.Args{Kind: coll.Gather, Root: root, Count: len(send)}, send, recv)
}

// GatherV is [Gather] with counts[i] elements from rank i. Only root's counts are used.
func GatherV[T Number](ctx context.Context, g *Group, root int, send, recv []T, counts []int) error {
	return coll.Run(ctx, g.team, coll.Args{Kind: coll.GatherV, Root: root, Count: len(send), RecvCounts: counts}, send, recv)
}

// Scatter gives each member its block of root's send, in the order of the ranks. Every recv has the
// same length. The other members' send is ignored.
func Scatter[T Number](ctx context.Context, g *Group, root int, send, recv []T) error {
	return coll.Run(ctx, g.team, coll.Args{Kind: coll.Scatter, Root: root, Count: len(recv)}, send, recv)
}

// ScatterV is [Scatter] with counts[i] elements for rank i. Only root's counts are used.
func ScatterV[T Number](ctx context.Context, g *Group, root int, send []T, counts []int, recv []T) error {
	return coll.Run(ctx, g.team, coll.Args{Kind: coll.ScatterV, Root: root, Count: len(recv), SendCounts: counts}, send, recv)
}

// AllGather collects every member's send, all of one length, in every member's recv, in the order
// of the ranks. send may be this rank's own block of recv.
func AllGather[T Number](ctx context.Context, g *Group, send, recv []T) error {
	return coll.Run(ctx, g.team, coll.Args{Kind: coll.AllGather, Count: len(send)}, send, recv)
}

// AllGatherV is [AllGather] with counts[i] elements from rank i.
func AllGatherV[T Number](ctx context.Context, g *Group, send, recv []T, counts []int) error {
	return coll.Run(ctx, g.team, coll.Args{Kind: coll.AllGatherV, Count: len(send), RecvCounts: counts}, send, recv)
}

// AllToAll sends block i of send to rank i, and puts rank i's in block i of recv. The blocks are
// equal, so send's length is a multiple of the group's size. recv is at least as long, and the two
// must not overlap.
func AllToAll[T Number](ctx context.Context, g *Group, send, recv []T) error {
	return coll.Run(ctx, g.team, coll.Args{Kind: coll.AllToAll, Count: len(send) / g.Size()}, send, recv)
}

// AllToAllV is [AllToAll] with sendCounts[i] elements for rank i, and recvCounts[i] from it.
// Either buffer may be longer than its counts.
func AllToAllV[T Number](ctx context.Context, g *Group, send []T, sendCounts []int, recv []T, recvCounts []int) error {
	return coll.Run(ctx, g.team, coll.Args{Kind: coll.AllToAllV, SendCounts: sendCounts, RecvCounts: recvCounts}, send, recv)
}

// ReduceScatter combines every member's send, and gives rank i the next counts[i] elements of the
// result in recv. With nil counts, the blocks are equal. send and recv must not overlap.
func ReduceScatter[T Number](ctx context.Context, g *Group, op Op, send, recv []T, counts []int) error {
	return coll.Run(ctx, g.team, coll.Args{Kind: coll.ReduceScatter, Op: op.op, Count: len(recv), SendCounts: counts}, send, recv)
}

// Scan replaces each member's data with the combination of that of the ranks up to and including
// its own.
func Scan[T Number](ctx context.Context, g *Group, op Op, data []T) error {
	return coll.Run(ctx, g.team, coll.Args{Kind: coll.Scan, Op: op.op, Count: len(data)}, nil, data)
}

// ExScan is [Scan] without the member's own data. Rank 0's is not changed.
func ExScan[T Number](ctx context.Context, g *Group, op Op, data []T) error {
	return coll.Run(ctx, g.team, coll.Args{Kind: coll.ExScan, Op: op.op, Count: len(data)}, nil, data)
}
