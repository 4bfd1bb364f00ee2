//go:build linux

package rma

import (
	"bytes"
	"cmp"
	"sync"
)

// An Action is what an update does to each element.
type Action uint8

// The actions.
const (
	Read Action = iota
	Replace
	Combine
	CompareAndSwap // of one element, whose operand is the new value and then the one to compare
)

// operands counts the values that an action takes for each element.
func (a Action) operands() int { return [...]int{0, 1, 1, 2}[a] }

// A Name means the same Operator in every process.
type Name struct{ Operation, Unit uint32 }

// An Operator is an operation on elements of one type.
type Operator struct {
	Name   Name
	Action Action
	// Width is the packed length of an element, which is never split.
	Width int
	// Combine is for the Action of that name. It sets inout to in combined with inout.
	Combine func(in, inout []byte)
}

var (
	read    = &Operator{Action: Read, Width: 1}
	replace = &Operator{Action: Replace, Width: 1}
)

// apply updates packed elements, and first copies them to old, which may be empty.
func (o *Operator) apply(elements, operand, old []byte) {
	copy(old, elements)
	switch o.Action {
	case Replace:
		copy(elements, operand)
	case Combine:
		o.Combine(operand, elements)
	case CompareAndSwap:
		if bytes.Equal(elements, operand[len(elements):]) {
			copy(elements, operand)
		}
	case Read:
	}
}

// An update covers the bytes from start to end of the packed form of some items of a target.
type update struct {
	*Operator
	there, operand, result Items
	start, end             int
	request                *Request
}

// Update starts an update that is atomic for each element. The place must have room for the operand. Unless
// result is empty, it must have room for the place, whose old contents it gets. r may be nil.
func (w *Window) Update(o *Operator, operand, result Items, at Place, r *Request) error {
	u := update{Operator: o, operand: operand, result: result, end: min(operand.bytes(), at.bytes()), request: r}
	if o.Action == Read {
		u.end = 0
	}
	if at.bytes() == 0 || u.end == 0 && result.bytes() == 0 {
		return nil
	}
	t, there, err := w.reach(at)
	if u.there = there; err == nil && u.end > 0 {
		err = w.update(t, &u)
	}
	if err == nil && u.end < at.bytes() && result.bytes() > 0 { // the rest is only read
		u.Operator, u.start, u.end = &Operator{Action: Read, Width: o.Width}, u.end, at.bytes()
		err = w.update(t, &u)
	}
	return err
}

// CompareAndSwap starts an update of one element, which has no gaps.
func (w *Window) CompareAndSwap(value, compare, result Items, at Place) error {
	t, there, err := w.reach(at)
	if err != nil {
		return err
	}
	operand := newPiece()
	defer operand.free()
	width := at.Type.Size
	if err := cmp.Or(value.pack(operand[:width], 0), compare.pack(operand[width:2*width], 0)); err != nil {
		return err
	}
	o := Operator{Action: CompareAndSwap, Width: width}
	return w.update(t, &update{Operator: &o, there: there, operand: Items{operand.address(), at.Type, 2}, result: result, end: o.Width})
}

// step gives the end of the piece that starts at an offset.
func (u *update) step(offset int) int {
	if u.end-offset <= pieceBytes {
		return u.end
	}
	return offset + pieceBytes - pieceBytes%u.Width
}

// part gives a range of the items' packed form: their own memory, or else a piece, which it leaves unfilled.
func part(i Items, start, end int) ([]byte, *piece) {
	if packed := i.packed(); packed != nil {
		return packed[start:end], nil
	}
	staged := newPiece()
	return staged[:end-start], staged
}

func (w *Window) update(t *target, u *update) error {
	if t.control == nil {
		return w.sendUpdate(t, u)
	}
	for start := u.start; start < u.end; start = u.step(start) {
		if err := w.updatePiece(t, u, start, u.step(start)); err != nil {
			return err
		}
	}
	return nil
}

// updatePiece touches the origin's memory only without the guard, unless that is packed already.
func (w *Window) updatePiece(t *target, u *update, start, end int) error {
	var operand, old []byte
	var stagedOperand, stagedOld *piece
	if n := u.Action.operands(); n > 0 {
		if operand, stagedOperand = part(u.operand, n*start, n*end); stagedOperand != nil {
			defer stagedOperand.free()
			if err := u.operand.pack(operand, start); err != nil {
				return err
			}
		}
	}
	if u.result.bytes() > 0 {
		old, stagedOld = part(u.result, start, end)
		defer stagedOld.free()
	}
	if err := w.enter(t); err != nil {
		return err
	}
	err := u.applyThere(start, end, operand, old)
	t.control.guard.leave()
	if err == nil && stagedOld != nil {
		err = u.result.unpack(old, start)
	}
	return err
}

// applyThere needs the target's guard.
func (u *update) applyThere(start, end int, operand, old []byte) error {
	elements, staged := part(u.there, start, end)
	if staged == nil {
		u.apply(elements, operand, old)
		return nil
	}
	defer staged.free()
	if err := u.there.pack(elements, start); err != nil {
		return err
	}
	if u.apply(elements, operand, old); u.Action == Read {
		return nil
	}
	return u.there.unpack(elements, start)
}

var messages = sync.Pool{New: func() any { return new([mostRequestBytes]byte) }}

// sendUpdate has the target's server do the work. The operand has been sent, or copied, when it returns.
func (w *Window) sendUpdate(t *target, u *update) error {
	c, err := w.connect(t)
	if err != nil {
		return err
	}
	room := messages.Get().(*[mostRequestBytes]byte)
	defer messages.Put(room)
	c.mu.Lock()
	defer c.mu.Unlock()
	for start := u.start; start < u.end; {
		message, covered := u.appendRuns(room[:headerBytes], start)
		runs := (len(message) - headerBytes) / runBytes
		if n := u.Action.operands() * covered; n > 0 {
			if err := u.operand.pack(room[len(message):][:n], start); err != nil {
				return err
			}
			message = message[:len(message)+n]
		}
		r := request{kind: kindUpdate, action: u.Action, operator: u.Name, bytes: covered}
		if u.result.bytes() == 0 {
			c.unflushedUpdates = true
			err = c.send(&r, message, runs)
		} else {
			err = c.fetch(&r, message, runs, pending{request: u.request, into: u.result, offset: start, bytes: covered})
		}
		if err != nil {
			return err
		}
		start += covered
	}
	return nil
}

// appendRuns adds the runs of the next piece, and gives the length of the whole elements in them.
func (u *update) appendRuns(message []byte, start int) (_ []byte, covered int) {
	if there := u.there; there.Type.Contiguous(there.Count) {
		covered = u.step(start) - start
		return appendRun(message, int(there.At)+there.Type.TrueLower+start, covered), covered
	}
	for at, length := range u.there.Type.Runs(start, u.step(start)-start) {
		message, covered = appendRun(message, int(u.there.At)+at, length), covered+length
		if len(message) == headerBytes+mostRuns*runBytes {
			return message, covered - covered%u.Width
		}
	}
	return message, covered
}

// fetch sends an update whose reply is data. It needs c.mu.
func (c *contact) fetch(r *request, message []byte, runs int, p pending) error {
	var reply []byte
	reply, p.staged = part(p.into, p.offset, p.offset+p.bytes)
	p.operation = c.expect(r, reply)
	if err := c.send(r, message, runs); err != nil {
		_, _ = p.operation.Abandon()
		p.staged.free()
		return err
	}
	c.begin(p)
	return nil
}
