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
	r, err := g.begin(ctx, sign[T](allReduce, op.code, 0, len(data)))
	if err != nil {
		return err
	}
	if !r.require(checkOp[T](op, len(data))) {
		return r.finish()
	}
	if size := len(g.members); size > 2 && size <= fewRanks && len(data)*sizeOf[T]() <= tinyBlockBytes {
		reduceAtOnce(r, op, data)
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

// reduceAtOnce has every member combine all the data itself.
func reduceAtOnce[T Number](r *run, op Op, data []T) {
	n := len(data)
	all := scratch[T](r, n*r.group.Size())
	copy(all[r.group.rank*n:], data)
	r.allAtOnce(bytesOf(data), blocks{buf: bytesOf(all), each: n * sizeOf[T]()})
	copy(data, all)
	for rank := 1; rank < r.group.Size(); rank++ {
		merge(r, op, data, all[rank*n:], false)
	}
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
	r.exchange(partner, bytesOf(ours), partner, bytesOf(theirs))
}

// exchangeMerging sends out to partner, and combines what that sends into ours. Either may be
// empty. It goes a few segments at a time, so that ranks that share a core seldom take turns.
func exchangeMerging[T Number](r *run, op Op, partner int, out, ours []T) {
	step := max(1, segmentBytes/sizeOf[T]()/op.width()) * op.width()
	room := scratch[T](r, min(segmentsAtOnce*step, len(ours)))
	for (len(out) > 0 || len(ours) > 0) && r.err == nil {
		sent, merged := min(segmentsAtOnce*step, len(out)), min(len(room), len(ours))
		for segment := range slices.Chunk(room[:merged], step) {
			r.startRecv(partner, bytesOf(segment))
		}
		for segment := range slices.Chunk(out[:sent], step) {
			r.startSend(partner, bytesOf(segment))
		}
		r.wait()
		merge(r, op, ours[:merged], room, partner < r.group.rank)
		out, ours = out[sent:], ours[merged:]
	}
}
