package coll

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/sennit-go/sennit/internal/base/ranks"
	"github.com/sennit-go/sennit/internal/job/reduce"
	"github.com/sennit-go/sennit/internal/node"
)

// More shapes than the cache holds come round again, with new buffers and new counts.
func TestCachedSchedulesMatchTheModel(t *testing.T) {
	t.Parallel()
	for _, where := range []site{apart(5), inRows(5).with(realPosts), inRows(2, 3).with(realPosts), apart(manyRanks)} {
		size, hits := where.size(), 0
		caches := make([]cache, size)
		throughCache := func(a *Args, p place, s shape, layouts *layouts) *schedule {
			key := cacheKey{a.sign(s.element.Kind, size), a.Count}
			if found := caches[p.rank].find(key); found != nil {
				hits++
				return found
			}
			return caches[p.rank].add(key, p, s, layouts)
		}
		for k := Barrier; k <= Split; k++ {
			for turn := range 60 {
				each := trial{kind: k, size: size, records: []int{2, 2, 2, 3000 / size, turn % 7}[turn%5], custom: kinds[k].reduces && turn%4 == 0, salt: turn}
				if kinds[k].rooted {
					each.root = turn / 10 % size
				}
				if k == Split { // its signature has no count
					each.records = 2
				}
				if k == AllGatherV && turn%2 == 1 { // rank 0 has no data, as it had with other counts before
					each.records, each.salt = turn, 0
				}
				m := each.model()
				if _, err := m.run(where, throughCache); err != nil {
					t.Fatalf("%v, with %v: %v", m, where, err)
				}
			}
			if hits == 0 {
				t.Errorf("no schedule of %v was used again", k)
			}
			hits = 0
		}
	}
}

func TestPreparingACachedScheduleAllocatesNothing(t *testing.T) {
	for _, where := range []site{apart(13), inRows(8).with(realPosts), inRows(4, 4).with(realPosts)} {
		places, _ := where.places()
		team := new(dialLog).team(places[3])
		team.execution.slots = make([][]byte, firstPost)
		for k := Barrier; k <= Split; k++ {
			m := trial{kind: k, size: where.size(), records: 2}.model()
			if _, _, _, err := m.check(&team.execution.operands, &team.place); err != nil {
				t.Fatal(err)
			}
			a := &m.roles[3].Args
			// AllocsPerRun leaves out the first call, which builds the schedule.
			if allocations := testing.AllocsPerRun(10, func() {
				key := cacheKey{a.sign(reduce.KindUint64, team.size), a.Count}
				if _, err := team.prepare(context.Background(), key, a, reduce.ElementOf[uint64]()); err != nil {
					t.Fatal(err)
				}
			}); allocations > 0 {
				t.Errorf("%v, with %v: %v allocations", k, where, allocations)
			}
		}
	}
}

// A dialLog is a group that notes which ranks it is asked to connect to.
type dialLog struct {
	Group
	ranks []int
}

func (d *dialLog) Connect(rank int) { d.ranks = append(d.ranks, rank) }

func (d *dialLog) team(p place) *Team {
	return &Team{place: p, peers: ranks.MakeSparse[node.Peer](p.size), config: Config{Group: d}}
}

func TestANewScheduleDialsItsLowerPartnersTogether(t *testing.T) {
	where := dealt(64, 16, 4)
	places, _ := where.places()
	for rank, want := range map[int][]int{0: nil, 3: {2}, 44: {12, 36, 40}} {
		log := new(dialLog)
		team := log.team(places[rank])
		s, layouts := evenShape(AllReduce, 8)
		team.dialPartners(team.schedules.add(cacheKey{}, team.place, s, &layouts))
		if got := slices.Compact(slices.Sorted(slices.Values(log.ranks))); !slices.Equal(got, want) {
			t.Errorf("rank %d dials %v, and should dial %v", rank, got, want)
		}
	}
}

// Only the schedules that one calls are made anew.
func TestRebuildingAScheduleReusesItsStorage(t *testing.T) {
	for _, where := range []site{apart(13), inRows(8).with(realPosts), inRows(mostUnledRanks + 1).with(realPosts)} {
		places, _ := where.places()
		for k := Barrier; k <= Split; k++ {
			for _, bytes := range []int{8, 1 << 20} {
				var c cache
				s, layouts := evenShape(k, bytes)
				cycle := func() {
					for range cached {
						c.add(cacheKey{}, places[3], s, &layouts)
					}
				}
				if allocations := testing.AllocsPerRun(2, cycle); allocations > 0 && len(c.schedules[0].children) == 0 {
					t.Errorf("%v of %d bytes, with %v: %v allocations", k, bytes, where, allocations/cached)
				}
			}
		}
	}
}

// BenchmarkRebuild measures what a collective costs the first rank when it is not in the cache.
func BenchmarkRebuild(b *testing.B) {
	for _, where := range []struct {
		name string
		site
	}{{"apart-8", apart(8)}, {"host-8", inRows(8)}, {"host-256", inRows(256)}, {"hosts-2x4", inRows(4, 4)}, {"hosts-1250x8", dealt(10_000, 1250, 8)}} {
		places, _ := where.with(realPosts).places()
		for _, k := range []Kind{Broadcast, AllReduce, AllGather, AllToAll, ReduceScatter} {
			for _, bytes := range []int{8, 4 << 20} {
				b.Run(fmt.Sprintf("%s/%v/%d", where.name, k, bytes), func(b *testing.B) {
					var c cache
					s, layouts := evenShape(k, bytes)
					for range cached {
						c.add(cacheKey{}, places[0], s, &layouts)
					}
					for b.ReportAllocs(); b.Loop(); {
						c.add(cacheKey{}, places[0], s, &layouts)
					}
				})
			}
		}
	}
}
