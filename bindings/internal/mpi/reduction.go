//go:build cgo && linux

package mpi

import "github.com/sennit-go/sennit/job"

// A reducer is package job's reductions with one operation and type, on packed bytes.
type reducer interface {
	allReduce(g *job.Group, data []byte) error
	reduce(g *job.Group, root int, data []byte) error
	scan(g *job.Group, data []byte) error
	exScan(g *job.Group, data []byte) error
	reduceScatter(g *job.Group, out, in []byte, lengths []int) error
	local(in, inout []byte) error
}

type over[T job.Number] struct{ op job.Op }

func (o *over[T]) allReduce(g *job.Group, data []byte) error {
	return job.AllReduce(forever, g, o.op, elementsOf[T](data))
}

func (o *over[T]) reduce(g *job.Group, root int, data []byte) error {
	return job.Reduce(forever, g, o.op, root, elementsOf[T](data))
}

func (o *over[T]) scan(g *job.Group, data []byte) error {
	return job.Scan(forever, g, o.op, elementsOf[T](data))
}

func (o *over[T]) exScan(g *job.Group, data []byte) error {
	return job.ExScan(forever, g, o.op, elementsOf[T](data))
}

func (o *over[T]) reduceScatter(g *job.Group, out, in []byte, lengths []int) error {
	counts := make([]int, len(lengths))
	for rank, length := range lengths {
		counts[rank] = length / sizeOf[T]()
	}
	return job.ReduceScatter(forever, g, o.op, elementsOf[T](out), elementsOf[T](in), counts)
}

func (o *over[T]) local(in, inout []byte) error {
	return job.Combine(o.op, elementsOf[T](inout), elementsOf[T](in), elementsOf[T](inout))
}

// A reduction is the arguments that all the reductions share.
type reduction struct {
	out, in pointer
	count   int32
	of, op  handle
}

func (r reduction) input() pointer {
	if r.out == inPlace {
		return r.in
	}
	return r.out
}

// collective is for arguments that have been checked. The program's own operation is given the
// datatype's handle, so that outlasts MPI_Type_free until the steps have run.
func (r reduction) collective(c *comm, steps func() error) collective {
	if r.op < firstMadeHandle || r.of < firstMadeHandle {
		return collective{c, steps}
	}
	t := types.get(r.of)
	t.hold()
	return collective{c, func() error {
		defer t.release()
		return steps()
	}}
}

// withResult is for a rank that gets a result. Package job works in place, so the input is copied there.
func (r reduction) withResult(c *comm, steps func(how reducer, g *job.Group, data []byte) error) collective {
	how, from, to := reducerOf(r.op, r.of), bufferOf(r.input(), r.count, r.of), bufferOf(r.in, r.count, r.of)
	return r.collective(c, func() error {
		v := to.view()
		if from.at != to.at || v.staged != nil {
			from.copyTo(v.bytes)
		}
		return v.finish(steps(how, c.group, v.bytes))
	})
}

// withNoResult is for a rank whose data package job only reads.
func (r reduction) withNoResult(c *comm, input pointer, steps func(how reducer, g *job.Group, data []byte) error) collective {
	how, from := reducerOf(r.op, r.of), bufferOf(input, r.count, r.of)
	return r.collective(c, func() error {
		v := from.view().load()
		defer v.release()
		return steps(how, c.group, v.bytes)
	})
}

func (c *comm) allReduce(r reduction) collective { return r.withResult(c, reducer.allReduce) }

func (c *comm) scan(r reduction) collective { return r.withResult(c, reducer.scan) }

func (c *comm) exScan(r reduction) collective {
	if c.group.Rank() == 0 {
		return r.withNoResult(c, r.input(), reducer.exScan)
	}
	return r.withResult(c, reducer.exScan)
}

func (c *comm) reduce(r reduction, root int32) collective {
	steps := func(how reducer, g *job.Group, data []byte) error { return how.reduce(g, int(root), data) }
	if c.isRoot(root) {
		return r.withResult(c, steps)
	}
	return r.withNoResult(c, r.out, steps)
}

func (c *comm) reduceScatterBlock(r reduction) collective {
	return c.reduceScatterBy(r, func(int) int32 { return r.count })
}

func (c *comm) reduceScatter(r reduction, counts *int32) collective {
	each := array(counts, int32(len(c.members)))
	return c.reduceScatterBy(r, func(rank int) int32 { return each[rank] })
}

func (c *comm) reduceScatterBy(r reduction, count func(rank int) int32) collective {
	how, size := reducerOf(r.op, r.of), committedType(r.of).Size
	total, lengths := 0, make([]int, len(c.members))
	for rank := range lengths {
		total, lengths[rank] = total+checkCount(count(rank)), int(count(rank))*size
	}
	from, to := itemsAt(r.input(), total, r.of), bufferOf(r.in, count(c.group.Rank()), r.of)
	return r.collective(c, func() error {
		return moveApart([]buffer{from}, to.view(), func(out, in []byte) error { return how.reduceScatter(c.group, out, in, lengths) })
	})
}
