package stream

import (
	"context"
	"encoding/binary"

	"github.com/sennit-go/sennit/internal/base/device"
)

// appendTable appends the count of the parts, and the length of each. It is marked if any is in device memory.
func appendTable(b []byte, parts [][]byte, marked bool) []byte {
	count := uint64(len(parts))
	if marked {
		count += markedTable
	}
	b = binary.AppendUvarint(b, count)
	for _, part := range parts {
		n := uint64(len(part))
		if marked {
			n *= 2
			if device.Holds(part) {
				n++
			}
		}
		b = binary.AppendUvarint(b, n)
	}
	return b
}

// partCount reads the start of a table.
func (c *decoder) partCount() int {
	n := c.within(0, markedTable+MaxParts)
	if c.marked = n >= markedTable; c.marked {
		n -= markedTable
	}
	if n > MaxParts {
		c.rest, c.bad = nil, true
		return 0
	}
	return n
}

// part reads a table's next entry.
func (c *decoder) part() (n uint64, fromDevice bool) {
	if n = c.number(); c.marked {
		return n / 2, n%2 == 1
	}
	return n, false
}

// table checks a table and steps over it. It gives the message's size, how many segments it has,
// and how many of its bytes are piggybacked on the frame.
func (c *decoder) table(maxBytes int) (size, segments, piggybackBytes int) {
	small := 0
	for range c.partCount() {
		n, fromDevice := c.part()
		if n > uint64(maxBytes-size) || fromDevice && n == 0 {
			c.rest, c.bad = nil, true
			return 0, 0, 0
		}
		size += int(n)
		if n >= LargePartBytes || fromDevice {
			segments++
		} else {
			small += int(n)
		}
	}
	if small <= maxPiggybackBytes {
		return size, segments, small
	}
	return size, segments + 1, 0
}

// A message that is not inline travels as segments: each part that is large or in device memory, in order,
// and then all the others joined, unless they are piggybacked. split, allocate and assemble agree on that.

func split(parts [][]byte) (segments [][]byte, piggyback []byte) {
	var small []byte
	for _, part := range parts {
		if len(part) >= LargePartBytes || device.Holds(part) {
			segments = append(segments, part)
		} else {
			small = append(small, part...)
		}
	}
	if len(small) <= maxPiggybackBytes {
		return segments, small
	}
	return append(segments, small), nil
}

type allocators struct{ host, device Allocator }

// of gives the allocator of a part, or nil if the part is not a segment of its own.
func (a *allocators) of(n uint64, fromDevice bool) Allocator {
	switch {
	case fromDevice && a.device != nil:
		return a.device
	case n >= LargePartBytes:
		return a.host
	case fromDevice:
		return heap{}
	}
	return nil
}

// An admitter is a DeviceAllocator that has a say on each message.
type admitter interface {
	Admit(ctx context.Context, n int) (bool, error)
}

func (in *inbound) admit(ctx context.Context) error {
	a, ok := in.allocators.device.(admitter)
	if !ok {
		return nil
	}
	c, total := decoder{rest: in.table}, 0
	for range c.partCount() {
		if n, fromDevice := c.part(); fromDevice {
			total += int(n)
		}
	}
	if total == 0 {
		return nil
	}
	admitted, err := a.Admit(ctx, total)
	if err == nil && !admitted {
		in.allocators = &allocators{host: in.allocators.host}
	}
	return err
}

// allocate makes the segments, or those before an allocator's failure.
func (in *inbound) allocate() error {
	c, small := decoder{rest: in.table}, 0
	for range c.partCount() {
		n, fromDevice := c.part()
		allocator := in.allocators.of(n, fromDevice)
		if allocator == nil {
			small += int(n)
			continue
		}
		segment, err := allocator.Allocate(int(n))
		if err != nil {
			return err
		}
		in.segments = append(in.segments, segment)
		in.allocated++
	}
	if small > maxPiggybackBytes {
		in.segments = append(in.segments, make([]byte, small))
	}
	return nil
}

func (in *inbound) free() {
	c, segments := decoder{rest: in.table}, in.segments[:in.allocated]
	for c.partCount(); len(segments) > 0; {
		if allocator := in.allocators.of(c.part()); allocator != nil {
			allocator.Free(segments[0])
			segments = segments[1:]
		}
	}
	in.allocated = 0
	in.attached.release()
}

// assemble cuts the small parts from what came in the frame, or else from the last segment.
func (in *inbound) assemble() [][]byte {
	c, segments := decoder{rest: in.table}, in.segments
	parts, small := make([][]byte, c.partCount()), in.piggyback
	if len(small) == 0 && len(segments) > 0 {
		small = segments[len(segments)-1]
	}
	for i := range parts {
		switch n, fromDevice := c.part(); {
		case n >= LargePartBytes || fromDevice:
			parts[i], segments = segments[0], segments[1:]
		case n > 0:
			parts[i], small = small[:n:n], small[n:]
		default:
			parts[i] = []byte{} // points into no segment, so it keeps none alive
		}
	}
	return parts
}

// copyPart is copy, for memory of any kind.
func copyPart(dst, src []byte) (int, error) {
	if !device.Holds(dst) && !device.Holds(src) {
		return copy(dst, src), nil
	}
	return min(len(dst), len(src)), device.Copy(dst, src)
}
