//go:build linux

package rma

import (
	"fmt"
	"math/bits"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/bindings/internal/mpi/datatype"
	"github.com/sennit-go/sennit/bindings/internal/mpi/gpumem"
)

// mostOffset keeps sums of offsets from overflowing. A datatype's own stay below it too.
const mostOffset = 1 << 60

// reach checks an access of some bytes. It gives the target, and the items as they lie from the start of its part.
func (w *Window) reach(p Place) (*target, Items, error) {
	t := &w.targets[p.Rank]
	switch a := w.access(); {
	case a == Idle || a > LockedAll && t.Open.Load() == 0:
		return nil, Items{}, fmt.Errorf("%w: this rank is in no epoch of access to rank %d", ErrSync, p.Rank)
	case a == LockedAll && t.held.Load() == 0 && w.epochs.lockLate.Load():
		if err := w.lockLate(t); err != nil {
			return nil, Items{}, err
		}
	}
	high, offset := bits.Mul64(uint64(p.Displacement), uint64(t.Unit))
	last := (p.Count - 1) * p.Type.Extent
	start, bytes := int(offset)+p.Type.TrueLower+min(last, 0), p.Type.TrueExtent+max(last, -last)
	if w.flavour != Dynamic && (high != 0 || offset >= mostOffset || start < 0 || start+bytes > t.Size) {
		return nil, Items{}, fmt.Errorf("%w: rank %d has %d bytes, in units of %d, and the access spans %d from displacement %d",
			ErrRange, p.Rank, t.Size, t.Unit, bytes, p.Displacement)
	}
	there := Items{t.Base + datatype.Address(offset), p.Type, p.Count}
	if w.flavour == Dynamic && t == w.own {
		if err := w.checkAttached(there); err != nil {
			return nil, Items{}, err
		}
	}
	return t, there, t.lost()
}

// Put starts to write data, which the place must have room for. r may be nil.
func (w *Window) Put(data Items, to Place, r *Request) error {
	if data.bytes() == 0 {
		return nil
	}
	t, there, err := w.reach(to)
	switch {
	case err != nil:
		return err
	case t.control != nil:
		return copyItems(there, data)
	case w.flavour == Dynamic:
		return w.sendUpdate(t, &update{Operator: replace, there: there, operand: data, end: data.bytes(), request: r})
	}
	return w.transfer(t, true, data, there, data.bytes(), r)
}

// Get starts to read a place, which data must have room for. r may be nil.
func (w *Window) Get(data Items, from Place, r *Request) error {
	if from.bytes() == 0 {
		return nil
	}
	t, there, err := w.reach(from)
	switch {
	case err != nil:
		return err
	case t.control != nil:
		return copyItems(data, there)
	case w.flavour == Dynamic:
		return w.sendUpdate(t, &update{Operator: read, there: there, result: data, end: from.bytes(), request: r})
	}
	return w.transfer(t, false, data, there, from.bytes(), r)
}

// mostRanges is what a region moves in one transfer.
const mostRanges = 4096

// transfer goes through the target's region. Data with gaps at this end is staged, a piece at a time.
func (w *Window) transfer(t *target, put bool, here, there Items, bytes int, r *Request) error {
	c, err := w.connect(t)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.remote == nil {
		if c.remote, err = c.peer.Open(forever, c.key[:]); err != nil {
			return c.blame(err)
		}
	}
	c.unflushedPuts = c.unflushedPuts || put
	packed := here.contiguous()
	for offset := 0; offset < bytes; {
		p := pending{request: r, offset: offset, into: here}
		var part []byte
		if packed != nil {
			part = packed[offset:bytes]
		} else {
			p.staged = newPiece()
			part = p.staged[:min(pieceBytes, bytes-offset)]
		}
		part = c.scatter(part, there, offset)
		if packed != nil {
			p.loan, err = gpumem.Lend(part)
		} else if put {
			err = here.pack(part, offset)
		}
		if err != nil {
			return err
		}
		if put {
			p.operation = c.remote.StartPutRanges(c.ranges)
		} else {
			p.operation, p.bytes = c.remote.StartGetRanges(c.ranges), len(part)
		}
		c.begin(p)
		offset += len(part)
	}
	return nil
}

// scatter sets c.ranges to where the data at an offset in the packed form lies, and gives as much of it as they hold.
func (c *contact) scatter(data []byte, there Items, offset int) []byte {
	if there.Type.Contiguous(there.Count) {
		c.ranges = append(c.ranges[:0], sennit.Range{Offset: int(there.At) + there.Type.TrueLower + offset, Bytes: data})
		return data
	}
	ranges, covered := c.ranges[:0], 0
	for at, length := range there.Type.Runs(offset, len(data)) {
		ranges = append(ranges, sennit.Range{Offset: int(there.At) + at, Bytes: data[covered:][:length]})
		if covered += length; len(ranges) == mostRanges {
			break
		}
	}
	c.ranges = ranges
	return data[:covered]
}
