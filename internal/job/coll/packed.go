package coll

import "context"

// Packed stands in for a buffer that is never whole in memory, such as MPI's data with gaps. The schedule is
// the same as for a slice, so the ranks need not agree on using one.
type Packed interface {
	// These copy any range from it or to it. Calls may be concurrent.
	PackAt(dst []byte, offset int)
	UnpackAt(src []byte, offset int)
	Len() int
	// Memory gives a range that is not empty, or nil unless it lies in memory as it travels.
	Memory(offset, bytes int) []byte
}

// A packedRange is a part of a [Packed], or nothing.
type packedRange struct {
	of         Packed
	start, len int
}

func (r packedRange) PackAt(dst []byte, offset int)   { r.of.PackAt(dst, r.start+offset) }
func (r packedRange) UnpackAt(src []byte, offset int) { r.of.UnpackAt(src, r.start+offset) }

// packedSlots has what stands in for sendSlot and recvSlot.
type packedSlots [2]packedRange

// length gives that of sendSlot or recvSlot, before a schedule runs.
func (o *operands) length(which slot) int {
	if o.packed != nil && o.packed[which].of != nil {
		return o.packed[which].of.Len()
	}
	return len(o.slots[which])
}

// detach gives the range that a span names, if its slot is packed. The span then starts where its slot does.
func (o *operands) detach(s *span) (r packedRange) {
	if s.slot < scratchSlot && o.packed[s.slot].of != nil {
		if whole := &o.packed[s.slot]; s.len > 0 {
			r = packedRange{whole.of, whole.start + s.start, s.len}
		}
		s.start = 0
	}
	return r
}

// locate gives the range that a span names, unless it can make that the memory of the span's slot. Apart from a
// call, no step has two spans in one packed slot.
func (o *operands) locate(s *span) packedRange {
	r := o.detach(s)
	if r.of != nil {
		if o.slots[s.slot] = r.of.Memory(r.start, r.len); o.slots[s.slot] != nil {
			return packedRange{}
		}
	}
	return r
}

// packedStep comes before each step of a collective with a packed slot. It either does the step, or leaves in
// e.resolved one that needs only memory.
func (e *execution) packedStep(ctx context.Context, sc *schedule, original *step) (done bool, err error) {
	e.resolved = *original
	s := &e.resolved
	if s.action == doCall {
		return true, e.packedCall(ctx, sc, s)
	}
	dst, src, right := e.locate(&s.dst), e.locate(&s.src), e.locate(&s.right)
	switch {
	case dst.of == nil && src.of == nil && right.of == nil:
	case s.action <= doRecv:
		return true, e.packedTransfer(ctx, s.action, sc.inGroup(s.peer), dst, src)
	case s.action == doCopy || s.action == doStream:
		e.packedCopy(s, dst, src)
		return true, nil
	case dst.of != nil:
		panic("coll: only a copy or a receive can write to a packed slot")
	case src.of != nil: // what is left reads no more than a round of the segment
		e.slots[s.src.slot] = e.pack(src, 0, src.len)
	default:
		e.slots[s.right.slot] = e.pack(right, 0, right.len)
	}
	return false, nil
}

// pack gives a copy of a part of a range, which lasts until the next call.
func (o *operands) pack(r packedRange, offset, bytes int) []byte {
	if bytes > len(o.piece) {
		o.piece = alignedBytes(bytes)
	}
	r.PackAt(o.piece[:bytes], offset)
	return o.piece[:bytes]
}

// copiedPieceBytes is how much goes from one packed slot to the other at a time, so that it stays in the cache.
const copiedPieceBytes = 32 << 10

func (o *operands) packedCopy(s *step, dst, src packedRange) {
	bytes := min(s.dst.len, s.src.len)
	switch {
	case dst.of == nil:
		src.PackAt(o.memory(&s.dst)[:bytes], 0)
	case src.of == nil:
		dst.UnpackAt(o.memory(&s.src)[:bytes], 0)
	default:
		for offset := 0; offset < bytes; offset += copiedPieceBytes {
			dst.UnpackAt(o.pack(src, offset, min(copiedPieceBytes, bytes-offset)), offset)
		}
	}
}

func (e *execution) packedTransfer(ctx context.Context, how action, rank int, dst, src packedRange) error {
	peer, err := e.peer(ctx, rank)
	if err != nil {
		return err
	} else if how == doSend {
		e.pending = append(e.pending, transfer{e.team.space.StartPackedSend(peer, e.tag, src, src.len), rank, -1})
		return nil
	}
	e.pending = append(e.pending, transfer{e.team.space.StartPackedRecv(nextFrom(peer), dst, dst.len), rank, dst.len})
	if how == doRecv {
		return e.waitFrom(ctx, len(e.pending)-1)
	}
	return nil
}

func (e *execution) packedCall(ctx context.Context, sc *schedule, call *step) error {
	outerPacked, inner := e.packed, new(packedSlots)
	for which, s := range [...]*span{sendSlot: &call.src, recvSlot: &call.dst} {
		if inner[which] = e.detach(s); inner[which].of != nil {
			s.len = 0
		}
	}
	outer := e.enter(sc, call)
	e.packed = inner
	err := e.run(ctx, call.child)
	e.packed = outerPacked
	e.leave(outer)
	return err
}
