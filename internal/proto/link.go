package proto

import (
	"slices"

	"github.com/sennit-go/sennit/internal/links/shm/ring"
	"github.com/sennit-go/sennit/internal/wire"
)

// MostBuffers is how many buffers a Stream is given in one call.
const MostBuffers = 32

// Driver is the part of a link that touches the system. Its methods must not call back into the
// protocol.
type Driver interface {
	// Heat asks for a Poll: the link has more to write, or now waits for room to.
	Heat()
	// Bell wakes the peer that sleeps on a ring.
	Bell()
	// Closed says that the link is out of use. err is why it broke, or nil if it was closed.
	Closed(err error)
}

// Stream is an ordered byte stream that never blocks: with nothing to move, it returns 0 and no
// error. No buffer that it is given is empty.
type Stream interface {
	Read(bufs [][]byte) (int, error)
	// A Write that took only some bytes must be followed by one that begins with the next.
	Write(bufs [][]byte) (int, error)
	// Unsent gives at least how many of the bytes written this host has yet to transmit. If there
	// are any, a wait for room to write ends by the time that they have gone, and not at once.
	Unsent() int
}

// LinkStats count a link's traffic, headers included.
type LinkStats struct{ BytesSent, BytesReceived uint64 }

// Link carries a session's frames over one pair of rings or one stream.
type Link struct {
	session *Session
	driver  Driver
	reader  *ring.Reader
	writer  *ring.Writer
	stream  Stream

	ackDue  bool // a frame has come since our last Ack
	ackNow  bool // and the peer is waiting for it
	more    bool // there is more to write, and room for it
	blocked bool // there is more to write, and no room
	closed  bool
	stats   LinkStats
	heard   uint64 // stats.BytesReceived at the last Session.Heard

	in    inbound
	out   outbound
	speed throughput
}

// AddRing gives the session its only link.
func (s *Session) AddRing(reader *ring.Reader, writer *ring.Writer, driver Driver) *Link {
	l := &Link{session: s, driver: driver, reader: reader, writer: writer}
	s.ring, s.primary, s.links = l, l, []*Link{l}
	s.eagerLimit = min(s.eagerLimit, writer.Size()/4)
	s.touch()
	return l
}

// AddStream gives the session another link.
func (s *Session) AddStream(stream Stream, driver Driver) *Link {
	l := &Link{session: s, driver: driver, stream: stream}
	s.links, s.joinedAt = append(s.links, l), s.core.now()
	if s.primary == nil {
		s.setPrimary(l)
	}
	l.ackSoon()
	return l
}

// setPrimary moves the sequenced frames to l, starting again from the oldest that is not
// acknowledged. The peer skips those it has, so on any one link there is never a gap.
func (s *Session) setPrimary(l *Link) {
	if s.primary != nil {
		s.stats.ResentBytes += max(s.primary.out.position, s.log.Head()) - s.log.Head()
	}
	if s.primary = l; l != nil {
		l.out.position, l.out.endSent = s.log.Head(), false
	}
	s.touch()
}

// Stats gives the counts so far.
func (l *Link) Stats() LinkStats {
	if l.reader != nil {
		return LinkStats{l.writer.Position(), l.reader.Position()}
	}
	return l.stats
}

// Poll reads and writes a bounded amount, and reports whether anything moved.
func (l *Link) Poll() (moved bool) {
	if l.closed {
		return false
	}
	s := l.session
	if l.reader != nil {
		moved = l.readRing()
	} else {
		if s.EndBurst(); s.core.Dirty() {
			moved = s.core.Flush()
		}
		moved = !l.closed && l.readStream() || moved
	}
	if l.more || l.blocked {
		s.touch()
	}
	return s.core.Dirty() && s.core.Flush() || moved
}

// Drain reads all that has arrived, up to more than any socket buffers. It is for a link that is
// about to be given up.
func (l *Link) Drain() {
	for start := l.Stats().BytesReceived; !l.closed && l.Stats().BytesReceived-start < 64<<20; {
		read := l.readStream
		if l.reader != nil {
			read = l.readRing
		}
		if !read() {
			return
		}
	}
}

// Busy reports whether Poll has work whatever the peer does.
func (l *Link) Busy() bool { return l.more || l.session.burst.gathering && l == l.session.primary }

// Blocked reports whether the link waits for room to write.
func (l *Link) Blocked() bool { return l.blocked }

// Close takes the link out of use. What it had not delivered goes over the session's other links,
// or the next that it gets.
func (l *Link) Close() { l.closeWith(nil) }

func (l *Link) closeWith(err error) {
	if l.closed {
		return
	}
	s := l.session
	l.closed, l.more, l.blocked = true, false, false
	at := slices.Index(s.links, l)
	s.links = slices.Delete(s.links, at, at+1)
	l.requeueChunks()
	l.in, l.out.op, l.out.ahead = inbound{}, nil, nil
	if s.primary == l {
		s.setPrimary(s.fastest())
	}
	l.reader, l.writer, l.stream = nil, nil, nil
	l.driver.Closed(err)
}

func (l *Link) ackSoon() {
	l.ackNow = true
	l.session.touch()
}

func (l *Link) ackHeader() wire.Header {
	return wire.Header{Kind: wire.Ack, Seq: l.session.seqIn, Space: l.session.eagerIn, Tag: l.in.dataFrames}
}

// tick sends the acknowledgement that nobody was waiting for, and frees idle buffers.
func (l *Link) tick() {
	if l.reader != nil {
		l.reader.Beat()
		return
	}
	if l.ackDue {
		l.ackSoon()
	}
	if len(l.in.partial) == 0 {
		l.in.partial = nil
	}
	if len(l.out.ahead) == 0 && cap(l.out.ahead) > idleLogBytes {
		l.out.ahead = nil
	}
}

// wrote records how a round of writing ended.
func (l *Link) wrote(more, blocked bool) {
	l.more, l.blocked = more, blocked
	if more || blocked {
		l.driver.Heat()
	}
}

// writeLast makes one attempt to write what is left and then a final frame.
func (l *Link) writeLast(h wire.Header) {
	if l.writer != nil {
		l.writeBacklog()
		if frame := l.writer.ReserveLast(wire.HeaderBytes); frame != nil {
			h.Put(frame)
			l.commit()
		}
		return
	}
	if !l.out.endSent {
		l.out.last = &h
	}
	l.writeStream()
}
