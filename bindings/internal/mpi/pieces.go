//go:build cgo && linux

package mpi

import (
	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/node"
)

// Large data with gaps is packed and unpacked a piece at a time, as it moves.

// mostStagedBytes is the longest message with gaps that is packed whole. A longer one waits for its receive in any case.
const mostStagedBytes = 64 << 10

// inPieces reports whether a message in this buffer needs no view.
func (b buffer) inPieces() bool {
	return b.bytes > mostStagedBytes && !b.layout.Contiguous(b.count) && !b.onGPU()
}

// A packer is a buffer as a link.Packer.
type packer buffer

func (p *packer) PackAt(dst []byte, offset int)   { p.layout.PackAt(dst, p.at, offset) }
func (p *packer) UnpackAt(src []byte, offset int) { p.layout.UnpackAt(src, p.at, offset) }

// startInPieces starts a transfer of any mode but the buffered one.
func (c *comm) startInPieces(t transfer) sennit.Request {
	return t.data.startInPieces(c.space, c.match(t.rank, t.tag), t.mode == receiving)
}

func (b buffer) startInPieces(in *sennit.Space, m sennit.Match, receives bool) sennit.Request {
	space, p := (*node.Space)(in), packer(b)
	if !receives {
		return sennit.Request(space.StartPackedSend((*node.Peer)(m.Peer), uint64(m.Tag), &p, p.bytes))
	}
	return sennit.Request(space.StartPackedRecv(node.Match{Peer: (*node.Peer)(m.Peer), Tag: uint64(m.Tag), Ignore: uint64(m.Ignore)}, &p, p.bytes))
}

// receiveInPieces starts the receive of a claimed message.
func (b buffer) receiveInPieces(m node.Message) sennit.Request {
	return sennit.Request(m.StartPackedRecv((*packer)(&b), b.bytes))
}

const (
	roundBytes = 16 << 20
	roundPrime = 8388593 // the greatest below half of that
)

// inRounds runs a collective on the buffer's packed form, which this rank either sends or receives. A long one
// takes several rounds. They depend only on its length, so ranks with different layouts agree on them. Ranks with
// different lengths disagree in the first round, unless the difference is a multiple of roundPrime.
func (b buffer) inRounds(sends bool, step func(packed []byte) error) error {
	n := b.bytes
	if n > 2*roundBytes {
		n = roundBytes - b.bytes%roundPrime
	}
	for offset := 0; ; offset, n = offset+n, min(roundBytes, b.bytes-offset-n) {
		var err error
		if v := b.viewRange(offset, n); sends {
			err = step(v.load().bytes)
			v.release()
		} else {
			err = v.finish(step(v.bytes))
		}
		if err != nil || offset+n == b.bytes {
			return err
		}
	}
}

// stepBytes is how much of a block is swapped or reduced at a time.
const stepBytes = 2 << 20

// inSteps cuts a length into ranges of most bytes and a last, shorter one, which may be empty. So ranks that
// disagree on the length disagree on a step that both take.
func inSteps(total, most int, step func(offset, bytes int) error) (err error) {
	for offset := 0; offset <= total && err == nil; offset += most {
		err = step(offset, min(most, total-offset))
	}
	return err
}

// stepOf cuts stepBytes down to whole records of a reduction, but to no less than one.
func stepOf(with reducer) int {
	op, element := with.core()
	record := op.Width() * element.Size
	return max(1, stepBytes/record) * record
}
