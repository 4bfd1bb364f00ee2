package job

import "context"

// Blocks up to this size go through a tree, which takes fewer steps and connections. Larger ones go
// straight to their place.
const smallBlockBytes = 2 << 10

// Gather collects every member's send, all of one length, in root's recv, in the order of the
// ranks. The other members' recv is ignored.
func Gather[T Number](ctx context.Context, g *Group, root int, send, recv []T) error {
	r, err := g.begin(ctx, sign[T](gather, Op{}, root, len(send)))
	if err != nil {
		return err
	}
	var all blocks
	if g.rank == root {
		all = roomForBlocks(r, recv, len(send))
	}
	if own := bytesOf(send); r.require(g.check(root)) && len(own) > smallBlockBytes {
		r.gatherDirect(root, own, all)
	} else if r.err == nil {
		held, part := r.treeBuffer(root, len(own))
		copy(held, own)
		if r.upTree(root, part); g.rank == root {
			rotate(all.buf, held, root*len(own))
		}
	}
	return r.finish()
}

// GatherV is [Gather] with counts[i] elements from rank i. Only root's counts are used.
func GatherV[T Number](ctx context.Context, g *Group, root int, send, recv []T, counts []int) error {
	r, err := g.begin(ctx, sign[T](gatherV, Op{}, root, 0))
	if err != nil {
		return err
	}
	var all blocks
	if g.rank == root {
		all = countedBlocks(r, "recv", recv, counts)
		r.requireOwn(all, bytesOf(send))
	}
	if r.require(g.check(root)) {
		r.gatherDirect(root, bytesOf(send), all)
	}
	return r.finish()
}

func (r *run) gatherDirect(root int, own []byte, all blocks) {
	if r.group.rank != root {
		r.send(root, own)
		return
	}
	copy(all.of(root), own)
	r.eachOther(func(rank int) { r.startRecv(rank, all.of(rank)) })
}

// Scatter gives each member its block of root's send, in the order of the ranks. Every recv has the
// same length. The other members' send is ignored.
func Scatter[T Number](ctx context.Context, g *Group, root int, send, recv []T) error {
	r, err := g.begin(ctx, sign[T](scatter, Op{}, root, len(recv)))
	if err != nil {
		return err
	}
	var all blocks
	if g.rank == root {
		all = equalBlocks(r, "send", send, len(recv))
	}
	if own := bytesOf(recv); r.require(g.check(root)) && len(own) > smallBlockBytes {
		r.scatterDirect(root, all, own)
	} else if r.err == nil {
		held, part := r.treeBuffer(root, len(own))
		if g.rank == root {
			rotate(held, all.buf, len(held)-root*len(own))
		}
		r.downTree(root, part)
		copy(own, held)
	}
	return r.finish()
}

// ScatterV is [Scatter] with counts[i] elements for rank i. Only root's counts are used.
func ScatterV[T Number](ctx context.Context, g *Group, root int, send []T, counts []int, recv []T) error {
	r, err := g.begin(ctx, sign[T](scatterV, Op{}, root, 0))
	if err != nil {
		return err
	}
	var all blocks
	if g.rank == root {
		all = countedBlocks(r, "send", send, counts)
		r.requireOwn(all, bytesOf(recv))
	}
	if r.require(g.check(root)) {
		r.scatterDirect(root, all, bytesOf(recv))
	}
	return r.finish()
}

func (r *run) scatterDirect(root int, all blocks, own []byte) {
	if r.group.rank != root {
		r.recv(root, own)
		return
	}
	r.eachOther(func(rank int) { r.startSend(rank, all.of(rank)) })
	copy(own, all.of(root))
}

// eachOther starts a transfer with every other member, a window at a time, and waits for them.
func (r *run) eachOther(start func(rank int)) {
	for distance := 1; distance < r.group.Size(); distance++ {
		r.connectAhead(distance)
		start(r.around(distance))
		r.limit()
	}
	r.wait()
}

// connectAhead starts, every so often, the dials for the next ranks from distance on, so that they
// do not go one by one.
func (r *run) connectAhead(distance int) {
	g, w := r.group, r.group.world
	if distance%window != 1 || r.err != nil {
		return
	}
	for end := min(distance+window, g.Size()); distance < end; distance++ {
		if m := &w.members[g.members[r.around(distance)]]; m.peer.Load() == nil {
			w.mu.Lock()
			w.startDial(m)
			w.mu.Unlock()
		}
	}
}

// treeBuffer gives room for the blocks of this rank's subtree, its own first, and their ranges by place.
func (r *run) treeBuffer(root, each int) (held []byte, part func(from, to int) []byte) {
	place, span := r.subtree(root)
	held = scratch[byte](r, min(span, r.group.Size()-place)*each)
	return held, func(from, to int) []byte { return held[(from-place)*each : (to-place)*each] }
}

// rotate copies src to dst, such that its start comes at offset by.
func rotate(dst, src []byte, by int) { copy(dst, src[copy(dst[by:], src):]) }
