package proto_test

import (
	"bytes"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sennit-go/sennit/internal/base/atomics"
	"github.com/sennit-go/sennit/internal/base/memory"
	"github.com/sennit-go/sennit/internal/errs"
	"github.com/sennit-go/sennit/internal/links/shm/ring"
	"github.com/sennit-go/sennit/internal/proto"
	"github.com/sennit-go/sennit/internal/wire"
)

// A sharer is a listener that has regions and buffers, and has opened a region of its scripted peer's. Its regions have
// the numbers 1, which is writable, 2, which is not, and 3, which is in the segment whose identity is ownSegment.
type sharer struct {
	*listener
	boards  *ring.Boards
	copier  *proto.Copier
	seq     uint64 // of the script's last frame
	guarded []byte // regions 1 and 2, between guards
	regions []*proto.Region
	buffers []proto.Buffer
	random  uint64
}

const (
	regionBytes = 64
	ownSegment  = 3 // which the region is in. 5 is the one that is lent.
)

func (s *sharer) Boards() *ring.Boards    { return s.boards }
func (*sharer) Pass(*memory.Mapping) bool { return true }
func (*sharer) WantCopy()                 {}
func (*sharer) DrainCopy()                {}

func (*sharer) Passed(wanted bool) *memory.Mapping {
	if !wanted {
		return nil
	}
	return memory.OnHeap(make([]byte, 2*regionBytes))
}

func newSharer(t *testing.T) *sharer {
	s := &sharer{listener: newListener(), boards: &ring.Boards{Ours: new(ring.Board), Theirs: new(ring.Board), HungUp: func() bool { return true }}, guarded: make([]byte, 5*regionBytes), random: 1}
	s.copier = s.session.Share(s)
	s.core.SetPool(proto.PoolOptions{LimitBytes: 1 << 20, MostSegments: 16, Accessed: func() {}, Later: func(f func()) { f() }, Random: func(b []byte) {
		if len(b) == 8 {
			s.random += 2
			wire.PutWord(b, 0, s.random)
		}
	}})
	for range 2 {
		r, err := s.core.Reserve(regionBytes)
		if err != nil {
			t.Fatal(err)
		}
		s.buffers = append(s.buffers, s.core.Adopt(r, memory.OnHeap(make([]byte, r.Bytes)), regionBytes))
	}
	for i, mem := range [][]byte{s.guarded[regionBytes:][:regionBytes], s.guarded[3*regionBytes:][:regionBytes], s.buffers[0].Bytes} {
		r, err := s.core.Expose(mem, i != 1)
		if err != nil {
			t.Fatal(err)
		}
		s.regions = append(s.regions, r)
		s.say(wire.Header{Kind: wire.Open}, uint64(i+1), 0, 0)
	}
	open := s.session.StartOpen(s.regions[0].Key[:])
	s.say(wire.Header{Kind: wire.Reply, Tag: s.lastSent()}, 1<<20, 1, 0, 0, 0, 0, 0)
	if !open.Succeeded() {
		t.Fatalf("opening: %v, %v", open.Err, s.session.Err())
	}
	remote, space := open.Opened(), s.core.Space("")
	s.say(wire.Header{Kind: wire.Credit, Flags: wire.Answer}, 1<<10, 8)
	s.ops = append(s.ops,
		space.StartGive(s.session, 2, &s.buffers[1], true),
		space.StartRecv(proto.Recv, proto.Selector{Tag: 2}, make([]byte, regionBytes), regionBytes),
		remote.StartMove(true, []proto.Range{{Bytes: contents(0, 8)}}, proto.Notification{Space: space}),
		remote.StartMove(false, []proto.Range{{Bytes: make([]byte, 8)}}, proto.Notification{}),
		remote.StartAtomic(&proto.Atomic{Op: atomics.Add, Bytes: 8}, new(int64)),
		remote.StartMove(true, []proto.Range{{Bytes: contents(0, 8)}, {Bytes: contents(0, 8)}}, proto.Notification{Space: space}),
		remote.StartMove(false, []proto.Range{{Bytes: make([]byte, 8)}, {Bytes: make([]byte, 8)}}, proto.Notification{}),
		remote.StartFlush(),
		s.session.StartOpen(s.regions[1].Key[:]),
	)
	settle(s.end)
	return s
}

// lastSent gives the number of the last frame that the node has sent.
func (s *sharer) lastSent() (seq uint64) {
	settle(s.end)
	for out := s.stream.out.Bytes(); len(out) > 0; out = out[wire.HeaderBytes+wire.LenOf(out):] {
		if h := new(wire.Header); h.Parse(out) == nil && h.Kind.Sequenced() {
			seq = h.Seq
		}
	}
	return seq
}

func (s *sharer) say(h wire.Header, words ...uint64) {
	if h.Kind.Sequenced() {
		s.seq++
		h.Seq = s.seq
	}
	s.hear(frame(h, words...))
	for s.copier.Claim() {
		s.copier.Move()
		s.copier.Complete()
	}
}

// finish ends the session and the node, and checks that nothing is left or was harmed.
func (s *sharer) finish(t *testing.T) {
	s.stream.broken = true
	settle(s.end)
	s.session.Abort(errs.ErrPeerLost)
	s.core.Close(errs.ErrClosed)
	for _, b := range s.buffers {
		s.core.Release(b)
	}
	s.checkEnd(t)
	if clear(s.guarded[regionBytes:][:regionBytes]); slices.Max(s.guarded) != 0 {
		t.Error("memory outside the writable region was written to")
	}
	left := s.core.MemoryStats()
	if left.PoolLimit, left.HandedOver, left.CopiedOnce = 0, 0, 0; left != (proto.MemoryStats{}) {
		t.Errorf("this is left: %+v", left)
	}
}

func TestABadAccessEndsTheSession(t *testing.T) {
	const add, notAllowed = uint64(atomics.Add) | 8<<8, "does not allow"
	for name, breach := range map[string]struct {
		h      wire.Header
		words  []uint64
		reason string
	}{
		"put past the end":     {wire.Header{Kind: wire.Put, Space: 1, Tag: regionBytes - 7}, []uint64{math.MaxUint64}, notAllowed},
		"put that wraps":       {wire.Header{Kind: wire.Put, Space: 1, Tag: math.MaxUint64 - 3}, []uint64{math.MaxUint64}, notAllowed},
		"put, read-only":       {wire.Header{Kind: wire.Put, Space: 2}, []uint64{1}, notAllowed},
		"get past the end":     {wire.Header{Kind: wire.Get, Space: 1, Tag: 1}, []uint64{regionBytes}, notAllowed},
		"atomic, read-only":    {wire.Header{Kind: wire.Atomic, Space: 2}, []uint64{add, 1, 0}, notAllowed},
		"atomic, not aligned":  {wire.Header{Kind: wire.Atomic, Space: 1, Tag: 4}, []uint64{add, 1, 0}, notAllowed},
		"atomic, unknown":      {wire.Header{Kind: wire.Atomic, Space: 1}, []uint64{99 | 8<<8, 1, 0}, notAllowed},
		"transfer, read-only":  {wire.Header{Kind: wire.Transfer, Flags: wire.Writes, Space: 2}, []uint64{0, 8}, notAllowed},
		"transfer, second bad": {wire.Header{Kind: wire.Transfer, Space: 1}, []uint64{0, 8, 60, 8}, notAllowed},
		"reply to nothing":     {wire.Header{Kind: wire.Reply, Tag: 999}, nil, "out of turn"},
		"release of no loan":   {wire.Header{Kind: wire.Release, Tag: ownSegment}, nil, "does not hold"},
		"gift of no segment":   {wire.Header{Kind: wire.Eager, Flags: wire.Given}, []uint64{8, ownSegment}, "not mapped"},
		"shared and ahead":     {wire.Header{Kind: wire.Announce, Flags: wire.Shared | wire.Ahead}, []uint64{8, 1, 0, 0}, "malformed"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSharer(t)
			s.say(breach.h, breach.words...)
			if err := s.session.Err(); !errors.Is(err, errs.ErrPeerLost) || !strings.Contains(err.Error(), breach.reason) {
				t.Fatalf("the session's error is %v", err)
			}
			if slices.Max(s.guarded) != 0 {
				t.Error("the access has written something")
			}
			s.finish(t)
		})
	}
}

func TestARegionNeedsItsKeyFirst(t *testing.T) {
	s := newSharer(t)
	mem := make([]byte, 8)
	if _, err := s.core.Expose(mem, true); err != nil {
		t.Fatal(err)
	}
	s.say(wire.Header{Kind: wire.Open}, 4, 1, 0)
	s.say(wire.Header{Kind: wire.Put, Space: 4}, 7)
	if !bytes.Equal(mem, make([]byte, 8)) {
		t.Error("a put with only the region's number has happened")
	}
	s.finish(t)
}

func TestAPeerHasOnlySoManyTransfers(t *testing.T) {
	s := newSharer(t)
	for range 65 {
		s.say(wire.Header{Kind: wire.Transfer, Flags: wire.Writes, Space: 1}, 0, 8)
	}
	if !errors.Is(s.session.Err(), errs.ErrPeerLost) {
		t.Errorf("the session's error is %v", s.session.Err())
	}
	s.finish(t)
}

// playSharing sends frames that parse, and whose fields are often those that the node knows. Meanwhile it changes the boards,
// and has the node close and abandon things.
func playSharing(t *testing.T, dice *rand.Rand) {
	s := newSharer(t)
	last := s.lastSent()
	pick := func(values ...uint64) uint64 { return values[dice.IntN(len(values))] }
	small := func() uint64 {
		return pick(0, 0, 8, 8, 8, 16, uint64(dice.IntN(2*regionBytes)), math.MaxUint64-uint64(dice.IntN(9)))
	}
	for step := 0; step < 40 && s.session.Err() == nil; step++ {
		segment, region, ours := pick(ownSegment, 5, 7, 9), uint64(1+dice.IntN(3)), last-uint64(dice.IntN(9))
		flag := func(f wire.Flags) wire.Flags { return f * wire.Flags(dice.IntN(2)) }
		s.boards.Theirs[8].Store(pick(s.seq+1, s.seq+1, s.seq, 0))
		switch dice.IntN(20) {
		case 0, 1, 2:
			s.say(wire.Header{Kind: wire.Map, Tag: segment})
		case 3:
			s.say(wire.Header{Kind: wire.Kind(pick(uint64(wire.Unmap), uint64(wire.Release))), Tag: segment})
		case 4:
			s.say(wire.Header{Kind: wire.Mapped, Flags: flag(wire.Refused), Space: ours, Tag: segment})
		case 5:
			s.say(wire.Header{Kind: wire.Eager, Flags: wire.Given | flag(wire.ReadOnly), Tag: pick(1, 2)}, small(), segment)
		case 6, 7:
			s.say(wire.Header{Kind: wire.Announce, Flags: wire.Shared | flag(wire.Given|flag(wire.AtOnce)), Tag: pick(1, 2, 3)}, small(), segment, small(), 8)
		case 8:
			s.say(wire.Header{Kind: wire.Put, Flags: flag(wire.Notifies), Space: region, Tag: small()}, 0, 2, 1)
		case 9:
			s.say(wire.Header{Kind: wire.Transfer, Flags: flag(wire.Writes) | flag(wire.Ahead), Space: region}, small(), 8, 0, small())
		case 10:
			s.say(wire.Header{Kind: wire.Data, Seq: pick(wire.AheadPull, ours), Space: pick(s.seq, ours+wire.GetMessage), Tag: small()}, 1)
		case 11, 12:
			s.say(wire.Header{Kind: wire.Reply, Flags: flag(wire.Refused) | flag(wire.Bulk), Tag: ours}, []uint64{8, 1, 0, segment, small(), 8, 1}[:pick(0, 1, 7)]...)
		case 13:
			kind := pick(uint64(wire.Pull), uint64(wire.Stop), uint64(wire.Done), uint64(wire.Refuse), uint64(wire.Withdraw), uint64(wire.Retract), uint64(wire.Decline))
			s.say(wire.Header{Kind: wire.Kind(kind), Tag: pick(ours, s.seq, s.seq+wire.GetMessage)})
		case 14:
			s.say(wire.Header{Kind: wire.Kind(pick(uint64(wire.Revoke), uint64(wire.Left), uint64(wire.Shut))), Space: region - 1})
		case 15:
			s.boards.Ours[pick(0, 8, 9, 10)].Add(pick(1, -s.boards.Ours[8].Load(), -s.boards.Ours[9].Load()))
		case 16:
			s.ops = append(s.ops, s.regions[region-1].StartClose())
			if dice.IntN(2) == 0 {
				s.regions[region-1].CutOff()
			}
		case 17:
			s.core.Abandon(s.ops[dice.IntN(len(s.ops))], errs.ErrCanceled)
		case 18:
			if claim := s.core.Space("").StartRecv(proto.Take, proto.Selector{Ignore: math.MaxUint64}, nil, math.MaxInt); !claim.Succeeded() {
				s.core.Abandon(claim, errs.ErrCanceled)
			} else if b, taken := s.core.TakeBuffer(claim.Claimed()); taken {
				s.buffers = append(s.buffers, b)
			} else {
				s.core.Unclaim(claim.Claimed())
			}
		default:
			if s.core.Beat(); dice.IntN(4) == 0 {
				s.session.StartClose()
			}
		}
	}
	s.finish(t)
}

func TestNoScriptHarmsANodeThatShares(t *testing.T) {
	for seed := range uint64(3000) {
		if playSharing(t, rand.New(rand.NewPCG(seed, 0))); t.Failed() {
			t.Fatalf("that was seed %d", seed)
		}
	}
}

func FuzzSharing(f *testing.F) {
	f.Add(uint64(1))
	f.Fuzz(func(t *testing.T, seed uint64) { playSharing(t, rand.New(rand.NewPCG(seed, 1))) })
}

func TestANodeStaysAttentiveWhileAPeerMaySendAccesses(t *testing.T) {
	s := newSharer(t)
	for _, op := range s.ops {
		s.core.Abandon(op, errs.ErrCanceled)
	}
	for _, r := range s.regions[:2] { // the third has a gate
		if !s.core.Urgent() || s.core.PendingCount() != 0 {
			t.Errorf("urgent: %v, with %d operations", s.core.Urgent(), s.core.PendingCount())
		}
		r.StartClose()
	}
	if s.core.Load() != 0 {
		t.Error("a region that is reached directly counts as work")
	}
	s.finish(t)
}
