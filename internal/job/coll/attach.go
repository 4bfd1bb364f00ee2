package coll

import (
	"context"
	"math"
	"slices"

	"github.com/sennit-go/sennit/internal/base/device"
	"github.com/sennit-go/sennit/internal/job/reduce"
	"github.com/sennit-go/sennit/internal/job/segment"
)

// A host's ranks make their segment together. Messages serve until then, and while any of
// them cannot have it. The results are the same either way.
const (
	// WarmUp is how many collectives a group runs before it makes segments, so that short-lived groups have none.
	WarmUp = 8
	// If they fail, they try again after this many times as many, as other groups may have given up theirs.
	retryFactor = 16
	never       = math.MaxUint64
	// Making a segment waits for the whole host. So it is done in a collective that may do that anyway.
	leastWaitingBytes = 64<<10 + 1
)

// wantsSegment reports whether this collective is the one to make the segment. All ranks decide alike.
func (t *Team) wantsSegment(a *Args, elementBytes int) bool {
	traits := &kinds[a.Kind]
	return t.history.count() > t.attachAfter && (traits.needsAll || !traits.hasCounts() && a.Count*elementBytes >= leastWaitingBytes)
}

// attach has the host's first rank offer a segment, and all agree on whether they have it.
func (t *Team) attach(ctx context.Context) error {
	t.attachAfter = t.history.count() * retryFactor
	if t.warmingUp {
		t.warmingUp, t.schedules = false, cache{}
	}
	var offer segment.Offer
	var made *segment.Segment
	// Why a rank cannot have the segment makes no difference, as messages then do the work.
	if t.host.rank == 0 && t.node.SharesMemory() {
		var withdraw func()
		if made, offer, withdraw, _ = segment.Create(t.host.size); made != nil {
			defer withdraw()
		}
	}
	err := t.runOnHost(ctx, Broadcast, offer[:])
	if err == nil && t.host.rank != 0 && t.node.SharesMemory() {
		made, _ = segment.Open(t.config.Process(t.host.inGroup(0)), offer, t.host.rank, t.host.size)
	}
	have := []byte{0, 1} // the segment, and no device
	if device.Present() {
		have[1] = 0
	}
	if made != nil {
		have[0] = 1
		t.reach(Offered)
	}
	if err == nil {
		err = t.runOnHost(ctx, AllReduce, have)
	}
	if made != nil && (err != nil || have[0] == 0) {
		made.Close()
	} else if made != nil {
		t.segment, t.schedules, t.attachAfter, t.mayVote = made, cache{}, never, have[1] == 0
		t.postBytes, t.cellBytes = segment.MostBytes(t.host.size), segment.CellBytes(t.host.size)
		t.execution.slots = slices.Concat(t.execution.slots, make([][]byte, t.host.size))
	}
	return err
}

// runOnHost runs a collective of a few bytes among the host's ranks, as part of the one that is under way.
func (t *Team) runOnHost(ctx context.Context, kind Kind, data []byte) error {
	e, host := &t.execution, t.host
	host.postBytes, host.cellBytes, host.warmingUp = t.postBytes, t.cellBytes, host.warmingUp && t.segment == nil
	s := &schedule{place: host, shape: shape{kind: kind, element: reduce.ElementOf[byte](), bytes: len(data), recordBytes: 1}}
	(&builder{schedule: s}).build()
	defer func(outer operands) { e.operands = outer }(e.operands)
	e.operands = operands{op: reduce.Op{Code: reduce.And}, slots: make([][]byte, len(e.slots))}
	e.slots[recvSlot], e.slots[scratchSlot] = data, make([]byte, s.scratchBytes)
	return e.run(ctx, s)
}
