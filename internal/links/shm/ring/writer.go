package ring

import (
	"sync/atomic"

	"github.com/sennit-go/sennit/internal/base/cpu"
)

// The writer leaves two cache lines free: one for a last frame, and the one after it, which it may
// have to clear.
const spareBytes = 2 * cacheLineBytes

// Owning a cache line before it is needed keeps a store from waiting for the other core. The writer asks
// twice: early enough for a distant core, and again after the reader's own prefetcher has had its turn.
const (
	farBytes  = 16 * cacheLineBytes
	nearBytes = 4 * cacheLineBytes
)

// A longer record may be streamed, and the choice rests on how long an unprepared copy takes.
const mostPreparedBytes = 16 << 10

// LeastPartsBytes is the shortest payload that gains from [Writer.FillInParts].
const LeastPartsBytes = 8 << 10

// Writer is the sending end of a ring. It is for one goroutine at a time.
type Writer struct {
	half
	position uint64
	seen     uint64 // the reader's position when we last looked
	mixed    uint64 // before this position, a cache line may start with payload rather than a word
	owned    uint64 // Prepare has asked for the cache lines before this position
	filler   cpu.Filler
	length   int // of the reserved frame
	size     int // of its record
}

// Reserve gives room for a frame of n bytes, or nil if the reader must make room first. n is at
// least 1, and at most a quarter of the ring plus a header.
func (w *Writer) Reserve(n int) []byte { return w.reserve(n, spareBytes) }

// ReserveLast is Reserve for a final frame of one cache line, for which there is always room.
func (w *Writer) ReserveLast(n int) []byte { return w.reserve(n, cacheLineBytes) }

func (w *Writer) reserve(n, spare int) []byte {
	start, size := extent(n)
	at, skip := w.offset(w.position), 0
	if at+size > len(w.records) {
		at, skip = 0, len(w.records)-at
	}
	// A position that the reader made up only makes us wait, or overwrite what it has not read.
	if room := uint64(len(w.records) - skip - size - spare); w.position-w.seen > room {
		if w.seen = w.consumed.Load(); w.position-w.seen > room {
			return nil
		}
	}
	if skip != 0 {
		w.publish(0, skip)
	}
	w.length, w.size = n, size
	return w.records[at+start : at+start+n]
}

// Fill copies src to dst, which is in the frame that Reserve has given.
func (w *Writer) Fill(dst, src []byte) { w.filler.Fill(dst, src, w.wrapped(), nil) }

func (w *Writer) wrapped() bool { return w.position > uint64(len(w.records)) }

// FillInParts is Fill for the last LeastPartsBytes or more of a frame, whose start is written already. It shows
// the reader each part, so that the two can copy at once.
func (w *Writer) FillInParts(dst, src []byte) {
	w.filler.Fill(dst, src, w.wrapped(), func(dst, src []byte) {
		for part := len(src) / 4 &^ (cacheLineBytes - 1); len(src) >= 2*part; {
			copy(dst, src[:part])
			dst, src = dst[part:], src[part:]
			cpu.Release(w.word(w.position), (stamp(w.position)&^whole)<<32|uint64(w.length-len(src)))
		}
		copy(dst, src)
	})
}

// ExpectWrite asks for the cache line of the next frame, so that it is on its way while that frame is made.
func (w *Writer) ExpectWrite() { cpu.Own(w.cacheLine(w.position)[:]) }

// Commit publishes the reserved frame. It reports whether the reader is asleep and must be woken.
func (w *Writer) Commit() (wake bool) {
	w.publish(w.length, w.size)
	return lower(&w.readerAsleep)
}

// Prepare takes the cache lines for another record like the last from the reader, which is busy with that one.
func (w *Writer) Prepare() {
	from, to := max(w.position+cacheLineBytes, w.owned), min(w.position+uint64(w.size+cacheLineBytes), w.seen+uint64(len(w.records)))
	if from < to && w.size < mostPreparedBytes {
		at := w.offset(from)
		cpu.Own(w.records[at:min(at+int(to-from), len(w.records))])
		w.owned = to
	}
}

func (w *Writer) publish(length, size int) {
	end := w.position + uint64(size)
	if size > cacheLineBytes {
		w.mixed = end
	}
	// The reader looks at the cache line after this record next. Old payload there could pass for a word.
	if end < w.mixed+uint64(len(w.records)) {
		if next := w.word(end); next.Load()>>32|whole == stamp(end) {
			next.Store(0)
		}
	}
	at := w.position
	w.position = end
	cpu.Publish(w.word(at), stamp(at)<<32|uint64(length), &w.cacheLine(end + nearBytes)[0], &w.cacheLine(end + farBytes)[0])
}

// Short is Reserve for a frame of up to ShortFrameBytes, but may give nil when Reserve would not.
func (w *Writer) Short() *[ShortFrameBytes]byte {
	if w.position-w.seen > uint64(len(w.records)-cacheLineBytes-spareBytes) {
		return nil
	}
	return (*[ShortFrameBytes]byte)(w.cacheLine(w.position)[wordBytes:])
}

// CommitShort is Commit for the first n bytes of what Short gave.
func (w *Writer) CommitShort(n int) (wake bool) {
	if at := w.position; at+cacheLineBytes >= w.mixed+uint64(len(w.records)) {
		w.position += cacheLineBytes
		cpu.Publish(w.word(at), stamp(at)<<32|uint64(n), &w.cacheLine(at + nearBytes)[0], &w.cacheLine(at + farBytes)[0])
	} else {
		w.publish(n, cacheLineBytes)
	}
	return lower(&w.readerAsleep)
}

// BatchBytes is how much of the ring [Writer.PrepareBatch] takes.
const BatchBytes = 4 * cacheLineBytes

// PrepareBatch takes the cache lines for the next few short frames, if they are free. On some processors each
// frame's fence waits for its line in spite of the prefetches, whereas these stores wait for theirs together.
func (w *Writer) PrepareBatch() {
	if end := w.position + BatchBytes; end-w.seen <= uint64(len(w.records)) {
		for at := w.position; at != end; at += cacheLineBytes {
			w.cacheLine(at)[cacheLineBytes-1] = 0
		}
	}
}

// Position counts the bytes of the ring that have been used so far.
func (w *Writer) Position() uint64 { return w.position }

// Watch gives, after Reserve has failed, a word that changes from old when it is worth trying again.
func (w *Writer) Watch() (word *atomic.Uint64, old uint64) { return &w.consumed, w.seen }

// Sleep asks, after Reserve has failed, to be woken when the reader makes room. It reports false
// if the reader already has.
func (w *Writer) Sleep() bool {
	w.writerAsleep.Store(1)
	return w.consumed.Load() == w.seen
}

// CancelSleep takes back Sleep.
func (w *Writer) CancelSleep() { lower(&w.writerAsleep) }

// Acknowledged gives the count that the reader last left.
func (w *Writer) Acknowledged() uint64 { return w.acknowledged.Load() }

// Heartbeats gives a number that changes while the reader's process runs.
func (w *Writer) Heartbeats() uint64 { return w.heartbeats.Load() }
