package coll

import "slices"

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
func smallTotal(b *builder) bool         { return b.gathered.start(b.size) <= smallAllGatherBytes }
func largeReduce(b *builder) bool        { return b.bytes >= largeReduceBytes }
func largeBroadcast(b *builder) bool     { return b.bytes >= largeBroadcastBytes && b.size > 2 }
func segmentForEachRank(b *builder) bool { return b.bytes >= b.size*segmentBytes && b.size > 2 }

// build replaces the builder's schedule with the one for its shape, in the same storage.
func (b *builder) build() {
	b.schedule = schedule{steps: b.steps[:0]}
	for _, algorithm := range algorithms[b.kind] {
		if algorithm.when == nil || algorithm.when(b) {
			algorithm.build(b)
			return
		}
	}
}

// A cache keeps the last few schedules, as programs call the same collectives over and over.
type cache struct {
	entries [8]*builder
	oldest  int
}

// get gives the schedule for a collective, which is good until the next call.
func (c *cache) get(p *place, o *operands) *schedule {
	at := slices.IndexFunc(c.entries[:], func(b *builder) bool { return b != nil && b.shape == o.shape })
	if at >= 0 && o.kind != AllGatherV { // whose steps depend on every rank's count
		return &c.entries[at].schedule
	}
	if at < 0 {
		at, c.oldest = c.oldest, (c.oldest+1)%len(c.entries)
	}
	if c.entries[at] == nil {
		c.entries[at] = &builder{place: *p}
	}
	b := c.entries[at]
	b.shape, b.gathered = o.shape, o.slots[recvSlot].layout
	b.build()
	return &b.schedule
}
