package sim

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/sennit-go/sennit"
)

// An access is one operation on a region, which may be called or started. The model knows of it already.
type access struct {
	what    string
	call    func(context.Context) error
	start   func() sennit.Request
	request sennit.Request
	end     func(error) // takes its result, at the instant when that is given
}

// newAccess draws one that keeps to size bytes from offset, or else to a counter. If it blocks, it
// follows the visit's earlier accesses.
func (v *visit) newAccess(a *actor, offset, size int, blocks bool) (x access) {
	answered := true // its result comes from the owner
	switch kind := a.IntN(10); {
	case kind < 4:
		x, answered = v.newPut(a, a.ranges(offset, size)), false
	case kind < 7:
		x = v.newGet(a, a.ranges(offset, size))
	case kind < 8 && v.lane.certain():
		x = v.newUpdate(a, offset+a.IntN(size/8)*8)
	default:
		x = v.newAdd(a)
	}
	end := x.end
	x.end = func(err error) {
		if end(err); err != nil || a.m.dead() {
			return
		}
		if v.remote.Direct() {
			a.w.tally["direct access"]++
		} else {
			a.w.tally["access by frames"]++
		}
		if blocks && answered {
			v.confirm(a, x.what)
			v.lane.settle(v.region.contents())
		}
	}
	return x
}

// ranges draws one, or some that are scattered and in no order. None is empty, and their bytes are noise.
func (d dice) ranges(offset, size int) (list []sennit.Range) {
	count := min(size, pick(d, 1, 1, 1, 1, 2, 3, 20))
	if size >= 10_000 && d.oneIn(40) {
		count = 5000 // more than one frame can name
	}
	each := size / count
	for i := range count {
		n := min(each, max(1, pick(d, 8, each, each, 1+d.IntN(each), pick(d, edges...)+pick(d, -17, -16, 0, 1))))
		list = append(list, sennit.Range{Offset: offset + i*each + d.IntN(each-n+1), Bytes: d.noise(n)})
	}
	d.Shuffle(count, func(i, j int) { list[i], list[j] = list[j], list[i] })
	return list
}

// blank gives the same ranges in new memory, and all of that.
func blank(ranges []sennit.Range) (_ []sennit.Range, memory []byte) {
	total := 0
	for _, each := range ranges {
		total += len(each.Bytes)
	}
	ranges, memory = slices.Clone(ranges), make([]byte, total)
	for i, rest := 0, memory; i < len(ranges); i++ {
		n := len(ranges[i].Bytes)
		ranges[i].Bytes, rest = rest[:n:n], rest[n:]
	}
	return ranges, memory
}

func describe(verb string, ranges []sennit.Range, memory []byte) string {
	return fmt.Sprintf("%s of %d bytes in %d ranges, the first at %d", verb, len(memory), len(ranges), ranges[0].Offset)
}

func (v *visit) newPut(a *actor, data []sennit.Range) access {
	src, memory := blank(data)
	for i, each := range data {
		copy(src[i].Bytes, each.Bytes)
	}
	succeeded := v.lane.write(data...)
	x := access{what: describe("Put", src, memory), end: func(err error) {
		if clear(memory); err == nil && !a.m.dead() {
			succeeded()
			v.confirmed = false
		}
	}}
	if len(src) == 1 {
		x.call = func(ctx context.Context) error { return v.remote.Put(ctx, src[0].Offset, memory) }
		x.start = func() sennit.Request { return v.remote.StartPut(src[0].Offset, memory) }
	} else {
		x.call = func(ctx context.Context) error { return v.remote.PutRanges(ctx, src) }
		x.start = func() sennit.Request { return v.remote.StartPutRanges(src) }
	}
	return x
}

// newGet checks even the part that a failed get has brought, in which the bytes of a closed region would show.
func (v *visit) newGet(a *actor, places []sennit.Range) access {
	dst, memory := blank(places)
	x := access{what: describe("Get", dst, memory)}
	x.end = func(err error) {
		for _, each := range dst {
			if at := v.lane.firstWrong(each, err != nil); at >= 0 {
				a.failf("%s gave %v, and a wrong byte from %d", x.what, err, at)
				break
			}
		}
		clear(memory)
		a.w.returned = append(a.w.returned, memory)
	}
	if len(dst) == 1 {
		x.call = func(ctx context.Context) error { return v.remote.Get(ctx, dst[0].Offset, memory) }
		x.start = func() sennit.Request { return v.remote.StartGet(dst[0].Offset, memory) }
	} else {
		x.call = func(ctx context.Context) error { return v.remote.GetRanges(ctx, dst) }
		x.start = func() sennit.Request { return v.remote.StartGetRanges(dst) }
	}
	return x
}

func (v *visit) newAtomic(a *actor, op sennit.Atomic, succeeded func(old int64)) access {
	var old int64
	return access{
		what:  fmt.Sprintf("Atomic %+v", op),
		call:  func(ctx context.Context) (err error) { old, err = v.remote.Atomic(ctx, op); return err },
		start: func() sennit.Request { return v.remote.StartAtomic(op, &old) },
		end: func(err error) {
			if err == nil && !a.m.dead() {
				succeeded(old)
			}
		},
	}
}

func (v *visit) newAdd(a *actor) access {
	c := &v.region.counters[a.IntN(2)]
	return v.newAtomic(a, sennit.Atomic{Op: sennit.AtomicAdd, Offset: c.offset, Bytes: c.bytes, Operand: 1}, c.add(a))
}

// newUpdate is an atomic operation on an integer of the lane, whose value is certain.
func (v *visit) newUpdate(a *actor, offset int) access {
	was := int64(binary.NativeEndian.Uint64(v.lane.at(v.lane.versions[0], offset)))
	op := sennit.Atomic{Op: pick(a.dice, sennit.AtomicSwap, sennit.AtomicXor, sennit.AtomicCompareAndSwap), Offset: offset, Bytes: 8, Operand: a.Int64(), Compare: was}
	becomes := op.Operand
	if op.Op == sennit.AtomicXor {
		becomes ^= was
	}
	succeeded := v.lane.write(sennit.Range{Offset: offset, Bytes: binary.NativeEndian.AppendUint64(nil, uint64(becomes))})
	return v.newAtomic(a, op, func(old int64) {
		if succeeded(); old != was {
			a.failf("Atomic %+v gave %d, want %d", op, old, was)
		}
	})
}
