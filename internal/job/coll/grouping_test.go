package coll

import (
	"slices"
	"testing"

	"github.com/sennit-go/sennit/internal/job/reduce"
)

// hashes is neither associative nor commutative, so a result shows how the ranks' data was grouped.
var hashes = reduce.New("hashes", 1, func(dst, left, right []uint64) {
	for i := range dst {
		dst[i] = mix(left[i]*3 + right[i])
	}
})

// hashed gives the results of a reduction with hashes, for which the table chooses as for a user's operation or a built-in one.
func hashed(t *testing.T, m *model, where site, custom bool, plan planner) [][]uint64 {
	t.Helper()
	for rank := range m.roles {
		m.roles[rank].Op = hashes
	}
	_, results, err := m.play(where, func(a *Args, p place, s shape, layouts *layouts) *schedule {
		s.custom = custom
		return plan(a, p, s, layouts)
	})
	if err != nil {
		t.Fatalf("%v, with %v: %v", m, where, err)
	}
	return results
}

func sameResults(a, b [][]uint64) bool { return slices.EqualFunc(a, b, slices.Equal) }

func TestSegmentsDoNotChangeTheGrouping(t *testing.T) {
	t.Parallel()
	sites := clusters()
	for _, size := range upTo(2, mostUnledRanks+3, []int{31, 40}, []int{2, 3, 7, mostUnledRanks + 1}) {
		sites = append(sites, inRows(size))
	}
	for _, where := range sites {
		size := where.size()
		for _, k := range []Kind{AllReduce, Reduce, ReduceScatter} {
			lengths := []int{8, tinyBlockBytes + 8, smallBlockBytes + 8}
			if k != ReduceScatter || size <= fewRanks {
				lengths = append(lengths, largeReduceBytes+8)
			}
			if k != ReduceScatter && (size <= 4 || size <= 9 && !brief()) {
				lengths = append(lengths, largeLevelBytes+8*(size+1))
			}
			for _, bytes := range lengths {
				for turn := range 2 {
					each := trial{kind: k, size: size, records: bytes / 8, even: turn == 0}
					if k == Reduce {
						each.root = turn * (size - 1)
					}
					m := each.model()
					want := hashed(t, m, where, turn == 1, choosing)
					if k == AllReduce && !sameResults(want, slices.Repeat(want[:1], size)) {
						t.Fatalf("%v, with %v: the ranks' results differ", m, where)
					}
					for _, other := range where.variants([]int{realPosts, size * 1024}[turn])[1:] {
						if !sameResults(hashed(t, m, other, turn == 1, choosing), want) {
							t.Fatalf("%v, with %v: the results differ from those with no segment", m, other)
						}
					}
				}
			}
		}
	}
}

// So no change of a threshold can make a segment show in the results.
func TestAllAlgorithmsOnOneHostGroupAlike(t *testing.T) {
	t.Parallel()
	for _, size := range upTo(2, 40, nil, []int{2, 3, 7, mostUnledRanks + 1}) {
		where, root := inRows(size).with(realPosts), size*2/3
		all := trial{kind: AllReduce, size: size, records: 2*size + 1}.model()
		want := hashed(t, all, where, true, forcing(doublingAllReduce))[root]
		for _, m := range []*model{all, trial{kind: Reduce, size: size, root: root, records: all.records}.model()} {
			for _, algorithm := range algorithms[m.kind] {
				name := nameOf(algorithm.build)
				if (needs[name] == nil || usesSegment(name)) && !slices.Equal(hashed(t, m, where, true, forcing(algorithm.build))[root], want) {
					t.Errorf("%s groups %v differently", name, m)
				}
			}
		}
	}
}

func TestHashesShowADifferentGrouping(t *testing.T) {
	m := trial{kind: ReduceScatter, size: 4, records: 1, even: true}.model()
	if sameResults(hashed(t, m, apart(4), true, forcing(allReduceScatter)), hashed(t, m, apart(4), true, forcing(pairwiseReduceScatter))) {
		t.Error("a tree and a chain give the same results")
	}
}
