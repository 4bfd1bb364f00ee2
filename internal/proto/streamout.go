package proto

import (
	"slices"

	"github.com/sennit-go/sennit/internal/wire"
)

// Copying this much costs less than giving the kernel a second buffer does.
const joinBytes = 1 << 10

// outbound is what a stream link has committed itself to write. A frame that is begun must be
// finished, whatever becomes of the log or of the caller's buffer.
type outbound struct {
	ahead []byte // goes first: small frames, a Data header, or the rest of a frame

	// Then the rest of a Data frame's payload:
	op         *Op
	from, left int

	position uint64       // in the log, on a frame's boundary. Only the primary's counts.
	logEnd   uint64       // in the stream, where the frame that ends at position does
	last     *wire.Header // the End of a session that is cut short
	endSent  bool
	failure  error // of a write. Reading goes on until it fails too, for what had arrived.
}

// unwritten gives how much of the log the primary has yet to write.
func (l *Link) unwritten() int {
	log := &l.session.log
	l.out.position = max(l.out.position, log.Head()) // an earlier link may have delivered it
	return int(log.Tail() - l.out.position)
}

func (l *Link) writeStream() (moved bool) {
	s, out := l.session, &l.out
	for budget := streamTurnBytes; out.failure == nil; {
		if budget <= 0 {
			l.wrote(true, false)
			return moved
		}
		vector, fromLog := l.stage(s.core.vector[:0])
		if len(vector) == 0 {
			break
		}
		offered := 0
		for _, b := range vector {
			offered += len(b)
		}
		n, err := l.stream.Write(vector)
		clear(vector)
		if err != nil {
			out.failure = err
			l.wrote(true, false) // one more Poll, to find the end
			return true
		}
		l.account(n, fromLog)
		moved, budget = moved || n > 0, budget-n
		if n < offered {
			l.wrote(false, true)
			return moved
		}
	}
	l.wrote(false, false)
	return moved
}

// stage gives the next bytes to write, and whether they end with some from the log.
func (l *Link) stage(vector [][]byte) (_ [][]byte, fromLog bool) {
	s, out := l.session, &l.out
	if out.op == nil {
		fromLog = l == s.primary && l.unwritten() > 0
		if len(out.ahead) == 0 {
			l.stageFrames(fromLog)
			if fromLog && len(out.ahead) > 0 && l.unwritten() <= joinBytes {
				first, second := s.log.Slices(out.position, s.log.Tail())
				out.ahead, out.position, fromLog = append(append(out.ahead, first...), second...), s.log.Tail(), false
				out.logEnd = l.stats.BytesSent + uint64(len(out.ahead))
			}
		}
	}
	if len(out.ahead) > 0 {
		vector = append(vector, out.ahead)
	}
	if out.op != nil {
		return out.op.pieces(vector, out.from, out.left), false
	}
	if fromLog {
		first, second := s.log.Slices(out.position, s.log.Tail())
		if vector = append(vector, first); second != nil {
			vector = append(vector, second)
		}
	}
	return vector, fromLog
}

// stageFrames begins the frames that have no sequence number. Data waits for the log.
func (l *Link) stageFrames(logWaits bool) {
	s, out := l.session, &l.out
	if l.ackNow || l.ackDue && logWaits {
		h := l.ackHeader()
		out.ahead, l.ackNow, l.ackDue = h.Append(out.ahead), false, false
	}
	switch {
	case logWaits:
	case l == s.primary && !out.endSent && (s.endDue || out.last != nil):
		h := s.endHeader(0, 0)
		if out.last != nil {
			h = *out.last
		}
		out.ahead, out.endSent = h.Append(out.ahead), true
	default:
		if op, h := l.nextChunk(); op != nil {
			out.ahead = h.Append(out.ahead)
			out.op, out.from, out.left = op, int(h.Tag), int(h.Len)
		}
	}
}

// account takes n written bytes off what stage gave.
func (l *Link) account(n int, fromLog bool) {
	out, log := &l.out, &l.session.log
	l.stats.BytesSent += uint64(n)
	if n < len(out.ahead) {
		out.ahead = out.ahead[:copy(out.ahead, out.ahead[n:])]
		return
	}
	n, out.ahead = n-len(out.ahead), out.ahead[:0]
	if !fromLog {
		if out.from, out.left = out.from+n, out.left-n; out.left == 0 {
			out.op = nil
		}
		return
	}
	reached := out.position + uint64(n)
	if reached == log.Tail() {
		out.position, out.logEnd = reached, l.stats.BytesSent
		return
	}
	// The stream must be given the next byte first, so the frame that has it counts as begun.
	for out.position <= reached {
		out.position = log.FrameEnd(out.position)
	}
	out.logEnd = l.stats.BytesSent + out.position - reached
	first, second := log.Slices(reached, out.position)
	out.ahead = append(append(out.ahead, first...), second...)
}

// letGo copies the rest of a Data frame out of op's buffer, which is going back to its owner.
func (l *Link) letGo(op *Op) {
	out := &l.out
	if out.op != op {
		return
	}
	kept := len(out.ahead)
	out.ahead = slices.Grow(out.ahead, out.left)[:kept+out.left]
	op.copyOut(out.ahead[kept:], out.from)
	out.op, out.left = nil, 0
}
