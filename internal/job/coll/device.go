package coll

import (
	"cmp"
	"context"

	"github.com/sennit-go/sennit/internal/base/await"
	"github.com/sennit-go/sennit/internal/base/device"
	"github.com/sennit-go/sennit/internal/base/memory"
	"github.com/sennit-go/sennit/internal/job/reduce"
)

// A rank with device memory runs the same schedule as any other. For long data it does so in place: messages go from
// device to device, and kernels combine. That needs a schedule with no segment, so where ranks may have devices, those
// of a host first vote. Short data, and whatever no kernel serves, is staged: the schedule runs on copies in host memory.

const (
	leastInPlaceBytes = 1 << 20
	// deviceSliceBytes takes the place of sliceBytes, since a device needs as long to start a step as to move that.
	deviceSliceBytes = 128 << 20
	// keptDeviceBytes bounds the device scratch that a team keeps.
	keptDeviceBytes = 2 * deviceSliceBytes
)

// onDevice is what a team has for such collectives.
type onDevice struct {
	schedules cache // that were chosen by a vote
	staged    [2][]byte
	scratch   []byte
	free      func()

	combine, divide device.Kernel // of the collective that is under way
}

func (t *Team) deviceState() *onDevice {
	if t.device == nil {
		t.device = new(onDevice)
	}
	return t.device
}

// dropScratch does not wait for the device, as freeing may.
func (d *onDevice) dropScratch() {
	if d.free != nil {
		go d.free()
	}
	d.scratch, d.free = nil, nil
}

// trim is for the end of a collective, when no transfer is pending.
func (d *onDevice) trim() {
	if len(d.scratch) > keptDeviceBytes {
		d.dropScratch()
	}
	if len(d.staged[sendSlot])+len(d.staged[recvSlot]) > keptScratchBytes {
		d.staged = [2][]byte{}
	}
}

// votes reports whether the host's ranks vote before a collective. They all decide alike.
func (t *Team) votes(s *shape) bool {
	bytes := s.bytes
	if s.kind.sharesCounts() {
		bytes = t.execution.layouts[s.kind.dividedSlot()].start(t.size)
	} else if kinds[s.kind].hasCounts() { // the others use the segment for nothing long
		return false
	}
	return bytes >= leastInPlaceBytes && !s.custom
}

// vote reports whether any rank of the host has device memory.
func (t *Team) vote(ctx context.Context) (bool, error) {
	none := []byte{1}
	if t.execution.hasDeviceMemory() {
		none[0] = 0
	}
	err := t.runOnHost(ctx, AllReduce, none)
	return none[0] == 0, err
}

func (o *operands) hasDeviceMemory() bool {
	return device.HoldsAny(o.slots[sendSlot], o.slots[recvSlot])
}

// cloneSend has the collective send a copy, in host memory.
func (o *operands) cloneSend() error {
	send := o.slots[sendSlot]
	o.slots[sendSlot] = make([]byte, len(send))
	return device.CopyNow(o.slots[sendSlot], send)
}

// runOnDevice is the part of Run from prepare on.
func (t *Team) runOnDevice(ctx context.Context, key cacheKey, a *Args, element reduce.Element) error {
	e, d := &t.execution, t.deviceState()
	if !a.started {
		a.fence = device.FenceOf(e.slots[sendSlot], e.slots[recvSlot])
	}
	if err := t.awaitFence(ctx, a.fence); err != nil {
		return err
	}
	s, err := t.prepare(ctx, key, a, element)
	if err != nil {
		return err
	}
	if !d.suits(e, s) {
		return d.runStaged(ctx, e, s)
	}
	if !kinds[s.kind].reduces {
		e.reserveScratch(s)
	}
	hostScratch := e.slots[scratchSlot]
	if e.inPlace = d; kinds[s.kind].reduces {
		e.slots[scratchSlot] = d.scratch
	}
	err = e.run(ctx, s)
	if result := e.slots[recvSlot]; err == nil && d.divide != nil && s.averaged() > 0 {
		err = d.divide(result, result, result, s.averaged())
	}
	e.inPlace, e.slots[scratchSlot] = nil, hostScratch
	return err
}

func (t *Team) awaitFence(ctx context.Context, f device.Fence) error {
	if f == nil {
		return nil
	}
	if err, over := await.Receive(ctx, f, t.config.Usable.Done()); over {
		return err
	}
	return t.ended(ctx)
}

// suits reports whether a schedule can run in place, and if so finds its kernels and scratch memory.
func (d *onDevice) suits(e *execution, s *schedule) bool {
	send, recv, traits := e.slots[sendSlot], e.slots[recvSlot], &kinds[s.kind]
	d.combine, d.divide = nil, nil
	usesSegment := s.postBytes > 0 && (!traits.hasCounts() || s.kind.sharesCounts())
	if usesSegment || e.packed != nil || max(len(send), len(recv)) < leastInPlaceBytes {
		return false
	} else if !traits.reduces {
		return true
	}
	var operands [][]byte
	for _, each := range [...][]byte{send, recv} {
		if len(each) > 0 {
			operands = append(operands, each)
		}
	}
	op, element := e.op.Code, s.element.Kind.KernelName()
	if op == reduce.Avg {
		if op, d.divide = reduce.Sum, device.KernelFor("Divide", element, operands...); d.divide == nil || s.widened {
			return false
		}
	}
	if s.custom {
		return false
	} else if d.combine = device.KernelFor(op.String(), element, operands...); d.combine == nil {
		return false
	}
	if len(d.scratch) < s.scratchBytes || d.scratch != nil && !device.Together(d.scratch, operands[0]) {
		d.dropScratch()
		d.scratch, d.free = device.Scratch(operands[0], max(s.scratchBytes, 1))
	}
	return len(d.scratch) >= s.scratchBytes
}

// step does a step that works on memory.
func (d *onDevice) step(e *execution, s *step) error {
	dst, src := e.memory(&s.dst), e.memory(&s.src)
	if s.action == doCombine {
		return d.combine(dst, src, e.memory(&s.right), 0)
	} else if memory.Address(dst) == memory.Address(src) {
		return nil
	}
	return device.CopyNow(dst, src)
}

func (d *onDevice) runStaged(ctx context.Context, e *execution, s *schedule) (err error) {
	reads, writes := s.uses()
	recv := e.slots[recvSlot]
	for which, data := range e.slots[:scratchSlot] {
		if used := reads[which] || writes && slot(which) == recvSlot; !used || !device.Holds(data) {
			continue
		}
		if len(d.staged[which]) < len(data) {
			d.staged[which] = alignedBytes(len(data))
		}
		if e.slots[which] = d.staged[which][:len(data)]; reads[which] {
			err = cmp.Or(err, device.CopyNow(e.slots[which], data))
		}
	}
	result := e.slots[recvSlot]
	if e.reserveScratch(s); err != nil {
		return err
	} else if e.op.Code == reduce.Avg {
		err = e.average(ctx, s)
	} else {
		err = e.run(ctx, s)
	}
	if err == nil && writes && device.Holds(recv) {
		err = device.CopyNow(recv, result)
	}
	return err
}

// uses reports whether this rank reads its two buffers, and whether it fills recv.
func (s *schedule) uses() (reads [2]bool, writes bool) {
	root := s.rank == s.root
	switch s.kind {
	case Broadcast:
		return [2]bool{recvSlot: root}, !root
	case Reduce, AllReduce, Scan, ExScan:
		return [2]bool{sendSlot: s.apart, recvSlot: !s.apart}, s.averaged() > 0
	case Gather, GatherV:
		return [2]bool{sendSlot: true}, root
	case Scatter, ScatterV:
		return [2]bool{sendSlot: root}, true
	}
	return [2]bool{sendSlot: true}, true
}
