package sim

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/sennit-go/sennit"
)

// poison is what an owner writes over a region that has closed.
var poison = bytes.Repeat([]byte{0xee}, len(noise))

// A region is a member's exposed memory. It has two counters, which everyone adds to, and then the places of its visits.
type region struct {
	*sennit.Region
	owner    *member
	size     int
	counters [2]counter
	visits   []*visit
	buffer   *sennit.Buffer // that mem is, or nil
	mem      []byte
	final    []byte // what mem held when Close gave nil

	accesses int
	lastsFor int  // how many accesses begin before the owner closes it, or 0 if it waits for them all
	closing  bool // the owner has called Close
}

// A counter is an integer to which each add adds one.
type counter struct {
	offset, bytes int
	begun         int64
	olds          map[int64]bool // of the adds that have succeeded
}

func (w *world) newRegion(m *member) *region {
	r := &region{owner: m, size: 16, counters: [2]counter{{0, 8, 0, map[int64]bool{}}, {8, 4, 0, map[int64]bool{}}}}
	for _, e := range m.ends {
		for range pick(w.dice, 0, 1, 1, 2) {
			v := w.newVisit(e.far, r)
			r.visits, e.far.visits = append(r.visits, v), append(e.far.visits, v)
		}
	}
	if w.hasty && w.oneIn(2) {
		r.lastsFor = 1 + w.IntN(1+8*len(r.visits))
	}
	return r
}

// place gives the offset of n more bytes.
func (r *region) place(n int) (offset int) {
	offset, r.size = r.size, (r.size+n+7)&^7
	return offset
}

// contents gives the memory as the peers have left it.
func (r *region) contents() []byte {
	if r.final != nil {
		return r.final
	}
	return r.mem
}

func (r *region) expose(a *actor) {
	if !a.oneIn(3) {
		r.buffer = a.alloc(r.size)
	}
	if r.buffer != nil {
		r.mem = r.buffer.Bytes()
	} else {
		r.mem = make([]byte, r.size)
	}
	clear(r.mem)
	for _, v := range r.visits {
		copy(v.lane.in(r.mem).Bytes, v.lane.versions[0])
	}
	must(0, a.call("Expose", func() (err error) { r.Region, err = a.m.Expose(r.mem, sennit.ReadWrite); return err }))
}

// close waits for the region's time to come, which may be after its node has closed.
func (r *region) close(a *actor) {
	a.until("its visits", func() bool {
		return a.m.left || r.lastsFor > 0 && r.accesses >= r.lastsFor || all(r.visits, func(v *visit) bool { return v.over && v.confirmed })
	})
	a.sleep(a.span(time.Microsecond, 10*time.Millisecond))
	r.closing = true
	a.w.broadcast()
	for r.final == nil && !a.m.dead() {
		ctx, left := a.ctx, a.m.left
		if a.oneIn(2) {
			ctx = a.shortly(ctx)
		}
		switch err := a.callThen("Region.Close", func() error { return r.Close(ctx) }, r.closed); {
		case err == nil:
		case errors.Is(err, context.Canceled) && ctx.Err() != nil:
			a.w.tally["region cut off"]++
		case !errors.Is(err, sennit.ErrClosed) || !a.m.leaving || left:
			a.failf("Region.Close: %v", err)
			return
		}
	}
	if r.final != nil && r.buffer != nil {
		a.hold(holding{Buffer: r.buffer, want: poison[:r.size]})
	}
}

func (r *region) closed(err error) {
	if err == nil && !r.owner.dead() {
		r.final = bytes.Clone(r.mem)
		copy(r.mem, poison)
	}
}

// add records the start of one, and gives the function to call if it succeeds.
func (c *counter) add(a *actor) (succeeded func(old int64)) {
	least := int64(len(c.olds))
	c.begun++
	return func(old int64) {
		if c.olds[old] || old < least || old >= c.begun {
			a.failf("an add gave %d (given before: %v), when %d had succeeded before it, and %d have begun", old, c.olds[old], least, c.begun)
		}
		c.olds[old] = true
	}
}

// addAsOwner is what the owner's program does with sync/atomic.
func (r *region) addAsOwner(a *actor) {
	if r.final == nil && !r.owner.dead() {
		r.counters[0].add(a)(atomic.AddInt64((*int64)(unsafe.Pointer(&r.mem[0])), 1) - 1)
	}
}

func (c *counter) value(mem []byte) int64 {
	if c.bytes == 4 {
		return int64(binary.NativeEndian.Uint32(mem[c.offset:]))
	}
	return int64(binary.NativeEndian.Uint64(mem[c.offset:]))
}

func (r *region) String() string { return fmt.Sprintf("%s's region", r.owner.name) }

func (r *region) audit(w *world) {
	for _, c := range r.counters {
		if total := c.value(r.contents()); total < int64(len(c.olds)) || total > c.begun {
			w.failf("%v: a counter is %d after %d adds, of which %d succeeded", r, total, c.begun, len(c.olds))
		}
	}
	if r.final != nil && r.buffer == nil && !bytes.Equal(r.mem, poison[:r.size]) {
		w.failf("%v was written to after Close had given nil", r)
	}
	for _, v := range r.visits {
		v.audit(w)
	}
}
