package coll

// treeReduce combines neighbouring runs of ranks, from the leaves of the hypercube's tree up. A run's
// result is held by the root if that is in it, or else by its first rank.
func treeReduce(b *builder) { b.inSlices(b.slice(), b.reduceUpTree) }

func (b *builder) reduceUpTree(data span) {
	ours := b.input(data)
	holder := func(from, to int) int {
		if from <= b.root && b.root < to {
			return b.root
		}
		return from
	}
	cube := b.hypercube()
	var up func(from, to int) // for a run that has this rank
	up = func(from, to int) {
		if to-from == 1 {
			return
		}
		middle := cube.split(from, to)
		own, other := [2]int{from, middle}, [2]int{middle, to}
		if b.rank >= middle {
			own, other = other, own
		}
		up(own[0], own[1])
		switch {
		case holder(own[0], own[1]) != b.rank:
		case holder(from, to) != b.rank:
			b.sendAndWait(holder(from, to), ours)
		default:
			theirs, result := b.scratch(ours.len), data
			if b.rank != b.root { // only the root's data may change
				result = b.scratch(2 * ours.len).from(ours.len)
			}
			b.recv(holder(other[0], other[1]), theirs)
			b.reduceTo(result, ours, theirs, b.rank >= middle)
			ours = result
		}
	}
	if up(0, b.size); b.rank == b.root {
		b.move(data, ours)
	}
}

// rabenseifnerReduce is a reduce-scatter by halving, and a gather by doubling, a slice at a time.
func rabenseifnerReduce(b *builder) {
	var room span
	if b.rank != b.root {
		room = b.keep(min(b.wholeRecords(b.slice()), b.bytes))
	}
	b.inSlices(b.slice(), func(data span) {
		in := b.input(data)
		if b.rank != b.root { // only the root's data may change
			data = room.cut(0, data.len)
		}
		b.inHypercube(data, in, b.root, func(c hypercube, in span) { b.halveAndDouble(c, 1, data, in, c.indexOf(b.root)) })
	})
}

// allReduceScatter has every rank combine all the blocks. That takes few steps and few connections.
func allReduceScatter(b *builder) {
	b.small = true
	send := b.blocks(sendSlot, 0, b.size)
	all, own := b.scratch(send.len), b.blocks(sendSlot, b.rank, b.rank+1)
	b.copy(all, send)
	b.call(b.place, AllReduce, 0, span{}, all, layout{})
	b.copy(b.data(), all.from(own.start))
}

// pairwiseReduceScatter sends each rank its block, and combines those for this one. They come from the
// ranks below this one and then from the top, each in falling order, so two running results keep the
// ranks in order. pairwiseSplit describes that grouping.
func pairwiseReduceScatter(b *builder) {
	result, theirs, upper := b.data(), b.scratch(b.bytes), b.scratch(2*b.bytes).from(b.bytes)
	swap := func(distance int, in span) {
		b.connect(distance)
		b.exchange(b.around(distance), sendSlot.block(b.around(distance)), b.around(-distance), in)
	}
	b.copy(result, sendSlot.block(b.rank))
	b.repeat(b.rank, func(round int) {
		swap(round+1, theirs)
		b.reduce(result, theirs, true)
	})
	if above := b.size - 1 - b.rank; above > 0 {
		swap(b.rank+1, upper)
		b.repeat(above-1, func(round int) {
			swap(b.rank+2+round, theirs)
			b.reduce(upper, theirs, true)
		})
		b.reduce(result, upper, false)
	}
}

func (b *builder) pairwiseSplit(from, to int) int {
	if from <= b.rank && b.rank+1 < to {
		return b.rank + 1
	}
	return from + 1
}

// doublingScan doubles, at each step, the run of ranks that each one's running result covers. An
// exclusive scan keeps that in scratch memory, and leaves this rank's own data out of the caller's.
func doublingScan(b *builder) { b.inSlices(b.slice(), b.scanByDoubling) }

func (b *builder) scanByDoubling(data span) {
	running, theirs := data, b.scratch(data.len)
	if b.kind == ExScan {
		running = b.scratch(2 * data.len).from(data.len)
	}
	b.move(running, b.input(data))
	for distance := 1; distance < b.size; distance *= 2 {
		if b.rank+distance < b.size {
			b.send(b.rank+distance, running)
		}
		if b.rank < distance {
			b.wait()
			continue
		}
		b.recv(b.rank-distance, theirs)
		b.wait()
		b.reduce(running, theirs, true)
		if b.kind == ExScan && distance == 1 {
			b.copy(data, theirs)
		} else if b.kind == ExScan {
			b.reduce(data, theirs, true)
		}
	}
}
