package tcp

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/sennit-go/sennit/internal/wire"
	"github.com/sennit-go/sennit/link"
)

// A link remembers each Data frame until the peer has counted it, so that another link can
// take over from a broken one. With several links, the same counts measure each one's speed:
//
//   - A link keeps only a few milliseconds of data in flight, so the faster ones ask more often.
//   - A link takes no chunk that it would finish after the fastest had finished everything.
//   - When nothing new is left, a link repeats what a slower or stuck one still has in flight.
//
// So a wrong estimate costs some repeated bytes, but no waiting.

const (
	mostChunks      = 4096 // in flight on one link
	loneChunkBytes  = 1 << 20
	leastChunkBytes = 16 << 10
	receiptEvery    = 256 // frames, on a lone link

	chunkTime  = 2 * time.Millisecond
	queueTime  = 5 * time.Millisecond
	sampleTime = 10 * time.Millisecond
	staleAfter = 5 * time.Second // then a link that seemed too slow gets another try
)

type chunk struct {
	link.Range
	sentAt   time.Duration // 0 on a lone link
	repeated int           // of its last bytes, this many are on another link too
}

// throughput is one link's data in flight, and its measured speed.
type throughput struct {
	chunks   []chunk
	counted  uint64 // Data frames that the peer has counted
	inFlight int

	rate       float64 // bytes a second; 0 if not known
	samples    int
	rtt        time.Duration // the least seen
	measuredAt time.Duration
	busyFrom   time.Duration
	busy       time.Duration // with data in flight, since the last sample
	delivered  int           // in that time
}

// Rate gives the link's measured speed in bytes a second, or 0. A lone link is not measured.
func (l *Link) Rate() float64 { return l.speed.rate }

func (f *throughput) chunkBytes() int {
	return min(max(leastChunkBytes, int(f.rate*chunkTime.Seconds())), loneChunkBytes)
}

// loneBytes starts small: a frame that is begun must be finished, and a faster link may be about to join.
func (l *Link) loneBytes() int {
	return int(min(max(4*leastChunkBytes, l.sent/4), loneChunkBytes))
}

func (f *throughput) full() bool {
	return f.inFlight >= max(2*leastChunkBytes, int(2*f.rate*(f.rtt+queueTime).Seconds()))
}

// nextChunk picks the Data frame for l to write next, if any.
func (l *Link) nextChunk() (*link.Buffer, wire.Header) {
	c, f := l.channel, &l.speed
	transfers := c.session.Transfers()
	switch {
	case len(f.chunks) >= mostChunks || transfers.Outgoing == 0 || l.rail || c.diverted:
	case len(c.links) == 1:
		if transfers.NextBytes > 0 {
			r, buffer, last := c.session.Take(l.loneBytes())
			return buffer, l.dispatch(r, last, 0)
		}
	case f.full():
	case transfers.NextBytes == 0:
		return l.repeatChunk()
	default:
		now, n := c.shared.Now(), min(transfers.NextBytes, f.chunkBytes())
		if l.helps(n, transfers.WaitingBytes, now) {
			if n == transfers.WaitingBytes {
				c.session.Schedule() // the links before this one may want to repeat it
			}
			r, buffer, last := c.session.Take(n)
			return buffer, l.dispatch(r, last, now)
		}
	}
	return nil, wire.Header{}
}

// helps reports whether l would deliver n more bytes before the fastest link could do all that waits.
func (l *Link) helps(n, waiting int, now time.Duration) bool {
	f, best := &l.speed, l.channel.fastest()
	if best == l || f.rate == 0 || f.inFlight == 0 && now-f.measuredAt > staleAfter {
		return true
	}
	b := &best.speed
	overdue := b.inFlight > 0 && now-b.busyFrom > 10*(b.rtt+queueTime)
	return overdue || float64(f.inFlight+n)/f.rate <= float64(b.inFlight+waiting)/b.rate
}

// repeatChunk picks, last first, part of a chunk in flight on another link that l may deliver sooner.
func (l *Link) repeatChunk() (*link.Buffer, wire.Header) {
	c, f := l.channel, &l.speed
	for _, other := range c.links {
		o := &other.speed
		faster := f.rate > 2*o.rate
		if other == l || !faster && (f.inFlight > 0 || f.rate < o.rate/2) {
			continue
		}
		for i := range slices.Backward(o.chunks) {
			k := &o.chunks[i]
			if buffer := c.session.Source(k.Range); buffer != nil && k.repeated < k.Len {
				r := k.Range
				r.Len = min(k.Len-k.repeated, f.chunkBytes())
				k.repeated += r.Len
				r.Offset += k.Len - k.repeated
				h := l.dispatch(r, false, c.shared.Now())
				f.chunks[len(f.chunks)-1].repeated = r.Len
				c.resent += uint64(r.Len)
				return buffer, h
			}
		}
	}
	return nil, wire.Header{}
}

// dispatch records a chunk as in flight, and gives its header. now is zero on a lone link.
func (l *Link) dispatch(r link.Range, last bool, now time.Duration) wire.Header {
	f := &l.speed
	if f.inFlight == 0 {
		f.busyFrom = now
	}
	f.inFlight += r.Len
	f.chunks = append(f.chunks, chunk{Range: r, sentAt: now})
	h := wire.DataHeader(r)
	// The last frame of a message needs no receipt: Done follows.
	if now != 0 || !last || (f.counted+uint64(len(f.chunks)))%receiptEvery == 0 {
		h.Flags = wire.Receipt
	}
	return h
}

// onReceipt handles the peer's count of the Data frames that it has read from l.
func (l *Link) onReceipt(total uint64) {
	c, f := l.channel, &l.speed
	count := total - f.counted
	if count > uint64(len(f.chunks)) {
		c.session.Fail(errors.New("it counted data frames that were never sent"))
		return
	}
	if count == 0 {
		return
	}
	bytes, newest := 0, f.chunks[count-1]
	for _, k := range f.chunks[:count] {
		bytes += k.Len
	}
	f.counted, f.inFlight = total, f.inFlight-bytes
	f.chunks = slices.Delete(f.chunks, 0, int(count))
	if newest.sentAt != 0 {
		f.measure(bytes, newest.sentAt, c.shared.Now())
	}
	if c.session.Transfers().Outgoing > 0 {
		c.session.Schedule()
	}
}

func (f *throughput) measure(bytes int, sentAt, now time.Duration) {
	if f.rtt == 0 || now-sentAt < f.rtt {
		f.rtt = now - sentAt
	}
	if f.busyFrom != 0 {
		f.busy += now - f.busyFrom
		f.delivered += bytes
	}
	f.busyFrom = now
	// The first samples are short, so that the window opens quickly.
	if f.busy == 0 || f.busy < sampleTime && f.samples >= 8 {
		return
	}
	sample := float64(f.delivered) / f.busy.Seconds()
	if f.rate == 0 || sample < f.rate/4 || now-f.measuredAt > staleAfter {
		f.rate = sample
	} else {
		f.rate += (sample - f.rate) / 2
	}
	f.samples++
	f.measuredAt, f.busy, f.delivered = now, 0, 0
}

// requeueChunks hands a closed link's data back to the session.
func (l *Link) requeueChunks() {
	c := l.channel
	for _, k := range l.speed.chunks {
		c.Requeue(k.Range)
	}
	l.speed.chunks, l.speed.inFlight = nil, 0
	c.session.Schedule()
}

// fastest gives the link with the highest measured speed, or nil if there is none.
func (c *Channel) fastest() (best *Link) {
	for _, l := range c.links {
		if best == nil || l.speed.rate > best.speed.rate {
			best = l
		}
	}
	return best
}

// choosePrimary keeps small messages off a path that has turned out to be much slower than another.
func (c *Channel) choosePrimary() {
	current := &c.primary.speed
	speed := current.rate
	if current.inFlight > 0 {
		// It is at most this fast, or what it has in flight would have arrived.
		if waited := c.shared.Now() - cmp.Or(current.busyFrom, c.joinedAt); waited > 10*(current.rtt+queueTime) {
			speed = float64(current.inFlight) / waited.Seconds()
		}
	}
	// What it took on while it was alone may have been delivered by the others since.
	overtaken := current.rate == 0 && slices.ContainsFunc(current.chunks, func(k chunk) bool {
		return k.repeated == k.Len && k.sentAt == 0 && c.session.Source(k.Range) == nil
	})
	for _, l := range c.links {
		if f := &l.speed; l != c.primary && (overtaken || speed > 0 && f.rate > 4*speed) && f.measuredAt > current.measuredAt {
			c.setPrimary(l)
			return
		}
	}
}
