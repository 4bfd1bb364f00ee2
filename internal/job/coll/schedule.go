// Package coll runs the collectives of a group.
//
// An algorithm is a function that builds one rank's schedule: a list of steps that send, receive,
// post to the host's segment, combine, copy and wait. The table in choose.go picks the algorithm, and one
// executor runs any schedule. Every message and every post carries the collective's signature, so that
// ranks that disagree find out.
package coll

import "github.com/sennit-go/sennit/internal/job/reduce"

// A schedule is one rank's part in a collective. It names memory by slot and offset, so it serves
// any buffers of the same sizes. Long runs of steps are loops, so its length does not grow with the
// size of the data. It grows with the logarithm of the group's size, and with the ranks in a segment.
type schedule struct {
	place
	shape
	steps []step
	// Its own scratch memory comes first, and then that of its children, which run one at a time.
	ownScratchBytes, scratchBytes int
	children                      []*schedule
	// The lengths of the buffers that it was last checked with, which a cache's key says nothing of.
	checked [2]int
	// The arguments must be checked on every use, for their counts or the type that a user's operation was made for.
	recheck bool

	// Only a child has these.
	blocks layout      // of whichever of its buffers is divided
	code   reduce.Code // its operation, if that is not the caller's
}

// An action is what a step does. The transfers come first.
type action uint8

const (
	doSend      action = iota // start to send src to peer
	doStartRecv               // start to receive dst from peer
	doRecv                    // receive dst from peer, and wait for that alone
	doWait                    // wait for all transfers that have been started
	doConnect                 // start to connect to a window of ranks from peer on, so that they are not dialled one by one

	doClaim   // begin a round of the segment, with dst as this rank's post
	doPublish // let the others read that post
	doPost    // doClaim, doCopy and doPublish in one
	doAwait   // wait for peer's post of this round, which is dst
	doGive    // copy src to this rank's cell for peer, which can take it after the next post
	doTake    // doAwait, with what peer has given as dst

	doCombine // set dst from src and right
	doCopy    // copy src to dst
	doStream  // doCopy, to memory and past the caches
	doCall    // run child, with src as its send and dst as its recv
	doRepeat  // go back to the step at loopStart, until the loop has run its rounds

	doSumCounts   // put in dst a checksum of the blocks that this rank sends and receives
	doTrustCounts // leave out empty transfers from now on, if src is zero
)

// A step is one instruction of a schedule. In a loop, each round adds peerStride to its peer,
// counting round the group, and each span's stride to that span's start.
type step struct {
	action            action
	varies            bool // it differs between rounds, or with the counts, and so must be resolved each time
	peer, peerStride  int
	dst, src, right   span
	loopStart, rounds int
	child             *schedule
}

func (s *step) spans() [3]*span { return [...]*span{&s.dst, &s.src, &s.right} }

// A slot is one of the buffers that a schedule runs on. A collective that works in place has its
// data in recvSlot. From firstPost on, there is one for the latest post of each rank in the segment.
type slot uint16

const (
	sendSlot slot = iota
	recvSlot
	scratchSlot
	firstPost
)

// A unit is what a span's start counts. Blocks and pieces are counted round the group, as ranks are.
type unit uint8

const (
	inBytes  unit = iota
	inBlocks      // the span is the block that the caller's counts give to rank start
	inPieces      // the span is a piece, as pieceStart cuts them
)

// A span is a part of a slot.
type span struct {
	slot          slot
	unit          unit
	start, stride int
	len           int // if the unit is inBytes
}

func (s slot) first(bytes int) span { return span{slot: s, len: bytes} }
func (s slot) block(rank int) span  { return span{slot: s, unit: inBlocks, start: rank} }
func (s slot) piece(index int) span { return span{slot: s, unit: inPieces, start: index} }

// cut is s[from:to] for a span of bytes. It stops at the end of s.
func (s span) cut(from, to int) span {
	from, to = min(from, s.len), min(to, s.len)
	return span{slot: s.slot, start: s.start + from, len: to - from}
}

// from is s[offset:] for a span of bytes.
func (s span) from(offset int) span { return s.cut(offset, s.len) }

// nth gives one of the equal parts that a span of bytes is made of.
func (s span) nth(index, bytes int) span { return s.cut(index*bytes, (index+1)*bytes) }

// A shape is what a schedule needs to know of a collective's arguments, apart from their layouts.
type shape struct {
	kind           Kind
	element        reduce.Element
	custom         bool // the operation is a user's
	apart          bool // a reduction's input is in sendSlot
	widened        bool // its elements are copies in float32
	onDevices      bool // all its ranks know that some have device memory
	small          bool // it is part of a collective of small blocks, however long they are together
	afterAllReduce bool // it follows one, and should make no further connections
	root           int
	bytes          int // of the data, or of this rank's own block
	recordBytes    int // data is cut only at multiples of this
}

// wholeRecords rounds a length down to whole records, but to no less than one.
func (s *shape) wholeRecords(bytes int) int { return max(1, bytes/s.recordBytes) * s.recordBytes }

// A layout divides a slot into a block for each rank.
type layout struct {
	each    int   // bytes in a block, if they are equal
	offsets []int // or else where each starts, and where the last ends
}

// layouts has those of sendSlot and recvSlot.
type layouts [2]layout

func (l *layout) start(rank int) int {
	if len(l.offsets) == 0 {
		return rank * l.each
	}
	return l.offsets[rank]
}

func (l *layout) bytes(rank int) int { return l.start(rank+1) - l.start(rank) }

// longest gives the length of the longest block, and whether all have that length.
func (l *layout) longest() (bytes int, equal bool) {
	if len(l.offsets) == 0 {
		return l.each, true
	}
	ranks := len(l.offsets) - 1
	for rank := range ranks {
		bytes = max(bytes, l.bytes(rank))
	}
	return bytes, bytes*ranks == l.start(ranks)
}

// resolve makes a step what it is in one round of its loop, with its spans in bytes.
func (s *schedule) resolve(st *step, round int, layouts *layouts) {
	st.peer = s.wrap(st.peer + round*st.peerStride)
	for _, part := range st.spans() {
		part.start += round * part.stride
		switch index := part.start; part.unit {
		case inBlocks:
			index = s.wrap(index)
			part.start, part.len = layouts[part.slot].start(index), layouts[part.slot].bytes(index)
		case inPieces:
			index = s.wrap(index)
			part.start, part.len = s.pieceStart(index), s.pieceStart(index+1)-s.pieceStart(index)
		}
		part.unit = inBytes
	}
}

// pieceStart cuts the data into a piece for each rank, as evenly as its records allow.
func (s *schedule) pieceStart(index int) int {
	return s.bytes / s.recordBytes * index / s.size * s.recordBytes
}
