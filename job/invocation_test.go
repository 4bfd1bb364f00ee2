package job

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sennit-go/sennit/internal/job/coll"
)

// An invocation is one rank's arguments for a trial, for tests that need the buffers or a Start form.
// A collective that works in place has its data in recv.
type invocation[T Number] struct {
	trial[T]
	kind                   coll.Kind
	send, recv             []T
	sendCounts, recvCounts []int
	sent, want             []T // what send and recv must hold afterwards
}

func (t trial[T]) invocation(k coll.Kind, rank, size int) invocation[T] {
	v, n := invocation[T]{trial: t, kind: k}, t.count()
	uneven := k == coll.GatherV || k == coll.ScatterV || k == coll.AllGatherV || k == coll.AllToAllV || k == coll.ReduceScatter && t.salt%2 == 1
	counts := t.counts(size, uneven, 0)
	own := t.input(rank, 0, counts[rank])
	switch k {
	case coll.Broadcast:
		v.recv, v.want = own, t.input(t.root, 0, n)
	case coll.Reduce:
		if v.recv, v.want = own, own; rank == t.root {
			v.want = t.combined(size, 0, n)
		}
	case coll.AllReduce:
		v.recv, v.want = own, t.combined(size, 0, n)
	case coll.Scan:
		v.recv, v.want = own, t.combined(rank+1, 0, n)
	case coll.ExScan:
		v.recv, v.want = own, t.combined(rank, 0, n)
	case coll.Gather, coll.GatherV, coll.AllGather, coll.AllGatherV:
		if v.sent = own; rank == t.root || k == coll.AllGather || k == coll.AllGatherV {
			v.recvCounts, v.want = counts, t.concatenated(counts)
		}
	case coll.Scatter, coll.ScatterV:
		if v.want = own; rank == t.root {
			v.sendCounts, v.sent = counts, t.concatenated(counts)
		}
	case coll.AllToAll, coll.AllToAllV:
		v.sendCounts = t.counts(size, uneven, 2*rank)
		v.sent = t.input(rank, 0, total(v.sendCounts))
		for from := range size {
			theirs := t.counts(size, uneven, 2*from)
			v.want, v.recvCounts = append(v.want, t.input(from, total(theirs[:rank]), theirs[rank])...), append(v.recvCounts, theirs[rank])
		}
	case coll.ReduceScatter:
		v.sendCounts, v.sent, v.want = counts, t.input(rank, 0, total(counts)), t.combined(size, total(counts[:rank]), len(own))
	}
	if v.recv == nil {
		v.recv = make([]T, len(v.want))
	}
	v.send, v.recv = slices.Clone(v.sent), slices.Clone(v.recv)
	return v
}

func (v invocation[T]) call(ctx context.Context, g *Group) error {
	return [...]func() error{
		coll.Barrier:       func() error { return g.Barrier(ctx) },
		coll.Broadcast:     func() error { return Broadcast(ctx, g, v.root, v.recv) },
		coll.Reduce:        func() error { return Reduce(ctx, g, v.op.Op, v.root, v.recv) },
		coll.AllReduce:     func() error { return AllReduce(ctx, g, v.op.Op, v.recv) },
		coll.Gather:        func() error { return Gather(ctx, g, v.root, v.send, v.recv) },
		coll.GatherV:       func() error { return GatherV(ctx, g, v.root, v.send, v.recv, v.recvCounts) },
		coll.Scatter:       func() error { return Scatter(ctx, g, v.root, v.send, v.recv) },
		coll.ScatterV:      func() error { return ScatterV(ctx, g, v.root, v.send, v.sendCounts, v.recv) },
		coll.AllGather:     func() error { return AllGather(ctx, g, v.send, v.recv) },
		coll.AllGatherV:    func() error { return AllGatherV(ctx, g, v.send, v.recv, v.recvCounts) },
		coll.AllToAll:      func() error { return AllToAll(ctx, g, v.send, v.recv) },
		coll.AllToAllV:     func() error { return AllToAllV(ctx, g, v.send, v.sendCounts, v.recv, v.recvCounts) },
		coll.ReduceScatter: func() error { return ReduceScatter(ctx, g, v.op.Op, v.send, v.recv, v.sendCounts) },
		coll.Scan:          func() error { return Scan(ctx, g, v.op.Op, v.recv) },
		coll.ExScan:        func() error { return ExScan(ctx, g, v.op.Op, v.recv) },
	}[v.kind]()
}

func (v invocation[T]) start(g *Group) *Collective {
	return [...]func() *Collective{
		coll.Barrier:       g.StartBarrier,
		coll.Broadcast:     func() *Collective { return StartBroadcast(g, v.root, v.recv) },
		coll.Reduce:        func() *Collective { return StartReduce(g, v.op.Op, v.root, v.recv) },
		coll.AllReduce:     func() *Collective { return StartAllReduce(g, v.op.Op, v.recv) },
		coll.Gather:        func() *Collective { return StartGather(g, v.root, v.send, v.recv) },
		coll.GatherV:       func() *Collective { return StartGatherV(g, v.root, v.send, v.recv, v.recvCounts) },
		coll.Scatter:       func() *Collective { return StartScatter(g, v.root, v.send, v.recv) },
		coll.ScatterV:      func() *Collective { return StartScatterV(g, v.root, v.send, v.sendCounts, v.recv) },
		coll.AllGather:     func() *Collective { return StartAllGather(g, v.send, v.recv) },
		coll.AllGatherV:    func() *Collective { return StartAllGatherV(g, v.send, v.recv, v.recvCounts) },
		coll.AllToAll:      func() *Collective { return StartAllToAll(g, v.send, v.recv) },
		coll.AllToAllV:     func() *Collective { return StartAllToAllV(g, v.send, v.sendCounts, v.recv, v.recvCounts) },
		coll.ReduceScatter: func() *Collective { return StartReduceScatter(g, v.op.Op, v.send, v.recv, v.sendCounts) },
		coll.Scan:          func() *Collective { return StartScan(g, v.op.Op, v.recv) },
		coll.ExScan:        func() *Collective { return StartExScan(g, v.op.Op, v.recv) },
	}[v.kind]()
}

// check gives the collective's error, or else compares its buffers with the model.
func (v invocation[T]) check(err error) error {
	if err = compare(compare(err, v.recv, v.want), v.send, v.sent); err != nil {
		return fmt.Errorf("%v of %d records with %s at root %d: %w", v.kind, v.records, v.op.name, v.root, err)
	}
	return nil
}

// reuse clears the buffers, as a caller may once it has them back. A rank that still read them would get a wrong result.
func (v invocation[T]) reuse() {
	clear(v.send)
	clear(v.recv)
}

// untouched fails if the buffers have been written to since reuse.
func (v invocation[T]) untouched() error {
	written := func(x T) bool { return x != 0 }
	if slices.ContainsFunc(v.send, written) || slices.ContainsFunc(v.recv, written) {
		return errors.New("a buffer was written to after the collective had returned")
	}
	return nil
}

// startableKinds lists the collectives that have an invocation.
func startableKinds() []coll.Kind {
	return slices.DeleteFunc(allKinds(), func(k coll.Kind) bool { return k == coll.Split })
}
