package proto_test

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/sennit-go/sennit/internal/errs"
	"github.com/sennit-go/sennit/internal/links/shm"
	"github.com/sennit-go/sennit/internal/proto"
	"github.com/sennit-go/sennit/internal/wire"
)

const (
	guardBytes = 128
	guard      = 0xa5
	begunBytes = 12 << 10
	begunTag   = 7
)

func (e *end) ringChannel() *shm.Channel { return e.link.(*shm.Channel) }

// warmRings gives a pair on rings whose flow has been busy, and so has credit to spare.
func warmRings(t *testing.T) *pair {
	p := newPair(t, 0, 64<<20)
	for range 500 {
		p.send(1, begunBytes)
		p.guarded(p.named(1, 0), begunBytes)
		p.settle()
	}
	return p
}

// A guardedRecv is a receive whose buffer lies in the middle of memory.
type guardedRecv struct {
	*proto.Op
	memory []byte
}

func guardedBuffer(size int) (memory, buf []byte) {
	memory = bytes.Repeat([]byte{guard}, size+2*guardBytes)
	return memory, memory[guardBytes:][:size]
}

func (p *pair) guarded(from proto.Selector, size int) guardedRecv {
	memory, buf := guardedBuffer(size)
	return guardedRecv{p.in.StartRecv(proto.Recv, from, buf, size), memory}
}

// wantOnly checks that a guarded buffer starts with data, and that nothing else has been written.
func (p *pair) wantOnly(memory, data []byte) {
	p.Helper()
	want, buf := guardedBuffer(len(memory) - 2*guardBytes)
	if copy(buf, data); !bytes.Equal(memory, want) {
		p.Fatalf("the buffer of %d bytes does not hold just the %d that it should", len(buf), len(data))
	}
}

func (p *pair) wantReceived(r guardedRecv, data []byte) {
	p.Helper()
	if !r.Succeeded() || r.Len != len(data) {
		p.Fatalf("the receive has %+v, and done is %v; want %d bytes", r.Result, r.Done(), len(data))
	}
	p.wantOnly(r.memory, data)
}

func TestTheFastPathsCopyExactlyTheMessage(t *testing.T) {
	var sizes []int
	for _, edge := range []int{24, 224, 2 << 10, 8 << 10} {
		for size := max(0, edge-70); size <= edge+70; size++ {
			sizes = append(sizes, size)
		}
	}
	// Each receives the message in the ring, and reports whether its fast path did.
	for name, take := range map[string]func(p *pair, data []byte, room int) bool{
		"DeliverSmall": func(p *pair, data []byte, room int) bool {
			r := p.guarded(p.named(2, 0), room)
			fast, _ := p.to.session.Port().DeliverSmall()
			p.settle()
			p.wantReceived(r, data)
			return fast
		},
		"TakeDirect": func(p *pair, data []byte, room int) bool {
			memory, buf := guardedBuffer(room)
			if p.in.Direct(p.to.session) == nil {
				p.Fatal("something is in the way")
			}
			if tag, n := p.to.session.TakeDirect(2, 0, buf); n >= 0 {
				if p.wantOnly(memory, data); tag != 2 || n != len(data) {
					p.Fatalf("took %d bytes with tag %d, want %d", n, tag, len(data))
				}
				return true
			}
			p.wantOnly(memory, nil)
			r := p.guarded(p.named(2, 0), room)
			p.settle()
			p.wantReceived(r, data)
			return false
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := warmRings(t)
			for _, size := range sizes {
				for i, room := range []int{size, size + 100, size, size + 100} {
					// A message that calls for more credit takes the general path, and the next then does not.
					if !slices.ContainsFunc([]uint64{0, 1}, func(try uint64) bool {
						if lone := i >= 2; lone {
							p.out.StartRecv(proto.Recv, proto.Selector{Session: p.from.session, Tag: 3}, nil, 0)
							p.in.StartSend(p.to.session, proto.Send, 3, nil, nil)
							p.settle()
						}
						data := contents(uint64(room)+try, size)
						if !p.out.TrySend(p.from.session, 2, data) {
							t.Fatalf("TrySend refused %d bytes", size)
						}
						return take(p, data, room)
					}) {
						t.Fatalf("%d bytes never took the fast path", size)
					}
				}
			}
		})
	}
}

func TestOnlyTheFirstLongMessageAfterAReceiveIsLone(t *testing.T) {
	for name, post := range map[string]bool{"by the fast path": true, "by the general path": false} {
		t.Run(name, func(t *testing.T) {
			p := warmRings(t)
			s := p.to.session
			if !s.TakeLone() || s.TakeLone() {
				t.Fatal("want just the first to be lone")
			}
			if post {
				p.guarded(p.named(1, 0), 8)
			}
			p.send(1, 8)
			if p.settle(); !s.TakeLone() {
				t.Fatal("the run has outlasted a receive")
			}
		})
	}
}

func TestShortMessagesLeaveALongOneLone(t *testing.T) {
	p := warmRings(t)
	p.in.StartSend(p.to.session, proto.Send, 1, nil, nil)
	p.settle()
	for range 8 {
		if !p.out.TrySend(p.from.session, 2, nil) {
			t.Fatal("TrySend refused the message")
		}
	}
	if !p.from.session.TakeLone() {
		t.Error("a body after its headers is not lone")
	}
}

// A halted is a record that has been put back to how it was while its writer was in the middle of it.
type halted struct {
	*pair
	data         []byte
	word         *atomic.Uint64
	whole        uint64
	frame, final []byte
}

// halt sends a message, of which the reader can see only the first so many bytes.
func (p *pair) halt(shown int) *halted {
	h := &halted{pair: p, data: contents(99, begunBytes)}
	if !p.out.TrySend(p.from.session, begunTag, h.data) {
		p.Fatal("TrySend refused the message")
	}
	r := p.to.ringChannel().Rings().Reader
	h.frame, _ = r.Next()
	h.word, h.whole, _ = r.Watch()
	h.final = bytes.Clone(h.frame)
	clear(h.frame)
	h.show(shown)
	return h
}

func (h *halted) claim(frameBytes uint32) {
	h.word.Store(h.whole&^(1<<63|math.MaxUint32) | uint64(frameBytes))
}

func (h *halted) show(n int) { h.claim(uint32(copy(h.frame, h.final[:wire.HeaderBytes+n]))) }

func (h *halted) commit() {
	copy(h.frame, h.final)
	h.word.Store(h.whole)
	h.settle()
}

// begin gives a receive that has been given the first part of a halted message.
func (p *pair) begin() (*halted, guardedRecv) {
	p.Helper()
	r, h := p.guarded(p.named(begunTag, 0), begunBytes+100), p.halt(3000)
	p.settle()
	p.wantOnly(r.memory, h.data[:3000])
	return h, r
}

func TestABegunMessageIsCopiedAsItComes(t *testing.T) {
	p := warmRings(t)
	h, r := p.begin()
	for _, shown := range []int{3000, 3001, 9000, begunBytes} {
		h.show(shown)
		if p.to.poll() || r.Done() || !p.to.ringChannel().Arm() {
			t.Fatalf("with %d bytes written, the reader is done or may not sleep", shown)
		}
		p.wantOnly(r.memory, h.data[:shown])
	}
	h.commit()
	p.wantReceived(r, h.data)
}

func TestCancellingAReceiveThatHasPartOfAMessageLetsItGoOn(t *testing.T) {
	p := warmRings(t)
	h, r := p.begin()
	later := p.guarded(p.named(begunTag, 0), begunBytes)
	p.to.core.Cancel(r.Op)
	if p.to.core.Cancel(later.Op); r.Done() || !errors.Is(later.Err, errs.ErrCanceled) {
		t.Fatalf("the receive whose buffer has been written gave %v, and the one after it %v", r.Err, later.Err)
	}
	h.commit()
	p.wantReceived(r, h.data)
	p.wantOnly(later.memory, nil)
}

func TestTheNextReceiveGetsAllOfAMessageThatWasAbandoned(t *testing.T) {
	for _, pollsFirst := range []bool{false, true} {
		p := warmRings(t)
		h, first := p.begin()
		p.to.core.Abandon(first.Op, errs.ErrCanceled)
		p.to.core.Free(first.Op)
		second := p.guarded(p.named(begunTag, 0), begunBytes)
		if second.Op != first.Op {
			t.Fatal("the operation was not reused")
		}
		if h.show(6000); pollsFirst {
			p.settle()
		}
		h.commit()
		p.wantReceived(second, h.data)
		p.wantOnly(first.memory, h.data[:3000])
	}
}

func TestAWriterThatDiesInARecordDeliversNothing(t *testing.T) {
	p := warmRings(t)
	h, r := p.begin()
	before := p.to.received()
	p.to.core.Cancel(r.Op)
	p.to.ringChannel().Drain()
	if p.crash(); !errors.Is(r.Err, errs.ErrPeerLost) || p.to.received() != before {
		t.Errorf("the receive gave %v, and %d messages came", r.Err, p.to.received()-before)
	}
	h.show(9000)
	p.to.poll()
	p.wantOnly(r.memory, h.data[:3000])
}

func TestOnlyAReceiveThatIsSureOfABegunMessageIsWritten(t *testing.T) {
	for name, post := range map[string]func(*pair) guardedRecv{
		"another tag": func(p *pair) guardedRecv { return p.guarded(p.named(begunTag+1, 0), begunBytes) },
		"any peer":    func(p *pair) guardedRecv { return p.guarded(proto.Selector{Tag: begunTag}, begunBytes) },
		"too small":   func(p *pair) guardedRecv { return p.guarded(p.named(begunTag, 0), begunBytes-1) },
		"an earlier message may come back": func(p *pair) guardedRecv {
			p.out.StartSend(p.from.session, proto.SyncSend, begunTag, contents(0, 8), nil)
			p.settle()
			p.guarded(p.named(begunTag, 0), 8)
			return p.guarded(p.named(begunTag, 0), begunBytes)
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := warmRings(t)
			r := post(p)
			p.halt(3000)
			p.to.poll()
			p.wantOnly(r.memory, nil)
		})
	}
}

func TestABegunRecordMayClaimAnyLength(t *testing.T) {
	const header = wire.HeaderBytes
	for _, length := range []uint32{0, 1, header - 1, header, header + 1, header + begunBytes + 50, 30 << 10, 64 << 10, 1 << 31, math.MaxUint32} {
		t.Run(fmt.Sprint(length), func(t *testing.T) {
			p := warmRings(t)
			h, r := p.begin()
			h.show(begunBytes)
			h.claim(length)
			if p.settle(); r.Done() {
				t.Fatalf("the receive ended with %+v", r.Result)
			}
			h.commit()
			p.wantReceived(r, h.data)
		})
	}
}

func TestAFaultyWriterMayCommitLessThanItHasShown(t *testing.T) {
	for _, size := range []int{300, 2049, 2999} {
		p := warmRings(t)
		h, r := p.begin()
		wire.PutEager(h.final, size, wire.Word(h.final, 1), wire.Word(h.final, 2), begunTag)
		h.whole = h.whole&^math.MaxUint32 | uint64(wire.HeaderBytes+size)
		if h.commit(); !r.Succeeded() || r.Len != size {
			t.Errorf("a message of %d bytes gave %+v", size, r.Result)
		}
		p.wantOnly(r.memory, h.data[:3000])
	}
}
