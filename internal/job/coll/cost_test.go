package coll

import (
	"math/bits"
	"slices"
	"strings"
	"testing"

	"github.com/sennit-go/sennit/internal/job/reduce"
	"github.com/sennit-go/sennit/internal/job/segment"
)

// evenShape describes a collective whose data, or each of whose blocks, has so many bytes.
func evenShape(k Kind, bytes int) (shape, layouts) {
	s := shape{kind: k, element: reduce.ElementOf[uint64](), bytes: bytes, recordBytes: 1}
	if kinds[k].reduces {
		s.recordBytes = s.element.Size
	} else if k == Barrier {
		s.bytes = 0
	}
	return s, layouts{{each: s.bytes}, {each: s.bytes}}
}

// anywhere stands for all the buffers of a dry run, which touches next to none of it.
var anywhere = make([]byte, 64<<20)

// dryRun runs the table's choice and moves no data.
func dryRun(t *testing.T, where site, k Kind, root, bytes int) *interpreter {
	t.Helper()
	s, layouts := evenShape(k, bytes)
	s.root = root
	in, err := where.interpret(true, func(p *process, at place) error {
		p.slots[sendSlot], p.slots[recvSlot], p.slots[scratchSlot], p.layouts = anywhere, anywhere, anywhere, layouts
		p.load(choosing(nil, at, s, &p.layouts))
		return nil
	})
	if err != nil {
		t.Fatalf("%v of %d bytes, with %v: %v", k, bytes, where, err)
	}
	return in
}

// More would be allocated anew for every call.
func TestLongReductionsNeedNoMoreScratchThanATeamKeeps(t *testing.T) {
	for _, where := range []site{apart(2), apart(5), inRows(3).with(realPosts), inRows(2, 2), inRows(3, 1).with(realPosts)} {
		for _, k := range []Kind{Reduce, AllReduce, Scan, ExScan} {
			for rank, p := range dryRun(t, where, k, 0, 64<<20).processes {
				if p.loaded.scratchBytes > keptScratchBytes {
					t.Errorf("%v, with %v: rank %d needs %d bytes", k, where, rank, p.loaded.scratchBytes)
				}
			}
		}
	}
}

func TestDataCrossesBetweenTwoHostsOnce(t *testing.T) {
	for _, where := range slices.Concat(inRows(4, 4).variants(realPosts), dealt(8, 2, 1).variants(realPosts)) {
		for _, n := range []int{largeLevelBytes, largeLevelBytes + 8, levelBytes, 3*levelBytes + 72} {
			const root = 5
			for k, want := range map[Kind][2]int{ // from the root's host, and to it
				AllReduce: {n, n}, Broadcast: {n, 0}, Reduce: {0, n}, AllGather: {n / 32 * 32, n / 32 * 32}, ReduceScatter: {n / 32 * 32, n / 32 * 32},
			} {
				bytes, at := n, 0
				if kinds[k].divides() {
					if bytes = n / 32 * 8; !slices.IsSorted(where.hosts) {
						continue // these have two levels only where each host's ranks are in a row
					}
				} else if kinds[k].rooted {
					at = root
				}
				var got [2]int
				for pair, c := range dryRun(t, where, k, at, bytes).channels {
					if from := where.hosts[pair[0]]; from != where.hosts[pair[1]] {
						got[from^where.hosts[root]] += c.bytes
					}
				}
				if got != want {
					t.Errorf("%v of %d bytes, with %v: %v bytes cross, want %v", k, bytes, where, got, want)
				}
			}
		}
	}
}

// halo gives an AllToAllV in which each rank has blocks only for the two beside it.
func halo(size int) *model {
	m := &model{trial{kind: AllToAllV, size: size, records: 2, even: true}, make([]role, size)}
	for rank := range m.roles {
		r, counts := &m.roles[rank], make([]int, size)
		for other := range size {
			if (other+1)%size == rank || (rank+1)%size == other {
				counts[other], r.send, r.want = m.records, m.appendBlock(r.send, rank, other), m.appendBlock(r.want, other, rank)
			}
		}
		r.Args = Args{Kind: AllToAllV, SendCounts: counts, RecvCounts: slices.Clone(counts)}
	}
	return m
}

func TestASparseAllToAllVTalksOnlyToNeighboursAndChecksumPartners(t *testing.T) {
	t.Parallel()
	for _, where := range []site{apart(manyRanks), apart(300), inRows(40).with(realPosts), dealt(96, 12, 8).with(realPosts)} {
		size := where.size()
		in, err := halo(size).run(where, choosing)
		if err != nil {
			t.Fatalf("with %v: %v", where, err)
		}
		checksum := dryRun(t, where, AllReduce, 0, 8).partners()
		for rank, got := range in.partners() {
			want := append(checksum[rank], (rank+1)%size, (rank+size-1)%size)
			slices.Sort(got)
			slices.Sort(want)
			if want = slices.Compact(want); !slices.Equal(got, want) {
				t.Fatalf("with %v: rank %d has the partners %v, want %v", where, rank, got, want)
			}
		}
	}
}

// Each fault must show as a message of the wrong length, and not as a deadlock or a lost block.
func TestASparseAllToAllVFindsWrongCounts(t *testing.T) {
	send := func(m *model, from, to int) {
		r := &m.roles[from]
		r.SendCounts[to], r.send = r.SendCounts[to]+1, append(r.send, 1)
	}
	expect := func(m *model, from, to int) {
		r := &m.roles[to]
		r.RecvCounts[from], r.want = r.RecvCounts[from]+1, append(r.want, 1)
	}
	for name, fault := range map[string]func(*model){
		"a block that is not expected":    func(m *model) { send(m, 2, 7) },
		"a block that is not sent":        func(m *model) { expect(m, 2, 7) },
		"a block that is too long":        func(m *model) { send(m, 2, 3) },
		"two that are not expected":       func(m *model) { send(m, 2, 7); send(m, 7, 2) },
		"one expected from another rank":  func(m *model) { send(m, 2, 7); expect(m, 4, 7) },
		"one expected in the wrong sense": func(m *model) { send(m, 2, 7); expect(m, 7, 2) },
	} {
		for _, where := range []site{apart(manyRanks), inRows(manyRanks).with(realPosts), inRows(manyRanks, 2).with(realPosts)} {
			m := halo(where.size())
			fault(m)
			if _, err := m.run(where, choosing); err == nil || !strings.Contains(err.Error(), " expects ") {
				t.Errorf("%s, with %v: got %v", name, where, err)
			}
		}
	}
}

// longest gives the most steps that a schedule or any under it has, and how many schedules they are.
func (s *schedule) longest() (steps, schedules int) {
	steps, schedules = len(s.steps), 1
	for _, child := range s.children {
		childSteps, childSchedules := child.longest()
		steps, schedules = max(steps, childSteps), schedules+childSchedules
	}
	return steps, schedules
}

func TestSchedulesStayShort(t *testing.T) {
	t.Parallel()
	sites := []site{apart(2), apart(3), apart(1000), apart(10_000), apart(1<<16 - 1), dealt(10_000, 1250, 8), dealt(1001, 16, 64), inRows(segment.MostRanks)}
	for _, where := range sites {
		size := where.size()
		places, crowds := where.with(realPosts).places()
		for _, bytes := range []int{0, 8, tinyBlockBytes, 1 << 20, 1<<40 + 200_000} {
			for k := Barrier; k <= Split; k++ {
				for _, rank := range []int{0, 1, size / 2, size - 1} {
					s, layouts := evenShape(k, bytes)
					steps, schedules := choosing(nil, places[rank], s, &layouts).longest()
					if most := 64 + 20*bits.Len(uint(size)) + 24*(crowds[0]-1); steps > most || schedules > 20 {
						t.Errorf("%v of %d bytes, with %v: rank %d has %d schedules of up to %d steps, and may have %d", k, bytes, where, rank, schedules, steps, most)
					}
				}
			}
		}
	}
}
