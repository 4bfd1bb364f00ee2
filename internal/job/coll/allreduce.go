package coll

import "math/bits"

// A large reduction goes in segments, which stay in the processor's cache and need no rendezvous.
const (
	segmentBytes   = 64 << 10
	segmentsAtOnce = 3                                 // as many as fit in a ring together
	sliceBytes     = 2 * segmentsAtOnce * segmentBytes // goes through all the steps of an all-reduce before the next slice
)

// disseminationBarrier has each rank hear of twice as many others with each round.
func disseminationBarrier(b *builder) {
	for distance := 1; distance < b.size; distance *= 2 {
		b.exchange(b.around(distance), span{}, b.around(-distance), span{})
	}
}

// linearAllReduce has rank 0 combine every rank's data, and send them the result. With no data, it
// is a barrier.
func linearAllReduce(b *builder) {
	data := b.data()
	if b.rank != 0 {
		b.sendAndWait(0, data)
		b.recv(0, data)
		return
	}
	all := b.scratch(b.size * b.bytes)
	of := func(rank int) span { return all.cut(rank*b.bytes, (rank+1)*b.bytes) }
	b.eachOther(func(rank int) { b.startRecv(rank, of(rank)) })
	b.wait()
	for rank := 1; rank < b.size; rank++ {
		b.reduce(data, of(rank), false)
	}
	b.repeat(b.size-1, func(i int) { b.send(i+1, data) })
	b.wait()
}

// doublingAllReduce is recursive doubling: partners swap all their data, and both combine it.
func doublingAllReduce(b *builder) {
	b.inHypercube(func(c hypercube) {
		theirs := b.scratch(b.bytes)
		for bit := 1; bit < c.size; bit *= 2 {
			partner := c.partner(bit)
			b.exchange(partner, b.data(), partner, theirs)
			b.reduce(b.data(), theirs, partner < b.rank)
		}
	})
}

// rabenseifnerAllReduce is a reduce-scatter by halving and an all-gather by doubling, a slice at a time.
func rabenseifnerAllReduce(b *builder) {
	b.inHypercube(func(c hypercube) {
		b.chunks(b.bytes, b.wholeRecords(sliceBytes), func(from, to int) { b.halveAndDouble(c, 1, b.data().cut(from, to)) })
	})
}

// halveAndDouble has partners each combine one half of data, do the same with that half and their
// next partner, and then swap the results.
func (b *builder) halveAndDouble(c hypercube, bit int, data span) {
	if bit >= c.size {
		return
	}
	half := data.len / b.recordBytes / 2 * b.recordBytes
	ours, theirs := data.cut(0, half), data.from(half)
	if c.index&bit != 0 {
		ours, theirs = theirs, ours
	}
	partner := c.partner(bit)
	b.exchangeAndReduce(partner, theirs, ours)
	b.halveAndDouble(c, 2*bit, ours)
	for at := 0; at < theirs.len; at += segmentBytes {
		b.startRecv(partner, theirs.cut(at, at+segmentBytes))
	}
	for at := 0; at < ours.len; at += segmentBytes {
		b.send(partner, ours.cut(at, at+segmentBytes))
	}
	b.wait()
}

// exchangeAndReduce sends out to partner, and combines what that sends into ours. Either may be
// empty. It goes a few segments at a time, so that ranks that share a core seldom take turns.
func (b *builder) exchangeAndReduce(partner int, out, ours span) {
	segment, lower := b.wholeRecords(segmentBytes), partner < b.rank
	for batch := segmentsAtOnce * segment; out.len > 0 || ours.len > 0; out, ours = out.from(batch), ours.from(batch) {
		room := b.scratch(min(batch, ours.len))
		for at := 0; at < room.len; at += segment {
			if b.custom { // a user's operation may do anything, so it must not run under the node's lock
				b.startRecv(partner, room.cut(at, at+segment))
			} else {
				b.add(step{action: doRecvReduce, peer: partner, dst: ours.cut(at, at+segment), src: room.cut(at, at+segment), lower: lower})
			}
		}
		for at := 0; at < min(batch, out.len); at += segment {
			b.send(partner, out.cut(at, at+segment))
		}
		b.wait()
		if b.custom {
			b.reduce(ours.cut(0, batch), room, lower)
		}
	}
}

// A hypercube is a power of two of the group's ranks, in their order.
type hypercube struct {
	size  int
	pairs int // its first so many members each stand for two ranks
	index int // of this rank
}

func (c hypercube) partner(bit int) int {
	index := c.index ^ bit
	return index + min(index, c.pairs)
}

// inHypercube runs an all-reduce that needs a power of two of ranks. The first ranks pair up to leave
// that many: the odd one of each pair hands its data to the even one, and gets the result last.
func (b *builder) inHypercube(allReduce func(hypercube)) {
	size := 1 << (bits.Len(uint(b.size)) - 1)
	pairs := b.size - size
	c := hypercube{size, pairs, b.rank - min(b.rank/2, pairs)}
	data, batch := b.data(), segmentsAtOnce*b.wholeRecords(segmentBytes)
	switch {
	case b.rank >= 2*pairs:
		allReduce(c)
	case b.rank%2 == 1:
		b.chunks(data.len, batch, func(from, to int) { b.exchangeAndReduce(b.rank-1, data.cut(from, to), span{}) })
		b.recv(b.rank-1, data)
	default:
		b.chunks(data.len, batch, func(from, to int) { b.exchangeAndReduce(b.rank+1, span{}, data.cut(from, to)) })
		allReduce(c)
		b.sendAndWait(b.rank+1, data)
	}
}
