package coll

// The thresholds between algorithms. Ranks of different releases must agree on them.
const (
	fewRanks            = 8         // up to here, going through rank 0 takes the fewest messages, and one turn of each rank that shares a core
	manyRanks           = 12        // from here, passing tiny blocks on several times beats a connection for each pair
	tinyBlockBytes      = 256       // up to here, only the number of messages counts
	smallBlockBytes     = 2 << 10   // up to here, a tree's fewer steps and connections are worth its copies
	largeReduceBytes    = 32 << 10  // from here, halving the data at each step beats passing all of it
	smallAllGatherBytes = 64 << 10  // up to this total, a logarithmic number of steps is worth a copy
	largeBroadcastBytes = 512 << 10 // from here, no rank should send the data more than twice over
)

// algorithms lists the algorithms of each collective. The first whose condition holds is used, and
// the last has none. A condition may look at the builder's shape and place, which has the hosts.
var algorithms = [...][]struct {
	build func(*builder)
	when  func(*builder) bool
}{
	Barrier:       {{linearAllReduce, tinyAmongFew}, {build: disseminationBarrier}},
	Broadcast:     {{scatterRingBroadcast, largeBroadcast}, {build: binomialBroadcast}},
	Reduce:        {{scatterGatherReduce, segmentForEachRank}, {build: binomialReduce}},
	AllReduce:     {{linearAllReduce, tinyAmongFew}, {rabenseifnerAllReduce, largeReduce}, {build: doublingAllReduce}},
	Gather:        {{binomialGather, smallBlocks}, {build: linearGather}},
	GatherV:       {{build: linearGather}},
	Scatter:       {{binomialScatter, smallBlocks}, {build: linearScatter}},
	ScatterV:      {{build: linearScatter}},
	AllGather:     {{bruckAllGather, smallTotal}, {build: ringAllGather}},
	AllGatherV:    {{bruckAllGather, smallTotal}, {build: ringAllGather}},
	AllToAll:      {{bruckAllToAll, tinyAmongMany}, {build: pairwiseAllToAll}},
	AllToAllV:     {{build: pairwiseAllToAll}},
	ReduceScatter: {{build: pairwiseReduceScatter}},
	Scan:          {{build: doublingScan}},
	ExScan:        {{build: doublingScan}},
	Split:         {{bruckAllGather, smallTotal}, {build: ringAllGather}},
}

func tinyAmongFew(b *builder) bool {
	return b.bytes <= tinyBlockBytes && b.size > 2 && b.size <= fewRanks
}
func tinyAmongMany(b *builder) bool      { return b.bytes <= tinyBlockBytes && b.size >= manyRanks }
func smallBlocks(b *builder) bool        { return b.bytes <= smallBlockBytes }
func smallTotal(b *builder) bool         { return b.layouts[recvSlot].start(b.size) <= smallAllGatherBytes }
func largeReduce(b *builder) bool        { return b.bytes >= largeReduceBytes }
func largeBroadcast(b *builder) bool     { return b.bytes >= largeBroadcastBytes && b.size > 2 }
func segmentForEachRank(b *builder) bool { return b.bytes >= b.size*segmentBytes && b.size > 2 }

// build fills in a schedule that has its place and shape, with the algorithm that the table chooses.
func (b *builder) build() {
	for _, algorithm := range algorithms[b.kind] {
		if algorithm.when == nil || algorithm.when(b) {
			algorithm.build(b)
			break
		}
	}
	// Whatever will be the same each time is resolved now, so that running it costs less.
	counts := kinds[b.kind].hasCounts()
	for i := range b.steps {
		s := &b.steps[i]
		s.varies = s.peerStride != 0 || s.dst.stride != 0 || s.src.stride != 0 || counts && (s.dst.unit == inBlocks || s.src.unit == inBlocks)
		if !s.varies {
			b.resolve(s, 0, b.layouts)
		}
	}
}

// A cache keeps the last few schedules, as programs call the same collectives over and over.
type cache struct {
	keys      [cached]cacheKey
	schedules [cached]schedule
	oldest    int
	builder   builder // kept here so that building allocates nothing
}

const cached = 8

// A cacheKey stands for a shape. Its signature also covers any counts that the steps depend on.
type cacheKey struct {
	signature
	count int // of this rank's own block, which a signature leaves out if the ranks' may differ
}

func (c *cache) find(key cacheKey) *schedule {
	for i := range c.keys {
		if c.keys[i] == key {
			return &c.schedules[i]
		}
	}
	return nil
}

// add builds a schedule in the storage of the oldest.
func (c *cache) add(key cacheKey, p place, sh shape, layouts *[slots]layout) *schedule {
	s := &c.schedules[c.oldest]
	c.keys[c.oldest], c.oldest = key, (c.oldest+1)%cached
	*s = schedule{place: p, shape: sh, steps: s.steps[:0], recheck: kinds[sh.kind].divides() || sh.custom}
	c.builder = builder{s, layouts}
	c.builder.build()
	return s
}
