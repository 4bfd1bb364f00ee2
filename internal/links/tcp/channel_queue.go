package tcp

import (
	"time"

	"github.com/sennit-go/sennit/internal/wire"
	"github.com/sennit-go/sennit/link"
)

// A channel's [link.Queue] is its log of frames that are not yet acknowledged.

const (
	// A log with less than this always takes another message. Beyond, it draws on the node's buffer.
	freeLogBytes  = 32 << 10
	mostLogBytes  = 4<<20 - 2*wire.MaxEagerBytes
	idleBytes     = 4 << 10 // a larger buffer is freed when it is not in use
	ackEveryBytes = 1 << 20 // well before the log is full

	burstGap  = 10 * time.Microsecond // a send this soon after a write is part of a burst
	holdBytes = 64 << 10
	holdCount = 16 // messages, if they come to more than holdBytes
)

// Send implements [link.Channel].
func (c *Channel) Send(h *link.Header, payload []byte, parts [][]byte) bool {
	size := len(h) + len(payload)
	for _, part := range parts {
		size += len(part)
	}
	if frame := c.log.Extend(len(h)+len(payload), size); frame != nil {
		*(*link.Header)(frame) = *h
		copy(frame[len(h):], payload)
	} else {
		c.session.Account(c.log.Grow(size))
		c.log.Append(h[:])
		c.log.Append(payload)
	}
	for _, part := range parts {
		c.log.Append(part)
	}
	c.unackedBytes += size
	c.logUsed = true
	return true
}

// Room implements [link.Queue], as do the exported methods that follow.
func (c *Channel) Room() bool {
	held := c.log.Len()
	if held < freeLogBytes {
		return true
	}
	fits := held+wire.HeaderBytes+wire.MaxEagerBytes <= c.log.Cap()
	if held < mostLogBytes && (fits || 3*c.log.Cap() <= c.session.Account(0)) {
		return true
	}
	c.requestAck() // whose arrival has the session try again
	return false
}

func (c *Channel) requestAck() {
	c.session.RequestAck()
	c.unackedBytes = 0
}

// onAck drops frames from the log, once the session has checked their acknowledgement.
func (c *Channel) onAck(seq uint64) {
	if seq > c.acked {
		c.log.Drop(seq - c.acked)
		c.acked = seq
		c.session.Transmitted(c.log.Head())
	}
}

func (c *Channel) Len() int { return c.log.Len() }

func (c *Channel) ResentBytes() uint64 { return c.resent }

// burst spots small sends in quick succession, which are cheaper to write together.
type burst struct {
	state     burstState
	writtenAt time.Duration
}

type burstState uint8

const (
	noBurst      burstState = iota
	burstWriting            // a send has been refused a Hold, and the Flush that follows is to be timed
	burstWritten            // at writtenAt
	burstHolding            // later sends are in the log, for the primary's next Poll
)

func (b *burst) flushed(now func() time.Duration) {
	switch b.state {
	case burstWriting:
		b.state, b.writtenAt = burstWritten, now()
	case burstHolding:
		b.state = burstWritten
	}
}

func (c *Channel) Hold(n int) bool {
	b, l := &c.burst, c.primary
	fits := l != nil && l.unwritten() < max(holdBytes, holdCount*min(n, wire.MaxEagerBytes))
	if fits && (b.state == burstHolding || b.state == burstWritten && c.shared.Now()-b.writtenAt < burstGap) {
		b.state = burstHolding
		l.host.Heat()
		return true
	}
	b.state = burstWriting
	return false
}
