package coll

import (
	"context"
	"slices"
	"testing"

	"github.com/sennit-go/sennit/internal/job/reduce"
	"github.com/sennit-go/sennit/internal/job/segment"
)

func TestTheInterpreterFindsFaultsInCells(t *testing.T) {
	give := func(b *builder, src span) { b.add(step{action: doGive, peer: b.around(1), src: src}) }
	round := func(b *builder) span {
		give(b, b.data())
		b.post(span{})
		return b.take(b.around(1), b.bytes)
	}
	// split has rank 0 do one thing, while rank 1 does another.
	split := func(first, second func(*builder)) func(*builder) {
		return func(b *builder) { []func(*builder){first, second}[b.rank](b) }
	}
	exchange, post := func(b *builder) { round(b) }, func(b *builder) { b.post(span{}) }
	onlyGive := func(b *builder) { give(b, b.data()); post(b) }
	for says, faults := range map[string][]func(*builder){
		"gives 33 bytes, and a cell has 32": {func(b *builder) { give(b, b.scratch(33)) }},
		"no cell for itself": {
			func(b *builder) { b.add(step{action: doGive, peer: b.rank}) },
			func(b *builder) { post(b); b.take(b.rank, 0) },
		},
		"after its next give": {func(b *builder) {
			theirs := round(b)
			give(b, b.data())
			b.copy(b.data(), theirs)
		}},
		"overruns the 16 bytes that were given": {func(b *builder) { round(b); b.copy(b.scratch(17), posted(b.around(1), 17)) }},
		"writes to another's post":              {func(b *builder) { b.copy(round(b), b.data()) }},
		"has not awaited":                       {func(b *builder) { onlyGive(b); b.copy(b.data(), posted(b.around(1), b.bytes)) }},
		"takes 8 bytes, and was given 16":       {func(b *builder) { onlyGive(b); b.take(b.around(1), 8) }},
		"takes 0 bytes, and was given 16":       {func(b *builder) { onlyGive(b); b.take(b.around(1), 0) }},
		"takes 24 bytes, and was given 16":      {func(b *builder) { onlyGive(b); b.take(b.around(1), 24) }},
		"the other has not given": {
			split(exchange, post),
			split(func(b *builder) { round(b); post(b) }, func(b *builder) { post(b); round(b) }),
			func(b *builder) { round(b); split(exchange, post)(b) },
		},
		"takes, and has not given": {
			split(exchange, func(b *builder) { post(b); b.take(0, b.bytes) }),
			func(b *builder) { round(b); b.take(b.around(1), b.bytes) },
		},
		errUntaken.Error(): {
			split(exchange, onlyGive),
			func(b *builder) { onlyGive(b); round(b) },
			func(b *builder) { onlyGive(b); post(b); b.take(b.around(1), b.bytes) },
		},
		errUnposted.Error(): {
			func(b *builder) { give(b, b.data()) },
			func(b *builder) { give(b, b.data()); round(b) },
			func(b *builder) { post(b); give(b, b.data()); b.take(b.around(1), b.bytes) },
		},
	} {
		for _, fault := range faults {
			wantFaults(t, inRows(2).with(64), map[string]func(*builder){says: fault})
		}
	}
}

// cellUsers are the collectives that have an algorithm with cells.
var cellUsers = []Kind{Reduce, AllReduce, AllGather, AllGatherV, AllToAll, ReduceScatter}

// The lengths are about the ends of the first rounds, where uneven blocks stop using the segment and loops begin.
func TestSmallCellsMatchTheModel(t *testing.T) {
	s := newSweep(t)
	for _, size := range upTo(2, 5, []int{mostUnledRanks + 1}, []int{2, 3}) {
		cells := []int{matrixBytes, segment.InlineBytes + 8, 64, 120, 200}
		if size > 5 {
			cells = []int{120}
		}
		for _, cellBytes := range cells {
			host := site{hosts: inRows(size).hosts, postBytes: 256 * size, cellBytes: cellBytes}
			for _, k := range cellUsers {
				all := variants(k, size, 0)
				if kinds[k].reduces { // a record of more than a cache line, and one that no cell has room for
					for _, wider := range []int{2, 4, cellBytes / matrixBytes} {
						all = append(all, trial{kind: k, size: size, custom: true, wider: wider, even: wider == 4, salt: wider})
					}
				}
				for _, each := range all {
					perRound := max(1, max(cellBytes&^63, cellBytes%64)/(8*trial{records: 1, custom: each.custom, wider: each.wider}.count(0, 0)))
					if !kinds[k].divides() {
						perRound *= size
					}
					lengths := []int{perRound + 1, 2 * perRound, 5*perRound + 1}
					if size <= 3 {
						lengths = append(lengths, perRound-1, perRound, 2*perRound+1, 3*perRound)
					}
					for _, each.records = range lengths {
						s.try(each, host)
					}
				}
			}
		}
	}
	for _, k := range cellUsers {
		for _, algorithm := range algorithms[k] {
			if name := nameOf(algorithm.build); usesSegment(name) && !s.ran[k][name] {
				t.Errorf("%s has not been tried for %v", name, k)
			}
		}
	}
}

// Where cells are used, the data is long enough for a loop and a shorter last round.
func TestRealCellsMatchTheModel(t *testing.T) {
	t.Parallel()
	for _, size := range upTo(2, 3, []int{8, mostUnledRanks + 1, segment.MostRanks}, []int{2}) {
		host := inRows(size).with(realPosts)
		places, _ := host.places()
		round := (&builder{schedule: &schedule{place: places[0], shape: shape{recordBytes: 8}}}).cellRound(1 << 30)
		long := (3*round+segment.InlineBytes)/8 + 1
		trials := []trial{
			{kind: AllReduce, records: size * long / 3, custom: true},
			{kind: AllToAll, records: long},
			{kind: ReduceScatter, records: min(2*leastCellRoundBytes, 2*round) / matrixBytes, custom: true},
		}
		if size < segment.MostRanks { // which takes long
			trials = append(trials, trial{kind: ReduceScatter, records: long, even: true})
		}
		if size > 2 {
			trials = append(trials, trial{kind: Reduce, root: 1, records: size * long})
		} else {
			trials = append(trials, trial{kind: AllGather, records: long, inPlace: true}, trial{kind: AllGatherV, records: leastCellRoundBytes / 4, salt: 1})
		}
		for _, each := range trials {
			each.size = size
			plan := choosing
			if each.kind == ReduceScatter {
				plan = forcing(sharedReduceScatter)
			}
			m := each.model()
			in, err := m.run(host, plan)
			if err != nil {
				t.Fatalf("%v, with %v: %v", m, host, err)
			}
			least := 4
			if kinds[m.kind].hasCounts() && !m.even {
				least = 1
			}
			if x := in.processes[0].exchanges; x == nil || x[1].swaps < least {
				t.Errorf("%v, with %v: fewer than %d exchanges", m, host, least)
			}
		}
	}
}

func TestStreamedResultsMatchTheModel(t *testing.T) {
	t.Parallel()
	const size, records = cacheBytes / leastUncachedBytes, leastUncachedBytes / 8
	trials := []trial{
		{kind: AllToAll, size: size, records: records/(2*size) + 1},
		{kind: Broadcast, size: size, root: 3, records: records + 1},
		{kind: Gather, size: size, root: 5, records: records/size + 1},
		{kind: AllGather, size: size, records: records/size + 1, inPlace: true},
		{kind: AllGather, size: 2, records: cacheBytes/2/3/8 + 1},
	}
	if brief() {
		trials = trials[:1]
	}
	for _, each := range trials {
		m, want := each.model(), 0
		for rank, r := range m.roles {
			if m.kind != Broadcast || rank != m.root {
				want += 8 * len(r.want)
			}
		}
		if in, err := m.run(inRows(m.size).with(realPosts), choosing); err != nil {
			t.Errorf("%v: %v", m, err)
		} else if in.streamed != want {
			t.Errorf("%v: %d bytes are streamed, want %d", m, in.streamed, want)
		}
	}
}

func TestTheExecutorStreamsJustItsSpans(t *testing.T) {
	const bytes, round, margin = 3500, 1001, 3
	b := &builder{schedule: &schedule{place: place{size: 1}}}
	b.buildWith(func(b *builder) {
		b.chunks(bytes, round, func(from, to int) {
			b.deliver(recvSlot.first(margin+bytes).from(margin).cut(from, to), sendSlot.first(bytes).cut(from, to), cacheBytes)
		})
	})
	send, recv := reduce.Bytes(trial{records: bytes}.block(0, 0)), dirty(bytes+2*margin)
	e := &execution{operands: operands{slots: [][]byte{send, recv, nil}}, team: &Team{config: Config{Usable: context.Background()}}}
	if err := e.run(t.Context(), b.schedule); err != nil || b.steps[0].action != doStream {
		t.Fatalf("the action %d gives %v", b.steps[0].action, err)
	}
	if !slices.Equal(recv, slices.Concat(dirty(margin), send[:bytes], dirty(margin))) {
		t.Error("the result is wrong")
	}
}

// In the largest segments, a post has less than a cache line for each rank.
func TestEveryRoundOfAScatterCarriesManyBytes(t *testing.T) {
	for size := 2; size <= segment.MostRanks; size++ {
		b := &builder{schedule: &schedule{place: place{size: size, postBytes: segment.MostBytes(size)}, shape: shape{recordBytes: 1}}}
		if bytes := b.postRound(size, rootedRoundBytes); bytes < segment.InlineBytes || size*bytes > b.postBytes {
			t.Fatalf("a post of %d bytes has %d for each of %d ranks", b.postBytes, bytes, size)
		}
	}
}
