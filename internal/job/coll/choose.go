package coll

// The thresholds between algorithms. Ranks of different releases must agree on them.
const (
	fewRanks            = 8         // up to here, going through rank 0 takes the fewest messages, and one turn of each rank that shares a core
	manyRanks           = 12        // from here, passing tiny blocks on several times beats a connection for each pair
	tinyBlockBytes      = 256       // up to here, only the number of messages counts
	smallBlockBytes     = 2 << 10   // up to here, a tree's fewer steps and connections are worth its copies
	largeReduceBytes    = 32 << 10  // from here, halving the data at each step beats passing all of it
	smallTotalBytes     = 64 << 10  // up to this total of all blocks, a logarithmic number of steps is worth a copy
	largeBroadcastBytes = 512 << 10 // from here, no rank should send the data more than twice over
	mostShortRounds     = 16        // of less than smallBlockBytes for a rank
	packedBlockBytes    = 24        // up to here, the blocks of an all-to-all share cache lines
	smallReadBytes      = 16 << 10  // up to here, what each rank reads beyond its share costs less than a second round
	largeLevelBytes     = 256 << 10 // from here, a slice for each rank beats one message from each host's leader
)

// The lengths into which long data is cut. The ranks must agree on these too.
const (
	sliceBytes = 2 << 20 // goes through all the messages of a reduction before the next slice
	levelBytes = 4 << 20 // goes through both levels before the next

	rootedRoundBytes    = 64 << 10  // of a post that is read while the next is being written
	toAllRoundBytes     = 128 << 10 // of a post that all ranks wait for
	cellsInUseBytes     = 2 << 20   // of all ranks together, so that they stay in the caches
	leastCellRoundBytes = 32 << 10
)

// A choice is an algorithm, and the condition for it. That may look at the builder's shape, place and layouts.
type choice struct {
	build func(*builder)
	when  func(*builder) bool
}

// algorithms lists the choices for each collective. The first whose condition holds is used, and
// the last has none. Algorithms call other collectives, so the table cannot be the variable's initial value.
var algorithms [Split + 1][]choice

func init() {
	allGather := []choice{{sharedAllGather, sharedBlocks}, {twoLevelAllGather, hostsInRows}, {doublingAllGather, afterAllReduce}, {bruckAllGather, smallTotal}, {build: ringAllGather}}
	algorithms = [...][]choice{
		Barrier: {{sharedWholeAllReduce, shared}, {leaderAllReduce, twoLevels}, {linearAllReduce, tinyAmongFew}, {treeBarrier, warmingUp}, {build: disseminationBarrier}},
		Broadcast: {
			{sharedBroadcast, sharedRooted}, {twoLevelBroadcast, twoLevels}, {scatterRingBroadcast, largeBroadcast}, {build: binomialBroadcast},
		},
		Reduce: {
			{sharedWholeReduce, sharedRootedLittle}, {sharedSlicedReduce, sharedRootedSlices}, {twoLevelReduce, twoLevelsInOrder},
			{rabenseifnerReduce, largeRootedReduce}, {build: treeReduce},
		},
		AllReduce: {
			{sharedWholeAllReduce, sharedLittle}, {sharedSlicedReduce, sharedSlices}, {slicedAllReduce, largeOnEqualHosts}, {leaderAllReduce, twoLevelsInOrder},
			{linearAllReduce, tinyAmongFew}, {rabenseifnerAllReduce, largeReduce}, {build: doublingAllReduce},
		},
		Gather:     {{sharedGather, sharedRooted}, {binomialGather, smallBlocks}, {build: linearGather}},
		GatherV:    {{build: linearGather}},
		Scatter:    {{sharedScatter, sharedParts}, {binomialScatter, smallBlocks}, {build: linearScatter}},
		ScatterV:   {{build: linearScatter}},
		AllGather:  allGather,
		AllGatherV: allGather,
		AllToAll:   {{sharedTinyAllToAll, sharedTiny}, {sharedAllToAll, sharedCells}, {bruckAllToAll, tinyAmongMany}, {build: pairwiseAllToAll}},
		AllToAllV:  {{sparseAllToAll, amongMany}, {build: pairwiseAllToAll}},
		ReduceScatter: {
			{allReduceScatter, smallScatter}, {sharedReduceScatter, sharedBlockCells}, {twoLevelReduceScatter, equalBlocksAndHosts}, {build: pairwiseReduceScatter},
		},
		Scan:   {{build: doublingScan}},
		ExScan: {{build: doublingScan}},
		Split:  allGather,
	}
}

// slice gives the length into which a reduction by messages cuts its data.
func (b *builder) slice() int {
	if b.onDevices {
		return deviceSliceBytes
	}
	return sliceBytes
}

// shared holds if the ranks have a segment, in which a post has room for a record for each.
func shared(b *builder) bool {
	return b.hosts == nil && b.size > 1 && b.size*b.recordBytes <= b.postBytes && b.recordBytes <= b.cellBytes
}

func sharedTiny(b *builder) bool {
	return shared(b) && b.bytes <= packedBlockBytes && b.size*b.bytes <= b.postBytes
}

// sharedRooted leaves to messages the data that they carry without waiting, where every round of the segment is a barrier.
func sharedRooted(b *builder) bool { return shared(b) && (!b.led() || b.bytes >= leastWaitingBytes) }

// readsLittle holds while having a rank read all the data costs less than a second round.
func readsLittle(b *builder) bool        { return b.bytes*(b.size-2) <= smallReadBytes }
func sharedLittle(b *builder) bool       { return shared(b) && readsLittle(b) }
func sharedRootedLittle(b *builder) bool { return sharedRooted(b) && readsLittle(b) }
func sharedSlices(b *builder) bool {
	return shared(b) && fewRounds(b.cellRound(b.bytes/b.size), b.bytes/b.size)
}
func sharedRootedSlices(b *builder) bool { return sharedRooted(b) && sharedSlices(b) }
func sharedCells(b *builder) bool        { return shared(b) && fewRounds(b.cellRound(b.bytes), b.bytes) }
func sharedParts(b *builder) bool {
	return sharedRooted(b) && fewRounds(b.postRound(b.size, rootedRoundBytes), b.bytes)
}

// fewRounds fails where very many ranks leave each so little room that messages move long data faster.
func fewRounds(round, total int) bool {
	return round >= smallBlockBytes || total <= mostShortRounds*round
}

// sharedBlocks holds if the blocks are equal, as the rounds of a loop must be, or else need too few rounds for a loop.
func sharedBlocks(b *builder) bool {
	longest, equal := b.dividedLayout().longest()
	return shared(b) && (equal || longest <= 2*b.postRound(1, min(leastCellRoundBytes, b.cellBytes)))
}

func sharedBlockCells(b *builder) bool {
	longest, _ := b.dividedLayout().longest()
	return sharedBlocks(b) && fewRounds(b.cellRound(longest), longest)
}

// warmingUp holds while making connections costs more than any number of steps.
func warmingUp(b *builder) bool { return b.warmingUp && b.size > fewRanks }

func twoLevels(b *builder) bool   { return b.hosts != nil }
func hostsInRows(b *builder) bool { return twoLevels(b) && b.hosts.contiguous }

// twoLevelsInOrder holds if combining by host keeps the order of the ranks, or the operation is commutative.
func twoLevelsInOrder(b *builder) bool { return hostsInRows(b) || twoLevels(b) && !b.custom }
func largeOnEqualHosts(b *builder) bool {
	return !b.small && twoLevelsInOrder(b) && b.hosts.equal && b.bytes >= max(largeLevelBytes, b.size*b.recordBytes)
}
func equalBlocksAndHosts(b *builder) bool {
	_, equal := b.dividedLayout().longest()
	return hostsInRows(b) && b.hosts.equal && equal
}

func tinyAmongFew(b *builder) bool {
	return b.bytes <= tinyBlockBytes && b.size > 2 && b.size <= fewRanks
}
func afterAllReduce(b *builder) bool { return b.afterAllReduce }
func amongMany(b *builder) bool      { return b.size >= manyRanks }
func tinyAmongMany(b *builder) bool  { return b.bytes <= tinyBlockBytes && amongMany(b) }
func smallBlocks(b *builder) bool    { return b.bytes <= smallBlockBytes }
func largeReduce(b *builder) bool    { return b.bytes >= largeReduceBytes }
func smallTotal(b *builder) bool {
	return b.small || b.dividedLayout().start(b.size) <= max(smallTotalBytes, b.size*smallBlockBytes)
}
func smallScatter(b *builder) bool {
	return b.size > 2 && b.dividedLayout().start(b.size) <= b.size*smallBlockBytes
}
func largeBroadcast(b *builder) bool {
	return !b.small && b.size > 2 && b.bytes >= max(largeBroadcastBytes, b.size*smallBlockBytes)
}
func largeRootedReduce(b *builder) bool { return b.size > 2 && b.bytes >= largeLevelBytes }

// dividedLayout gives the blocks of an all-gather or a reduce-scatter, which every rank knows.
func (b *builder) dividedLayout() *layout { return &b.layouts[b.kind.dividedSlot()] }

func (k Kind) dividedSlot() slot {
	if k == ReduceScatter {
		return sendSlot
	}
	return recvSlot
}

// build fills in a schedule that has its place and shape, with the algorithm that the table chooses.
func (b *builder) build() {
	for _, algorithm := range algorithms[b.kind] {
		if algorithm.when == nil || algorithm.when(b) {
			b.buildWith(algorithm.build)
			return
		}
	}
}

func (b *builder) buildWith(algorithm func(*builder)) {
	algorithm(b)
	b.scratchBytes = b.ownScratchBytes
	for _, child := range b.children {
		b.scratchBytes = max(b.scratchBytes, b.ownScratchBytes+child.scratchBytes)
	}
	// Whatever will be the same each time is resolved now, so that running it costs less.
	for i := range b.steps {
		s := &b.steps[i]
		s.varies = s.peerStride != 0
		for _, part := range s.spans() {
			s.varies = s.varies || part.stride != 0 || part.unit == inBlocks && kinds[b.kind].hasCounts()
		}
		if !s.varies {
			b.resolve(s, 0, b.layouts)
		}
	}
}
