package tcp

import (
	"github.com/sennit-go/sennit/link"
)

// MostBuffers is how many buffers a Stream is given in one call.
const MostBuffers = 32

// Stream is an ordered byte stream that never blocks: with nothing to move, it returns 0 and no
// error. No buffer that it is given is empty. It serves one goroutine at a time.
type Stream interface {
	Read(bufs [][]byte) (int, error)
	// A Write that took only some bytes must be followed by one that begins with the next.
	Write(bufs [][]byte) (int, error)
	// Unsent gives at least how many of the bytes written this host has yet to transmit. If there
	// are any, a wait for room to write ends by the time that they have gone, and not at once.
	Unsent() int
}

// Link is one stream of a channel.
type Link struct {
	channel *Channel
	stream  Stream // nil once closed
	host    link.Host
	rail    bool

	in    inbound
	out   outbound
	move  move
	speed throughput

	ack            ackState
	noteDue        bool   // the next Ack is to carry the channel's note
	sent, received uint64 // bytes, headers included
	heard          uint64 // received, at the last tick
}

type ackState uint8

const (
	ackNone  ackState = iota
	ackLater          // a frame has come: acknowledge it with the next write, or at the next tick
	ackNow            // the peer is waiting
)

// Traffic gives the bytes so far, headers included.
func (l *Link) Traffic() link.Traffic {
	return link.Traffic{BytesSent: l.sent, BytesReceived: l.received}
}

// Poll is as in [link.Poller].
func (l *Link) Poll() (moved bool) {
	if l.stream == nil {
		return false
	}
	c := l.channel
	holding := c.burst.state == burstHolding
	if c.burst.state = noBurst; holding {
		c.session.Schedule()
		moved = c.session.Flush()
	}
	moved = l.read() || moved
	if l.out.state != writeIdle {
		l.out.state = writeIdle // until the write that follows says otherwise
		c.session.Schedule()
	}
	return c.session.Flush() || moved
}

// Drain is as in [link.Poller]. It reads more than any socket buffers, and no further.
func (l *Link) Drain() {
	const mostBytes = 64 << 20
	l.awaitMove()
	l.finishRead()
	for start := l.received; l.stream != nil && l.received-start < mostBytes; {
		if moved, _ := l.readOnce(); !moved {
			return
		}
	}
}

// Busy reports whether Poll has work whatever the peer does.
func (l *Link) Busy() bool {
	c := l.channel
	return l.out.state == writeMore || l.out.state == writeBulk || l.in.wantsMove || c.burst.state == burstHolding && l == c.primary
}

// Blocked reports whether the link waits for room to write.
func (l *Link) Blocked() bool { return l.out.state == writeBlocked }

// Close takes the link out of use. What it had not delivered goes over the channel's other links,
// or the next that it gets.
func (l *Link) Close() { l.closeWith(nil) }

func (l *Link) closeWith(err error) {
	if l.stream == nil {
		return
	}
	l.awaitMove()
	l.stream = nil
	l.channel.remove(l)
	l.in, l.out, l.move = inbound{}, outbound{}, move{}
	l.host.Closed(err)
}

func (l *Link) ackSoon() {
	l.ack = ackNow
	l.channel.session.Schedule()
}

// tick sends the acknowledgement that nobody was waiting for, and frees idle buffers.
func (l *Link) tick() (heard bool) {
	if l.ack == ackLater {
		l.ackSoon()
	}
	if len(l.in.partial) == 0 {
		l.in.partial = nil
	}
	if len(l.out.ahead) == 0 && cap(l.out.ahead) > idleBytes {
		l.out.ahead = nil
	}
	heard, l.heard = l.received != l.heard, l.received
	if !heard && l.move.state == moveNone {
		l.move.memory = nil
	}
	return heard
}
