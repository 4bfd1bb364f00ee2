package tcp

import (
	"golang.org/x/sys/unix"

	"github.com/sennit-go/sennit/internal/lease"
	"github.com/sennit-go/sennit/internal/wire"
	"github.com/sennit-go/sennit/link"
)

// A guest writes and reads Eager frames and their Acks itself while it has a lease. bindings/mpi/socket.c needs these.
const (
	InitialWindow    = initialWindow
	SmallWriteBytes  = smallWriteBytes
	BurstNanoseconds = int64(burstGap)
)

// MayLend reports false if the channel's links are encrypted, or it may have rails, so that it will never lend one.
func (c *Channel) MayLend() bool {
	if c.primary == nil || c.OnNote != nil {
		return c.OnNote == nil
	}
	_, plain := c.primary.stream.(*socket)
	return plain
}

// Lend copies the state of the channel's only link to to, unless it is in the middle of something. The channel
// must not be used until TakeBack.
func (c *Channel) Lend(to *lease.Socket) bool {
	l := c.primary
	if len(c.links) != 1 || c.OnNote != nil || c.last != nil || c.burst.state == burstHolding || c.log.Len() >= freeLogBytes || !l.atRest() {
		return false
	}
	s, plain := l.stream.(*socket)
	if !plain {
		return false
	} else if s.draining {
		s.setDraining(false)
	}
	to.FD, to.Failure, to.Unpaced = int32(s.fd), 0, s.unpaced
	to.Packets, to.Bytes, to.PacketBytes = int64(s.packets), int64(s.bytes), int64(s.packetBytes)
	to.AckDue, to.Bursting, to.WrittenAt = l.ack == ackLater, false, 0
	to.DataFrames, to.Receipts, to.SeqAcked = l.in.dataFrames, l.speed.counted, c.acked
	to.Sent, to.Received, to.Kept, to.UnwrittenStart, to.UnwrittenEnd = 0, 0, 0, 0, 0
	to.InStart, to.InEnd = 0, uint32(copy(to.In[:], s.unread))
	return true
}

// atRest reports whether the link is between frames in both directions, and has nothing to write.
func (l *Link) atRest() bool {
	in, out := &l.in, &l.out
	return len(in.partial) == 0 && in.left == 0 && l.move.state == moveNone && l.ack != ackNow &&
		out.state == writeIdle && len(out.ahead) == 0 && out.buffer == nil && out.failure == nil && l.unwritten() == 0
}

// TakeBack copies the state back. sent and received number the last frames when it was lent, and now. It gives
// the bytes of the frames that it has logged: those that are acknowledged already never reach the log.
func (c *Channel) TakeBack(from *lease.Socket, sent, received uint64) (logged int) {
	l := c.primary
	s := l.stream.(*socket)
	c.onAck(min(from.SeqAcked, sent))
	c.acked = from.SeqAcked
	for frames := from.Out[:from.Kept]; len(frames) > 0; {
		var h wire.Header
		_ = h.Parse(frames) // this process wrote it
		size := wire.HeaderBytes + int(h.Len)
		if h.Seq > c.acked {
			c.Send((*link.Header)(frames), frames[wire.HeaderBytes:size], nil)
			logged += size
		}
		frames = frames[size:]
	}
	out, unwritten := &l.out, from.Out[from.UnwrittenStart:from.UnwrittenEnd]
	if l.sent += from.Sent; logged > 0 {
		out.ahead = append(out.ahead, unwritten...)
		out.position, out.logEnd = c.log.Tail(), l.sent+uint64(len(unwritten))
	}
	s.packets, s.bytes, s.packetBytes, s.small = int(from.Packets), int(from.Bytes), int(from.PacketBytes), false

	// The link counts bytes as it is given them, so it leaves out those that it has yet to be.
	rest := from.In[from.InStart:from.InEnd]
	l.received += from.Received + uint64(len(s.unread)) - uint64(len(rest))
	s.unread = append(s.unread[:0], rest...)
	c.received, l.in.bulky, l.ack = received, l.in.bulky && received == c.received, ackNone
	if from.AckDue {
		l.ack = ackLater
	}

	if from.Bursting {
		c.burst = burst{burstWritten, c.shared.Now()}
	} else if from.Sent+from.Received > 0 {
		c.burst.state = noBurst
	}
	if from.Failure != 0 {
		out.failure = s.failed(unix.Errno(from.Failure))
	}
	if from.Failure != 0 || len(unwritten) > 0 {
		l.setWriteState(writeMore)
	}
	return logged
}
