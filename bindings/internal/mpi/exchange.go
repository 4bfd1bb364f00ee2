//go:build cgo && linux

package mpi

import (
	"cmp"
	"slices"

	"github.com/sennit-go/sennit"
)

// A neighbourhood collective is one message along each edge, in a space apart from the program's own.

// A divisible is an argument that has a block for each neighbour.
type divisible interface{ split(parts int) []buffer }

func (a argument) split(parts int) []buffer {
	count := checkCount(a.count)
	all, blocks := itemsAt(a.at, count*parts, a.of), make([]buffer, parts)
	for i := range blocks {
		blocks[i] = all.slice(i*count, count)
	}
	return blocks
}

// A repeated is an argument whose one block goes to all.
type repeated argument

func (r repeated) split(parts int) []buffer {
	if parts == 0 {
		return nil
	}
	return slices.Repeat([]buffer{argument(r).buffer()}, parts)
}

// An addressed has a count, an offset in bytes and a type for each block. Its start may be MPI_BOTTOM.
type addressed struct {
	at      pointer
	counts  *int32
	offsets *int64
	types   *handle
}

func (a addressed) split(parts int) []buffer {
	blocks, offsets, of := make([]buffer, parts), array(a.offsets, int32(parts)), array(a.types, int32(parts))
	for i, count := range array(a.counts, int32(parts)) {
		if count != 0 {
			blocks[i] = bufferOf(a.at+pointer(offsets[i]), count, of[i])
		}
	}
	return blocks
}

// neighbours gives the ranks in the order of their blocks.
func (c *comm) neighbours() (sources, targets []int) {
	if c.graph != nil {
		return c.graph.sources.ranks, c.graph.targets.ranks
	} else if c.grid == nil {
		fail(errTopology, "the communicator has no topology")
	}
	for direction := range c.grid.Dims {
		sources = append(sources, int(c.shifted(direction, -1)), int(c.shifted(direction, 1)))
	}
	return sources, sources
}

// edgeTag tells a grid's edges apart, as one rank can be on both sides. What is sent downwards
// arrives from above. Between two ranks of a graph, the edges pair up in order.
func (c *comm) edgeTag(block int, incoming bool) sennit.Tag {
	if c.graph != nil {
		return 0
	}
	return sennit.Tag(block ^ int(flagOf(incoming)))
}

// A crossing is a message along one edge.
type crossing struct {
	rank      int32
	view      view
	incoming  bool
	operation sennit.Request
}

// The bits of a tag above an edge's say which collective its message is of.
const (
	formBits sennit.Tag = 7 << 32
	gathers  sennit.Tag = 1 << 32
	varies   sennit.Tag = 2 << 32
	hasTypes sennit.Tag = 4 << 32
)

func formOf(out, in divisible) (form sennit.Tag) {
	if _, same := out.(repeated); same {
		form = gathers
	}
	switch in.(type) {
	case varying:
		form |= varies
	case addressed:
		form |= hasTypes
	}
	return form
}

func (c *comm) cross(form sennit.Tag, block, rank int, v view, incoming bool) crossing {
	x := crossing{rank: int32(rank), view: v, incoming: incoming}
	if p, tag := c.peer(x.rank), c.edgeTag(block, incoming); incoming {
		x.operation = c.exchanges.StartRecv(sennit.Match{Peer: p, Tag: tag, Ignore: formBits}, v.bytes)
	} else {
		x.operation = c.exchanges.StartSend(p, form|tag, v.load().bytes)
	}
	return x
}

func (x crossing) finish(c *comm, form sennit.Tag) *failure {
	defer x.view.release()
	got, err := x.operation.Wait(forever)
	if err != nil {
		return c.blame(x.rank, err)
	} else if got.Tag&formBits != form && x.incoming {
		return c.blame(x.rank, newFailure(errNotSame, "it called another neighbourhood collective"))
	} else if x.incoming {
		x.view.store(got.Len)
	}
	return nil
}

// withNeighbours serves every edge though one fails, so that no living neighbour is left waiting.
func (c *comm) withNeighbours(out, in divisible) collective {
	sources, targets := c.neighbours()
	form := formOf(out, in)
	ranks, blocks := slices.Concat(sources, targets), slices.Concat(in.split(len(sources)), out.split(len(targets)))
	return collective{c, func() error {
		if c.exchanges == nil {
			c.exchanges = c.group.Node().Space(c.space.Name() + "/neighbours")
			c.exchanges.DiscardTruncated()
		}
		views := make([]view, len(blocks)) // all before any is started, as staging can fail
		for i, b := range blocks {
			views[i] = b.view()
		}
		var crossings []crossing
		for i, rank := range ranks {
			if rank == procNull {
				views[i].release()
			} else if i < len(sources) {
				crossings = append(crossings, c.cross(form, i, rank, views[i], true))
			} else {
				crossings = append(crossings, c.cross(form, i-len(sources), rank, views[i], false))
			}
		}
		var first *failure
		for _, x := range crossings {
			first = cmp.Or(first, x.finish(c, form))
		}
		if first != nil {
			return first
		}
		return nil
	}}
}
