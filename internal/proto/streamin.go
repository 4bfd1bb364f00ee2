package proto

import (
	"cmp"
	"slices"

	"github.com/sennit-go/sennit/internal/wire"
)

const (
	streamTurnBytes = 2 << 20 // the most that one Poll moves each way, give or take a frame
	// While data is expected, read little beyond what is known: the rest could go straight to its
	// buffer, without a second copy.
	peekBytes = 4 << 10
)

// inbound is where a stream link is in the frame that it is reading.
type inbound struct {
	partial []byte // the start of a header, or of a frame other than Data
	need    int    // how long partial must be before it can be looked at again

	// The payload of a Data frame:
	op         *Op // nil if it is to be thrown away
	from, size int
	left       int
	receipt    bool

	dataFrames uint64
}

func (l *Link) readStream() (moved bool) {
	s, c, in := l.session, l.session.core, &l.in
	if c.scratch == nil {
		c.scratch = make([]byte, scratchBytes)
	}
	for budget := streamTurnBytes; budget > 0; {
		// The rest of the current frame goes straight to its place, and what follows to scratch.
		var direct []byte
		if in.op != nil {
			direct = in.op.buf[in.from+in.size-in.left : in.from+in.size]
		} else if len(in.partial) > 0 {
			direct = in.partial[len(in.partial):in.need]
		}
		scratch := c.scratch
		if s.pulling > 0 && (in.op != nil || in.left == 0) {
			scratch = scratch[:peekBytes]
		}
		vector := c.vector[:0]
		if len(direct) > 0 {
			vector = append(vector, direct)
		}
		vector = append(vector, scratch)
		n, err := l.stream.Read(vector)
		clear(vector)
		if err != nil {
			// A socket reports a reset once. If a write took that, the read sees a plain end.
			l.closeWith(cmp.Or(l.out.failure, err))
			return true
		}
		if n == 0 {
			break
		}
		moved, budget = true, budget-n
		l.stats.BytesReceived += uint64(n)
		placed := min(n, len(direct))
		if err = l.advance(placed); err == nil {
			err = l.parse(scratch[:n-placed])
		}
		if err != nil {
			s.breach(err)
		}
		if l.closed || n < len(direct)+len(scratch) {
			break
		}
	}
	return moved
}

// advance accounts for n bytes that were read straight to their place.
func (l *Link) advance(n int) error {
	in := &l.in
	if n == 0 {
		return nil
	}
	if in.left > 0 {
		return l.tookData(n)
	}
	if in.partial = in.partial[:len(in.partial)+n]; len(in.partial) < in.need {
		return nil
	}
	whole := in.partial
	in.partial = whole[:0]
	return l.parse(whole)
}

// parse handles the bytes that follow all those handled before.
func (l *Link) parse(b []byte) error {
	in := &l.in
	for len(b) > 0 && !l.closed {
		var n int
		var err error
		switch {
		case in.left > 0:
			if n = min(len(b), in.left); in.op != nil {
				copy(in.op.buf[in.from+in.size-in.left:], b[:n])
			}
			err = l.tookData(n)
		case len(in.partial) > 0:
			n = copy(in.partial[len(in.partial):in.need], b)
			err = l.advance(n)
		default:
			n, err = l.parseFrame(b)
		}
		if err != nil {
			return err
		}
		b = b[n:]
	}
	return nil
}

// parseFrame handles the frame that starts b, or keeps b if the frame is not all there. b may be
// the memory of in.partial.
func (l *Link) parseFrame(b []byte) (used int, err error) {
	in, need := &l.in, wire.HeaderBytes
	if len(b) >= need {
		var h wire.Header
		if err := h.Parse(b); err != nil {
			return 0, err
		}
		if h.Kind == wire.Data {
			in.op, err = l.session.sink(&h)
			in.from, in.size, in.left = int(h.Tag), int(h.Len), int(h.Len)
			in.receipt = h.Flags&wire.Receipt != 0
			return need, err
		}
		if need += int(h.Len); len(b) >= need {
			return need, l.session.onFrame(l, &h, b[wire.HeaderBytes:need])
		}
	}
	in.partial, in.need = append(slices.Grow(in.partial[:0], need), b...), need
	return len(b), nil
}

func (l *Link) tookData(n int) error {
	in := &l.in
	if in.left -= n; in.left > 0 {
		return nil
	}
	in.dataFrames++
	if l.ackDue = true; in.receipt {
		l.ackSoon()
	}
	op := in.op
	if in.op = nil; op == nil {
		return nil
	}
	return l.session.arrived(op, in.from, in.size)
}
