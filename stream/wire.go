package stream

import (
	"encoding/binary"

	"github.com/sennit-go/sennit"
)

// docs/internals/streams.md describes the format.

const spaceName = "sennit/stream/1"

// Every receive names its tag exactly, so that it takes no longer however many messages wait.
const (
	tagFrame sennit.Tag = iota
	tagHello
	firstSegmentTag
)

const (
	headerBytes   = 1 + 4 + 8 // kind, sequence number, stream
	maxFrameBytes = 64 << 10
	maxBodyBytes  = maxFrameBytes - headerBytes
	// Small parts that come to no more than this are piggybacked on their message's frame, beside the longest table.
	maxPiggybackBytes = 4 << 10
	// What a message costs beyond its bytes, so that the window bounds empty ones too.
	overheadBytes = 128
)

type kind uint8

const (
	kindOpen kind = iota + 1
	kindAccept
	kindRefuse
	kindInline  // a whole message
	kindPrepaid // a message whose segments fit the window, and are received at once
	kindOffered // one whose segments are announced, and wait for the reader
	kindHeld    // one whose segments are not even announced before a kindFetch
	kindFetch
	kindRevoke
	kindCredit
	kindFinish
	kindClose
	kindClosed
	kindAbort
	kindQuit
)

func (k kind) isMessage() bool { return k >= kindInline && k <= kindHeld }

// A decoder reads a frame's body. After any fault it gives zeros, and bad is set.
type decoder struct {
	rest []byte
	bad  bool
}

func (c *decoder) number() uint64 {
	v, n := binary.Uvarint(c.rest)
	if n <= 0 {
		c.rest, c.bad = nil, true
		return 0
	}
	c.rest = c.rest[n:]
	return v
}

func (c *decoder) within(least, most int) int {
	v := c.number()
	if v < uint64(least) || v > uint64(most) {
		c.rest, c.bad = nil, true
		return 0
	}
	return int(v)
}

func (c *decoder) limits() limits {
	return limits{c.within(leastWindowBytes, mostWindowBytes), c.within(maxFrameBytes, mostMessageBytes)}
}

func (l limits) encode() []byte { return numbers(uint64(l.windowBytes), uint64(l.messageBytes)) }

func numbers(values ...uint64) (b []byte) {
	for _, v := range values {
		b = binary.AppendUvarint(b, v)
	}
	return b
}

// appendTable appends the count of the parts, and the length of each.
func appendTable(b []byte, parts [][]byte) []byte {
	b = binary.AppendUvarint(b, uint64(len(parts)))
	for _, part := range parts {
		b = binary.AppendUvarint(b, uint64(len(part)))
	}
	return b
}

// table checks a table and steps over it. It gives the message's size, how many segments it has,
// and how many of its bytes are piggybacked on the frame.
func (c *decoder) table(maxBytes int) (size, segments, piggybackBytes int) {
	small := 0
	for range c.within(0, MaxParts) {
		n := c.within(0, maxBytes-size)
		size += n
		if n >= LargePartBytes {
			segments++
		} else {
			small += n
		}
	}
	if small <= maxPiggybackBytes {
		return size, segments, small
	}
	return size, segments + 1, 0
}

// A message that is not inline travels as segments: each large part, in order, and then all the
// small parts joined, unless they are piggybacked. split, allocate and assemble agree on that.

func split(parts [][]byte) (segments [][]byte, piggyback []byte) {
	var small []byte
	for _, part := range parts {
		if len(part) >= LargePartBytes {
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

// allocate makes the segments, or those before the allocator's failure.
func (in *inbound) allocate() error {
	c, small := decoder{rest: in.table}, 0
	for range c.number() {
		n := int(c.number())
		if n < LargePartBytes {
			small += n
			continue
		}
		segment, err := in.allocator.Allocate(n)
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
	for _, segment := range in.segments[:in.allocated] {
		in.allocator.Free(segment)
	}
	in.allocated = 0
}

// assemble cuts the small parts from what came in the frame, or else from the last segment.
func (in *inbound) assemble() [][]byte {
	c, segments := decoder{rest: in.table}, in.segments
	parts, small := make([][]byte, c.number()), in.piggyback
	if len(small) == 0 && len(segments) > 0 {
		small = segments[len(segments)-1]
	}
	for i := range parts {
		switch n := c.number(); {
		case n >= LargePartBytes:
			parts[i], segments = segments[0], segments[1:]
		case n > 0:
			parts[i], small = small[:n:n], small[n:]
		default:
			parts[i] = []byte{} // points into no segment, so it keeps none alive
		}
	}
	return parts
}
