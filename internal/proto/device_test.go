package proto_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sennit-go/sennit/internal/base/atomics"
	"github.com/sennit-go/sennit/internal/base/device"
	"github.com/sennit-go/sennit/internal/base/memory"
	"github.com/sennit-go/sennit/internal/errs"
	"github.com/sennit-go/sennit/internal/proto"
	"github.com/sennit-go/sennit/internal/wire"
)

// A mockDevice is a driver whose fences and fetches end when a test says. It fails the test if the protocol uses it wrongly.
type mockDevice struct {
	device.Driver
	*testing.T
	dice   *rand.Rand
	memory []byte           // which nothing may write to
	next   int              // the first byte that no operation has
	fenced map[uintptr]bool // by the address of an operation's memory
	later  []func(error)
	open   int // transfers
}

func (d *mockDevice) take(n int) []byte {
	d.next += n
	return d.memory[d.next-n : d.next]
}

func (*mockDevice) Meet() device.Neighbour { return nil }
func (*mockDevice) Holds(uintptr) bool     { return true }

func (d *mockDevice) After(parts [][]byte, then func(error)) bool {
	at := memory.Address(parts[0])
	if d.fenced[at] = d.dice != nil && d.dice.IntN(2) == 0; d.fenced[at] {
		d.later = append(d.later, func(err error) {
			d.fenced[at] = err != nil
			then(err)
		})
	}
	return d.fenced[at]
}

func (d *mockDevice) Begin(parts [][]byte) device.Transfer {
	d.open++
	return &mockTransfer{mockDevice: d, at: memory.Address(parts[0]), size: len(slices.Concat(parts...))}
}

func (d *mockDevice) outcome(errors ...error) error {
	if d.dice == nil || d.dice.IntN(4) > 0 {
		return nil
	}
	return errors[d.dice.IntN(len(errors))]
}

type mockTransfer struct {
	*mockDevice
	at             uintptr
	size           int
	ended, fetches bool
}

func (t *mockTransfer) touch(offset, n int) {
	if t.ended || t.fenced[t.at] || offset+n > t.size {
		t.Fatalf("%d bytes at %d of %d are touched; ended is %v, and fenced %v", n, offset, t.size, t.ended, t.fenced[t.at])
	}
}

func (t *mockTransfer) PackAt(dst []byte, offset int)   { t.touch(offset, len(dst)) }
func (t *mockTransfer) UnpackAt(src []byte, offset int) { t.touch(offset, len(src)) }
func (t *mockTransfer) Finish() error                   { return t.outcome(errs.ErrDevice) }

func (t *mockTransfer) Export(device.Neighbour) []byte {
	t.touch(0, t.size)
	return []byte{1}
}

func (t *mockTransfer) Fetch(device.Neighbour, []byte) {
	if t.touch(0, t.size); t.fetches {
		t.Fatal("a transfer fetches twice")
	}
	t.fetches = true
}

func (t *mockTransfer) Fetched(later func(error)) (bool, error) {
	if t.dice == nil || t.dice.IntN(2) == 0 {
		return true, t.outcome(errs.ErrDevice, device.ErrUnreachable)
	}
	t.later = append(t.later, later)
	return false, nil
}

func (t *mockTransfer) End() {
	if t.ended {
		t.Fatal("a transfer ends twice")
	}
	t.ended, t.open = true, t.open-1
}

// onMockDevice gives a sharer whose region 4 is in device memory.
func onMockDevice(t *testing.T, dice *rand.Rand) (*sharer, *mockDevice) {
	s, d := newSharer(t), &mockDevice{T: t, dice: dice, memory: make([]byte, 1<<13), fenced: map[uintptr]bool{}}
	device.Use(d)
	device.Bound(memory.Address(d.memory), memory.Address(d.memory)+uintptr(len(d.memory)))
	t.Cleanup(func() { device.Bound(0, 0) })
	s.core.Locked = func(work func()) { work() }
	r, err := s.core.Expose(d.take(regionBytes), true)
	if err != nil {
		t.Fatal(err)
	}
	s.regions = append(s.regions, r)
	s.say(wire.Header{Kind: wire.Open}, 4, 0, 0)
	return s, d
}

func (d *mockDevice) finish(s *sharer) {
	s.finish(d.T)
	for _, then := range d.later {
		then(nil)
	}
	if d.open != 0 || slices.Max(d.memory) != 0 {
		d.Errorf("%d transfers have not ended, or the CPU has written to the device", d.open)
	}
}

func TestABreachAboutDeviceMemoryEndsTheSession(t *testing.T) {
	// pulled has the node receive an announced message, and names that pull.
	pulled := func(s *sharer, kind wire.Kind, flags wire.Flags, buf []byte) wire.Header {
		s.ops = append(s.ops, s.core.Space("").StartRecv(proto.Recv, proto.Selector{Tag: 7}, buf, len(buf)))
		s.say(wire.Header{Kind: wire.Announce, Flags: flags, Tag: 7}, 8)
		return wire.Header{Kind: kind, Space: s.lastSent(), Tag: s.seq}
	}
	for name, breach := range map[string]func(*sharer, *mockDevice){
		"does not allow: a small put": func(s *sharer, _ *mockDevice) { s.say(wire.Header{Kind: wire.Put, Space: 4}, 1) },
		"does not allow: a small get": func(s *sharer, _ *mockDevice) { s.say(wire.Header{Kind: wire.Get, Space: 4}, 8) },
		"does not allow: an atomic": func(s *sharer, _ *mockDevice) {
			s.say(wire.Header{Kind: wire.Atomic, Space: 4}, uint64(atomics.Add)|8<<8, 1, 0)
		},
		"not asked for: to the host": func(s *sharer, _ *mockDevice) { s.say(pulled(s, wire.Export, wire.Checked, make([]byte, 8)), 1) },
		"not asked for: unchecked":   func(s *sharer, d *mockDevice) { s.say(pulled(s, wire.Export, 0, d.take(8)), 1) },
		"not asked for: twice": func(s *sharer, d *mockDevice) {
			h := pulled(s, wire.Export, wire.Checked, d.take(8))
			s.say(h, 1)
			s.say(h, 1)
		},
		"has not come: early": func(s *sharer, d *mockDevice) { s.say(pulled(s, wire.Sound, wire.Checked, d.take(8))) },
		"malformed: checked and ahead": func(s *sharer, _ *mockDevice) {
			s.say(wire.Header{Kind: wire.Announce, Flags: wire.Checked | wire.Ahead}, 8)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, d := onMockDevice(t, nil)
			breach(s, d)
			reason, _, _ := strings.Cut(name, ":")
			if err := s.session.Err(); !errors.Is(err, errs.ErrPeerLost) || !strings.Contains(err.Error(), reason) {
				t.Fatalf("the session's error is %v", err)
			}
			d.finish(s)
		})
	}
}

// The peer answers recent frames at random, while operations on device memory start, pass their fences, fail and are given up.
func TestDeviceMemoryWithAFaultyPeer(t *testing.T) {
	received := 0
	for seed := range uint64(3000) {
		dice := rand.New(rand.NewPCG(seed, 0))
		s, d := onMockDevice(t, dice)
		space, pick := s.core.Space(""), func(values ...uint64) uint64 { return values[dice.IntN(len(values))] }
		flag := func(f wire.Flags) wire.Flags { return f * wire.Flags(dice.IntN(2)) }
		var receives []*proto.Op
		var announced, pull uint64
		for step := 0; step < 60 && s.session.Err() == nil; step++ {
			ours := s.lastSent() - pick(0, 0, 0, 1, 2)
			switch dice.IntN(14) {
			case 0:
				s.ops = append(s.ops, space.StartSend(s.session, proto.Kind(pick(uint64(proto.Send), uint64(proto.SyncSend))), 7, d.take(8), nil))
				s.say(wire.Header{Kind: wire.Credit}, 1<<10, 1)
			case 1, 2:
				receives = append(receives, space.StartRecv(proto.Recv, proto.Selector{Tag: 7}, d.take(8), 8))
				s.ops = append(s.ops, receives[len(receives)-1])
			case 3:
				s.say(wire.Header{Kind: wire.Announce, Flags: wire.Flags(pick(0, uint64(wire.Ahead), uint64(wire.Checked), uint64(wire.Checked))), Tag: 7}, 8)
				announced, pull = s.seq, s.lastSent()
			case 4:
				s.say(wire.Header{Kind: wire.Eager, Tag: 7}, 1)
			case 5:
				s.say(wire.Header{Kind: wire.Data, Seq: pick(pull, ours, wire.AheadPull), Space: announced}, 1)
			case 6:
				if s.say(wire.Header{Kind: wire.Export, Space: pick(pull, ours), Tag: announced}, 1); dice.IntN(2) == 0 {
					s.say(wire.Header{Kind: wire.Sound, Space: pull, Tag: announced})
				}
			case 7:
				s.say(wire.Header{Kind: wire.Pull, Flags: flag(wire.Direct), Tag: ours})
				s.say(wire.Header{Kind: wire.Check, Space: pick(s.seq, 0), Tag: ours})
			case 8:
				kind := pick(uint64(wire.Stop), uint64(wire.Done), uint64(wire.Refuse), uint64(wire.Withdraw), uint64(wire.Decline))
				s.say(wire.Header{Kind: wire.Kind(kind), Tag: pick(ours, announced)})
			case 9:
				s.say(wire.Header{Kind: wire.Transfer, Flags: flag(wire.Writes | flag(wire.Ahead)), Space: 4}, 0, 8)
				announced, pull = s.seq, s.lastSent()
				s.say(wire.Header{Kind: wire.Check, Space: announced, Tag: announced + pick(0, wire.GetMessage)})
			case 10:
				s.say(wire.Header{Kind: wire.Seek, Tag: 7}, 0)
			case 11:
				s.core.Abandon(s.ops[dice.IntN(len(s.ops))], errs.ErrCanceled)
			default:
				if len(d.later) > 0 {
					i := dice.IntN(len(d.later))
					then := d.later[i]
					d.later = slices.Delete(d.later, i, i+1)
					then(d.outcome(errs.ErrDevice))
				}
			}
		}
		for _, op := range receives {
			if op.Succeeded() {
				received++
			}
		}
		if d.finish(s); t.Failed() {
			t.Fatalf("with seed %d", seed)
		}
	}
	if received < 1000 {
		t.Errorf("only %d receives succeeded, so the script gets too little done", received)
	}
}
