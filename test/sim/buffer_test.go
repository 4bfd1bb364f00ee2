package sim

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sennit-go/sennit"
)

// A way is how a message leaves its sender.
type way int

const (
	fromHeap way = iota
	fromBuffer
	byGive
	byLend
)

// smallPool is soon full, and makes givers wait.
const smallPool = 1 << 20

// A holding is a buffer that a member keeps, and does not write to.
type holding struct {
	*sennit.Buffer
	want     []byte
	readOnly bool
}

// useBuffers has some of the flow's messages leave in buffers. Those have few sizes, so that a node soon reuses
// its segments, and can pass on what it has taken.
func (w *world) useBuffers(f *flow) {
	for _, m := range f.messages {
		if !f.flood && !w.oneIn(3) {
			m.way, m.want = pick(w.dice, fromBuffer, byGive, byGive, byGive, byLend), w.noise(pick(w.dice, w.bufferSizes...))
		}
	}
}

// alloc gives nil if the node has closed, or its pool is full.
func (a *actor) alloc(size int) (b *sennit.Buffer) {
	if a.m.dead() {
		return nil
	}
	alloc, zeroed := a.m.AllocUnzeroed, a.oneIn(2)
	if zeroed {
		alloc = a.m.Alloc
	}
	switch err := a.call(fmt.Sprint("Alloc ", size), func() (err error) { b, err = alloc(size); return err }); {
	case err == nil:
		if a.checkAlone(b, false); len(b.Bytes()) != size || zeroed && !bytes.Equal(b.Bytes(), zeros[:size]) {
			a.failf("Alloc of %d bytes gave %d, or they are not zeros", size, len(b.Bytes()))
		}
	case a.outOfRoom(err), errors.Is(err, sennit.ErrClosed) && a.m.leaving:
	default:
		a.failf("Alloc: %v", err)
	}
	return b
}

func (a *actor) outOfRoom(err error) bool {
	full := errors.Is(err, sennit.ErrNoRoom) && a.m.poolBytes == smallPool
	if full {
		a.w.tally["pool full"]++
	}
	return full
}

// checkAlone fails if a living process holds the same memory, unless both may only read it.
func (a *actor) checkAlone(b *sennit.Buffer, readOnly bool) {
	for _, m := range a.w.members {
		for _, h := range m.held {
			if len(h.want) == 0 || len(b.Bytes()) == 0 || &h.Bytes()[0] != &b.Bytes()[0] || m.dead() {
				continue
			}
			if a.w.tally["buffer shared"]++; !readOnly || !h.readOnly {
				a.failf("a buffer of %d bytes is memory that %s holds, and one of them may write to it", len(b.Bytes()), m.name)
			}
		}
	}
}

// hold makes no call, so an actor can use it at any instant.
func (a *actor) hold(h holding) {
	if !a.m.dead() {
		a.checkAlone(h.Buffer, h.readOnly)
		a.m.held = append(a.m.held, h)
	}
}

// unhold takes a holding out of the member's list, and checks it.
func (m *member) unhold(at int) holding {
	h := m.held[at]
	if m.held = slices.Delete(m.held, at, at+1); !m.dead() && !bytes.Equal(h.Bytes(), h.want) {
		m.world.failf("a buffer of %d bytes changed while %s held it", len(h.want), m.name)
	}
	return h
}

func (a *actor) release(b *sennit.Buffer) {
	_ = a.call("Release", func() error { b.Release(); return nil })
}

// shed releases some of the member's buffers. Others stay until the end.
func (a *actor) shed() {
	for len(a.m.held) > a.IntN(5) && !a.m.dead() {
		a.release(a.m.unhold(a.IntN(len(a.m.held))).Buffer)
	}
}

// churn writes to the segments that the node would reuse, none of which anybody may hold.
func (a *actor) churn() {
	var made []*sennit.Buffer
	for _, size := range slices.Repeat(a.w.bufferSizes, 2) {
		if b := a.alloc(size); b != nil {
			copy(b.Bytes(), poison)
			made = append(made, b)
		}
	}
	for _, b := range made {
		a.release(b)
	}
}

// fill gives a buffer with the message in it, which may be one that the member has taken. If that has been lent, the
// message becomes what it holds. There is no buffer if none can be had.
func (m *message) fill(a *actor) (h holding) {
	fits := func(h holding) bool { return len(h.want) == len(m.want) && (!h.readOnly || m.way != fromBuffer) }
	if at := slices.IndexFunc(a.m.held, fits); at >= 0 && !a.oneIn(4) {
		h = a.m.unhold(at)
		a.w.tally["buffer passed on"]++
	} else {
		h.Buffer = a.alloc(len(m.want))
	}
	switch {
	case h.Buffer == nil || a.m.dead():
		return holding{}
	case h.readOnly:
		m.want = h.want
	default:
		h.want = m.want
		copy(h.Bytes(), m.want)
	}
	return h
}

// give gives or lends h as the message. What stays the sender's to write, it overwrites at once.
func (m *message) give(a *actor, space *sennit.Space, h holding) {
	ctx, give, verb := a.ctx, space.Give, "Give"
	if m.fickle {
		ctx = a.shortly(ctx)
	}
	if m.way == byLend {
		give, verb, h.readOnly = space.Lend, "Lend", true
	}
	m.state, m.lent = pending, h.readOnly
	m.finish(a, a.callThen(fmt.Sprintf("%s %v", verb, m), func() error {
		err := give(ctx, m.flow.from.peer, m.flow.base|sennit.Tag(m.index), h.Buffer)
		m.tell(a, err)
		return err
	}, func(err error) {
		switch kept := err != nil || m.way == byLend; {
		case kept == (h.Bytes() == nil):
			a.failf("%s gave %v, and the buffer is the caller's: %v", verb, err, !kept)
		case kept && !a.m.dead():
			if !h.readOnly {
				h.want = poison[:copy(h.Bytes(), poison)]
			}
			a.hold(h)
		}
	}))
}

// take receives a message as a buffer, and keeps that.
func (f *flow) take(a *actor, ctx context.Context, space *sennit.Space, match sennit.Match) (info sennit.Info, err error) {
	var h holding
	err = a.call(fmt.Sprintf("Take from #%d", f.next), func() (err error) {
		if h.Buffer, info, err = space.Take(ctx, match); err == nil {
			h.readOnly = h.ReadOnly()
		}
		return err
	})
	if err != nil {
		return info, err
	}
	if m := f.check(a, info, h.Bytes()); m != nil {
		if h.want = m.want; h.readOnly && !m.lent {
			a.failf("%v is read-only, and was never lent", m)
		}
		if a.hold(h); m.way >= byGive && f.from.shared && f.from.m.dead() {
			a.w.tally["taken after its giver's death"]++
		}
	}
	a.shed()
	return info, nil
}

// auditMemory releases what a member that has closed still holds, after which its node must have nothing.
func (m *member) auditMemory(w *world) {
	for len(m.held) > 0 {
		m.unhold(0).Release()
	}
	got := m.Stats().Memory
	w.tally["handed over"] += int(got.HandedOver)
	w.tally["copied once"] += int(got.CopiedOnce)
	if got != (sennit.MemoryStats{PoolLimit: got.PoolLimit, HandedOver: got.HandedOver, CopiedOnce: got.CopiedOnce}) {
		w.failf("%s has closed and released everything, and still has %+v", m.name, got)
	}
}
