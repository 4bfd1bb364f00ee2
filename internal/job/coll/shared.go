package coll

// These algorithms go through the segment of a host. In each round every rank posts, if only its
// signature, and then reads what it needs of the others' posts. Long data takes several rounds.

// In a larger segment than this, only rank 0 waits for the others, and they wait for it. A rank that
// sleeps needs a connection to the one that it waits for, so this keeps them from connecting every pair.
const mostUnledRanks = 16

func (b *builder) led() bool { return b.size > mostUnledRanks }

// posted gives the memory of a rank's latest post.
func posted(rank, bytes int) span { return (firstPost + slot(rank)).first(bytes) }

// claim begins a round, and gives this rank's post, to be filled and published.
func (b *builder) claim(bytes int) span {
	b.add(step{action: doClaim, dst: posted(b.rank, bytes)})
	return posted(b.rank, bytes)
}

func (b *builder) publish() {
	if b.led() && b.rank == 0 {
		for rank := 1; rank < b.size; rank++ {
			b.add(step{action: doAwait, peer: rank, dst: posted(rank, 0)})
		}
	}
	b.add(step{action: doPublish})
	if b.led() && b.rank != 0 {
		b.add(step{action: doAwait, dst: posted(0, 0)})
	}
}

// post begins a round with a copy of src as this rank's post.
func (b *builder) post(src span) {
	if b.led() {
		b.copy(b.claim(src.len), src)
		b.publish()
	} else {
		b.add(step{action: doPost, dst: posted(b.rank, src.len), src: src})
	}
}

// postOthers begins a round with a post of a part for each other rank, which are stride bytes apart.
func (b *builder) postOthers(stride int, part func(rank int) span) {
	post := b.claim(b.size * stride)
	for rank := range b.others {
		b.copy(post.nth(rank, stride), part(rank))
	}
	b.publish()
}

// await waits for a rank's post of this round, and gives it.
func (b *builder) await(rank, bytes int) span {
	if bytes > 0 || !b.led() {
		b.add(step{action: doAwait, peer: rank, dst: posted(rank, bytes)})
	}
	return posted(rank, bytes)
}

// others yields the other ranks from the next one on, so that they do not all read the same post at once.
func (b *builder) others(yield func(rank int) bool) {
	for distance := 1; distance < b.size && yield(b.around(distance)); distance++ {
	}
}

func (b *builder) awaitOthers(bytes int) {
	for rank := range b.others {
		b.await(rank, bytes)
	}
}

// foldPosts combines own with as much of every other rank's post, from offset on.
func (b *builder) foldPosts(dst, own span, offset int, split func(from, to int) int) {
	b.fold(dst, func(rank int) span {
		if rank == b.rank {
			return own
		}
		return posted(rank, offset+own.len).from(offset)
	}, split)
}

// roundBytes gives how much of each of so many parts one post holds. It is whole records, and whole cache
// lines if it can be.
func (b *builder) roundBytes(parts, wanted int) int {
	return b.wholeRecords(min(wanted, b.postBytes) / parts &^ 63)
}

func sharedBroadcast(b *builder) {
	b.chunks(b.bytes, b.roundBytes(1, b.streamBytes()), func(from, to int) {
		data := b.data().cut(from, to)
		if b.rank == b.root {
			b.post(data)
		} else {
			b.post(span{})
			b.copy(data, b.await(b.root, data.len))
		}
	})
}

// sharedWholeReduce has each rank that needs the result combine all the data. With none, it is a barrier.
func sharedWholeReduce(b *builder) {
	b.chunks(b.bytes, b.roundBytes(1, b.exchangeBytes()), func(from, to int) {
		data := b.data().cut(from, to)
		if b.kind == Reduce && b.rank == b.root {
			b.post(span{})
		} else {
			b.post(data)
		}
		if b.kind != Reduce || b.rank == b.root {
			b.awaitOthers(data.len)
			b.foldPosts(data, data, 0, b.hypercube().split)
		}
	})
}

// sharedSlicedReduce has each rank combine one slice of the data, and post that in a second round.
func sharedSlicedReduce(b *builder) {
	b.chunks(b.bytes, b.size*b.roundBytes(b.size, b.exchangeBytes()), func(from, to int) {
		data := b.data().cut(from, to)
		stride := (data.len/b.recordBytes + b.size - 1) / b.size * b.recordBytes
		if aligned := (stride + 63) &^ 63; aligned%b.recordBytes == 0 && aligned*b.size <= b.postBytes {
			stride = aligned
		}
		slice := func(rank int) span { return data.nth(rank, stride) }
		own := slice(b.rank)
		b.postOthers(stride, slice)
		b.awaitOthers(b.size * stride)
		result := b.claim(own.len)
		b.foldPosts(result, own, b.rank*stride, b.hypercube().split)
		b.publish()
		if b.kind == Reduce && b.rank != b.root {
			return
		}
		b.copy(own, result)
		for rank := range b.others {
			b.copy(slice(rank), b.await(rank, slice(rank).len))
		}
	})
}

// inRounds cuts the blocks of a slot into rounds, of which one post holds so many parts. body is given
// a round's range within each block, and that part of each.
func (b *builder) inRounds(of slot, parts int, body func(from, to int, block func(rank int) span)) {
	longest, _ := b.layouts[of].longest()
	b.chunks(longest, b.roundBytes(parts, b.exchangeBytes()), func(from, to int) {
		body(from, to, func(rank int) span { return b.blocks(of, rank, rank+1).cut(from, to) })
	})
}

func sharedAllGather(b *builder) {
	b.inRounds(recvSlot, 1, func(from, to int, block func(int) span) {
		own := sendSlot.first(b.bytes).cut(from, to)
		b.post(own)
		b.copy(block(b.rank), own)
		for rank := range b.others {
			b.copy(block(rank), b.await(rank, block(rank).len))
		}
	})
}

func sharedGather(b *builder) {
	b.chunks(b.bytes, b.roundBytes(1, b.streamBytes()), func(from, to int) {
		own, all := sendSlot.first(b.bytes).cut(from, to), recvSlot.first(b.size*b.bytes)
		if b.rank != b.root {
			b.post(own)
			return
		}
		b.post(span{})
		b.copy(all.nth(b.rank, b.bytes).cut(from, to), own)
		for rank := range b.others {
			b.copy(all.nth(rank, b.bytes).cut(from, to), b.await(rank, own.len))
		}
	})
}

func sharedScatter(b *builder) {
	b.chunks(b.bytes, b.roundBytes(b.size, b.size*b.streamBytes()), func(from, to int) {
		own := b.data().cut(from, to)
		block := func(rank int) span { return sendSlot.first(b.size*b.bytes).nth(rank, b.bytes).cut(from, to) }
		if b.rank == b.root {
			b.postOthers(own.len, block)
			b.copy(own, block(b.rank))
		} else {
			b.post(span{})
			b.copy(own, b.await(b.root, b.size*own.len).nth(b.rank, own.len))
		}
	})
}

func sharedAllToAll(b *builder) {
	b.inRounds(sendSlot, b.size, func(from, to int, block func(int) span) {
		in := func(rank int) span { return b.blocks(recvSlot, rank, rank+1).cut(from, to) }
		b.postOthers(to-from, block)
		b.copy(in(b.rank), block(b.rank))
		for rank := range b.others {
			b.copy(in(rank), b.await(rank, b.size*(to-from)).nth(b.rank, to-from))
		}
	})
}

// sharedReduceScatter groups the data as pairwiseReduceScatter does, which takes its place without a segment.
func sharedReduceScatter(b *builder) {
	b.inRounds(sendSlot, b.size, func(from, to int, block func(int) span) {
		b.postOthers(to-from, block)
		b.awaitOthers(b.size * (to - from))
		b.foldPosts(b.data().cut(from, to), block(b.rank), b.rank*(to-from), b.pairwiseSplit)
	})
}
