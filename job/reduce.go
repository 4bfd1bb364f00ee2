package job

import (
	"context"
	"fmt"
	"slices"
)

// Reduce combines every member's data, all of one length, and leaves the result in root's. The
// others' is not changed.
func Reduce[T Number](ctx context.Context, g *Group, op Op, root int, data []T) error {
	r, err := g.begin(ctx, sign[T](reduce, op, root, len(data)))
	if err != nil {
		return err
	}
	switch {
	case !r.require(g.check(root)) || !r.require(checkOp[T](op, len(data))):
	case len(data)*sizeOf[T]() >= g.Size()*segmentBytes && g.Size() > 2:
		reduceInPieces(r, op, root, data)
	default:
		reduceUpTree(r, op, root, data)
	}
	return r.finish()
}

// reduceUpTree merges neighbouring runs of ranks, of twice the length at each step. A run's result
// is held by the root if that is in it, or else by its first rank.
func reduceUpTree[T Number](r *run, op Op, root int, data []T) {
	rank, size := r.group.rank, r.group.Size()
	holder := func(of, span int) int {
		if first := of &^ (span - 1); root&^(span-1) != first {
			return first
		}
		return root
	}
	ours := data
	var room []T
	for span := 1; span < size; span *= 2 {
		other := (rank ^ span) &^ (span - 1)
		if other >= size {
			continue
		}
		if to := holder(rank, 2*span); to != rank {
			r.send(to, bytesOf(ours))
			return
		}
		if room == nil && rank == root {
			room = scratch[T](r, len(data))
		} else if room == nil {
			room = scratch[T](r, 2*len(data))
			ours, room = room[:copy(room, data)], room[len(data):]
		}
		r.recv(holder(other, span), bytesOf(room))
		merge(r, op, ours, room, other < rank)
	}
}

// reduceInPieces has each rank combine one piece, and the root gather them.
func reduceInPieces[T Number](r *run, op Op, root int, data []T) {
	rank, size, records := r.group.rank, r.group.Size(), len(data)/op.width()
	start := func(rank int) int { return records * rank / size * op.width() }
	own := data[start(rank):start(rank+1)]
	room := scratch[T](r, 3*len(own))
	result := room[:len(own)]
	combinePieces(r, op, func(rank int) []T { return data[start(rank):start(rank+1)] }, result, room[len(own):])
	all := blocks{buf: bytesOf(data), ends: make([]int, size+1)}
	for i := range all.ends {
		all.ends[i] = start(i) * sizeOf[T]()
	}
	r.gatherDirect(root, bytesOf(result), all)
}

// ReduceScatter combines every member's send, and gives rank i the next counts[i] elements of the
// result in recv. With nil counts, the blocks are equal. send and recv must not overlap.
func ReduceScatter[T Number](ctx context.Context, g *Group, op Op, send, recv []T, counts []int) error {
	equal := counts == nil
	if equal {
		counts = slices.Repeat([]int{len(recv)}, g.Size())
	}
	r, err := g.begin(ctx, signCounts[T](reduceScatter, op, counts))
	if err != nil {
		return err
	}
	var all blocks
	if equal {
		all = equalBlocks(r, "send", send, len(recv))
	} else {
		all = countedBlocks(r, "send", send, counts)
	}
	for rank, count := range counts {
		if err := checkOp[T](op, count); err != nil {
			r.require(fmt.Errorf("rank %d's block: %w", rank, err))
		}
	}
	if r.err == nil {
		recv = recv[:min(len(recv), counts[g.rank])]
	}
	if r.requireOwn(all, bytesOf(recv)) && r.require(apart(all.buf, bytesOf(recv))) {
		piece := func(rank int) []T { return send[all.start(rank)/sizeOf[T]() : all.start(rank+1)/sizeOf[T]()] }
		combinePieces(r, op, piece, recv, scratch[T](r, 2*len(recv)))
	}
	return r.finish()
}

// combinePieces sends each rank its piece, pairwise, and combines those for this one into result.
// They come from the ranks below this one and then from the top, each in falling order, so two
// running results keep the ranks in order. room has twice result's length.
func combinePieces[T Number](r *run, op Op, piece func(rank int) []T, result, room []T) {
	rank, size := r.group.rank, r.group.Size()
	theirs, upper := room[:len(result)], room[len(result):]
	copy(result, piece(rank))
	for distance := 1; distance < size; distance++ {
		r.connectAhead(distance)
		to, from := r.around(distance), r.around(-distance)
		switch out := bytesOf(piece(to)); {
		case from < rank:
			r.exchange(to, out, from, bytesOf(theirs))
			merge(r, op, result, theirs, true)
		case from == size-1:
			r.exchange(to, out, from, bytesOf(upper))
		default:
			r.exchange(to, out, from, bytesOf(theirs))
			merge(r, op, upper, theirs, true)
		}
	}
	if rank < size-1 {
		merge(r, op, result, upper, false)
	}
}
