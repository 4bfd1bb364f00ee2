package rdma

import (
	"encoding/binary"
	"errors"

	"github.com/sennit-go/sennit/internal/links/rdma/nic"
)

// An address is one of a node's.
type address struct {
	Device uint8
	nic.Address
}

func (a address) samePort(b address) bool { return a.Device == b.Device && a.Port == b.Port }

// A note is all that one end has to say about its rails. It replaces the earlier ones, so any but the
// last may be lost.
type note struct {
	serial    uint32
	highest   uint32 // of the numbers of the rails that this end has taken up or turned down
	cancelled uint32 // the number of the latest rail that a cancelled transfer has cost, or 0
	addresses []address
	rails     []listing
}

// A listing is a rail that has not failed. Ends is zero until the other end may connect to it.
type listing struct {
	Number        uint32
	Local, Remote address
	Ends          nic.Ends
	Nonce         uint64
}

type noteHeader struct {
	Serial, Highest, Cancelled uint32
	Addresses, Rails           uint8
}

var errNote = errors.New("it sent a malformed note about RDMA")

func (n *note) encode() (b []byte) {
	for _, part := range []any{noteHeader{n.serial, n.highest, n.cancelled, uint8(len(n.addresses)), uint8(len(n.rails))}, n.addresses, n.rails} {
		b, _ = binary.Append(b, binary.LittleEndian, part) // each has a fixed size
	}
	return b
}

func parseNote(b []byte) (note, error) {
	var h noteHeader
	used, err := binary.Decode(b, binary.LittleEndian, &h)
	if err != nil || h.Addresses > mostAddresses || h.Rails > mostRails {
		return note{}, errNote
	}
	n := note{h.Serial, h.Highest, h.Cancelled, make([]address, h.Addresses), make([]listing, h.Rails)}
	for _, part := range []any{n.addresses, n.rails} {
		b = b[used:]
		if used, err = binary.Decode(b, binary.LittleEndian, part); err != nil {
			return note{}, errNote
		}
	}
	if used != len(b) {
		return note{}, errNote
	}
	return n, nil
}
