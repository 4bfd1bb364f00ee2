//go:build cgo && linux

package mpi

import (
	"math"
	"slices"

	"github.com/sennit-go/sennit/bindings/internal/mpi/gpumem"
	"github.com/sennit-go/sennit/internal/job/coll"
)

// These types are the ways in which a program names a collective's buffer. None has been checked yet.

// A blockwise argument has a block for each rank or neighbour.
type blockwise interface{ split(parts int) []buffer }

// A divisible argument has a block for each rank of a group, of which one is the caller's.
type divisible interface {
	blockwise
	side(ranks, own int) side
}

// A side is what a collective sends or receives: one buffer, or else blocks that vary.
type side struct {
	whole  buffer
	blocks []buffer
	own    buffer // the part that this rank sends to itself, or receives from itself
}

func sideOf(b buffer) side { return side{whole: b, own: b} }

func sideOfBlocks(blocks []buffer, own int) side { return side{blocks: blocks, own: blocks[own]} }

// mostStagedSideBytes is the longest side that is packed whole.
const mostStagedSideBytes = 1 << 20

// open gives the side to a team: as a view, or as a chain if it is long and would have to be staged.
// A collective that has either side on a GPU takes no chain.
func (s *side) open(withGPU bool) (view, coll.Packed) {
	if s.blocks == nil {
		if s.whole.bytes > mostStagedSideBytes && s.whole.inPieces() && !withGPU {
			return view{}, chainOf(s.whole)
		}
		return s.whole.view(), nil
	} else if memory, ok := adjoining(s.blocks); ok {
		if loan, err := gpumem.Lend(memory); err == nil { // or else the blocks may be in several allocations
			return view{bytes: memory, loan: loan}, nil
		}
	}
	room := mostStagedSideBytes
	for _, b := range s.blocks {
		if room -= b.bytes; room < 0 && !withGPU {
			return view{}, chainOf(s.blocks...)
		}
	}
	return s.stage(), nil
}

func (s *side) stage() view {
	if s.blocks != nil {
		return stage(s.blocks...)
	}
	return stage(s.whole)
}

// checkApart catches a program that gives the same buffer twice, in place of MPI_IN_PLACE.
func checkApart(send, recv buffer) {
	if send == recv && send.bytes > 0 {
		fail(errBuffer, "the buffers to send from and to receive into are the same")
	}
}

// An argument has one count, which is that of each block.
type argument struct {
	at    pointer
	count int
	dtype handle
}

// times gives the buffer of so many blocks.
func (a argument) times(parts int) buffer {
	if checkCount(a.count) > math.MaxInt32 && a.count > math.MaxInt/max(1, parts) {
		fail(errCount, "%d items for each of %d ranks are too many", a.count, parts)
	}
	return itemsAt(a.at, a.count*parts, a.dtype)
}

func (a argument) split(parts int) []buffer {
	all, blocks := a.times(parts), make([]buffer, parts)
	for i := range blocks {
		blocks[i] = all.slice(i*a.count, a.count)
	}
	return blocks
}

func (a argument) side(ranks, own int) side {
	all := a.times(ranks)
	return side{whole: all, own: all.slice(own*a.count, a.count)}
}

// A repeated argument has one block, which goes to all.
type repeated argument

func (r repeated) split(parts int) []buffer {
	if parts == 0 {
		return nil
	}
	return slices.Repeat([]buffer{argument(r).times(1)}, parts)
}

// A varying argument has a count and a displacement, in items, for each block.
type varying struct {
	at             pointer
	counts, displs numbers
	dtype          handle
}

func (v varying) split(parts int) []buffer {
	blocks, displs := make([]buffer, parts), v.displs.list(parts)
	for i, count := range v.counts.list(parts) {
		blocks[i] = bufferOf(v.at, count, v.dtype).slice(displs[i], count)
	}
	return blocks
}

func (v varying) side(ranks, own int) side { return sideOfBlocks(v.split(ranks), own) }

// A typed argument has a count, a displacement in bytes and a type for each block.
type typed struct {
	at             pointer
	counts, displs numbers
	types          *handle
}

func (t typed) split(parts int) []buffer {
	blocks, displs := make([]buffer, parts), t.displs.list(parts)
	for i, count := range t.counts.list(parts) {
		if count == 0 {
			continue
		}
		start, displ := t.at, displs[i]
		if start == 0 && t.displs.wide { // after MPI_BOTTOM, an MPI_Aint is an address
			start, displ = pointer(displ), 0
		}
		blocks[i] = bufferOf(start, count, array(t.types, parts)[i])
		blocks[i].at = blocks[i].at.Add(displ)
	}
	return blocks
}

func (t typed) side(ranks, own int) side { return sideOfBlocks(t.split(ranks), own) }

// lengths gives the packed length of each block.
func lengths(blocks []buffer) []int {
	bytes := make([]int, len(blocks))
	for i, block := range blocks {
		bytes[i] = block.bytes
	}
	return bytes
}

// isRoot is for an intracommunicator.
func (c *comm) isRoot(root int32) bool { return c.checkRank(errRoot, root) == c.group.Rank() }
