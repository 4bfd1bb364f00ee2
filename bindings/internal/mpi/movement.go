//go:build cgo && linux

package mpi

import "C"

import "github.com/sennit-go/sennit/job"

// The collectives that move data. Each checks its arguments, but not those that MPI ignores, and then
// performs steps that call package job on the packed bytes. The blocking forms come here too.

//export sennit_MPI_Ibarrier
func sennit_MPI_Ibarrier(on handle, result *handle) {
	defer guard(on)
	c := commOf(on)
	c.perform(result, func() error { return c.group.Barrier(forever) })
}

//export sennit_MPI_Ibcast
func sennit_MPI_Ibcast(buf pointer, count int32, dtype handle, root int32, on handle, result *handle) {
	defer guard(on)
	c := commOf(on)
	data, isRoot := bufferOf(buf, count, dtype), c.isRoot(root)
	c.perform(result, func() error {
		v := data.view()
		if !isRoot {
			return v.finish(job.Broadcast(forever, c.group, int(root), v.bytes))
		}
		defer v.release()
		return job.Broadcast(forever, c.group, int(root), v.load().bytes)
	})
}

//export sennit_MPI_Igather
func sennit_MPI_Igather(sendBuf pointer, sendCount int32, sendType handle,
	recvBuf pointer, recvCount int32, recvType handle, root int32, on handle, result *handle) {
	defer guard(on)
	c := commOf(on)
	own, all := c.ownAndAll(argument{sendBuf, sendCount, sendType}, argument{recvBuf, recvCount, recvType}, c.isRoot(root))
	c.perform(result, func() error {
		return move(own.view(), all.view(), func(send, recv []byte) error { return job.Gather(forever, c.group, int(root), send, recv) })
	})
}

//export sennit_MPI_Igatherv
func sennit_MPI_Igatherv(sendBuf pointer, sendCount int32, sendType handle,
	recvBuf pointer, recvCounts, displs *int32, recvType handle, root int32, on handle, result *handle) {
	defer guard(on)
	c := commOf(on)
	own, all := c.ownAndBlocks(argument{sendBuf, sendCount, sendType}, varying{recvBuf, recvCounts, displs, recvType}, c.isRoot(root))
	c.perform(result, func() error {
		return move(own.view(), viewAll(all), func(send, recv []byte) error {
			return job.GatherV(forever, c.group, int(root), send, recv, lengths(all))
		})
	})
}

//export sennit_MPI_Iscatter
func sennit_MPI_Iscatter(sendBuf pointer, sendCount int32, sendType handle,
	recvBuf pointer, recvCount int32, recvType handle, root int32, on handle, result *handle) {
	defer guard(on)
	c := commOf(on)
	own, all := c.ownAndAll(argument{recvBuf, recvCount, recvType}, argument{sendBuf, sendCount, sendType}, c.isRoot(root))
	c.perform(result, func() error {
		return scatter(all.view(), own, recvBuf == inPlace, func(send, recv []byte) error { return job.Scatter(forever, c.group, int(root), send, recv) })
	})
}

//export sennit_MPI_Iscatterv
func sennit_MPI_Iscatterv(sendBuf pointer, sendCounts, displs *int32, sendType handle,
	recvBuf pointer, recvCount int32, recvType handle, root int32, on handle, result *handle) {
	defer guard(on)
	c := commOf(on)
	own, all := c.ownAndBlocks(argument{recvBuf, recvCount, recvType}, varying{sendBuf, sendCounts, displs, sendType}, c.isRoot(root))
	c.perform(result, func() error {
		return scatter(viewAll(all), own, recvBuf == inPlace, func(send, recv []byte) error {
			return job.ScatterV(forever, c.group, int(root), send, lengths(all), recv)
		})
	})
}

//export sennit_MPI_Iallgather
func sennit_MPI_Iallgather(sendBuf pointer, sendCount int32, sendType handle,
	recvBuf pointer, recvCount int32, recvType handle, on handle, result *handle) {
	defer guard(on)
	c := commOf(on)
	own, all := c.ownAndAll(argument{sendBuf, sendCount, sendType}, argument{recvBuf, recvCount, recvType}, true)
	c.perform(result, func() error {
		return move(own.view(), all.view(), func(send, recv []byte) error { return job.AllGather(forever, c.group, send, recv) })
	})
}

//export sennit_MPI_Iallgatherv
func sennit_MPI_Iallgatherv(sendBuf pointer, sendCount int32, sendType handle,
	recvBuf pointer, recvCounts, displs *int32, recvType handle, on handle, result *handle) {
	defer guard(on)
	c := commOf(on)
	own, all := c.ownAndBlocks(argument{sendBuf, sendCount, sendType}, varying{recvBuf, recvCounts, displs, recvType}, true)
	c.perform(result, func() error {
		return move(own.view(), viewAll(all), func(send, recv []byte) error { return job.AllGatherV(forever, c.group, send, recv, lengths(all)) })
	})
}

//export sennit_MPI_Ialltoall
func sennit_MPI_Ialltoall(sendBuf pointer, sendCount int32, sendType handle,
	recvBuf pointer, recvCount int32, recvType handle, on handle, result *handle) {
	defer guard(on)
	if sendBuf == inPlace {
		sendBuf, sendCount, sendType = recvBuf, recvCount, recvType
	}
	c := commOf(on)
	from, to := argument{sendBuf, sendCount, sendType}.times(len(c.members)), argument{recvBuf, recvCount, recvType}.times(len(c.members))
	c.perform(result, func() error {
		return moveApart([]buffer{from}, to.view(), func(send, recv []byte) error { return job.AllToAll(forever, c.group, send, recv) })
	})
}

//export sennit_MPI_Ialltoallv
func sennit_MPI_Ialltoallv(sendBuf pointer, sendCounts, sendDispls *int32, sendType handle,
	recvBuf pointer, recvCounts, recvDispls *int32, recvType handle, on handle, result *handle) {
	defer guard(on)
	allToAllV(commOf(on), varying{sendBuf, sendCounts, sendDispls, sendType}, varying{recvBuf, recvCounts, recvDispls, recvType}, sendBuf == inPlace, result)
}

//export sennit_MPI_Ialltoallw
func sennit_MPI_Ialltoallw(sendBuf pointer, sendCounts, sendDispls *int32, sendTypes *handle,
	recvBuf pointer, recvCounts, recvDispls *int32, recvTypes *handle, on handle, result *handle) {
	defer guard(on)
	allToAllV(commOf(on), typed[int32]{sendBuf, sendCounts, sendDispls, sendTypes}, typed[int32]{recvBuf, recvCounts, recvDispls, recvTypes}, sendBuf == inPlace, result)
}

func allToAllV[B blockwise](c *comm, send, recv B, isInPlace bool, result *handle) {
	if isInPlace {
		send = recv
	}
	from, to := send.split(len(c.members)), recv.split(len(c.members))
	c.perform(result, func() error {
		return moveApart(from, viewAll(to), func(send, recv []byte) error {
			return job.AllToAllV(forever, c.group, send, lengths(from), recv, lengths(to))
		})
	})
}

// move runs a collective from one view into another, and ends both.
func move(from, to view, steps func(send, recv []byte) error) error {
	defer from.release()
	return to.finish(steps(from.load().bytes, to.bytes))
}

// moveApart is move for a collective whose output must not overlap its input, as it does in place.
func moveApart(from []buffer, to view, steps func(send, recv []byte) error) error {
	source := viewAll(from)
	if source.overlaps(to) {
		source = stage(from...)
	}
	return move(source, to, steps)
}

// scatter is move for a scatter. In place, the root's own block is dropped, as its buffer may be read-only.
func scatter(all view, own buffer, isInPlace bool, steps func(send, recv []byte) error) error {
	if !isInPlace {
		return move(all, own.view(), steps)
	}
	spare := stage(own)
	defer spare.release()
	return move(all, view{bytes: spare.bytes}, steps)
}
