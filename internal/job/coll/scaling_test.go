package coll

import (
	"math/bits"
	"testing"
)

// logarithmic reports whether a collective of small blocks is meant to scale as a tree does. In the others, some
// rank alone knows the counts, or the blocks are too long to be worth passing on.
func logarithmic(k Kind, bytes int) bool {
	return k != GatherV && k != ScatterV && k != AllToAllV && (k != AllToAll || bytes <= tinyBlockBytes)
}

func (in *interpreter) end() (end past) {
	for _, p := range in.processes {
		end.follow(p.past)
	}
	return end
}

func TestSmallCollectivesScaleLogarithmically(t *testing.T) {
	t.Parallel()
	try := func(where site, k Kind, bytes int) {
		size, root := where.size(), 0
		if kinds[k].rooted {
			root = size / 3
		}
		in, log := dryRun(t, where, k, root, bytes), bits.Len(uint(size))
		hops, most := in.end().hops, 6*log
		// Small blocks from many ranks add up to long data. That takes many rounds of a segment, and is combined in slices.
		if total := size * bytes; kinds[k].divides() && !kinds[k].rooted && total > smallTotalBytes {
			if hops = in.end().messageHops; kinds[k].reduces {
				most *= 1 + total/min(sliceBytes, levelBytes)
			}
		}
		if hops > most {
			t.Errorf("%v of %d bytes, with %v: the longest path has %d hops, and may have %d", k, bytes, where, hops, most)
		}
		for rank, partners := range in.partners() {
			most, p := 2*log+2, in.processes[rank]
			// Any rank of a small segment may sleep on any other, and the first of a larger one on all.
			if p.board != nil && (p.seat == 0 || len(p.board.members) <= mostUnledRanks) {
				most += len(p.board.members)
			}
			if len(partners) > most {
				t.Fatalf("%v of %d bytes, with %v: rank %d has %d partners, and may have %d", k, bytes, where, rank, len(partners), most)
			}
		}
	}
	sites := []site{apart(100), inRows(100).with(realPosts), dealt(200, 25, 8).with(realPosts), dealt(201, 5, 1).with(realPosts)}
	if !brief() {
		sites = append(sites, apart(1000), inRows(200, 200))
	}
	for k := Barrier; k <= Split; k++ {
		for _, bytes := range []int{8, tinyBlockBytes, smallBlockBytes} {
			if !logarithmic(k, bytes) || kinds[k].untyped && bytes > 8 {
				continue
			}
			for _, where := range sites {
				try(where, k, bytes)
			}
		}
	}
	if brief() {
		return
	}
	for k := Barrier; k <= Split; k++ {
		if logarithmic(k, 8) && k != AllGatherV && k != Split && k != ExScan { // those share another's algorithms
			bytes := smallBlockBytes
			if kinds[k].divides() && !kinds[k].rooted { // longer blocks add up to hundreds of rounds, which are slow to interpret
				bytes = 16
			}
			try(apart(10_000), k, bytes)
			if k != AllToAll && k != Scan { // those ignore the hosts
				try(dealt(10_000, 1250, 8).with(realPosts), k, bytes)
			}
		}
	}
}

func TestTheMeasuresShowALinearAlgorithm(t *testing.T) {
	in := dryRun(t, apart(100), GatherV, 0, 8)
	if hops, partners := in.end().hops, len(in.partners()[0]); hops != 100 || partners != 99 {
		t.Errorf("a root that hears from 99 ranks in turn takes %d hops, and has %d partners", hops, partners)
	}
}
