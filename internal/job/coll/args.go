package coll

import (
	"errors"
	"fmt"

	"github.com/sennit-go/sennit/internal/base/device"
	"github.com/sennit-go/sennit/internal/job/reduce"
)

// Args are a collective's arguments, apart from its buffers.
type Args struct {
	Kind    Kind
	fence   device.Fence // of a started collective's device memory
	started bool         // it runs for Start, whose turn it is
	// Apart gives a reduction that would work in place its input in send. It is for a rank that gets a result,
	// and not for an average. The ranks need not agree on it.
	Apart bool
	Op    reduce.Op
	Root  int
	Count int // elements in the data, or in this rank's own block
	// The elements in each rank's block. Without SendCounts, ReduceScatter's blocks are equal.
	SendCounts, RecvCounts []int
	// Either takes the place of its slice, which must be nil. Of the reductions, only ReduceScatter may have one, as Send.
	Send, Recv Packed
}

// operands are what one run of a schedule works on.
type operands struct {
	op      reduce.Op
	slots   [][]byte
	layouts layouts
	packed  *packedSlots // nil unless the collective has one
	inPlace *onDevice    // nil unless the schedule runs on device memory
	piece   []byte       // for pack
}

// memory gives the bytes that a resolved span names.
func (o *operands) memory(s *span) []byte { return o.slots[s.slot][s.start : s.start+s.len] }

// check checks a collective's arguments against each other and its buffers, and gives its shape. It
// sets the layouts.
func (o *operands) check(p *place, a *Args, e *reduce.Element) (s shape, err error) {
	s = shape{kind: a.Kind, element: *e, custom: a.Op.Custom != nil, apart: a.Apart, root: a.Root, bytes: a.Count * e.Size, recordBytes: 1}
	t := &kinds[a.Kind]
	if t.reduces {
		s.recordBytes = a.Op.Width() * e.Size
	}
	switch {
	case t.rooted && uint(a.Root) >= uint(p.size):
		err = fmt.Errorf("a group of %d has no rank %d", p.size, a.Root)
	case t.divides() && (!t.rooted || p.rank == a.Root):
		err = o.checkBlocks(p, a, &s)
	case t.reduces:
		if err = a.Op.Check(e, a.Count); err == nil && a.Apart && reduce.Overlap(o.slots[sendSlot], o.slots[recvSlot]) {
			err = o.cloneSend()
		}
	}
	return s, err
}

// fits is a shorter check, for the arguments of a schedule that has been used before. If it reports
// true, it has set the layouts.
func (o *operands) fits(s *schedule) bool {
	send, recv := o.slots[sendSlot], o.slots[recvSlot]
	if s.recheck || len(send) != s.checked[sendSlot] || len(recv) != s.checked[recvSlot] {
		return false
	}
	out, in := &o.layouts[sendSlot], &o.layouts[recvSlot]
	out.each, out.offsets, in.each, in.offsets = s.bytes, out.offsets[:0], s.bytes, in.offsets[:0]
	return !reduce.Overlap(send, recv)
}

// checkBlocks is the part of check for a rank whose buffers hold a block for each rank.
func (o *operands) checkBlocks(p *place, a *Args, s *shape) error {
	t, sending := &kinds[a.Kind], kinds[a.Kind].send
	if a.Kind == ReduceScatter && a.SendCounts == nil {
		sending = equally
	}
	given, err := o.divide(sendSlot, sending, a.SendCounts, p, s)
	if err != nil {
		return err
	}
	counted, err := o.divide(recvSlot, t.recv, a.RecvCounts, p, s)
	if err != nil {
		return err
	}
	if t.reduces {
		for rank := range p.size {
			if err := a.Op.Check(&s.element, o.layouts[sendSlot].bytes(rank)/s.element.Size); err != nil {
				return fmt.Errorf("rank %d's block: %w", rank, err)
			}
		}
		counted = min(counted, given) // recv may be longer than this rank's block
		s.bytes, o.slots[recvSlot] = counted, o.slots[recvSlot][:counted]
	}
	if t.recv == undivided {
		counted, given = given, counted
	}
	if t.send != undivided && !t.rooted && reduce.Overlap(o.slots[sendSlot], o.slots[recvSlot]) {
		return errors.New("send and recv overlap")
	}
	if counted != given {
		return fmt.Errorf("this rank's count says %d bytes, and its slice has %d", counted, given)
	}
	return o.separate(p.rank, t)
}

// separate copies what is to be sent if it overlaps recv, unless the one buffer is this rank's block of the
// other. Data that goes in rounds would otherwise be overwritten before it is read.
func (o *operands) separate(rank int, t *traits) error {
	send, recv := o.slots[sendSlot], o.slots[recvSlot]
	if !reduce.Overlap(send, recv) {
		return nil
	}
	own, all, l := send, recv, &o.layouts[recvSlot]
	if t.recv == undivided {
		own, all, l = recv, send, &o.layouts[sendSlot]
	}
	if &own[0] != &all[l.start(rank)] {
		return o.cloneSend()
	}
	return nil
}

// divide checks that a slot has a block for each rank, cuts off what it has beyond them, and gives
// the length of this rank's. Only a buffer of equal blocks to send must have no more.
func (o *operands) divide(which slot, how division, counts []int, p *place, s *shape) (own int, err error) {
	l, name := &o.layouts[which], [...]string{sendSlot: "send", recvSlot: "recv"}[which]
	have, size := o.length(which), s.element.Size
	l.each, l.offsets = s.bytes, l.offsets[:0]
	switch how {
	case undivided:
		return have, nil
	case equally:
		if need := p.size * l.each; have < need || have > need && which == sendSlot {
			return 0, fmt.Errorf("%s has %d elements, not %d for each of %d ranks", name, have/size, l.each/size, p.size)
		}
	case byCounts:
		if len(counts) != p.size {
			return 0, fmt.Errorf("%s has %d counts for %d ranks", name, len(counts), p.size)
		}
		elements, total := have/size, 0
		l.offsets = append(l.offsets, 0)
		for rank, count := range counts {
			if count < 0 || count > elements-total {
				return 0, fmt.Errorf("%s has %d elements, and no room for rank %d's count of %d", name, elements, rank, count)
			}
			total += count
			l.offsets = append(l.offsets, total*size)
		}
	}
	if o.slots[which] != nil {
		o.slots[which] = o.slots[which][:l.start(p.size)]
	}
	return l.bytes(p.rank), nil
}
