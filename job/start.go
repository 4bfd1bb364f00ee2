package job

import (
	"context"

	"github.com/sennit-go/sennit/internal/job/coll"
)

// A Collective has been started, and runs while the program does other things. Its buffers are Sennit's
// until Wait, Test or Abandon has given its result, which they then give again to any goroutine.
//
// Several may be under way in a group. They run in the order in which they were started, which must be the
// same on every member, and you may wait for them in any order. A blocking collective takes its place in
// that order, so some members may start a collective that others call in its blocking form.
type Collective coll.Started

// Wait gives the collective's result, which is that of its blocking form. If ctx ends first, Wait gives
// its error, and the collective goes on: wait again, or abandon it.
func (c *Collective) Wait(ctx context.Context) error { return (*coll.Started)(c).Wait(ctx) }

// Test reports whether the collective has ended, and if so gives its result. It never waits.
func (c *Collective) Test() (done bool, err error) { return (*coll.Started)(c).Test() }

// Abandon takes the buffers back, and gives the result. If the collective has yet to end, Abandon revokes
// the group, waits at most 0.1 s for the other members to hear of it, and gives a [*RevokedError].
func (c *Collective) Abandon() error { return (*coll.Started)(c).Abandon() }

// StartBarrier starts a [Group.Barrier].
func (g *Group) StartBarrier() *Collective {
	return start[byte](g, coll.Args{Kind: coll.Barrier}, nil, nil)
}

// StartBroadcast starts a [Broadcast].
func StartBroadcast[T Number](g *Group, root int, data []T) *Collective {
	return start(g, coll.Args{Kind: coll.Broadcast, Root: root, Count: len(data)}, nil, data)
}

// StartReduce starts a [Reduce].
func StartReduce[T Number](g *Group, op Op, root int, data []T) *Collective {
	return start(g, coll.Args{Kind: coll.Reduce, Op: op.op, Root: root, Count: len(data)}, nil, data)
}

// StartAllReduce starts an [AllReduce].
func StartAllReduce[T Number](g *Group, op Op, data []T) *Collective {
	return start(g, coll.Args{Kind: coll.AllReduce, Op: op.op, Count: len(data)}, nil, data)
}

// StartGather starts a [Gather].
func StartGather[T Number](g *Group, root int, send, recv []T) *Collective {
	return start(g, coll.Args{Kind: coll.Gather, Root: root, Count: len(send)}, send, recv)
}

// StartGatherV starts a [GatherV].
func StartGatherV[T Number](g *Group, root int, send, recv []T, counts []int) *Collective {
	return start(g, coll.Args{Kind: coll.GatherV, Root: root, Count: len(send), RecvCounts: counts}, send, recv)
}

// StartScatter starts a [Scatter].
func StartScatter[T Number](g *Group, root int, send, recv []T) *Collective {
	return start(g, coll.Args{Kind: coll.Scatter, Root: root, Count: len(recv)}, send, recv)
}

// StartScatterV starts a [ScatterV].
func StartScatterV[T Number](g *Group, root int, send []T, counts []int, recv []T) *Collective {
	return start(g, coll.Args{Kind: coll.ScatterV, Root: root, Count: len(recv), SendCounts: counts}, send, recv)
}

// StartAllGather starts an [AllGather].
func StartAllGather[T Number](g *Group, send, recv []T) *Collective {
	return start(g, coll.Args{Kind: coll.AllGather, Count: len(send)}, send, recv)
}

// StartAllGatherV starts an [AllGatherV].
func StartAllGatherV[T Number](g *Group, send, recv []T, counts []int) *Collective {
	return start(g, coll.Args{Kind: coll.AllGatherV, Count: len(send), RecvCounts: counts}, send, recv)
}

// StartAllToAll starts an [AllToAll].
func StartAllToAll[T Number](g *Group, send, recv []T) *Collective {
	return start(g, coll.Args{Kind: coll.AllToAll, Count: len(send) / g.Size()}, send, recv)
}

// StartAllToAllV starts an [AllToAllV].
func StartAllToAllV[T Number](g *Group, send []T, sendCounts []int, recv []T, recvCounts []int) *Collective {
	return start(g, coll.Args{Kind: coll.AllToAllV, SendCounts: sendCounts, RecvCounts: recvCounts}, send, recv)
}

// StartReduceScatter starts a [ReduceScatter].
func StartReduceScatter[T Number](g *Group, op Op, send, recv []T, counts []int) *Collective {
	return start(g, coll.Args{Kind: coll.ReduceScatter, Op: op.op, Count: len(recv), SendCounts: counts}, send, recv)
}

// StartScan starts a [Scan].
func StartScan[T Number](g *Group, op Op, data []T) *Collective {
	return start(g, coll.Args{Kind: coll.Scan, Op: op.op, Count: len(data)}, nil, data)
}

// StartExScan starts an [ExScan].
func StartExScan[T Number](g *Group, op Op, data []T) *Collective {
	return start(g, coll.Args{Kind: coll.ExScan, Op: op.op, Count: len(data)}, nil, data)
}

func start[T Number](g *Group, a coll.Args, send, recv []T) *Collective {
	return (*Collective)(coll.Start(g.team, a, send, recv))
}
