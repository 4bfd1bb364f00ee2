package job

import "context"

// From this size, a broadcast to more than two ranks goes in pieces, so that no rank sends it more
// than twice over.
const largeBroadcastBytes = 512 << 10

// Broadcast copies root's data to every member's, which must have the same length.
func Broadcast[T Number](ctx context.Context, g *Group, root int, data []T) error {
	r, err := g.begin(ctx, sign[T](broadcast, Op{}, root, len(data)))
	if err != nil {
		return err
	}
	if buf := bytesOf(data); !r.require(g.check(root)) {
		return r.finish()
	} else if size := g.Size(); len(buf) < largeBroadcastBytes || size <= 2 {
		r.downTree(root, func(int, int) []byte { return buf })
	} else {
		// Piece i belongs to the rank that is i places after the root.
		pieces := func(from, to int) []byte { return buf[len(buf)*from/size : len(buf)*to/size] }
		r.downTree(root, pieces)
		r.roundRing(func(rank int) []byte {
			place := (rank - root + size) % size
			return pieces(place, place+1)
		}, root)
	}
	return r.finish()
}

// subtree gives this rank's place after the root in a binomial tree, and the span of the places
// under it, which may reach past the last.
func (r *run) subtree(root int) (place, span int) {
	size := r.group.Size()
	place = (r.group.rank - root + size) % size
	for span = 1; span < size && place&span == 0; {
		span *= 2
	}
	return place, span
}

// downTree passes data down a binomial tree. part gives what the places in a range need.
func (r *run) downTree(root int, part func(from, to int) []byte) {
	size := r.group.Size()
	place, span := r.subtree(root)
	if place != 0 {
		r.recv(r.around(-span), part(place, min(place+span, size)))
	}
	for span /= 2; span > 0; span /= 2 {
		if child := place + span; child < size {
			r.startSend(r.around(span), part(child, min(child+span, size)))
		}
	}
	r.wait()
}

// upTree is downTree the other way.
func (r *run) upTree(root int, part func(from, to int) []byte) {
	size := r.group.Size()
	place, span := r.subtree(root)
	for step := 1; step < span && place+step < size; step *= 2 {
		r.startRecv(r.around(step), part(place+step, min(place+2*step, size)))
	}
	if r.wait(); place != 0 {
		r.send(r.around(-span), part(place, min(place+span, size)))
	}
}

// roundRing passes each rank's block round the ring, until all have all. complete is a rank that
// has them from the start, and whose are only read, or -1.
func (r *run) roundRing(block func(rank int) []byte, complete int) {
	for step := range r.group.Size() - 1 {
		if next := r.around(1); next != complete {
			r.startSend(next, block(r.around(-step)))
		}
		if r.group.rank != complete {
			r.recv(r.around(-1), block(r.around(-step-1)))
		}
		r.wait()
	}
}
