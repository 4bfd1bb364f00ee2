package job

import (
	"context"
	"math/bits"
	"slices"
)

// From this size, an all-reduce halves its data at each step instead of passing all of it.
// It goes a slice at a time, which stays in the cache through all the steps.
const (
	largeReduceBytes = 32 << 10
	segmentsAtOnce   = 3 // which fit in a ring together
	sliceBytes       = 2 * segmentsAtOnce * segmentBytes
)

// AllReduce combines every member's data, all of one length, and leaves the result in each.
func AllReduce[T Number](ctx context.Context, g *Group, op Op, data []T) error {
	r, err := g.begin(ctx, sign[T](allReduce, op, 0, len(data)))
	if err != nil {
		return err
	}
	if r.err != nil || !op.arithmetic() && !r.require(checkOp[T](op, len(data))) {
		return r.finish()
	}
	if size := len(g.members); size > 2 && size <= fewRanks && len(data)*sizeOf[T]() <= tinyBlockBytes {
		throughFirst(r, op, data)
		return r.finish()
	}
	// The first ranks pair up, so that a power of two is left.
	cube := cubeOf(g)
	paired := g.rank < 2*cube.extra
	if paired && g.rank%2 == 1 {
		exchangeMerging(r, op, g.rank-1, data, nil)
		r.recv(g.rank-1, bytesOf(data))
		return r.finish()
	}
	if paired {
		exchangeMerging(r, op, g.rank+1, nil, data)
	}
	if len(data)*sizeOf[T]() >= largeReduceBytes {
		for slice := range slices.Chunk(data, max(1, sliceBytes/sizeOf[T]()/op.width())*op.width()) {
			halveAndDouble(r, op, cube, 1, slice)
		}
	} else {
		theirs := scratch[T](r, len(data))
		for bit := 1; bit < cube.size; bit *= 2 {
			partner := cube.partner(bit)
			r.exchange(partner, bytesOf(data), partner, bytesOf(theirs))
			merge(r, op, data, theirs, partner < g.rank)
		}
	}
	if paired {
		r.send(g.rank+1, bytesOf(data))
	}
	return r.finish()
}

// Up to this many ranks, a tiny collective goes through rank 0. That takes the fewest messages, and
// when ranks share cores, one turn of each.
const fewRanks = 8

// throughFirst has rank 0 combine every member's data, and send them the result.
func throughFirst[T Number](r *run, op Op, data []T) {
	n, size := len(data), r.group.Size()
	if r.group.rank != 0 {
		r.send(0, bytesOf(data))
		r.recv(0, bytesOf(data))
		return
	}
	all := scratch[T](r, n*size)
	r.connectAhead(1)
	for rank := 1; rank < size; rank++ {
		r.startRecv(rank, bytesOf(all[rank*n:][:n]))
	}
	r.wait()
	for rank := 1; rank < size; rank++ {
		merge(r, op, data, all[rank*n:], false)
	}
	for rank := 1; rank < size; rank++ {
		r.startSend(rank, bytesOf(data))
	}
	r.wait()
}

// A cube is the power of two of a group's ranks that are left after pairing, in their order.
type cube struct{ size, extra, place int }

func cubeOf(g *Group) cube {
	size := 1 << (bits.Len(uint(len(g.members))) - 1)
	extra := len(g.members) - size
	return cube{size, extra, g.rank - min(g.rank/2, extra)}
}

func (c cube) partner(bit int) int {
	place := c.place ^ bit
	return place + min(place, c.extra)
}

// halveAndDouble is Rabenseifner's algorithm: partners each combine one half, do the same with that
// half and their next partner, and then swap the results.
func halveAndDouble[T Number](r *run, op Op, c cube, bit int, data []T) {
	if bit >= c.size {
		return
	}
	half := len(data) / op.width() / 2 * op.width()
	ours, theirs := data[:half], data[half:]
	if c.place&bit != 0 {
		ours, theirs = theirs, ours
	}
	partner := c.partner(bit)
	exchangeMerging(r, op, partner, theirs, ours)
	halveAndDouble(r, op, c, 2*bit, ours)
	// In segments, as a larger message would take a round trip.
	for segment := range slices.Chunk(bytesOf(theirs), segmentBytes) {
		r.startRecv(partner, segment)
	}
	for segment := range slices.Chunk(bytesOf(ours), segmentBytes) {
		r.startSend(partner, segment)
	}
	r.wait()
}
