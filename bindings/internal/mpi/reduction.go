//go:build cgo && linux

package mpi

import (
	"math"
	"slices"

	"github.com/sennit-go/sennit/internal/job/coll"
)

// A reduction is the arguments that all the reductions share.
type reduction struct {
	sendBuf, recvBuf pointer
	count            int
	dtype, op        handle
}

func (r reduction) input() pointer {
	if r.sendBuf == inPlace {
		return r.recvBuf
	}
	return r.sendBuf
}

// performWith is perform for a reduction. The program's own operation is given the datatype's handle, so
// that outlasts MPI_Type_free for as long as the steps may run.
func performWith[S steps](c *comm, how form, r reduction, s S) {
	if isPredefined := r.op < firstMadeHandle || r.dtype < firstMadeHandle; isPredefined && how.request == nil {
		perform(c, how, s)
		return
	} else if isPredefined {
		c.submit(how, &collective{steps: s, reduced: [2]pointer{r.sendBuf, r.recvBuf}})
		return
	}
	object, dtype := types.get(r.dtype), r.dtype
	object.holders.Add(1)
	if how.request != nil {
		c.submit(how, &collective{steps: s, reduced: [2]pointer{r.sendBuf, r.recvBuf}, release: func() { object.release(dtype) }})
		return
	}
	defer object.release(dtype)
	perform(c, how, s)
}

// A combining is a reduction whose result is as long as its input.
type combining struct {
	with      reducer
	kind      coll.Kind
	root      int
	from, to  buffer
	hasOutput bool
}

func (s combining) run(t *track) error {
	total := s.from.bytes
	if total <= 2*roundBytes {
		return s.part(t, 0, total)
	}
	// The rounds are those of [buffer.inRounds], cut down to whole records.
	op, element := s.with.core()
	record := op.Width() * element.Size
	for offset, n := 0, roundBytes-total%roundPrime; offset < total; offset, n = offset+n, roundBytes {
		n = min(max(1, n/record)*record, total-offset)
		if err := s.part(t, offset, n); err != nil {
			return err
		}
	}
	return nil
}

// part reduces a range of the packed form.
func (s *combining) part(t *track, offset, bytes int) error {
	a, layout := coll.Args{Kind: s.kind, Root: s.root}, s.from.layout
	if bytes == 0 || layout.Contiguous(s.from.count) {
		input := s.from.viewRange(offset, bytes)
		defer input.release()
		if a.Apart = s.hasOutput && s.from.at != s.to.at; a.Apart {
			output := s.to.viewRange(offset, bytes)
			defer output.release()
			return s.with.run(t.team, a, input.bytes, output.bytes)
		}
		return s.with.run(t.team, a, nil, input.bytes) // which a team only reads, if the rank has no output
	}
	room := stageBytes(bytes)
	defer room.release()
	must(s.from.pack(room.bytes, offset))
	err := s.with.run(t.team, a, nil, room.bytes)
	if err == nil && s.hasOutput {
		err = s.to.unpack(room.bytes, offset)
	}
	return err
}

func (r reduction) combine(c *comm, kind coll.Kind, root int32, how form) {
	s, input := combining{kind: kind, root: int(root), hasOutput: kind != coll.ExScan || c.group.Rank() > 0}, r.input()
	if kind == coll.Reduce && !c.isRoot(root) {
		input, s.hasOutput = r.sendBuf, false // which may not be MPI_IN_PLACE
	}
	s.with, s.from = reducerOf(r.op, r.dtype), bufferOf(input, r.count, r.dtype)
	if s.hasOutput {
		s.to = bufferOf(r.recvBuf, r.count, r.dtype)
	}
	if r.sendBuf != inPlace && (s.hasOutput || kind == coll.ExScan) {
		checkApart(s.from, buffer{r.recvBuf.address(), s.from.layout, r.count, s.from.bytes})
	}
	performWith(c, how, r, s)
}

// A scattering is a reduction that gives each rank a block of the result.
type scattering struct {
	with     reducer
	from, to buffer
	lengths  []int
}

// run takes the same range of each block at a time. In place, the result overwrites only what has been reduced.
func (s scattering) run(t *track) error {
	longest, most, withGPU := slices.Max(s.lengths), stepOf(s.with), s.from.onGPU() || s.to.onGPU()
	return inSteps(longest, most, func(offset, _ int) error {
		a, input, own := coll.Args{Kind: coll.ReduceScatter, SendCounts: s.lengths}, sideOf(s.from), overlap(s.to.bytes, offset, most)
		var from view
		if longest < most {
			from, a.Send = input.open(withGPU)
		} else if ranges := chainOfRanges(s.blocks(), offset, most); withGPU {
			from, a.SendCounts = stageRanges(ranges.blocks, offset, most), ranges.lengths()
		} else {
			a.Send, a.SendCounts = ranges, ranges.lengths()
		}
		defer from.release()
		to := s.to.viewRange(offset, own)
		defer to.loan.End() // if it is replaced, or the input fails
		if to.staged == nil && (s.from.at == s.to.at || from.overlaps(to)) {
			to = s.to.stageRange(offset, own)
		}
		return to.finish(s.with.run(t.team, a, from.load().bytes, to.bytes))
	})
}

// blocks divides an input that is not empty.
func (s scattering) blocks() []buffer {
	blocks, first := make([]buffer, len(s.lengths)), 0
	for rank, bytes := range s.lengths {
		blocks[rank] = s.from.slice(first, bytes/s.from.layout.Size)
		first += blocks[rank].count
	}
	return blocks
}

// scatter gives each rank its count of items.
func (r reduction) scatter(c *comm, counts []int, how form) {
	s, total := scattering{with: reducerOf(r.op, r.dtype), lengths: make([]int, len(counts))}, 0
	size := committedType(r.dtype).Size
	for rank, count := range counts {
		if checkCount(count) > math.MaxInt-total {
			fail(errCount, "the sum of the counts is too large")
		}
		total, s.lengths[rank] = total+count, count*size
	}
	s.from, s.to = itemsAt(r.input(), total, r.dtype), bufferOf(r.recvBuf, counts[c.group.Rank()], r.dtype)
	if r.sendBuf != inPlace {
		checkApart(s.from.slice(0, s.to.count), s.to)
	}
	if c.inter == nil {
		performWith(c, how, r, s)
		return
	}
	refuseInPlace(r.sendBuf == inPlace)
	performWith(c, how, r, c.acrossInSteps(s.with, s.from, s.stepAcross))
}

func Reduce(sendBuf, recvBuf pointer, count int, dtype, op handle, root int32, on handle, how form) {
	if c, r := commOf(on), (reduction{sendBuf, recvBuf, count, dtype, op}); c.inter != nil {
		r.reduceAcross(c, root, how)
	} else {
		r.combine(c, coll.Reduce, root, how)
	}
}

func Allreduce(sendBuf, recvBuf pointer, count int, dtype, op, on handle, how form) {
	if c, r := commOf(on), (reduction{sendBuf, recvBuf, count, dtype, op}); c.inter != nil {
		r.allReduceAcross(c, how)
	} else {
		r.combine(c, coll.AllReduce, 0, how)
	}
}

func ReduceScatter(sendBuf, recvBuf pointer, recvCounts numbers, dtype, op, on handle, how form) {
	c := commOf(on)
	reduction{sendBuf, recvBuf, 0, dtype, op}.scatter(c, recvCounts.list(c.size()), how)
}

func ReduceScatterBlock(sendBuf, recvBuf pointer, count int, dtype, op, on handle, how form) {
	c := commOf(on)
	reduction{sendBuf, recvBuf, count, dtype, op}.scatter(c, slices.Repeat([]int{count}, c.size()), how)
}

func (r reduction) scan(c *comm, kind coll.Kind, how form) {
	if c.inter != nil {
		fail(errComm, "an intercommunicator has no scans")
	}
	r.combine(c, kind, 0, how)
}

func Scan(sendBuf, recvBuf pointer, count int, dtype, op, on handle, how form) {
	reduction{sendBuf, recvBuf, count, dtype, op}.scan(commOf(on), coll.Scan, how)
}

func Exscan(sendBuf, recvBuf pointer, count int, dtype, op, on handle, how form) {
	reduction{sendBuf, recvBuf, count, dtype, op}.scan(commOf(on), coll.ExScan, how)
}
