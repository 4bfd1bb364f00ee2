package coll

import (
	"errors"
	"fmt"

	"github.com/sennit-go/sennit/internal/job/reduce"
)

// Args are a collective's arguments, apart from its buffers.
type Args struct {
	Kind  Kind
	Op    reduce.Op
	Root  int
	Count int // elements in the data, or in this rank's own block
	// The elements in each rank's block. Without SendCounts, ReduceScatter's blocks are equal.
	SendCounts, RecvCounts []int
}

// A layout divides a buffer into a block for each rank.
type layout struct {
	each    int   // bytes in a block, if they are equal
	offsets []int // or else where each starts, and where the last ends
}

func (l *layout) start(rank int) int {
	if len(l.offsets) == 0 {
		return rank * l.each
	}
	return l.offsets[rank]
}

type buffer struct {
	buf []byte
	layout
}

func (b *buffer) of(rank int) []byte { return b.buf[b.start(rank):b.start(rank+1)] }

// operands are the arguments of a collective once they have been checked: all that a schedule runs on.
type operands struct {
	shape
	op      reduce.Op
	element reduce.Element
	slots   [slots]buffer
}

// bind checks a collective's arguments, and fills in the rest of the operands from them. The
// element and the buffers must have been set.
func (o *operands) bind(p *place, a *Args) error {
	t := &kinds[a.Kind]
	if t.rooted && uint(a.Root) >= uint(p.size) {
		return fmt.Errorf("a group of %d has no rank %d", p.size, a.Root)
	}
	o.op = a.Op
	o.shape = shape{a.Kind, a.Op.Custom != nil, a.Root, a.Count * o.element.Size, a.Op.Width() * o.element.Size}
	if t.send != undivided || t.recv != undivided {
		if t.rooted && p.rank != a.Root {
			return nil
		}
		return o.bindBlocks(p, a)
	}
	if t.reduces {
		return a.Op.Check(&o.element, a.Count)
	}
	return nil
}

// bindBlocks is the part of bind for a rank whose buffers hold a block for each rank.
func (o *operands) bindBlocks(p *place, a *Args) error {
	t, send, recv := kinds[a.Kind], &o.slots[sendSlot], &o.slots[recvSlot]
	if a.Kind == ReduceScatter && a.SendCounts == nil {
		t.send = equally
	}
	if err := o.divide(sendSlot, t.send, p.size, a.SendCounts); err != nil {
		return err
	}
	if err := o.divide(recvSlot, t.recv, p.size, a.RecvCounts); err != nil {
		return err
	}
	if t.reduces {
		for rank := range p.size {
			if err := a.Op.Check(&o.element, len(send.of(rank))/o.element.Size); err != nil {
				return fmt.Errorf("rank %d's block: %w", rank, err)
			}
		}
		o.bytes = min(o.bytes, len(send.of(p.rank))) // recv may be longer than this rank's block
		recv.buf = recv.buf[:o.bytes]
	}
	if t.send != undivided && !t.rooted && reduce.Overlap(send.buf, recv.buf) {
		return errors.New("send and recv overlap")
	}
	var counted, given int
	switch {
	case t.send == undivided:
		counted, given = len(recv.of(p.rank)), len(send.buf)
	case t.recv == undivided:
		counted, given = len(send.of(p.rank)), len(recv.buf)
	default:
		counted, given = len(recv.of(p.rank)), len(send.of(p.rank))
	}
	if counted != given {
		return fmt.Errorf("this rank's count says %d bytes, and its slice has %d", counted, given)
	}
	return nil
}

// divide checks that a buffer has a block for each rank, and cuts off what it has beyond them. Only
// a buffer of equal blocks to send must have no more.
func (o *operands) divide(s slot, how division, size int, counts []int) error {
	b, name := &o.slots[s], [...]string{sendSlot: "send", recvSlot: "recv"}[s]
	b.each, b.offsets = o.bytes, b.offsets[:0]
	switch how {
	case undivided:
		return nil
	case equally:
		if need := size * b.each; len(b.buf) < need || len(b.buf) > need && s == sendSlot {
			return fmt.Errorf("%s has %d elements, not %d for each of %d ranks", name, len(b.buf)/o.element.Size, b.each/o.element.Size, size)
		}
	case byCounts:
		if len(counts) != size {
			return fmt.Errorf("%s has %d counts for %d ranks", name, len(counts), size)
		}
		elements, total := len(b.buf)/o.element.Size, 0
		b.offsets = append(b.offsets, 0)
		for rank, count := range counts {
			if count < 0 || count > elements-total {
				return fmt.Errorf("%s has %d elements, and no room for rank %d's count of %d", name, elements, rank, count)
			}
			total += count
			b.offsets = append(b.offsets, total*o.element.Size)
		}
	}
	b.buf = b.buf[:b.start(size)]
	return nil
}

// resolve gives the memory that a span names in a round of its loop.
func (o *operands) resolve(p *place, s *span, round int) []byte {
	b, start := &o.slots[s.slot], s.start+round*s.stride
	switch s.unit {
	case inBytes:
		return b.buf[start : start+s.len]
	case inBlocks:
		return b.of(p.wrap(start))
	}
	index := p.wrap(start)
	return b.buf[o.pieceStart(index, p.size):o.pieceStart(index+1, p.size)]
}

// combine reduces theirs into ours, with the data of the lower ranks on the left.
func (o *operands) combine(ours, theirs []byte, lower bool) {
	if lower {
		o.op.Combine(&o.element, ours, theirs, ours)
	} else {
		o.op.Combine(&o.element, ours, ours, theirs)
	}
}
