//go:build cgo && linux

package mpi

import (
	"context"
	"slices"

	"github.com/sennit-go/sennit/bindings/internal/mpi/abi"
	"github.com/sennit-go/sennit/internal/job/coll"
)

// The collectives of an intercommunicator. Messages cross between the sides, and where a side has data in
// common, its rank 0 is the one that sends or receives it.

// across gives steps whose failure revokes both groups, as ranks of either side may be waiting for this one.
func (c *comm) across(run func(*track) error) stepsFunc {
	c.openExchanges()
	return func(t *track) error {
		err := run(t)
		if err != nil {
			_, _ = t.all.Fail(forever, -1, err), t.team.Fail(forever, -1, err)
		}
		return err
	}
}

// cross exchanges messages with the remote side, or within an intracommunicator.
func (t *track) cross(kind coll.Kind, messages ...edgeMessage) error {
	rank, err := t.exchange(kind, messages)
	if err == nil {
		return nil
	} else if rank >= 0 && t.comm.inter != nil {
		return t.all.Fail(forever, t.comm.inter.remote[rank], err)
	}
	return t.all.Fail(forever, max(int(rank), -1), err)
}

// crossFirst is cross on rank 0 alone.
func (t *track) crossFirst(kind coll.Kind, messages ...edgeMessage) error {
	if t.comm.group.Rank() != 0 {
		return nil
	}
	return t.cross(kind, messages...)
}

// takesPart checks a root. If it is MPI_PROC_NULL, the rank has nothing more to do.
func (c *comm) takesPart(root int32, how form) bool {
	if root == procNull {
		perform(c, how, stepsFunc(func(t *track) error { return context.Cause(t.all.Usable()) }))
	} else if root != abi.ROOT {
		c.checkRank(errRoot, root)
	}
	return root != procNull
}

// withEachRemote gives a message for each block.
func (c *comm) withEachRemote(blocks blockwise, incoming bool) []edgeMessage {
	all := make([]edgeMessage, c.peers)
	for rank, block := range blocks.split(len(all)) {
		all[rank] = edgeMessage{rank: int32(rank), incoming: incoming, data: block}
	}
	return all
}

func (c *comm) broadcastAcross(a argument, root int32, how form) {
	if !c.takesPart(root, how) {
		return
	}
	data := a.times(1)
	perform(c, how, c.across(func(t *track) error {
		return data.inRounds(root == abi.ROOT, func(packed []byte) error {
			if root == abi.ROOT {
				return t.cross(coll.Broadcast, messageTo(0, packed))
			} else if err := t.crossFirst(coll.Broadcast, messageFrom(root, packed)); err != nil {
				return err
			}
			return t.broadcast(0, packed)
		})
	}))
}

// withRootAcross is a gather or a scatter.
func (c *comm) withRootAcross(kind coll.Kind, own argument, all blockwise, gathers bool, root int32, how form) {
	if !c.takesPart(root, how) {
		return
	}
	var messages []edgeMessage
	if root == abi.ROOT {
		messages = c.withEachRemote(all, gathers)
	} else {
		messages = []edgeMessage{{rank: root, incoming: !gathers, data: own.times(1)}}
	}
	perform(c, how, c.across(func(t *track) error { return t.cross(kind, messages...) }))
}

func (c *comm) allGatherAcross(kind coll.Kind, send argument, recv blockwise, how form) {
	messages, all, total, isFirst := []edgeMessage{{data: send.times(1)}}, side{blocks: recv.split(c.peers)}, 0, c.group.Rank() == 0
	for rank, block := range all.blocks {
		if total += block.bytes; isFirst {
			messages = append(messages, edgeMessage{rank: int32(rank), incoming: true, data: block})
		}
	}
	perform(c, how, c.across(func(t *track) error {
		if err := t.cross(kind, messages...); err != nil {
			return err
		}
		v, packed := all.open(all.onGPU())
		a := coll.Args{Kind: coll.Broadcast, Count: total, Recv: packed}
		if !isFirst {
			return v.finish(t.move(a, nil, v.bytes))
		}
		defer v.release()
		return t.move(a, nil, v.load().bytes)
	}))
}

func (c *comm) allToAllAcross(kind coll.Kind, send, recv blockwise, isInPlace bool, how form) {
	refuseInPlace(isInPlace)
	messages := slices.Concat(c.withEachRemote(recv, true), c.withEachRemote(send, false))
	perform(c, how, c.across(func(t *track) error { return t.cross(kind, messages...) }))
}

func refuseInPlace(isInPlace bool) {
	if isInPlace {
		fail(errBuffer, "an intercommunicator does not take MPI_IN_PLACE")
	}
}

// reduceAcross combines a range of the input of this side, and sends that from rank 0 to a remote rank. In the same
// exchange, rank 0 receives any other messages.
func (t *track) reduceAcross(kind coll.Kind, with reducer, input buffer, offset, bytes int, to int32, others ...edgeMessage) error {
	v := input.viewRange(offset, bytes)
	if t.comm.group.Rank() == 0 && v.staged == nil { // the result takes its place
		v.release()
		v = input.stageRange(offset, bytes)
	}
	defer v.release()
	if err := with.run(t.team, coll.Args{Kind: coll.Reduce}, nil, v.load().bytes); err != nil {
		return err
	}
	return t.crossFirst(kind, append(others, messageTo(to, v.bytes))...)
}

func (r reduction) reduceAcross(c *comm, root int32, how form) {
	if !c.takesPart(root, how) {
		return
	}
	at := r.sendBuf
	if root == abi.ROOT {
		at = r.recvBuf
	}
	with, data := reducerOf(r.op, r.dtype), bufferOf(at, r.count, r.dtype)
	performWith(c, how, r, c.acrossInSteps(with, data, func(t *track, offset, bytes int) error {
		if root == abi.ROOT {
			return t.cross(coll.Reduce, edgeMessage{incoming: true, view: data.viewRange(offset, bytes)})
		}
		return t.reduceAcross(coll.Reduce, with, data, offset, bytes, root)
	}))
}

// acrossInSteps is across for a reduction, which takes a range of its data at a time.
func (c *comm) acrossInSteps(with reducer, data buffer, step func(t *track, offset, bytes int) error) stepsFunc {
	return c.across(func(t *track) error {
		return inSteps(data.bytes, stepOf(with), func(offset, bytes int) error { return step(t, offset, bytes) })
	})
}

func (r reduction) allReduceAcross(c *comm, how form) {
	refuseInPlace(r.sendBuf == inPlace)
	with, from, to := reducerOf(r.op, r.dtype), bufferOf(r.sendBuf, r.count, r.dtype), bufferOf(r.recvBuf, r.count, r.dtype)
	performWith(c, how, r, c.acrossInSteps(with, from, func(t *track, offset, bytes int) error {
		v := to.viewRange(offset, bytes)
		defer v.loan.End() // if the input fails
		if err := t.reduceAcross(coll.AllReduce, with, from, offset, bytes, 0, messageFrom(0, v.bytes)); err != nil {
			return v.finish(err)
		}
		return v.finish(t.broadcast(0, v.bytes))
	}))
}

// stepAcross scatters a range of the remote side's result among those of this side's ranks whose blocks it meets.
func (s scattering) stepAcross(t *track, offset, bytes int) error {
	var all, own view
	if t.comm.group.Rank() == 0 {
		all = stageBytes(bytes)
		defer all.release()
	}
	if err := t.reduceAcross(coll.ReduceScatter, s.with, s.from, offset, bytes, 0, messageFrom(0, all.bytes)); err != nil {
		return err
	}
	counts, start := make([]int, len(s.lengths)), 0
	for rank, length := range s.lengths {
		if counts[rank] = overlap(start+length, offset, bytes) - overlap(start, offset, bytes); rank == t.comm.group.Rank() {
			own = s.to.viewRange(max(offset-start, 0), counts[rank])
		}
		start += length
	}
	return own.finish(t.move(coll.Args{Kind: coll.ScatterV, Count: len(own.bytes), SendCounts: counts}, all.bytes, own.bytes))
}
