package coll

import (
	"runtime"
	"slices"
	"testing"
)

func TestAPlaceInALargeGroupIsSmall(t *testing.T) {
	const size, mostBytes = 100_000, 2 << 10
	live := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	for name, host := range map[string]func(int) int{
		"in rows": func(rank int) int { return rank / 100 },
		"pairs":   func(rank int) int { return rank / 2 },
		"dealt":   func(rank int) int { return rank % 1000 },
	} {
		hosts, places := surveyHosts(size, host), make([]place, 200)
		before := live()
		for i := range places {
			places[i] = hosts.place(i * 499)
		}
		if each := (live() - before) / len(places); each > mostBytes {
			t.Errorf("%s: a place takes %d bytes", name, each)
		}
		runtime.KeepAlive(hosts)
		runtime.KeepAlive(places)
	}
}

func TestSplitGathersOnlyWhatVaries(t *testing.T) {
	for _, c := range []struct {
		split func(rank int) (color, key int)
		bytes int
	}{
		{func(int) (int, int) { return 0, 0 }, 0},
		{func(rank int) (int, int) { return 5, -rank }, 0},
		{func(rank int) (int, int) { return rank%2 - 1, rank }, 1},
		{func(rank int) (int, int) { return rank / 100, rank % 100 }, 2},
	} {
		bits := make([]byte, 2*len(splitEntry{}))
		for rank := range 10_000 {
			color, key := c.split(rank)
			entry := newSplitEntry(rank, color, key)
			for i, b := range entry.bits() {
				bits[i] |= b
			}
		}
		if p := choosePacking(bits); len(p.places) != c.bytes || !slices.IsSorted(p.places) {
			t.Errorf("the bytes %v are gathered, and %d would do", p.places, c.bytes)
		}
	}
}
