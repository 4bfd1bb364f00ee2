package job

import "context"

// Up to this size in all, an all-gather takes a logarithmic number of steps. Beyond, it goes round
// a ring, with no copy between.
const smallAllGatherBytes = 64 << 10

// AllGather collects every member's send, all of one length, in every member's recv, in the order
// of the ranks. send may be this rank's own block of recv.
func AllGather[T Number](ctx context.Context, g *Group, send, recv []T) error {
	r, err := g.begin(ctx, sign[T](allGather, Op{}, 0, len(send)))
	if err != nil {
		return err
	}
	if all := roomForBlocks(r, recv, len(send)); r.err == nil {
		r.allGather(bytesOf(send), all)
	}
	return r.finish()
}

// AllGatherV is [AllGather] with counts[i] elements from rank i.
func AllGatherV[T Number](ctx context.Context, g *Group, send, recv []T, counts []int) error {
	r, err := g.begin(ctx, signCounts[T](allGatherV, Op{}, counts))
	if err != nil {
		return err
	}
	if all := countedBlocks(r, "recv", recv, counts); r.requireOwn(all, bytesOf(send)) {
		r.allGather(bytesOf(send), all)
	}
	return r.finish()
}

func (r *run) allGather(own []byte, all blocks) {
	rank, size := r.group.rank, r.group.Size()
	if len(all.buf) > smallAllGatherBytes {
		copy(all.of(rank), own)
		r.roundRing(all.of, -1)
		return
	}
	// Bruck: held has the blocks from this rank's on, and doubles with each step.
	held := scratch[byte](r, len(all.buf))
	have := copy(held, own)
	for distance := 1; distance < size; distance *= 2 {
		out, in := 0, 0
		for i := range min(distance, size-distance) {
			out += len(all.of(r.around(i)))
			in += len(all.of(r.around(distance + i)))
		}
		r.exchange(r.around(-distance), held[:out], r.around(distance), held[have:have+in])
		have += in
	}
	rotate(all.buf, held, all.start(rank))
}
