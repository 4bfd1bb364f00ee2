//go:build cgo && linux

package mpi

import "github.com/sennit-go/sennit/job"

// The collectives that move data. Each checks its arguments, but not those that MPI ignores, and
// gives the steps that call package job on the packed bytes.

// An argument is a buffer as the program names it, not yet checked.
type argument struct {
	at    pointer
	count int32
	of    handle
}

func (a argument) buffer() buffer { return bufferOf(a.at, a.count, a.of) }

// each is for a buffer that has a block of count items for each rank.
func (a argument) each(c *comm) buffer {
	return itemsAt(a.at, checkCount(a.count)*len(c.members), a.of)
}

// orOwn gives the buffer, or for MPI_IN_PLACE this rank's block of all.
func (a argument) orOwn(c *comm, all buffer) buffer {
	if a.at != inPlace {
		return a.buffer()
	}
	count := all.count / len(c.members)
	return all.slice(c.group.Rank()*count, count)
}

// orOwnOf is orOwn for blocks that vary.
func (a argument) orOwnOf(c *comm, all []buffer) buffer {
	if a.at != inPlace {
		return a.buffer()
	}
	return all[c.group.Rank()]
}

// A varying is an argument with a count and an offset for each rank. With types, it has a type for
// each too, and its offsets are in bytes.
type varying struct {
	at              pointer
	counts, offsets *int32
	of              handle
	types           *handle
	typeEach        bool
}

func (v varying) blocks(c *comm) (blocks []buffer, lengths []int) {
	blocks, lengths = v.split(len(c.members)), make([]int, len(c.members))
	for rank, block := range blocks {
		lengths[rank] = block.bytes
	}
	return blocks, lengths
}

func (v varying) split(parts int) []buffer {
	size := int32(parts)
	blocks, offsets := make([]buffer, size), array(v.offsets, size)
	for rank, count := range array(v.counts, size) {
		switch offset := int(offsets[rank]); {
		case !v.typeEach:
			blocks[rank] = bufferOf(v.at, count, v.of).slice(offset, int(count))
		case count != 0:
			blocks[rank] = bufferOf(v.at, count, array(v.types, size)[rank])
			blocks[rank].at = blocks[rank].at.Add(offset)
		}
	}
	return blocks
}

func (c *comm) isRoot(root int32) bool { return c.checkRank(errRoot, root) == c.group.Rank() }

func (c *comm) barrier() collective {
	return collective{c, func() error { return c.group.Barrier(forever) }}
}

func (c *comm) broadcast(a argument, root int32) collective {
	data, isRoot := a.buffer(), c.isRoot(root)
	return collective{c, func() error {
		v := data.view()
		if !isRoot {
			return v.finish(job.Broadcast(forever, c.group, int(root), v.bytes))
		}
		defer v.release()
		return job.Broadcast(forever, c.group, int(root), v.load().bytes)
	}}
}

// move runs a collective from one view into another, and ends both.
func move(from, to view, steps func(out, in []byte) error) error {
	defer from.release()
	return to.finish(steps(from.load().bytes, to.bytes))
}

func (c *comm) gather(out, in argument, root int32) collective {
	var own, all buffer
	if c.isRoot(root) {
		all = in.each(c)
		own = out.orOwn(c, all)
	} else {
		own = out.buffer()
	}
	return collective{c, func() error {
		return move(own.view(), all.view(), func(out, in []byte) error { return job.Gather(forever, c.group, int(root), out, in) })
	}}
}

func (c *comm) gatherV(out argument, in varying, root int32) collective {
	var own buffer
	var all []buffer
	var lengths []int
	if c.isRoot(root) {
		all, lengths = in.blocks(c)
		own = out.orOwnOf(c, all)
	} else {
		own = out.buffer()
	}
	return collective{c, func() error {
		return move(own.view(), viewAll(all), func(out, in []byte) error { return job.GatherV(forever, c.group, int(root), out, in, lengths) })
	}}
}

// scatterInto runs a scatter. In place, the root's own block is dropped, as its buffer may be read-only.
func scatterInto(all view, own buffer, dropped bool, steps func(out, in []byte) error) error {
	if !dropped {
		return move(all, own.view(), steps)
	}
	spare := stage(own)
	defer spare.release()
	return move(all, view{bytes: spare.bytes}, steps)
}

func (c *comm) scatter(out, in argument, root int32) collective {
	var own, all buffer
	if c.isRoot(root) {
		all = out.each(c)
		own = in.orOwn(c, all)
	} else {
		own = in.buffer()
	}
	return collective{c, func() error {
		return scatterInto(all.view(), own, in.at == inPlace, func(out, in []byte) error { return job.Scatter(forever, c.group, int(root), out, in) })
	}}
}

func (c *comm) scatterV(out varying, in argument, root int32) collective {
	var own buffer
	var all []buffer
	var lengths []int
	if c.isRoot(root) {
		all, lengths = out.blocks(c)
		own = in.orOwnOf(c, all)
	} else {
		own = in.buffer()
	}
	return collective{c, func() error {
		return scatterInto(viewAll(all), own, in.at == inPlace, func(out, in []byte) error { return job.ScatterV(forever, c.group, int(root), out, lengths, in) })
	}}
}

func (c *comm) allGather(out, in argument) collective {
	all := in.each(c)
	own := out.orOwn(c, all)
	return collective{c, func() error {
		return move(own.view(), all.view(), func(out, in []byte) error { return job.AllGather(forever, c.group, out, in) })
	}}
}

func (c *comm) allGatherV(out argument, in varying) collective {
	all, lengths := in.blocks(c)
	own := out.orOwnOf(c, all)
	return collective{c, func() error {
		return move(own.view(), viewAll(all), func(out, in []byte) error { return job.AllGatherV(forever, c.group, out, in, lengths) })
	}}
}

// moveApart is move for a collective whose output must not overlap its input, as it does in place.
func moveApart(from []buffer, to view, steps func(out, in []byte) error) error {
	source := viewAll(from)
	if source.overlaps(to) {
		source = stage(from...)
	}
	return move(source, to, steps)
}

func (c *comm) allToAll(out, in argument) collective {
	if out.at == inPlace {
		out = in
	}
	from, to := out.each(c), in.each(c)
	return collective{c, func() error {
		return moveApart([]buffer{from}, to.view(), func(out, in []byte) error { return job.AllToAll(forever, c.group, out, in) })
	}}
}

func (c *comm) allToAllV(out, in varying) collective {
	if out.at == inPlace {
		out = in
	}
	from, outLengths := out.blocks(c)
	to, inLengths := in.blocks(c)
	return collective{c, func() error {
		return moveApart(from, viewAll(to), func(out, in []byte) error { return job.AllToAllV(forever, c.group, out, outLengths, in, inLengths) })
	}}
}
