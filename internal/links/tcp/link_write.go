package tcp

import (
	"slices"

	"github.com/sennit-go/sennit/internal/wire"
	"github.com/sennit-go/sennit/link"
)

// Copying this much of the log costs less than giving the kernel a second buffer does.
const joinLogBytes = 1 << 10

// outbound is what a link has committed itself to write. A frame that is begun must be finished,
// whatever becomes of the log or of the caller's buffer.
type outbound struct {
	state   writeState
	skipped bool // a write was due while a move had the stream

	ahead []byte // goes first: small frames, a Data header, or the rest of a frame

	// Then the rest of a Data frame's payload:
	buffer       *link.Buffer
	offset, left int
	packed       []byte // the start of that, once a Packer has made it in scratch
	scratch      *[scratchBytes]byte

	position uint64 // in the log, on a frame's boundary. Only the primary's counts.
	logEnd   uint64 // in the stream, where the frame that ends at position does
	endSent  bool
	failure  error // of a write. Reading goes on until it fails too, for what had arrived.
}

type writeState uint8

const (
	writeIdle    writeState = iota
	writeMore               // at the next Poll
	writeBulk               // in a move
	writeBlocked            // when the stream has room, or has transmitted what it has
)

func (o *outbound) bulkBlocked() bool { return o.state == writeBlocked && o.buffer != nil }

// dropPacked is done with the first n bytes that have been packed.
func (o *outbound) dropPacked(n int) {
	if o.packed = o.packed[n:]; len(o.packed) == 0 {
		returnScratch(o.scratch)
		o.packed, o.scratch = nil, nil
	}
}

func (l *Link) setWriteState(state writeState) {
	if l.out.state = state; state == writeBulk {
		l.host.WantMove()
	} else if state != writeIdle {
		l.host.Heat()
	}
}

// unwritten gives how much of the log the primary has yet to write.
func (l *Link) unwritten() int {
	log := &l.channel.log
	l.out.position = max(l.out.position, log.Head()) // an earlier link may have delivered it
	return int(log.Tail() - l.out.position)
}

// write writes frames until it has none, the stream is full, or bulk data is next.
func (l *Link) write() (moved bool) {
	out, start := &l.out, l.sent
	switch {
	case l.move.state == moveWriting || l.move.state == moveReading:
		out.skipped = true
		return false
	case out.failure != nil:
		return false
	case out.bulkBlocked():
		return false // only its own Poll tries again, or two full links would keep each other busy
	}
	for {
		vector, fromLog := l.stage(l.channel.shared.vector[:0])
		switch {
		case out.buffer != nil:
			l.setWriteState(writeBulk)
		case len(vector) == 0:
			out.state = writeIdle
		case l.sent-start >= turnBytes:
			l.setWriteState(writeMore)
		default:
			if n, err := l.stream.Write(vector); l.wrote(vector, fromLog, n, err) {
				continue
			}
		}
		clear(vector)
		return l.sent != start || out.failure != nil
	}
}

// wrote records a write of what stage gave, and reports whether all of it was taken.
func (l *Link) wrote(vector [][]byte, fromLog bool, n int, err error) bool {
	offered := 0
	for _, b := range vector {
		offered += len(b)
	}
	clear(vector)
	if err != nil {
		l.out.failure = err
		l.setWriteState(writeMore) // one more Poll, to find the end
		return false
	}
	if l.account(n, fromLog); n < offered {
		l.setWriteState(writeBlocked)
	}
	return n == offered
}

// stage gives the next bytes to write, and whether they end with some from the log.
func (l *Link) stage(vector [][]byte) (_ [][]byte, fromLog bool) {
	log, out := &l.channel.log, &l.out
	if out.buffer == nil {
		fromLog = l == l.channel.primary && l.unwritten() > 0
		if len(out.ahead) == 0 {
			l.stageFrames(fromLog)
			if fromLog && len(out.ahead) > 0 && l.unwritten() <= joinLogBytes {
				first, second := log.Slices(out.position, log.Tail())
				out.ahead, out.position, fromLog = append(append(out.ahead, first...), second...), log.Tail(), false
				out.logEnd = l.sent + uint64(len(out.ahead))
			}
		}
	}
	if len(out.ahead) > 0 {
		vector = append(vector, out.ahead)
	}
	if out.packed != nil {
		return append(vector, out.packed), false
	}
	if out.buffer != nil {
		return out.buffer.Slices(vector, out.offset, out.left), false
	}
	if fromLog {
		first, second := log.Slices(out.position, log.Tail())
		if vector = append(vector, first); second != nil {
			vector = append(vector, second)
		}
	}
	return vector, fromLog
}

// stageFrames begins the frames that have no sequence number. Data waits for the log.
func (l *Link) stageFrames(logWaits bool) {
	c, out := l.channel, &l.out
	if l.ack == ackNow || l.ack == ackLater && logWaits {
		h := wire.Header{Kind: wire.Ack, Tag: l.in.dataFrames}
		h.Seq, h.Space = c.session.Received()
		var note []byte
		if l.noteDue {
			note, h.Len, l.noteDue = c.note, uint32(len(c.note)), false
		}
		out.ahead, l.ack = append(h.Append(out.ahead), note...), ackNone
	}
	switch {
	case logWaits:
	case c.last != nil:
		if l == c.primary && !out.endSent {
			out.ahead, out.endSent = append(out.ahead, c.last[:]...), true
		}
	default:
		if buffer, h := l.nextChunk(); buffer != nil {
			out.ahead = h.Append(out.ahead)
			out.buffer, out.offset, out.left = buffer, int(h.Tag), int(h.Len)
		}
	}
}

// account takes n written bytes off what stage gave.
func (l *Link) account(n int, fromLog bool) {
	out, log := &l.out, &l.channel.log
	l.sent += uint64(n)
	if n < len(out.ahead) {
		out.ahead = out.ahead[:copy(out.ahead, out.ahead[n:])]
		return
	}
	n, out.ahead = n-len(out.ahead), out.ahead[:0]
	if !fromLog {
		if out.packed != nil {
			out.dropPacked(n)
		}
		if out.offset, out.left = out.offset+n, out.left-n; out.left == 0 {
			out.buffer = nil
		}
		return
	}
	reached := out.position + uint64(n)
	if reached == log.Tail() {
		out.position, out.logEnd = reached, l.sent
		return
	}
	// The stream must be given the next byte first, so the frame that has it counts as begun.
	for out.position <= reached {
		out.position = log.FrameEnd(out.position)
	}
	out.logEnd = l.sent + out.position - reached
	first, second := log.Slices(reached, out.position)
	out.ahead = append(append(out.ahead, first...), second...)
}

// keepRest copies the rest of a Data frame out of its buffer, which is going back to its owner.
func (l *Link) keepRest() {
	out := &l.out
	kept := len(out.ahead)
	out.ahead = slices.Grow(out.ahead, out.left)[:kept+out.left]
	out.buffer.CopyTo(out.ahead[kept:], out.offset)
	if out.buffer, out.left = nil, 0; out.packed != nil {
		out.dropPacked(len(out.packed))
	}
	l.channel.session.Schedule()
}

// reportTransmitted tells the session how much of the log has left the host. Being in the socket is not
// enough: the kernel resets a socket whose process exits with input unread, and drops what it had yet to
// transmit. While sends are left, the link waits for its stream as it does for room.
func (l *Link) reportTransmitted() (completed bool) {
	session, out := l.channel.session, &l.out
	if _, waiting := session.Transmitted(0); !waiting || out.failure != nil || out.skipped || out.bulkBlocked() {
		return false
	}
	left := l.sent - min(l.sent, uint64(l.stream.Unsent()))
	behind := out.logEnd - min(out.logEnd, left)
	completed, waiting := session.Transmitted(out.position - min(out.position, behind))
	if waiting && out.state == writeIdle {
		l.setWriteState(writeBlocked)
	}
	return completed
}
