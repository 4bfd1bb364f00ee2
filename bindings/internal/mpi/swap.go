//go:build cgo && linux

package mpi

import (
	"slices"

	"github.com/sennit-go/sennit/internal/job/coll"
)

// A swap is an all-to-all in place that has a long block. It must copy what it sends before that is overwritten,
// so it takes a range of each block at a time. Either all ranks give MPI_IN_PLACE or none does.
type swap struct {
	kind   coll.Kind
	blocks []buffer
}

// swappedBytes is the length of that range, and the least of a long block. A rank that alone gives MPI_IN_PLACE is
// found out by its lengths, so this is not a round number.
func swappedBytes(ranks int) int { return max(roundBytes/ranks, 32<<10)&^(cacheLine-1) - cacheLine }

func (s swap) run(t *track) error {
	own, most := t.comm.group.Rank(), swappedBytes(len(s.blocks))
	room := stageBytes(chainOfRanges(s.blocks, 0, most).Len())
	defer room.release()
	together := func(offset, _ int) error {
		to := chainOfRanges(s.blocks, offset, most)
		from, counts := room.bytes[:to.Len()], to.lengths()
		a := coll.Args{Kind: s.kind, Count: counts[own], SendCounts: counts, RecvCounts: counts}
		if anyOnGPU(s.blocks) {
			staged := stageRanges(s.blocks, offset, most).load()
			copy(from, staged.bytes)
			return staged.finish(t.move(a, from, staged.bytes))
		}
		a.Recv = to
		to.PackAt(from, 0)
		return t.move(a, from, nil)
	}
	if s.kind == coll.AllToAll {
		return inSteps(s.blocks[own].bytes, most, together)
	}
	// Only the two ends of a block know its length, so they go on by themselves. To a rank with no long block,
	// the first step is the whole collective.
	err := together(0, most)
	for turn := 0; turn < len(s.blocks) && err == nil; turn++ {
		if other := (len(s.blocks) + turn - own) % len(s.blocks); other != own {
			err = s.withOne(t, int32(other), most)
		}
	}
	return err
}

// withOne swaps the rest of a block.
func (s swap) withOne(t *track, rank int32, done int) error {
	b := s.blocks[rank]
	return inSteps(b.bytes-done, stepBytes, func(offset, bytes int) error {
		out, in := b.stageRange(done+offset, bytes), b.viewRange(done+offset, bytes)
		return t.cross(swapping, edgeMessage{rank: rank, view: out}, edgeMessage{rank: rank, incoming: true, view: in})
	})
}

// hasLongBlock reports whether an all-to-all in place is a swap.
func (s *side) hasLongBlock(ranks int) bool {
	least := swappedBytes(ranks)
	isLong := func(b buffer) bool { return b.bytes >= least }
	return isLong(s.own) || slices.ContainsFunc(s.blocks, isLong)
}
