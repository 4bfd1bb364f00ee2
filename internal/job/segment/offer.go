package segment

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"sync/atomic"
)

// An Offer tells the other ranks where the first one's segment is: a descriptor in its process, and
// random bytes that the segment starts with. The zero Offer is none.
type Offer [OfferBytes]byte

// OfferBytes is the length of an [Offer].
const OfferBytes = 4 + keyBytes

const keyBytes = 20

func (o *Offer) descriptor() int { return int(binary.LittleEndian.Uint32(o[:])) }
func (o *Offer) key() []byte     { return o[4:] }

// MostSegments is how many segments a process has at once.
const MostSegments = 64

var mapped atomic.Int64

// Create makes a segment for rank 0 of so many. Call withdraw once the others have had their chance to open it.
func Create(ranks int) (s *Segment, offer Offer, withdraw func(), err error) {
	fd, err := create(sizes(ranks))
	if err != nil {
		return nil, Offer{}, nil, err
	}
	if s, err = attach(fd, 0, ranks); err != nil {
		closeDescriptor(fd)
		return nil, Offer{}, nil, err
	}
	binary.LittleEndian.PutUint32(offer[:], uint32(fd))
	rand.Read(offer.key())
	copy(s.memory, offer.key())
	return s, offer, func() { closeDescriptor(fd) }, nil
}

// Open maps the segment that a process on this host has offered.
func Open(pid int, offer Offer, rank, ranks int) (*Segment, error) {
	if offer == (Offer{}) {
		return nil, errors.New("no segment was offered")
	}
	_, total := sizes(ranks)
	fd, err := open(pid, offer.descriptor(), total, offer.key())
	if err != nil {
		return nil, fmt.Errorf("opening a group's segment: %w", err)
	}
	defer closeDescriptor(fd)
	return attach(fd, rank, ranks)
}

func attach(fd, rank, ranks int) (*Segment, error) {
	if mapped.Add(1) > MostSegments {
		mapped.Add(-1)
		return nil, fmt.Errorf("this process has the segments of %d groups already", MostSegments)
	}
	_, total := sizes(ranks)
	memory, err := mapMemory(fd, total)
	if err != nil {
		mapped.Add(-1)
		return nil, err
	}
	return view(memory, rank, ranks), nil
}

// Close unmaps the segment. What this rank has posted stays there for the others.
func (s *Segment) Close() {
	unmap(s.memory)
	*s = Segment{}
	mapped.Add(-1)
}
