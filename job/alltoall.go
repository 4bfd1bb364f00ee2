package job

import "context"

// With blocks this small and ranks this many, passing each block on several times beats a message,
// and a connection, for each pair.
const (
	tinyBlockBytes = 256
	manyRanks      = 12
)

// AllToAll sends block i of send to rank i, and puts rank i's in block i of recv. The blocks are
// equal, so send's length is a multiple of the group's size. recv is at least as long, and the two
// must not overlap.
func AllToAll[T Number](ctx context.Context, g *Group, send, recv []T) error {
	count := len(send) / g.Size()
	r, err := g.begin(ctx, sign[T](allToAll, Op{}, 0, count))
	if err != nil {
		return err
	}
	out, in := equalBlocks(r, "send", send, count), roomForBlocks(r, recv, count)
	switch {
	case !r.require(apart(out.buf, in.buf)):
	case out.each <= tinyBlockBytes && g.Size() >= manyRanks:
		r.bruck(out, in)
	default:
		r.pairwise(out, in)
	}
	return r.finish()
}

// AllToAllV is [AllToAll] with sendCounts[i] elements for rank i, and recvCounts[i] from it.
// Either buffer may be longer than its counts.
func AllToAllV[T Number](ctx context.Context, g *Group, send []T, sendCounts []int, recv []T, recvCounts []int) error {
	r, err := g.begin(ctx, sign[T](allToAllV, Op{}, 0, 0))
	if err != nil {
		return err
	}
	out, in := countedBlocks(r, "send", send, sendCounts), countedBlocks(r, "recv", recv, recvCounts)
	if r.require(apart(out.buf, in.buf)) && r.requireOwn(in, out.of(g.rank)) {
		r.pairwise(out, in)
	}
	return r.finish()
}

func (r *run) pairwise(out, in blocks) {
	rank, size := r.group.rank, r.group.Size()
	for first := 1; first == 1 || first < size; first += window {
		end := min(first+window, size)
		r.connectAhead(first)
		for distance := first; distance < end; distance++ {
			r.startRecv(r.around(-distance), in.of(r.around(-distance)))
		}
		for distance := first; distance < end; distance++ {
			r.startSend(r.around(distance), out.of(r.around(distance)))
		}
		if first == 1 {
			copy(in.of(rank), out.of(rank))
		}
		r.wait()
	}
}

// bruck moves each block by the binary digits of its distance, one digit a step.
func (r *run) bruck(out, in blocks) {
	size, each := r.group.Size(), out.each
	room := scratch[byte](r, 2*size*each)
	held := blocks{buf: room[:size*each], each: each} // by distance
	packed, arrived := room[size*each:][:size/2*each], room[len(room)-size/2*each:]
	rotate(held.buf, out.buf, len(out.buf)-out.start(r.group.rank))
	for digit := 1; digit < size; digit *= 2 {
		n := 0
		for i := digit; i < size; i = (i + 1) | digit {
			n += copy(packed[n:], held.of(i))
		}
		r.exchange(r.around(digit), packed[:n], r.around(-digit), arrived[:n])
		n = 0
		for i := digit; i < size; i = (i + 1) | digit {
			n += copy(held.of(i), arrived[n:])
		}
	}
	for distance := range size {
		copy(in.of(r.around(-distance)), held.of(distance))
	}
}
