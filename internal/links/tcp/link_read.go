package tcp

import (
	"cmp"
	"slices"

	"github.com/sennit-go/sennit/internal/wire"
	"github.com/sennit-go/sennit/link"
)

const (
	turnBytes    = 2 << 20 // the most that one Poll reads or writes under the lock, give or take a frame
	scratchBytes = 256 << 10
	// While bulk data is expected, read little beyond what is known: the rest could go straight to its
	// buffer, without a second copy.
	peekBytes = 4 << 10
)

// scratches are shared by the nodes that borrow one for each read, and the links that move packed data.
var scratches = make(chan *[scratchBytes]byte, 16)

func borrowScratch() *[scratchBytes]byte {
	select {
	case memory := <-scratches:
		return memory
	default:
		return new([scratchBytes]byte)
	}
}

func returnScratch(memory *[scratchBytes]byte) {
	select {
	case scratches <- memory:
	default:
	}
}

// inbound is where a link is in the frame that it is reading.
type inbound struct {
	partial []byte // the start of a header, or of a frame other than Data
	need    int    // how long partial must be before it can be looked at again

	// The payload of a Data frame:
	data      link.Range
	buffer    *link.Buffer // nil if it is to be thrown away
	left      int
	receipt   bool
	wantsMove bool

	dataFrames uint64
	bulky      bool // the latest message was bulk data
}

// shared reports whether callers wait on other links too. Data that comes unasked is then worth a second
// system call, which needs no lock.
func (l *Link) shared() bool {
	host, ok := l.host.(interface{ Shared() bool })
	return ok && host.Shared()
}

// read delivers frames until the stream is empty, or bulk data is next.
func (l *Link) read() (moved bool) {
	start := l.received
	for more := true; more && l.stream != nil && l.received-start < turnBytes; {
		if l.in.wantsMove = l.in.buffer != nil; l.in.wantsMove {
			l.host.WantMove()
			break
		}
		var got bool
		got, more = l.readOnce()
		moved = moved || got
	}
	return moved
}

// readOnce reads the rest of the current frame straight to its place, and what follows to scratch.
func (l *Link) readOnce() (moved, more bool) {
	c, in := l.channel, &l.in
	memory := c.shared.scratch
	if memory == nil {
		if memory = borrowScratch(); c.shared.Borrows {
			defer returnScratch(memory)
		} else {
			c.shared.scratch = memory
		}
	}
	vector, scratch := c.shared.vector[:0], memory[:]
	if in.buffer != nil {
		vector = l.destination(vector)
	} else if len(in.partial) > 0 {
		vector = append(vector, in.partial[len(in.partial):in.need])
	}
	if (in.buffer != nil || in.left == 0) && (c.session.Transfers().Incoming > 0 || in.bulky && l.shared()) {
		scratch = scratch[:peekBytes]
	}
	vector = append(vector, scratch)
	n, err := l.stream.Read(vector)
	return n > 0 || err != nil, l.got(vector, n, err)
}

// destination puts the memory for the rest of a Data frame in an empty vector, as far as that leaves a place free.
func (l *Link) destination(vector [][]byte) [][]byte {
	return vector[:len(l.in.buffer.Slices(vector[:0:cap(vector)-1], l.nextOffset(), l.in.left))]
}

// nextOffset gives where the rest of a Data frame goes. The peer may have repeated that data on
// another link, whose move must then end first.
func (l *Link) nextOffset() int {
	in := &l.in
	end := in.data.Offset + in.data.Len
	for _, other := range l.channel.links {
		if o := &other.in; other != l && o.buffer == in.buffer && o.data.Offset < end && in.data.Offset < o.data.Offset+o.data.Len {
			other.awaitMove()
		}
	}
	return end - in.left
}

// got handles a read into vector, whose last buffer is scratch. It reports whether the stream may have more.
func (l *Link) got(vector [][]byte, n int, err error) (more bool) {
	scratch, direct := vector[len(vector)-1], 0
	for _, part := range vector[:len(vector)-1] {
		direct += len(part)
	}
	clear(vector)
	if err != nil {
		// A socket reports a reset once. If a write took that, the read sees a plain end.
		l.closeWith(cmp.Or(l.out.failure, err))
		return false
	}
	l.received += uint64(n)
	placed := min(n, direct)
	l.advance(placed)
	l.parse(scratch[:n-placed])
	return l.stream != nil && n == direct+len(scratch)
}

// advance accounts for n bytes that are in their place.
func (l *Link) advance(n int) {
	switch in := &l.in; {
	case n == 0:
	case in.left > 0:
		if in.left -= n; in.left == 0 {
			l.finishData()
		}
	default:
		if in.partial = in.partial[:len(in.partial)+n]; len(in.partial) == in.need {
			whole := in.partial
			in.partial = whole[:0]
			l.parse(whole)
		}
	}
}

// parse handles the bytes that follow all those handled before.
func (l *Link) parse(b []byte) {
	for in := &l.in; len(b) > 0 && l.stream != nil; {
		var n int
		switch {
		case in.left > 0:
			if n = min(len(b), in.left); in.buffer != nil {
				in.buffer.CopyFrom(b[:n], l.nextOffset())
			}
			l.advance(n)
		case len(in.partial) > 0:
			n = copy(in.partial[len(in.partial):in.need], b)
			l.advance(n)
		default:
			n = l.parseFrame(b)
		}
		b = b[n:]
	}
}

// parseFrame handles the frame that starts b, or keeps b if the frame is not all there. b may be
// the memory of in.partial.
func (l *Link) parseFrame(b []byte) (used int) {
	in, session, need := &l.in, l.channel.session, wire.HeaderBytes
	if len(b) >= need {
		var h wire.Header
		if err := h.Parse(b); err != nil {
			session.Fail(err)
			return len(b)
		}
		if h.Kind == wire.Data && !l.rail { // on a rail, it is left for the session to refuse
			in.data, in.left, in.receipt = h.Range(), int(h.Len), h.Flags&wire.Receipt != 0
			in.buffer = session.Sink(in.data)
			return need
		}
		if need += int(h.Len); len(b) >= need {
			l.onFrame(&h, b[:need])
			return need
		}
	}
	in.partial, in.need = append(slices.Grow(in.partial[:0], need), b...), need
	return len(b)
}

// onFrame delivers any frame but Data, unless it has come before.
func (l *Link) onFrame(h *wire.Header, frame []byte) {
	c := l.channel
	if h.Kind.Sequenced() {
		repeated := h.Seq <= c.received // so our acknowledgement may have been lost with a link
		if l.ack = max(l.ack, ackLater); repeated || h.Kind == wire.Sync || h.Kind == wire.Bye {
			l.ackSoon()
		}
		if repeated {
			return
		}
		c.received, l.in.bulky = h.Seq, l.in.bulky && h.Kind != wire.Eager
	}
	c.session.Deliver(frame)
	if h.Kind == wire.Ack && l.stream != nil {
		c.onAck(h.Seq)
		if l.onReceipt(h.Tag); h.Len > 0 && c.OnNote != nil {
			c.OnNote(frame[wire.HeaderBytes:])
		}
	}
}

func (l *Link) finishData() {
	in := &l.in
	in.dataFrames++
	in.bulky = true
	if l.ack = max(l.ack, ackLater); in.receipt {
		l.ackSoon()
	}
	if in.buffer != nil {
		in.buffer = nil
		l.channel.session.Arrived(in.data)
	}
}
