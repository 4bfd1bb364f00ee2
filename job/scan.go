package job

import "context"

// Scan replaces each member's data with the combination of that of the ranks up to and including
// its own.
func Scan[T Number](ctx context.Context, g *Group, op Op, data []T) error {
	return prefix(ctx, g, scan, op, data)
}

// ExScan is [Scan] without the member's own data. Rank 0's is not changed.
func ExScan[T Number](ctx context.Context, g *Group, op Op, data []T) error {
	return prefix(ctx, g, exScan, op, data)
}

// prefix doubles, at each step, the run of ranks that each one's running result covers.
func prefix[T Number](ctx context.Context, g *Group, k kind, op Op, data []T) error {
	r, err := g.begin(ctx, sign[T](k, op, 0, len(data)))
	if err != nil {
		return err
	}
	if !r.require(checkOp[T](op, len(data))) {
		return r.finish()
	}
	room := scratch[T](r, 2*len(data))
	theirs, running := room[:len(data)], data
	if k == exScan {
		running = room[len(data):]
		copy(running, data)
	}
	for distance := 1; distance < g.Size(); distance *= 2 {
		if g.rank+distance < g.Size() {
			r.startSend(g.rank+distance, bytesOf(running))
		}
		if g.rank < distance {
			r.wait()
			continue
		}
		r.recv(g.rank-distance, bytesOf(theirs))
		r.wait()
		merge(r, op, running, theirs, true)
		if k == exScan && distance == 1 {
			copy(data, theirs)
		} else if k == exScan {
			merge(r, op, data, theirs, true)
		}
	}
	return r.finish()
}
