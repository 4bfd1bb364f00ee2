package coll

// binomialReduce combines neighbouring runs of ranks, of twice the length at each step. A run's result
// is held by the root if that is in it, or else by its first rank.
func binomialReduce(b *builder) {
	holder := func(rank, length int) int {
		if first := rank &^ (length - 1); b.root&^(length-1) != first {
			return first
		}
		return b.root
	}
	ours := b.data()
	for length := 1; length < b.size; length *= 2 {
		other := (b.rank ^ length) &^ (length - 1)
		if other >= b.size {
			continue
		}
		if to := holder(b.rank, 2*length); to != b.rank {
			b.sendAndWait(to, ours)
			return
		}
		if b.rank != b.root && ours.slot == recvSlot { // only the root's data may change
			ours = b.scratch(2 * b.bytes).from(b.bytes)
			b.copy(ours, b.data())
		}
		theirs := b.scratch(b.bytes)
		b.recv(holder(other, length), theirs)
		b.reduce(ours, theirs, other < b.rank)
	}
}

// scatterGatherReduce has each rank combine one piece, and the root gather them.
func scatterGatherReduce(b *builder) {
	own := b.pieceStart(b.rank+1) - b.pieceStart(b.rank)
	room := b.scratch(3 * own)
	result := room.cut(0, own)
	b.reducePairwise(recvSlot.piece, result, room.from(own))
	b.gatherAtRoot(result, recvSlot.piece)
}

func pairwiseReduceScatter(b *builder) {
	b.reducePairwise(sendSlot.block, b.data(), b.scratch(2*b.bytes))
}

// reducePairwise sends each rank its block, and combines those for this one into result. They come
// from the ranks below this one and then from the top, each in falling order, so two running results
// keep the ranks in order. room has twice result's length.
func (b *builder) reducePairwise(block func(rank int) span, result, room span) {
	theirs, upper := room.cut(0, result.len), room.from(result.len)
	swap := func(distance int, in span) {
		b.connect(distance)
		b.exchange(b.around(distance), block(b.around(distance)), b.around(-distance), in)
	}
	b.copy(result, block(b.rank))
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

// doublingScan doubles, at each step, the run of ranks that each one's running result covers. An
// exclusive scan keeps that in scratch memory, and leaves this rank's own data out of the caller's.
func doublingScan(b *builder) {
	data, theirs := b.data(), b.scratch(b.bytes)
	running := data
	if b.kind == ExScan {
		running = b.scratch(2 * b.bytes).from(b.bytes)
		b.copy(running, data)
	}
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
