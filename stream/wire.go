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
	tagBuffer sennit.Tag = 1<<64 - 1
)

const (
	headerBytes   = 1 + 4 + 8 // kind, sequence number, stream
	maxFrameBytes = 64 << 10
	maxBodyBytes  = maxFrameBytes - headerBytes
	// Small parts that come to no more than this are piggybacked on their message's frame, beside the longest table.
	maxPiggybackBytes = 4 << 10
	// What a message costs beyond its bytes, so that the window bounds empty ones too.
	overheadBytes = 128
	// Added to a table's count, this says that each length is doubled, plus 1 for a part in device memory.
	markedTable = 1 << 14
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
	kindInvite // its sender takes buffers
	kindAttach
)

func (k kind) isMessage() bool { return k >= kindInline && k <= kindHeld }

// A decoder reads a frame's body. After any fault it gives zeros, and bad is set.
type decoder struct {
	rest   []byte
	bad    bool
	marked bool // the table that is being read has device parts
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
