package coll

import (
	"fmt"
	"math/bits"
	"slices"
	"strings"
	"testing"

	"github.com/sennit-go/sennit/internal/job/reduce"
)

// multiply multiplies upper triangular 2x2 matrices. That is not commutative, and its records of
// three elements divide no power of two.
func multiply(dst, left, right []uint64) {
	for i := 0; i < len(dst); i += 3 {
		l, r := left[i:i+3], right[i:i+3]
		dst[i], dst[i+1], dst[i+2] = l[0]*r[0], l[0]*r[1]+l[1]*r[2], l[2]*r[2]
	}
}

var matrices = reduce.New("matrices", 3, multiply)

// A trial is one collective, on all the ranks of a group.
type trial struct {
	kind                Kind
	size, root, records int
	custom              bool
	salt                int // varies the data, and the counts where there are any
}

// count gives the elements in the block that one rank has for another.
func (t trial) count(from, to int) int {
	records := t.records
	switch t.kind {
	case GatherV, AllGatherV:
		records = records * ((from + t.salt) % 3) / 2
	case ScatterV, ReduceScatter:
		records = records * ((to + t.salt) % 3) / 2
	case AllToAllV:
		records = records * ((2*from + to + t.salt) % 3) / 2
	}
	if t.custom {
		return 3 * records
	}
	return records
}

// block gives what one rank has for another. The elements are odd, so that products do not fall to zero.
func (t trial) block(from, to int) []uint64 {
	if kinds[t.kind].send == undivided {
		to = 0
	}
	data := make([]uint64, t.count(from, to))
	for i := range data {
		data[i] = mix(uint64(t.salt<<56+from<<42+to<<28+i)) | 1
	}
	return data
}

func (t trial) blocks(block func(rank int) []uint64) (all []uint64, counts []int) {
	for rank := range t.size {
		b := block(rank)
		all, counts = append(all, b...), append(counts, len(b))
	}
	return all, counts
}

// folded combines, one by one, what the first so many ranks have for a rank.
func (t trial) folded(ranks, to int) []uint64 {
	result := t.block(0, to)
	for from := 1; from < ranks; from++ {
		next := t.block(from, to)
		if t.custom {
			multiply(result, result, next)
			continue
		}
		for i := range result {
			result[i] += next[i]
		}
	}
	return result
}

// model is the naive twin: it gives a rank's arguments and buffers, and what recv must then hold.
func (t trial) model(rank int) (a Args, send, recv, want []uint64) {
	traits := kinds[t.kind]
	a = Args{Kind: t.kind, Root: t.root, Count: t.count(rank, rank)}
	if traits.reduces {
		a.Op = map[bool]reduce.Op{false: {Code: reduce.Sum}, true: matrices}[t.custom]
	}
	outsider := traits.rooted && rank != t.root
	switch t.kind {
	case Barrier:
		return Args{Kind: Barrier}, nil, nil, nil
	case Broadcast:
		return a, nil, t.block(rank, 0), t.block(t.root, 0)
	case Reduce, AllReduce:
		if outsider {
			return a, nil, t.block(rank, 0), t.block(rank, 0)
		}
		return a, nil, t.block(rank, 0), t.folded(t.size, 0)
	case Scan:
		return a, nil, t.block(rank, 0), t.folded(rank+1, 0)
	case ExScan:
		return a, nil, t.block(rank, 0), t.folded(rank, 0)
	}
	if traits.send == undivided {
		send = t.block(rank, 0)
	} else if !outsider {
		send, a.SendCounts = t.blocks(func(to int) []uint64 { return t.block(rank, to) })
	}
	switch {
	case t.kind == ReduceScatter:
		want = t.folded(t.size, rank)
	case traits.recv == undivided:
		want = t.block(t.root, rank)
	case !outsider:
		want, a.RecvCounts = t.blocks(func(from int) []uint64 { return t.block(from, rank) })
	}
	return a, send, make([]uint64, len(want)), want
}

// A planner gives a rank its schedule.
type planner func(*Args, place, shape, *[slots]layout) *schedule

// run interprets the schedules that plan gives, and compares every rank's buffers with the model's.
func (t trial) run(plan planner) error {
	processes := make([]*process, t.size)
	var checks []func() error
	for rank := range processes {
		a, send, recv, want := t.model(rank)
		p, at, element := &process{}, place{rank, t.size, 1}, reduce.ElementOf[uint64]()
		p.op, p.slots[sendSlot], p.slots[recvSlot] = a.Op, reduce.Bytes(send), reduce.Bytes(recv)
		shape, err := p.check(&at, &a, &element)
		if err != nil {
			return err
		}
		p.load(plan(&a, at, shape, &p.layouts))
		processes[rank] = p
		wasSent := slices.Clone(send)
		checks = append(checks, func() error {
			switch {
			case !slices.Equal(recv, want):
				return fmt.Errorf("rank %d has a wrong result", rank)
			case !slices.Equal(send, wasSent):
				return fmt.Errorf("rank %d has changed what it sent", rank)
			case kinds[t.kind].needsAll && (t.kind == Barrier || t.records > 0) && strings.Count(p.heard.Text(2), "1") != t.size:
				return fmt.Errorf("rank %d has finished, and heard only of the ranks %b", rank, p.heard)
			}
			return nil
		})
	}
	if err := interpret(processes); err != nil {
		return err
	}
	for _, check := range checks {
		if err := check(); err != nil {
			return err
		}
	}
	return nil
}

// forcing plans with one algorithm, whatever the table would choose.
func forcing(algorithm func(*builder)) planner {
	return func(_ *Args, p place, s shape, layouts *[slots]layout) *schedule {
		b := &builder{&schedule{place: p, shape: s}, layouts}
		algorithm(b)
		return b.schedule
	}
}

// tryAlgorithms runs every algorithm of a collective, with both operations and at three roots.
func tryAlgorithms(t *testing.T, k Kind, size, records int) {
	t.Helper()
	variants := []trial{{}}
	if kinds[k].reduces {
		variants = append(variants, trial{custom: true})
	}
	if kinds[k].rooted {
		variants = append(variants, trial{root: size / 2}, trial{root: size - 1, custom: kinds[k].reduces})
	}
	for i, algorithm := range algorithms[k] {
		for salt, variant := range variants {
			each := trial{k, size, variant.root, records, variant.custom, salt + size}
			if err := each.run(forcing(algorithm.build)); err != nil {
				t.Fatalf("algorithm %d of %+v (%v): %v", i, each, k, err)
			}
		}
	}
}

func TestEveryAlgorithmMatchesTheModel(t *testing.T) {
	sizes := []int{3*window + 1, 3*window + 2, 63, 64, 4*window + 1, 100} // from the first, windows make a loop
	for size := range 2*window + 3 {
		sizes = append(sizes, size+1)
	}
	if testing.Short() {
		sizes = []int{1, 2, 3, 6, 13, 3*window + 2}
	}
	for k := Barrier; k <= Split; k++ {
		for _, size := range sizes {
			for _, records := range []int{0, 1, 7} {
				tryAlgorithms(t, k, size, records)
			}
		}
	}
}

func TestSegmentsAndSlicesMatchTheModel(t *testing.T) {
	for _, size := range []int{2, 3, 5} {
		for _, bytes := range []int{segmentBytes, sliceBytes, 3 * sliceBytes} {
			for _, more := range []int{-1, 0, 1} {
				tryAlgorithms(t, AllReduce, size, bytes/8+more)
			}
		}
		tryAlgorithms(t, Reduce, size, segmentBytes/8+1)
		tryAlgorithms(t, Broadcast, size, segmentBytes/8+1)
	}
}

// More shapes than the cache holds come round again, with new buffers and new counts.
func TestCachedSchedulesMatchTheModel(t *testing.T) {
	const size = 5
	caches := make([]cache, size)
	hits := 0
	throughCache := func(a *Args, p place, s shape, layouts *[slots]layout) *schedule {
		key := cacheKey{a.sign(s.element.Kind, size), a.Count}
		if found := caches[p.rank].find(key); found != nil {
			hits++
			return found
		}
		return caches[p.rank].add(key, p, s, layouts)
	}
	for k := Barrier; k <= Split; k++ {
		for turn := range 60 {
			each := trial{k, size, 0, []int{2, 2, 2, 600, turn % 7}[turn%5], kinds[k].reduces && turn%4 == 0, turn}
			if kinds[k].rooted {
				each.root = turn / 10 % size
			}
			if k == AllGatherV && turn%2 == 1 { // rank 0 has no data, as it had with other counts before
				each.records, each.salt = turn, 0
			}
			if err := each.run(throughCache); err != nil {
				t.Fatalf("%+v (%v): %v", each, k, err)
			}
		}
		if hits == 0 {
			t.Errorf("no schedule of %v was used again", k)
		}
		hits = 0
	}
}

func TestRebuildingAScheduleReusesItsStorage(t *testing.T) {
	var c cache
	layouts := &[slots]layout{recvSlot: {each: 8}}
	cycle := func() {
		for k := Barrier; k <= Split; k++ {
			for _, bytes := range []int{8, 1 << 20} {
				c.add(cacheKey{}, place{3, 13, 1}, shape{kind: k, root: 3, bytes: bytes, recordBytes: 8}, layouts)
			}
		}
	}
	cycle()
	if allocations := testing.AllocsPerRun(10, cycle); allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestSchedulesStayShort(t *testing.T) {
	for _, size := range []int{2, 3, 1000, 10_000, 1<<16 - 1} {
		for _, bytes := range []int{0, 8, tinyBlockBytes, 1 << 20, 1<<40 + 200_000} {
			for k := Barrier; k <= Split; k++ {
				for _, rank := range []int{0, 1, size / 2, size - 1} {
					b := new(cache).add(cacheKey{}, place{rank, size, 1}, shape{kind: k, bytes: bytes, recordBytes: 8}, &[slots]layout{recvSlot: {each: bytes}})
					if limit := 64 + 20*bits.Len(uint(size)); len(b.steps) > limit {
						t.Errorf("%v of %d bytes has %d steps on rank %d of %d, and may have %d", k, bytes, len(b.steps), rank, size, limit)
					}
				}
			}
		}
	}
}

func TestTheInterpreterFindsFaults(t *testing.T) {
	for says, algorithm := range map[string]func(*builder){
		"deadlock": func(b *builder) {
			b.sendAndWait(b.around(1), b.data())
			b.recv(b.around(-1), b.scratch(b.bytes))
		},
		"finished with 1 transfers": func(b *builder) { b.send(b.around(1), b.data()) },
		"touches the buffer":        func(b *builder) { b.exchange(b.around(1), b.data(), b.around(-1), b.data()) },
		"expects 4":                 func(b *builder) { b.exchange(b.around(1), b.data(), b.around(-1), b.scratch(4)) },
		"wrong result":              func(*builder) {},
	} {
		if err := (trial{kind: AllReduce, size: 3, records: 1}).run(forcing(algorithm)); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want an error that says %q", err, says)
		}
	}
	if err := (trial{kind: Barrier, size: 3}).run(forcing(func(b *builder) { b.exchange(b.around(1), span{}, b.around(-1), span{}) })); err == nil {
		t.Error("one round passed for a barrier of three ranks")
	}
}
