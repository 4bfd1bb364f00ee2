package coll

// These algorithms move data to or from a root. A rank's index is how many places after the root it is.

func binomialBroadcast(b *builder) {
	b.downTree(func(int, int) span { return b.data() })
}

// scatterRingBroadcast scatters the data down the tree, a piece for each index, and then passes the
// pieces round the ring.
func scatterRingBroadcast(b *builder) {
	b.downTree(func(from, to int) span { return b.data().cut(b.pieceStart(from), b.pieceStart(to)) })
	b.roundRing(func(rank int) span { return recvSlot.piece(rank - b.root) }, b.root)
}

func binomialGather(b *builder) {
	index, reach := b.subtree()
	held := b.subtreeBlocks(index, index+reach)
	b.copy(held, sendSlot.first(b.bytes))
	for distance := 1; distance < reach && index+distance < b.size; distance *= 2 {
		b.startRecv(b.around(distance), b.subtreeBlocks(index+distance, index+2*distance))
	}
	b.wait()
	if index == 0 {
		b.rotate(recvSlot.first(held.len), held, b.root*b.bytes)
	} else {
		b.sendAndWait(b.around(-reach), held)
	}
}

func binomialScatter(b *builder) {
	index, reach := b.subtree()
	held := b.subtreeBlocks(index, index+reach)
	if b.rank == b.root {
		b.rotate(held, sendSlot.first(held.len), held.len-b.root*b.bytes)
	}
	b.downTree(b.subtreeBlocks)
	b.copy(b.data(), held)
}

func linearGather(b *builder) {
	own := sendSlot.first(b.bytes)
	if b.rank != b.root {
		b.sendAndWait(b.root, own)
		return
	}
	b.copy(recvSlot.block(b.root), own)
	b.eachOther(func(distance int) { b.startRecv(b.around(distance), recvSlot.block(b.around(distance))) })
	b.wait()
}

func linearScatter(b *builder) {
	if b.rank != b.root {
		b.recv(b.root, b.data())
		return
	}
	b.eachOther(func(distance int) { b.send(b.around(distance), sendSlot.block(b.around(distance))) })
	b.wait()
	b.copy(b.data(), sendSlot.block(b.root))
}

// subtree gives this rank's index, and how many indexes from it on are under it in the binomial
// tree. They may reach past the last.
func (b *builder) subtree() (index, reach int) {
	index = b.wrap(b.rank - b.root)
	for reach = 1; reach < b.size && index&reach == 0; {
		reach *= 2
	}
	return index, reach
}

// subtreeBlocks gives scratch memory for the blocks of a range of indexes in this rank's subtree.
func (b *builder) subtreeBlocks(from, to int) span {
	index := b.wrap(b.rank - b.root)
	return b.scratch((min(to, b.size) - index) * b.bytes).from((from - index) * b.bytes)
}

// downTree passes data down the binomial tree. part gives what a range of indexes needs.
func (b *builder) downTree(part func(from, to int) span) {
	index, reach := b.subtree()
	if index != 0 {
		b.recv(b.around(-reach), part(index, min(index+reach, b.size)))
	}
	for reach /= 2; reach > 0; reach /= 2 {
		if child := index + reach; child < b.size {
			b.send(b.around(reach), part(child, min(child+reach, b.size)))
		}
	}
	b.wait()
}
