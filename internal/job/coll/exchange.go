package coll

import "github.com/sennit-go/sennit/internal/job/reduce"

// These algorithms give every rank a block from every other.

// bruckAllGather keeps the blocks from this rank's on in scratch memory, and doubles them with each step.
func bruckAllGather(b *builder) {
	gathered := &b.layouts[recvSlot]
	total, own := gathered.start(b.size), gathered.start(b.rank)
	// bytesOf gives the length of the first so many blocks that this rank holds.
	bytesOf := func(count int) int {
		if end := b.rank + count; end > b.size {
			return total - own + gathered.start(end-b.size)
		}
		return gathered.start(b.rank+count) - own
	}
	held := b.scratch(total)
	b.copy(held, sendSlot.first(b.bytes))
	for distance := 1; distance < b.size; distance *= 2 {
		count := min(distance, b.size-distance)
		b.exchange(b.around(-distance), held.cut(0, bytesOf(count)), b.around(distance), held.cut(bytesOf(distance), bytesOf(distance+count)))
	}
	b.rotate(recvSlot.first(total), held, own)
}

// doublingAllGather has the partners of doublingAllReduce swap all the blocks that they hold.
func doublingAllGather(b *builder) {
	c, all := b.hypercube(), b.blocks(recvSlot, 0, b.size)
	held := func(index, count int) span {
		first := index &^ (count - 1)
		return b.blocks(recvSlot, c.rankOf(first), c.rankOf(first+count))
	}
	paired := b.rank < 2*c.pairs
	if paired && b.rank%2 == 1 {
		b.sendAndWait(b.rank-1, sendSlot.first(b.bytes))
		b.recv(b.rank-1, all)
		return
	}
	b.copy(b.blocks(recvSlot, b.rank, b.rank+1), sendSlot.first(b.bytes))
	if paired {
		b.recv(b.rank+1, b.blocks(recvSlot, b.rank+1, b.rank+2))
	}
	for bit := 1; bit < c.size; bit *= 2 {
		b.exchange(c.partner(bit), held(c.index, bit), c.partner(bit), held(c.index^bit, bit))
	}
	if paired {
		b.sendAndWait(b.rank+1, all)
	}
}

func ringAllGather(b *builder) {
	b.copy(recvSlot.block(b.rank), sendSlot.first(b.bytes))
	b.roundRing(recvSlot.block, -1)
}

// roundRing passes each rank's block round the ring, until all have all. complete is a rank that
// has them from the start and is sent none, or -1.
func (b *builder) roundRing(block func(rank int) span, complete int) {
	b.repeat(b.size-1, func(round int) {
		if next := b.around(1); next != complete {
			b.send(next, block(b.around(-round)))
		}
		if b.rank != complete {
			b.recv(b.around(-1), block(b.around(-round-1)))
		}
		b.wait()
	})
}

// sparseAllToAll leaves out the empty blocks, and so the connections that only they would need. A
// checksum first shows that each rank expects what is sent to it. If not, all blocks go, to show where.
func sparseAllToAll(b *builder) {
	sum := b.scratch(8)
	b.add(step{action: doSumCounts, dst: sum})
	b.agree(b.place, reduce.Xor, sum)
	b.add(step{action: doTrustCounts, src: sum})
	pairwiseAllToAll(b)
}

// sumCounts gives a number for each block that a rank sends or receives, combined by exclusive or. So
// the sums of all ranks cancel out if the two ends of each block agree on its length.
func (l *layouts) sumCounts(p *place) (sum uint64) {
	block := func(from, to, bytes int) uint64 { return mix(mix(uint64(from)<<32|uint64(to)) ^ uint64(bytes)) }
	for other := range p.size {
		sum ^= block(p.rank, other, l[sendSlot].bytes(other)) ^ block(other, p.rank, l[recvSlot].bytes(other))
	}
	return sum
}

func pairwiseAllToAll(b *builder) {
	b.eachOther(
		func(distance int) { b.startRecv(b.around(-distance), recvSlot.block(b.around(-distance))) },
		func(distance int) { b.send(b.around(distance), sendSlot.block(b.around(distance))) })
	b.copy(recvSlot.block(b.rank), sendSlot.block(b.rank))
	b.wait()
}

// bruckAllToAll moves each block by the binary digits of its distance, one digit a step.
func bruckAllToAll(b *builder) {
	total := b.size * b.bytes
	room := b.scratch(2 * total)
	held, packed, arrived := room.cut(0, total), room.from(total), room.from(2*total-b.size/2*b.bytes) // held is by distance
	b.rotate(held, sendSlot.first(total), total-b.rank*b.bytes)
	for digit := 1; digit < b.size; digit *= 2 {
		// The blocks whose distance has this digit are the second half of every 2*digit blocks.
		run := digit * b.bytes
		length := b.size/(2*digit)*run + max(0, b.size%(2*digit)-digit)*b.bytes
		moving := func(from, to int) span { return held.cut(2*from+run, from+run+to) }
		b.chunks(length, max(run, 1), func(from, to int) { b.copy(packed.cut(from, to), moving(from, to)) })
		b.exchange(b.around(digit), packed.cut(0, length), b.around(-digit), arrived.cut(0, length))
		b.chunks(length, max(run, 1), func(from, to int) { b.copy(moving(from, to), arrived.cut(from, to)) })
	}
	b.repeat(b.size, func(distance int) {
		b.copy(recvSlot.block(b.around(-distance)), held.cut(distance*b.bytes, (distance+1)*b.bytes))
	})
}
