package tcp

import (
	"slices"
	"time"

	"github.com/sennit-go/sennit/internal/links/tcp/resend"
	"github.com/sennit-go/sennit/internal/wire"
	"github.com/sennit-go/sennit/link"
)

// aheadBytes is the longest message that may follow its announcement unasked, over a lone link. With
// several links it would often overtake its announcement, and be sent twice.
const aheadBytes = 1 << 20

// Shared is what all the channels of one node use in turn, under its lock.
type Shared struct {
	// Now is a monotonic clock that never reads zero.
	Now func() time.Duration
	// Borrows has each read take its buffer from a pool. That would slow a node that spins.
	Borrows bool

	scratch *[scratchBytes]byte // for reading
	vector  [MostBuffers][]byte
}

// Channel carries a session over any number of links, which may break and be replaced. Numbered frames
// go over one of them, the primary, and stay in a log until the peer has acknowledged them. Bulk data
// is striped over them all.
type Channel struct {
	session link.Session
	shared  *Shared

	links    []*Link
	primary  *Link
	joinedAt time.Duration // of the latest link. What a lone link sent has no time of its own.
	received uint64        // the sequence number of the last frame delivered
	last     *link.Header  // the End frame, once there is one
	resent   uint64

	log          resend.Log
	acked        uint64 // the sequence number of the last frame dropped from the log
	unackedBytes int    // logged since this channel last asked for an acknowledgement
	logUsed      bool   // since the last Tick
	burst        burst

	rails
}

// NewChannel gives a channel with no links yet.
func NewChannel(session link.Session, shared *Shared) *Channel {
	return &Channel{session: session, shared: shared}
}

// Add gives the channel another link. The caller then heats it.
func (c *Channel) Add(stream Stream, host link.Host) *Link {
	l := &Link{channel: c, stream: stream, host: host, noteDue: c.note != nil}
	c.links, c.joinedAt = append(c.links, l), c.shared.Now()
	if c.primary == nil {
		c.setPrimary(l)
	}
	l.ackSoon()
	return l
}

// setPrimary moves the numbered frames to l, starting again from the oldest that is not
// acknowledged. The peer skips those it has, so on any one link there is never a gap.
func (c *Channel) setPrimary(l *Link) {
	if c.primary != nil {
		c.resent += max(c.primary.out.position, c.log.Head()) - c.log.Head()
	}
	if c.primary = l; l != nil {
		l.out.position, l.out.endSent = c.log.Head(), false
	}
	c.session.Schedule()
}

func (c *Channel) remove(l *Link) {
	list := &c.links
	if l.rail {
		list = &c.railLinks
	}
	at := slices.Index(*list, l)
	*list = slices.Delete(*list, at, at+1)
	l.requeueChunks()
	if c.primary == l && len(c.railLinks) > 0 {
		c.setPrimary(c.railLinks[0])
	} else if c.primary == l {
		c.setPrimary(c.fastest())
	}
}

// Capabilities implements [link.Channel], as do the methods that follow.
func (c *Channel) Capabilities() link.Capabilities {
	can := link.Capabilities{MaxPayloadBytes: wire.MaxEagerBytes, Queue: c, Resends: true}
	if len(c.links) == 1 && len(c.railLinks) == 0 {
		can.AheadBytes = aheadBytes
	}
	return can
}

func (c *Channel) Flush(bool) (moved bool) {
	if c.unackedBytes >= ackEveryBytes {
		c.requestAck()
	}
	if len(c.links) > 1 && !c.primary.rail {
		c.choosePrimary()
	}
	for _, l := range c.railLinks {
		moved = l.write() || moved
	}
	for _, l := range c.links {
		moved = l.write() || moved
	}
	if c.primary != nil {
		moved = c.primary.reportTransmitted() || moved
	}
	c.burst.flushed(c.shared.Now)
	return moved
}

func (c *Channel) Release(b *link.Buffer) {
	for _, l := range c.links {
		l.release(b)
	}
}

// MayPause reports false if the channel may have rails, which read a buffer whenever they like.
func (c *Channel) MayPause() bool { return c.OnNote == nil }

// Pause returns when no link is reading b. None does again before the lock has been released.
func (c *Channel) Pause(b *link.Buffer) {
	for _, l := range c.links {
		if l.move.state == moveWriting && l.out.buffer == b {
			l.awaitMove()
		}
	}
}

func (*Channel) Confirmed() uint64 { return 0 }

func (c *Channel) Tick() (heard bool) {
	for _, l := range c.links {
		heard = l.tick() || heard
	}
	for _, l := range c.railLinks {
		heard = l.tick() || heard
	}
	if !c.logUsed && c.log.Len() == 0 && c.log.Cap() > idleBytes {
		c.session.Account(-c.log.Release())
	}
	c.logUsed = false
	return heard
}

// Finish makes one attempt to write last, and another on each link that becomes the primary.
func (c *Channel) Finish(last *link.Header) {
	c.last = new(*last)
	if l := c.primary; l != nil && !l.out.endSent {
		l.awaitMove()
		l.write()
	}
}

func (c *Channel) Close() {
	for len(c.links) > 0 {
		c.links[0].Close()
	}
	c.session.Account(-c.log.Release())
}
