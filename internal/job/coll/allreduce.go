package coll

import "slices"

// everyRank stands for the root of a reduction whose result all ranks get.
const everyRank = -1

// disseminationBarrier has each rank hear of twice as many others with each round.
func disseminationBarrier(b *builder) {
	for distance := 1; distance < b.size; distance *= 2 {
		b.exchange(b.around(distance), span{}, b.around(-distance), span{})
	}
}

// treeBarrier takes one connection for each rank. The ranks form blocks of fewRanks, those form blocks of
// fewRanks blocks, and so on. The first rank of a block hears from the first of each within it, and answers.
func treeBarrier(b *builder) {
	var children []int
	stride := 1
	for ; stride < b.size && b.rank%(stride*fewRanks) == 0; stride *= fewRanks {
		for child := b.rank + stride; child < min(b.size, b.rank+stride*fewRanks); child += stride {
			children = append(children, child)
			b.recv(child, span{})
		}
	}
	if b.rank != 0 {
		parent := b.rank - b.rank%(stride*fewRanks)
		b.exchange(parent, span{}, parent, span{})
	}
	for _, child := range slices.Backward(children) {
		b.send(child, span{})
	}
	b.wait()
}

// linearAllReduce has rank 0 combine every rank's data, and send them the result. With no data, it
// is a barrier.
func linearAllReduce(b *builder) {
	data := b.data()
	if b.rank != 0 {
		b.sendAndWait(0, b.input(data))
		b.recv(0, data)
		return
	}
	all := b.keep(b.size * b.bytes)
	b.copy(all, b.input(data))
	b.eachOther(func(rank int) { b.startRecv(rank, all.nth(rank, b.bytes)) })
	b.wait()
	b.fold(data, func(rank int) span { return all.nth(rank, b.bytes) }, b.hypercube().split)
	b.repeat(b.size-1, func(i int) { b.send(i+1, data) })
	b.wait()
}

// doublingAllReduce is recursive doubling: partners swap all their data, and both combine it.
func doublingAllReduce(b *builder) {
	data := b.data()
	b.inHypercube(data, b.input(data), everyRank, func(c hypercube, in span) {
		for bit := 1; bit < c.size; bit, in = 2*bit, data {
			b.exchangeAndReduce(c.partner(bit), in, in, data)
		}
		b.move(data, in)
	})
}

// rabenseifnerAllReduce is a reduce-scatter by halving and an all-gather by doubling, a slice at a time.
func rabenseifnerAllReduce(b *builder) {
	b.inSlices(b.slice(), func(data span) {
		b.inHypercube(data, b.input(data), everyRank, func(c hypercube, in span) { b.halveAndDouble(c, 1, data, in, everyRank) })
	})
}

// halveAndDouble has partners each combine one half of data, do the same with that half and their
// next partner, and then swap the results, or pass them towards the index root. in is this rank's input.
func (b *builder) halveAndDouble(c hypercube, bit int, data, in span, root int) {
	if bit >= c.size {
		b.move(data, in)
		return
	}
	half := data.len / b.recordBytes / 2 * b.recordBytes
	ours, theirs, kept, out := data.cut(0, half), data.from(half), in.cut(0, half), in.from(half)
	if c.index&bit != 0 {
		ours, theirs, kept, out = theirs, ours, out, kept
	}
	partner := c.partner(bit)
	b.exchangeAndReduce(partner, out, kept, ours)
	b.halveAndDouble(c, 2*bit, ours, ours, root)
	switch differs := c.index ^ root; {
	case root == everyRank:
		b.exchange(partner, ours, partner, theirs)
	case differs < bit:
		b.recv(partner, theirs)
	case differs < 2*bit:
		b.sendAndWait(partner, ours)
	}
}

// exchangeAndReduce sends out to partner, and sets dst from ours and what that sends.
func (b *builder) exchangeAndReduce(partner int, out, ours, dst span) {
	theirs := b.scratch(ours.len)
	b.exchange(partner, out, partner, theirs)
	b.reduceTo(dst, ours, theirs, partner < b.rank)
}

// inHypercube runs a reduction that needs a power of two of ranks. The first ranks pair up to leave
// that many: the odd one of each pair hands its data to the even one, and gets the result last.
func (b *builder) inHypercube(data, in span, root int, reduce func(c hypercube, in span)) {
	c := b.hypercube()
	oddGetsResult := root == everyRank || root == b.rank|1
	switch {
	case b.rank >= 2*c.pairs:
		reduce(c, in)
	case b.rank%2 == 1:
		b.sendAndWait(b.rank-1, in)
		if oddGetsResult {
			b.recv(b.rank-1, data)
		}
	default:
		theirs := b.scratch(data.len)
		b.recv(b.rank+1, theirs)
		b.combine(data, in, theirs)
		reduce(c, data)
		if oddGetsResult {
			b.sendAndWait(b.rank+1, data)
		}
	}
}
