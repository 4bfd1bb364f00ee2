package coll

import (
	"context"

	"github.com/sennit-go/sennit/internal/job/reduce"
)

// An average is a sum, which the ranks that get it then divide. A sum of float16 would soon overflow, so
// that one is made from copies in float32.

// widenShape makes a shape of float16, and its layout, that of the copies.
func (o *operands) widenShape(s *shape) {
	s.widened, s.element, s.bytes, s.recordBytes = true, reduce.ElementOf[float32](), 2*s.bytes, 2*s.recordBytes
	l := &o.layouts[sendSlot]
	l.each *= 2
	for i := range l.offsets {
		l.offsets[i] *= 2
	}
}

// average runs the schedule of an average.
func (e *execution) average(ctx context.Context, s *schedule) error {
	var halves []reduce.Float16
	var wide []float32
	if s.widened {
		halves = reduce.Halves(e.slots[recvSlot])
		sent, count := reduce.Halves(e.slots[sendSlot]), len(halves)
		wide = make([]float32, count+len(sent))
		reduce.Widen(wide[:count], halves)
		reduce.Widen(wide[count:], sent)
		e.slots[recvSlot], e.slots[sendSlot] = reduce.Bytes(wide[:count]), reduce.Bytes(wide[count:])
	}
	ranks := s.averaged()
	if err := e.run(ctx, s); err != nil || ranks == 0 {
		return err
	}
	reduce.Divide(&s.element, e.slots[recvSlot], ranks)
	if s.widened {
		reduce.Narrow(halves, wide[:len(halves)])
	}
	return nil
}

// averaged counts the ranks whose data goes into this rank's result.
func (s *schedule) averaged() int {
	switch {
	case s.kind == Reduce && s.rank != s.root:
		return 0
	case s.kind == Scan:
		return s.rank + 1
	case s.kind == ExScan:
		return s.rank
	}
	return s.size
}
