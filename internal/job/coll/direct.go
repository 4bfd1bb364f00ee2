package coll

import (
	"context"
	"reflect"
	"sync/atomic"

	"github.com/sennit-go/sennit/internal/job/reduce"
	"github.com/sennit-go/sennit/internal/job/segment"
)

// A Direct lets code in another language run a team's shortest collectives, as a call into Go would cost more
// than they do. Those are the ones whose schedule starts with one post that fits its slot, and then only awaits,
// copies and combines, and those that have a [plan]. That code does what [Run] would: it makes history busy, records the signature, posts and reads.
//
// Anything unusual is left to Run. Before the post, the code undoes nothing but the busy bit. After it, the code
// leaves the caller's buffers alone, sets handedOver, and calls Run with the same arguments.
type Direct struct {
	halted     atomic.Uint32 // the group has ended or a rank has gone; read while history is busy
	handedOver atomic.Uint32 // 1 + the rank whose post was awaited, which is this one if none was

	rank, size, slotCount     int64
	looks, yields, yieldsLeft int64 // see [node.Spinner.Allowance]

	history, blames, cursor, sleepers uintptr
	slots                             [mostUnledRanks]uintptr

	plans plans // if slotCount is 0
}

// Direct gives nil unless the team is on one host, is small, and has its segment, or else has plans. It is for the goroutine that
// calls the collectives, and its result is not to be used while any that have been started are under way.
func (t *Team) Direct() *Direct {
	d := &t.direct
	if d.slotCount == 0 && t.history.count() > d.plans.until && t.history.reserve() {
		t.showDirect()
		t.becomeIdle()
	}
	if d.slotCount == 0 && d.plans.barrier.count+d.plans.allReduce.count == 0 {
		return nil
	}
	return d
}

func (t *Team) showDirect() {
	d := &t.direct
	d.history, d.blames = reflect.ValueOf(&t.history).Pointer(), reflect.ValueOf(t.config.Launcher.BlamesWord()).Pointer()
	d.rank, d.size = int64(t.rank), int64(t.size)
	if t.segment == nil || !t.oneHost || t.size > mostUnledRanks {
		if count := t.history.count(); count > WarmUp && count <= t.attachAfter {
			t.makePlans()
		}
		return
	}
	for rank := range t.size {
		_, _, d.slots[rank], _ = t.segment.Addresses(rank)
	}
	var slotCount int
	d.cursor, d.sleepers, _, slotCount = t.segment.Addresses(t.rank)
	d.slotCount = int64(slotCount)
}

// Halt leaves all further collectives to [Run]. Call it when the group ends.
func (t *Team) Halt() { t.direct.halted.Store(1) }

// takeOver gives the tag of the collective that has been handed over, and the rank that it awaits. That is -1 if
// there is no such collective.
func (t *Team) takeOver(s signature) (tag uint64, awaited int) {
	awaited = int(t.direct.handedOver.Swap(0)) - 1
	begun, before := t.history.recall(t.history.count())
	if begun != s {
		return 0, -1
	}
	return before ^ uint64(s.fields) ^ s.rest, awaited
}

// resume runs a schedule whose post has been made. It spins even if the awaited post has come meanwhile, as
// only that shows how long the direct code may wait next time.
func (e *execution) resume(ctx context.Context, sc *schedule, awaited int) error {
	t, d := e.team, &e.team.direct
	if d.slotCount == 0 {
		return e.replan(ctx, sc)
	} else if sc.steps[0].action != doPost {
		panic("coll: a collective that takes more than a post was handed over")
	}
	if err := e.afterPost(ctx, true); err != nil {
		return err
	}
	if p := t.segment.Current(awaited); awaited != t.rank {
		if t.spinner.Spin(ctx, t.segment.Word(p), p.Round, &t.waiting); !t.segment.Made(p) {
			if err := e.sleepFor(ctx, p); err != nil {
				return err
			}
		}
		looks, yields, yieldsInAll := t.spinner.Allowance()
		d.looks, d.yields, d.yieldsLeft = int64(looks), int64(yields), int64(yieldsInAll)
	}
	return e.runFrom(ctx, sc, 1)
}

// DirectSignature gives the signature of a reduction of no elements, without its kind. Direct code adds the
// kind, the root and the count to fields.
func DirectSignature(op reduce.Op, element reduce.Kind) (fields, rest uint64) {
	s := (&Args{Op: op}).sign(element, 0)
	return uint64(s.fields), s.rest
}

// DirectLayout gives the types that a [Direct] leads to, and the numbers that its user needs.
func DirectLayout() ([]reflect.Type, map[string]uint64) {
	types := append(segment.Layout(), reflect.TypeFor[entry](), reflect.TypeFor[history](), reflect.TypeFor[Direct]())
	numbers := map[string]uint64{
		"inlineBytes": segment.InlineBytes, "packedBlockBytes": packedBlockBytes, "mostRanks": mostUnledRanks,
		"send": uint64(doSend), "receive": uint64(doRecv), "combine": uint64(doCombine), "mostValues": mostValues,
		"remembered": remembered, "busyBit": busyBit, "mixer": mixer, "rootShift": rootShift, "ofBytes": uint64(reduce.KindUint8) << elementShift,
	}
	for _, kind := range []Kind{Barrier, Broadcast, Reduce, AllReduce, Gather, AllGather, AllToAll} {
		numbers[kind.String()] = uint64(kind) << kindShift
	}
	return types, numbers
}
