//go:build cgo && linux

package mpi

import (
	"fmt"

	"github.com/sennit-go/sennit/internal/job/coll"
	"github.com/sennit-go/sennit/job"
)

// The collectives that move data. Each checks its arguments, but not those that MPI ignores, and then
// performs steps on the packed bytes.

func barrier(t *track) error {
	return coll.Run[byte](forever, t.all, coll.Args{Kind: coll.Barrier}, nil, nil)
}

func Barrier(on handle, how form) {
	if c := commOf(on); c.inter != nil {
		perform(c, how, c.across(barrier))
	} else {
		perform(c, how, stepsFunc(barrier))
	}
}

type broadcast struct {
	data   buffer
	root   int
	isRoot bool
}

func (b broadcast) run(t *track) error {
	return b.data.inRounds(b.isRoot, func(packed []byte) error { return t.broadcast(b.root, packed) })
}

func Bcast(buf pointer, count int, dtype handle, root int32, on handle, how form) {
	if c := commOf(on); c.inter != nil {
		c.broadcastAcross(argument{buf, count, dtype}, root, how)
	} else {
		perform(c, how, broadcast{bufferOf(buf, count, dtype), int(root), c.isRoot(root)})
	}
}

// A movement is a gather, a scatter or an all-to-all.
type movement struct {
	kind     coll.Kind
	root     int
	from, to side
	hasBoth  bool // this rank sends a block to itself
	dropsOwn bool // that is in place in a scatter's buffer, which may be read-only
	inPlace  bool // of an all-to-all
}

func (m movement) run(t *track) error {
	sent, expected := m.from.own.bytes, m.to.own.bytes
	if m.hasBoth && sent != expected {
		return t.team.Fail(forever, -1, fmt.Errorf("%w: in %v, rank %d sends itself %d bytes, and expects %d", job.ErrMismatch, m.kind, t.comm.group.Rank(), sent, expected))
	}
	a := coll.Args{Kind: m.kind, Root: m.root, Count: max(sent, expected), SendCounts: lengths(m.from.blocks), RecvCounts: lengths(m.to.blocks)}
	var from, to view
	withGPU := m.from.onGPU() || m.to.onGPU()
	switch {
	case !m.dropsOwn:
		to, a.Recv = m.to.open(withGPU)
		defer to.loan.End() // if the other side fails
	case expected <= mostStagedBytes || withGPU:
		spare := stageBytes(expected)
		defer spare.release()
		to.bytes = spare.bytes
	default:
		nowhere := chainOf(m.to.own)
		nowhere.readOnly, a.Recv = true, nowhere
	}
	if !m.inPlace {
		from, a.Send = m.from.open(withGPU)
	}
	if m.inPlace || (m.kind == coll.AllToAll || m.kind == coll.AllToAllV) && from.overlaps(to) {
		from.release()
		from = m.from.stage()
	}
	defer from.release()
	return to.finish(t.move(a, from.load().bytes, to.bytes))
}

// ownAndAll checks the buffers of a gather or a scatter: this rank's own block, and the one with a
// block for each rank if it has that. Only such a rank may give MPI_IN_PLACE for its own.
func ownAndAll[D divisible](c *comm, own argument, all D, hasAll bool) (one, whole side) {
	if !hasAll {
		return sideOf(own.times(1)), side{}
	}
	if whole = all.side(c.size(), c.group.Rank()); own.at == inPlace {
		return sideOf(whole.own), whole
	}
	one = sideOf(own.times(1))
	checkApart(one.own, whole.own)
	return one, whole
}

func gather[D divisible](c *comm, kind coll.Kind, send argument, recv D, root int32, how form) {
	if c.inter != nil {
		c.withRootAcross(kind, send, recv, true, root, how)
		return
	}
	m := movement{kind: kind, root: int(root), hasBoth: c.isRoot(root)}
	m.from, m.to = ownAndAll(c, send, recv, m.hasBoth)
	perform(c, how, m)
}

func scatter[D divisible](c *comm, kind coll.Kind, send D, recv argument, root int32, how form) {
	if c.inter != nil {
		c.withRootAcross(kind, recv, send, false, root, how)
		return
	}
	m := movement{kind: kind, root: int(root), hasBoth: c.isRoot(root), dropsOwn: recv.at == inPlace}
	m.to, m.from = ownAndAll(c, recv, send, m.hasBoth)
	perform(c, how, m)
}

func allGather[D divisible](c *comm, kind coll.Kind, send argument, recv D, how form) {
	if c.inter != nil {
		c.allGatherAcross(kind, send, recv, how)
		return
	}
	m := movement{kind: kind, hasBoth: true}
	m.from, m.to = ownAndAll(c, send, recv, true)
	perform(c, how, m)
}

func allToAll[D divisible](c *comm, kind coll.Kind, send, recv D, isInPlace bool, how form) {
	if c.inter != nil {
		c.allToAllAcross(kind, send, recv, isInPlace, how)
		return
	}
	m := movement{kind: kind, to: recv.side(c.size(), c.group.Rank()), hasBoth: true, inPlace: isInPlace}
	if m.from = m.to; !isInPlace {
		m.from = send.side(c.size(), c.group.Rank())
		checkApart(m.from.own, m.to.own)
	} else if m.to.hasLongBlock(c.size()) {
		c.openExchanges()
		perform(c, how, swap{kind, recv.split(c.size())})
		return
	}
	perform(c, how, m)
}

func Gather(sendBuf pointer, sendCount int, sendType handle,
	recvBuf pointer, recvCount int, recvType handle, root int32, on handle, how form) {
	gather(commOf(on), coll.Gather, argument{sendBuf, sendCount, sendType}, argument{recvBuf, recvCount, recvType}, root, how)
}

func Gatherv(sendBuf pointer, sendCount int, sendType handle,
	recvBuf pointer, recvCounts, displs numbers, recvType handle, root int32, on handle, how form) {
	gather(commOf(on), coll.GatherV, argument{sendBuf, sendCount, sendType}, varying{recvBuf, recvCounts, displs, recvType}, root, how)
}

func Scatter(sendBuf pointer, sendCount int, sendType handle,
	recvBuf pointer, recvCount int, recvType handle, root int32, on handle, how form) {
	scatter(commOf(on), coll.Scatter, argument{sendBuf, sendCount, sendType}, argument{recvBuf, recvCount, recvType}, root, how)
}

func Scatterv(sendBuf pointer, sendCounts, displs numbers, sendType handle,
	recvBuf pointer, recvCount int, recvType handle, root int32, on handle, how form) {
	scatter(commOf(on), coll.ScatterV, varying{sendBuf, sendCounts, displs, sendType}, argument{recvBuf, recvCount, recvType}, root, how)
}

func Allgather(sendBuf pointer, sendCount int, sendType handle,
	recvBuf pointer, recvCount int, recvType handle, on handle, how form) {
	allGather(commOf(on), coll.AllGather, argument{sendBuf, sendCount, sendType}, argument{recvBuf, recvCount, recvType}, how)
}

func Allgatherv(sendBuf pointer, sendCount int, sendType handle,
	recvBuf pointer, recvCounts, displs numbers, recvType handle, on handle, how form) {
	allGather(commOf(on), coll.AllGatherV, argument{sendBuf, sendCount, sendType}, varying{recvBuf, recvCounts, displs, recvType}, how)
}

func Alltoall(sendBuf pointer, sendCount int, sendType handle,
	recvBuf pointer, recvCount int, recvType handle, on handle, how form) {
	allToAll(commOf(on), coll.AllToAll, argument{sendBuf, sendCount, sendType}, argument{recvBuf, recvCount, recvType}, sendBuf == inPlace, how)
}

func Alltoallv(sendBuf pointer, sendCounts, sendDispls numbers, sendType handle,
	recvBuf pointer, recvCounts, recvDispls numbers, recvType handle, on handle, how form) {
	send, recv := varying{sendBuf, sendCounts, sendDispls, sendType}, varying{recvBuf, recvCounts, recvDispls, recvType}
	allToAll(commOf(on), coll.AllToAllV, send, recv, sendBuf == inPlace, how)
}

func Alltoallw(sendBuf pointer, sendCounts, sendDispls numbers, sendTypes *handle,
	recvBuf pointer, recvCounts, recvDispls numbers, recvTypes *handle, on handle, how form) {
	send, recv := typed{sendBuf, sendCounts, sendDispls, sendTypes}, typed{recvBuf, recvCounts, recvDispls, recvTypes}
	allToAll(commOf(on), coll.AllToAllV, send, recv, sendBuf == inPlace, how)
}

// move runs steps from one view into another, and ends both.
func move(from, to view, steps func(send, recv []byte) error) error {
	defer from.release()
	return to.finish(steps(from.load().bytes, to.bytes))
}
