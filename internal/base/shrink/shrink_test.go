package shrink

import (
	"runtime"
	"testing"
)

func heap() int {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestDeleteKeepsTheRestAndFreesTheRoom(t *testing.T) {
	const keys, kept = 200_000, 10
	before, m, peak := heap(), map[int]int{}, 0
	for key := range keys {
		m[key] = -key
	}
	for key := kept; key < keys; key++ {
		Delete(&m, key, &peak)
	}
	if held := heap() - before; held > 200<<10 || len(m) != kept || m[kept-1] != 1-kept {
		t.Errorf("%d bytes are held for %v", held, m)
	}
}
