package proto

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/sennit-go/sennit/internal/wire"
)

// A stream link remembers each Data frame until the peer has counted it, so that another link can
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
	id, pull uint64
	from, n  int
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
	return int(min(max(4*leastChunkBytes, l.stats.BytesSent/4), loneChunkBytes))
}

func (f *throughput) full() bool {
	return f.inFlight >= max(2*leastChunkBytes, int(2*f.rate*(f.rtt+queueTime).Seconds()))
}

// nextChunk picks the Data frame for l to write next, if any.
func (l *Link) nextChunk() (*Op, wire.Header) {
	s, f := l.session, &l.speed
	op := s.pushes.Front()
	switch {
	case len(f.chunks) >= mostChunks || len(s.announced) == 0:
	case len(s.links) == 1:
		if op != nil {
			from, n := op.spans.Front(l.loneBytes())
			s.pushed(op, n)
			return op, l.dispatch(op, from, n, 0)
		}
	case f.full():
	case op == nil:
		return l.repeatChunk()
	default:
		now := s.core.now()
		if from, n := op.spans.Front(f.chunkBytes()); l.helps(n, now) {
			s.pushed(op, n)
			if s.unpushed == 0 {
				s.touch() // the links before this one may want to repeat it
			}
			return op, l.dispatch(op, from, n, now)
		}
	}
	return nil, wire.Header{}
}

// helps reports whether l would deliver n more bytes before the fastest link could do all that is left.
func (l *Link) helps(n int, now time.Duration) bool {
	f, best := &l.speed, l.session.fastest()
	if best == l || f.rate == 0 || f.inFlight == 0 && now-f.measuredAt > staleAfter {
		return true
	}
	b := &best.speed
	overdue := b.inFlight > 0 && now-b.busyFrom > 10*(b.rtt+queueTime)
	return overdue || float64(f.inFlight+n)/f.rate <= float64(b.inFlight+l.session.unpushed)/b.rate
}

// repeatChunk picks, last first, part of a chunk in flight on another link that l may deliver sooner.
func (l *Link) repeatChunk() (*Op, wire.Header) {
	s, f := l.session, &l.speed
	for _, other := range s.links {
		o := &other.speed
		faster := f.rate > 2*o.rate
		if other == l || !faster && (f.inFlight > 0 || f.rate < o.rate/2) {
			continue
		}
		for i := range slices.Backward(o.chunks) {
			c := &o.chunks[i]
			if op := s.stillPulled(c); op != nil && c.repeated < c.n {
				n := min(c.n-c.repeated, f.chunkBytes())
				c.repeated += n
				h := l.dispatch(op, c.from+c.n-c.repeated, n, s.core.now())
				f.chunks[len(f.chunks)-1].repeated = n
				s.stats.ResentBytes += uint64(n)
				return op, h
			}
		}
	}
	return nil, wire.Header{}
}

func (s *Session) stillPulled(c *chunk) *Op {
	if op := s.announced[c.id]; op != nil && op.pull == c.pull {
		return op
	}
	return nil
}

func (l *Link) dispatch(op *Op, from, n int, now time.Duration) wire.Header {
	f := &l.speed
	if f.inFlight == 0 {
		f.busyFrom = now
	}
	f.inFlight += n
	f.chunks = append(f.chunks, chunk{id: op.id, pull: op.pull, from: from, n: n, sentAt: now})
	h := dataHeader(op, from, n)
	// The last frame of a message needs no receipt: Done follows.
	if now != 0 || op.spans.Bytes() > 0 || (f.counted+uint64(len(f.chunks)))%receiptEvery == 0 {
		h.Flags = wire.Receipt
	}
	return h
}

// onReceipt handles the peer's count of the Data frames that it has read from l.
func (l *Link) onReceipt(total uint64) error {
	f := &l.speed
	count := total - f.counted
	if count > uint64(len(f.chunks)) {
		return errors.New("it counted data frames that were never sent")
	}
	if count == 0 {
		return nil
	}
	bytes, newest := 0, f.chunks[count-1]
	for _, c := range f.chunks[:count] {
		bytes += c.n
	}
	f.counted, f.inFlight = total, f.inFlight-bytes
	f.chunks = slices.Delete(f.chunks, 0, int(count))
	if newest.sentAt != 0 {
		f.measure(bytes, newest.sentAt, l.session.core.now())
	}
	if len(l.session.announced) > 0 {
		l.session.touch()
	}
	return nil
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
	s := l.session
	for i := range l.speed.chunks {
		c := &l.speed.chunks[i]
		if op := s.stillPulled(c); op != nil {
			s.addToPush(op, c.from, c.n)
			s.stats.ResentBytes += uint64(c.n)
		}
	}
	l.speed.chunks, l.speed.inFlight = nil, 0
	s.touch()
}

// fastest gives the link with the highest measured speed, or nil if there is none.
func (s *Session) fastest() (best *Link) {
	for _, l := range s.links {
		if best == nil || l.speed.rate > best.speed.rate {
			best = l
		}
	}
	return best
}

// choosePrimary keeps small messages off a path that has turned out to be much slower than another.
func (s *Session) choosePrimary() {
	current := &s.primary.speed
	speed := current.rate
	if current.inFlight > 0 {
		// It is at most this fast, or what it has in flight would have arrived.
		if waited := s.core.now() - cmp.Or(current.busyFrom, s.joinedAt); waited > 10*(current.rtt+queueTime) {
			speed = float64(current.inFlight) / waited.Seconds()
		}
	}
	// What it took on while it was alone may have been delivered by the others since.
	overtaken := current.rate == 0 && slices.ContainsFunc(current.chunks, func(c chunk) bool {
		return c.repeated == c.n && c.sentAt == 0 && s.stillPulled(&c) == nil
	})
	for _, l := range s.links {
		if f := &l.speed; l != s.primary && (overtaken || speed > 0 && f.rate > 4*speed) && f.measuredAt > current.measuredAt {
			s.setPrimary(l)
			return
		}
	}
}
