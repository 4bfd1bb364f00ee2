// Package wire defines the frames that nodes exchange after the handshake.
// docs/internals/protocol.md describes what each one means.
package wire

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/sennit-go/sennit/internal/base/device"
	"github.com/sennit-go/sennit/link"
)

// Sizes fixed by the protocol.
const (
	HeaderBytes    = link.HeaderBytes
	MaxEagerBytes  = 64 << 10 // payload of an Eager frame
	MaxDataBytes   = 4 << 20  // payload of a Data frame
	MaxTags        = 256      // in a Tags frame
	MaxSmallBytes  = 16 << 10 // that a Put frame carries, or a Get frame asks for
	MaxNoteBytes   = 1 << 10  // payload of an Ack frame
	MaxExportBytes = device.MaxExportBytes
	KeyBytes       = 24 // of a region's key: its number, and a secret
)

// AheadPull names the pull of any Data that is sent unasked. No sequence number gets that high.
const AheadPull = 1<<64 - 1

// GetMessage is added to a Transfer's sequence number to name the Data that answers it.
const GetMessage = 1 << 63

// Kind says what a frame is.
type Kind uint8

// Data, Ack and End belong to the link that carries them, and reuse the header's fields as noted.
// The rest are sequenced: they arrive once and in order, whatever happens to the links.
const (
	Eager    Kind = iota + 1 // a whole message
	Announce                 // a message that stays with its sender; payload: its size. Seq names it.
	Pull                     // send the message named by Tag. Seq names this attempt.
	Stop                     // the pull of Tag is off; keep the message
	Done                     // Tag was received
	Refuse                   // Tag will never be received
	Withdraw                 // Tag will never be sent
	Retract                  // refuse Tag if it is still unmatched
	Want                     // out of credit; Tag: the next message's charge; payload: bytes, slots
	Credit                   // payload: bytes, slots
	Return                   // recalled credit; payload: bytes, slots
	Shut                     // Space is closed at this end
	Sync                     // acknowledge at once
	Dialed                   // this end called Dial
	Bye                      // no message follows

	Data // Seq: the pull; Space: the announcement; Tag: the offset
	Ack  // Seq: last sequenced frame; Space: Eager frames so far; Tag: Data frames on this link; payload: a note about RDMA, or none
	End  // Seq, Space: as in Ack; Tag: messages given up. Nothing follows.

	Resume  // the spaces that were deferred may ask again
	Seek    // announce the first queued message that matches Tag; payload: the bits to ignore
	Found   // answers a Seek, as an Announce that takes no slot
	Decline // take back Tag, which a Found named
	Place   // the turn of Tag, which a Found named, has come. It takes a slot.
	Scan    // list the tags of queued messages
	Tags    // answers the Scan that Tag names; payload: the tags

	Map     // a descriptor has been passed for the segment Tag
	Mapped  // answers the Map that Space names, for the segment Tag
	Unmap   // no later frame names the segment Tag
	Release // one loan of the segment Tag is over

	Open     // payload: a region's key
	Put      // write the payload to the region Space, at the offset Tag
	Get      // read from the region Space, at the offset Tag; payload: the length
	Atomic   // on the region Space, at the offset Tag; payload: operation and width, operand, comparand
	Transfer // move ranges of the region Space as bulk data; payload: the offset and length of each
	Reply    // answers the request that Tag names, and every Put before it
	Revoke   // the region Space is closed
	Left     // the last access has left the closed gate of the region Space

	Export // answers the pull Space of Tag; payload: how to reach the message in device memory
	Check  // all of Tag has come under the pull Space
	Sound  // answers a Check: that data is the message's

	LastKind = Sound
)

// Flags qualify a frame. Each kind has its own.
type Flags uint8

// The flags, with the kind that carries each.
const (
	Ahead    Flags = 1  // Announce: its Data follows unasked, under the pull that AheadPull names
	Awaited  Flags = 1  // Pull: a receive was waiting when the announcement came
	Answer   Flags = 1  // Credit: this answers a Want. Shut: this answers a Shut.
	Dry      Flags = 2  // Credit: there is no room for payloads, so announce small messages too
	Recall   Flags = 4  // Credit: return what is unused
	Full     Flags = 8  // Credit: there is no room, and this end is closing, so fail what waits for credit
	InSpace  Flags = 16 // Refuse, or Credit with Full: only the space is closing
	Canceled Flags = 1  // Refuse: because of a Retract
	Receipt  Flags = 1  // Data: acknowledge at once
	Aborted  Flags = 1  // End: this is no goodbye
	GaveUp   Flags = 2  // End, with Aborted: this end found the other lost
	Breach   Flags = 4  // End, with Aborted: the other end broke the protocol
	Deferred Flags = 1  // Return: this end has not opened Space, and has no room to keep anything for it
	Nothing  Flags = 1  // Found: no queued message matches
	Restart  Flags = 1  // Scan: from the first that is queued
	Wait     Flags = 2  // Scan: do not answer until there is one to list
	Shared   Flags = 2  // Announce: the message lies in a segment; payload: size, segment, offset, ticket
	Given    Flags = 4  // Eager, or Announce with Shared: the segment is lent to the receiver. Eager's payload: size, segment
	ReadOnly Flags = 8  // with Given: nobody may write to it
	AtOnce   Flags = 16 // Announce, with Given: take it without waiting for a receive
	Refused  Flags = 1  // Mapped: it could not be. Reply: there is no such region.
	Tainted  Flags = 1  // Release: a process that this end has lost sight of may still hold the segment
	Notifies Flags = 1  // Put: the payload starts with the space and the tag of an empty message
	Writes   Flags = 2  // Transfer: the data goes to the region. With Ahead, it follows unasked.
	Bulk     Flags = 2  // Reply: to a Transfer, and to nothing before it
	Checked  Flags = 32 // Announce, Found: the message is in device memory, so its receiver must send Check
	Direct   Flags = 2  // Pull: an Export would do
	OnDevice Flags = 1  // Unmap: Tag is an allocation of device memory, which has been freed
	Faulted  Flags = 8  // Reply, with Refused: this end's device has failed
	Leaving  Flags = 4  // Reply, with Refused: this end is closing
)

var shapes = [LastKind + 1]struct {
	least, most uint32
	flags       Flags
}{
	Eager:    {0, MaxEagerBytes, Given | ReadOnly},
	Announce: {8, 32, Ahead | Shared | Given | ReadOnly | AtOnce | Checked},
	Pull:     {0, 0, Awaited | Direct},
	Refuse:   {0, 0, Canceled | InSpace},
	Want:     {16, 16, 0},
	Credit:   {16, 16, Answer | Dry | Recall | Full | InSpace},
	Return:   {16, 16, Deferred},
	Shut:     {0, 0, Answer},
	Data:     {1, MaxDataBytes, Receipt},
	Ack:      {0, MaxNoteBytes, 0},
	End:      {0, 0, Aborted | GaveUp | Breach},
	Seek:     {8, 8, 0},
	Found:    {8, 8, Nothing | Checked},
	Scan:     {0, 0, Restart | Wait},
	Tags:     {0, 8 * MaxTags, 0},
	Mapped:   {0, 0, Refused},
	Unmap:    {0, 0, OnDevice},
	Release:  {0, 0, Tainted},
	Open:     {KeyBytes, KeyBytes, 0},
	Put:      {0, 16 + MaxSmallBytes, Notifies},
	Get:      {8, 8, 0},
	Atomic:   {24, 24, 0},
	Transfer: {16, MaxEagerBytes, Ahead | Writes},
	Reply:    {0, MaxSmallBytes, Refused | Bulk | Leaving | Faulted},
	Export:   {1, MaxExportBytes, 0},
}

// Header starts every frame. All fields are little-endian:
//
//	0     1      2     4    8    16     24   32
//	kind  flags  zero  len  seq  space  tag  payload...
type Header struct {
	Kind  Kind
	Flags Flags
	zero  uint16
	Len   uint32
	Seq   uint64
	Space uint64
	Tag   uint64 // a message's tag. A kind that has none uses the field as its comment says.
}

// Sequenced reports whether frames of this kind are numbered and kept until acknowledged.
func (k Kind) Sequenced() bool { return k < Data || k > End }

// Put writes h to the first HeaderBytes of b.
func (h *Header) Put(b []byte) {
	_ = b[HeaderBytes-1]
	binary.LittleEndian.PutUint64(b, uint64(h.Kind)|uint64(h.Flags)<<8|uint64(h.Len)<<32)
	binary.LittleEndian.PutUint64(b[8:], h.Seq)
	binary.LittleEndian.PutUint64(b[16:], h.Space)
	binary.LittleEndian.PutUint64(b[24:], h.Tag)
}

// Append adds h to b.
func (h *Header) Append(b []byte) []byte {
	var encoded [HeaderBytes]byte
	h.Put(encoded[:])
	return append(b, encoded[:]...)
}

// Parse fills h from the first HeaderBytes of b. It reads each byte once, so b may be memory that
// another process is changing.
func (h *Header) Parse(b []byte) error {
	_ = b[HeaderBytes-1]
	word := binary.LittleEndian.Uint64(b)
	h.Kind, h.Flags, h.zero, h.Len = Kind(word), Flags(word>>8), uint16(word>>16), uint32(word>>32)
	h.Seq = binary.LittleEndian.Uint64(b[8:])
	h.Space = binary.LittleEndian.Uint64(b[16:])
	h.Tag = binary.LittleEndian.Uint64(b[24:])
	if h.Kind == 0 || h.Kind > LastKind {
		return fmt.Errorf("unknown frame kind %d", h.Kind)
	}
	shape := &shapes[h.Kind]
	if h.Len < shape.least || h.Len > shape.most {
		return fmt.Errorf("frame of kind %d has %d bytes, outside %d to %d", h.Kind, h.Len, shape.least, shape.most)
	}
	if h.zero != 0 || h.Flags&^shape.flags != 0 {
		return fmt.Errorf("frame of kind %d has reserved bits set", h.Kind)
	}
	return nil
}

// ParseFrame is Parse for a whole frame, of any length. It gives the payload.
func (h *Header) ParseFrame(frame []byte) ([]byte, error) {
	if len(frame) < HeaderBytes {
		return nil, errFrameLength
	}
	err := h.Parse(frame)
	if err == nil && len(frame) != HeaderBytes+int(h.Len) {
		err = errFrameLength
	}
	return frame[HeaderBytes:], err
}

var errFrameLength = errors.New("a frame's length differs from what its header says")

// DataHeader gives the header of the Data frame that carries r.
func DataHeader(r link.Range) Header {
	return Header{Kind: Data, Len: uint32(r.Len), Seq: r.Pull, Space: r.Message, Tag: uint64(r.Offset)}
}

// Range gives what a Data frame carries.
func (h *Header) Range() link.Range {
	return link.Range{Message: h.Space, Pull: h.Seq, Offset: int(h.Tag), Len: int(h.Len)}
}

// Word reads the i'th 64-bit field of a control frame's payload.
func Word(payload []byte, i int) uint64 { return binary.LittleEndian.Uint64(payload[8*i:]) }

// PutWord writes the i'th 64-bit field of a control frame's payload.
func PutWord(payload []byte, i int, v uint64) { binary.LittleEndian.PutUint64(payload[8*i:], v) }

// PutEager is Header.Put for an Eager frame with n bytes of payload.
func PutEager(b []byte, n int, seq, space, tag uint64) {
	binary.LittleEndian.PutUint64(b, uint64(Eager)|uint64(n)<<32)
	binary.LittleEndian.PutUint64(b[8:], seq)
	binary.LittleEndian.PutUint64(b[16:], space)
	binary.LittleEndian.PutUint64(b[24:], tag)
}

// IsEager reports whether b starts with what PutEager writes, for any tag.
func IsEager(b []byte, n int, seq, space uint64) bool {
	return binary.LittleEndian.Uint64(b) == uint64(Eager)|uint64(n)<<32 &&
		binary.LittleEndian.Uint64(b[8:]) == seq && binary.LittleEndian.Uint64(b[16:]) == space
}

// LenOf gives the length of the payload that a header announces.
func LenOf(b []byte) int { return int(binary.LittleEndian.Uint32(b[4:]) &^ (1 << 31)) }

// TagOf gives the tag in a header.
func TagOf(b []byte) uint64 { return binary.LittleEndian.Uint64(b[24:]) }
