package shm

import (
	"github.com/sennit-go/sennit/internal/links/shm/ring"
	"github.com/sennit-go/sennit/internal/progress"
	"github.com/sennit-go/sennit/internal/wire"
	"github.com/sennit-go/sennit/link"
)

const (
	turnBytes  = 256 << 10 // the most that one Poll reads, apart from bulk data
	turnFrames = 128
)

// Session is a [link.Session] that also has the protocol's fast path.
type Session interface {
	link.Session
	// DeliverSmall takes small messages straight from the rings to their receives. It acknowledges them
	// itself. more is as for Deliver.
	DeliverSmall() (moved, more bool)
	// NoteStall says that the peer has slept for want of room in the ring.
	NoteStall()
}

// Channel carries a session over a pair of rings. It is that session's only link.
type Channel struct {
	rings   ring.Pair
	session Session
	host    link.Host
	bulk    bulk

	blocked bool // it waits for room in the ring
	closed  bool
	heard   uint64 // the peer's heartbeats and bytes at the last Tick
}

// NewChannel gives the channel for one side's ends of a segment. bell wakes the other side.
func NewChannel(reader *ring.Reader, writer *ring.Writer, bell func(), session Session, host link.Host) *Channel {
	return &Channel{rings: ring.Pair{Reader: reader, Writer: writer, Bell: bell}, session: session, host: host}
}

// Rings is for the protocol's fast path.
func (c *Channel) Rings() *ring.Pair { return &c.rings }

// Traffic gives the bytes of each ring that have been used. The channel must be open.
func (c *Channel) Traffic() link.Traffic {
	return link.Traffic{BytesSent: c.rings.Writer.Position(), BytesReceived: c.rings.Reader.Position()}
}

// Capabilities implements [link.Channel], as do the methods that follow.
func (c *Channel) Capabilities() link.Capabilities {
	return link.Capabilities{MaxPayloadBytes: c.rings.Writer.Size() / 4}
}

func (c *Channel) Send(h *link.Header, payload []byte, parts [][]byte) bool {
	if c.writerClaimed() {
		return false
	}
	size, w := len(h)+len(payload), c.rings.Writer
	for _, part := range parts {
		size += len(part)
	}
	frame := w.Reserve(size)
	if frame == nil {
		return false
	}
	*(*link.Header)(frame) = *h
	w.Fill(frame[len(h):], payload)
	rest := frame[len(h)+len(payload):]
	for _, part := range parts {
		w.Fill(rest, part)
		rest = rest[len(part):]
	}
	c.commit()
	return true
}

func (c *Channel) commit() {
	if c.rings.Writer.Commit() {
		c.rings.Bell()
	}
}

func (c *Channel) Flush(stuck bool) bool {
	if c.writerClaimed() {
		return false
	}
	c.blocked = stuck
	c.bulk.wantsWrite = !stuck && c.session.Transfers().NextBytes > 0
	if c.bulk.wantsWrite {
		c.host.WantMove()
	} else if stuck {
		c.host.Heat()
	}
	return false
}

func (c *Channel) Confirmed() uint64 { return c.rings.Writer.Acknowledged() }

func (c *Channel) Tick() (heard bool) {
	c.rings.Reader.Beat()
	before := c.heard
	c.heard = c.rings.Writer.Heartbeats() + c.rings.Reader.Position()
	return c.heard != before
}

func (c *Channel) Finish(last *link.Header) {
	c.finishWrite()
	if frame := c.rings.Writer.ReserveLast(len(last)); frame != nil {
		copy(frame, last[:])
		c.commit()
	}
}

func (c *Channel) Close() {
	c.host.Drain()
	c.closed, c.rings, c.bulk = true, ring.Pair{}, bulk{}
	c.host.Closed(nil)
}

// Poll implements [link.Poller], as do the methods that follow.
func (c *Channel) Poll() bool {
	if c.closed {
		return false
	}
	moved, more := c.session.DeliverSmall()
	if more {
		moved = c.read() || moved
	} else if !c.blocked && !c.bulk.wantsWrite {
		return true // the fast path leaves nothing to flush
	}
	if c.blocked {
		c.session.Schedule()
	} else if c.bulk.wantsWrite {
		c.host.WantMove()
	}
	return c.session.Flush() || moved
}

func (c *Channel) Drain() {
	const mostBytes = 2 * ring.MostBytes // or else the peer is still writing
	if c.closed {
		return
	}
	c.host.Drain()
	start := c.rings.Reader.Position()
	for !c.closed && c.rings.Reader.Position()-start < mostBytes {
		moved := c.read()
		if c.bulk.in.buffer != nil {
			c.bulk.in.copyIn()
			c.finishRead()
		} else if !moved {
			return
		}
	}
}

func (c *Channel) Arm() bool {
	return !c.bulk.wantsWrite && c.rings.Reader.Sleep() && (!c.blocked || c.rings.Writer.Sleep())
}

func (c *Channel) Disarm() {
	c.rings.Reader.CancelSleep()
	c.rings.Writer.CancelSleep()
}

// Watch is as in [progress.Source].
func (c *Channel) Watch(w *progress.Watch) {
	word, old, ready := c.rings.Reader.Watch()
	w.Word(word, old)
	if ready || c.bulk.wantsWrite {
		w.Ready()
	}
	if c.blocked {
		w.Word(c.rings.Writer.Watch())
	}
}

// read delivers frames until it comes to bulk data. It also stops once a caller has its message, which
// leaves the next one in the ring for its own receive, with no copy between.
func (c *Channel) read() (moved bool) {
	r := c.rings.Reader
	stop := r.Position() + turnBytes
	for frames, more := 0, true; more && frames < turnFrames && r.Position() < stop; frames++ {
		frame, err := r.Next()
		if err != nil {
			c.session.Fail(err)
		} else if frame == nil {
			break
		} else if wire.Kind(frame[0]) != wire.Data {
			more = c.session.Deliver(frame)
		} else if c.expect(frame) {
			break
		}
		if c.closed {
			return true
		}
		moved = true
		c.advance()
		if more {
			_, more = c.session.DeliverSmall()
		}
	}
	if moved {
		_, messages := c.session.Received()
		r.Acknowledge(messages)
	}
	return moved
}

func (c *Channel) advance() {
	if c.rings.Reader.Advance() {
		c.session.NoteStall()
		c.rings.Bell()
	}
}
