//go:build cgo && linux

package mpi

import "C"

import "github.com/sennit-go/sennit/job"

// A reducer is package job's reductions with one operation and type, on packed bytes.
type reducer interface {
	allReduce(g *job.Group, data []byte) error
	reduce(g *job.Group, root int, data []byte) error
	scan(g *job.Group, data []byte) error
	exScan(g *job.Group, data []byte) error
	reduceScatter(g *job.Group, send, recv []byte, lengths []int) error
	local(in, inout []byte) error
}

type typedReducer[T job.Number] struct{ op job.Op }

func (o *typedReducer[T]) allReduce(g *job.Group, data []byte) error {
	return job.AllReduce(forever, g, o.op, elementsOf[T](data))
}

func (o *typedReducer[T]) reduce(g *job.Group, root int, data []byte) error {
	return job.Reduce(forever, g, o.op, root, elementsOf[T](data))
}

func (o *typedReducer[T]) scan(g *job.Group, data []byte) error {
	return job.Scan(forever, g, o.op, elementsOf[T](data))
}

func (o *typedReducer[T]) exScan(g *job.Group, data []byte) error {
	return job.ExScan(forever, g, o.op, elementsOf[T](data))
}

func (o *typedReducer[T]) reduceScatter(g *job.Group, send, recv []byte, lengths []int) error {
	counts := make([]int, len(lengths))
	for rank, length := range lengths {
		counts[rank] = length / sizeOf[T]()
	}
	return job.ReduceScatter(forever, g, o.op, elementsOf[T](send), elementsOf[T](recv), counts)
}

func (o *typedReducer[T]) local(in, inout []byte) error {
	return job.Combine(o.op, elementsOf[T](inout), elementsOf[T](in), elementsOf[T](inout))
}

// A reduction is the arguments that all the reductions share.
type reduction struct {
	sendBuf, recvBuf pointer
	count            int32
	dtype, op        handle
}

func (r reduction) input() pointer {
	if r.sendBuf == inPlace {
		return r.recvBuf
	}
	return r.sendBuf
}

// perform is for arguments that have been checked. The program's own operation is given the
// datatype's handle, so that outlasts MPI_Type_free until the steps have run.
func (r reduction) perform(c *comm, result *handle, steps func() error) {
	if r.op < firstMadeHandle || r.dtype < firstMadeHandle {
		c.perform(result, steps)
		return
	}
	t := types.get(r.dtype)
	t.holders.Add(1)
	c.perform(result, func() error {
		defer t.release(r.dtype)
		return steps()
	})
}

// withOutput is for a rank that gets a result. Package job works in place, so the input is copied there.
func (r reduction) withOutput(c *comm, result *handle, steps func(how reducer, g *job.Group, data []byte) error) {
	how, from, to := reducerOf(r.op, r.dtype), bufferOf(r.input(), r.count, r.dtype), bufferOf(r.recvBuf, r.count, r.dtype)
	r.perform(c, result, func() error {
		v := to.view()
		if from.at != to.at || v.staged != nil {
			from.copyTo(v.bytes)
		}
		return v.finish(steps(how, c.group, v.bytes))
	})
}

// withNoOutput is for a rank whose input package job only reads.
func (r reduction) withNoOutput(c *comm, input pointer, result *handle, steps func(how reducer, g *job.Group, data []byte) error) {
	how, from := reducerOf(r.op, r.dtype), bufferOf(input, r.count, r.dtype)
	r.perform(c, result, func() error {
		v := from.view().load()
		defer v.release()
		return steps(how, c.group, v.bytes)
	})
}

// scatter gives each rank count(rank) items of the result.
func (r reduction) scatter(c *comm, result *handle, count func(rank int) int32) {
	how, size := reducerOf(r.op, r.dtype), committedType(r.dtype).Size
	total, lengths := 0, make([]int, len(c.members))
	for rank := range lengths {
		total, lengths[rank] = total+checkCount(count(rank)), int(count(rank))*size
	}
	from, to := itemsAt(r.input(), total, r.dtype), bufferOf(r.recvBuf, count(c.group.Rank()), r.dtype)
	r.perform(c, result, func() error {
		return moveApart([]buffer{from}, to.view(), func(send, recv []byte) error { return how.reduceScatter(c.group, send, recv, lengths) })
	})
}

//export sennit_MPI_Ireduce
func sennit_MPI_Ireduce(sendBuf, recvBuf pointer, count int32, dtype, op handle, root int32, on handle, result *handle) {
	defer guard(on)
	c, r := commOf(on), reduction{sendBuf, recvBuf, count, dtype, op}
	steps := func(how reducer, g *job.Group, data []byte) error { return how.reduce(g, int(root), data) }
	if c.isRoot(root) {
		r.withOutput(c, result, steps)
	} else {
		r.withNoOutput(c, sendBuf, result, steps)
	}
}

//export sennit_MPI_Iallreduce
func sennit_MPI_Iallreduce(sendBuf, recvBuf pointer, count int32, dtype, op, on handle, result *handle) {
	defer guard(on)
	reduction{sendBuf, recvBuf, count, dtype, op}.withOutput(commOf(on), result, reducer.allReduce)
}

//export sennit_MPI_Ireduce_scatter
func sennit_MPI_Ireduce_scatter(sendBuf, recvBuf pointer, recvCounts *int32, dtype, op, on handle, result *handle) {
	defer guard(on)
	c := commOf(on)
	counts := array(recvCounts, int32(len(c.members)))
	reduction{sendBuf, recvBuf, 0, dtype, op}.scatter(c, result, func(rank int) int32 { return counts[rank] })
}

//export sennit_MPI_Ireduce_scatter_block
func sennit_MPI_Ireduce_scatter_block(sendBuf, recvBuf pointer, count int32, dtype, op, on handle, result *handle) {
	defer guard(on)
	reduction{sendBuf, recvBuf, count, dtype, op}.scatter(commOf(on), result, func(int) int32 { return count })
}

//export sennit_MPI_Iscan
func sennit_MPI_Iscan(sendBuf, recvBuf pointer, count int32, dtype, op, on handle, result *handle) {
	defer guard(on)
	reduction{sendBuf, recvBuf, count, dtype, op}.withOutput(commOf(on), result, reducer.scan)
}

//export sennit_MPI_Iexscan
func sennit_MPI_Iexscan(sendBuf, recvBuf pointer, count int32, dtype, op, on handle, result *handle) {
	defer guard(on)
	c, r := commOf(on), reduction{sendBuf, recvBuf, count, dtype, op}
	if c.group.Rank() == 0 {
		r.withNoOutput(c, r.input(), result, reducer.exScan)
	} else {
		r.withOutput(c, result, reducer.exScan)
	}
}
