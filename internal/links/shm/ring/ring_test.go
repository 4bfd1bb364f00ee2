package ring

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"runtime"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func ends(position uint64) (*Reader, *Writer) {
	segment := make([]byte, SegmentBytes(LeastBytes))
	r, _ := Open(segment, 1)
	_, w := Open(segment, 0)
	r.position, r.publishAt, w.position, w.seen = position, position, position, position
	r.consumed.Store(position)
	return r, w
}

// disguise fills a reserved frame so that each of its lines passes for a record on the next lap.
func disguise(w *Writer, frame []byte) {
	start, _ := extent(len(frame))
	for i := range frame {
		frame[i] = byte(i) + byte(w.position/cacheLineBytes)
	}
	for at := cacheLineBytes - start; at+wordBytes <= len(frame); at += cacheLineBytes {
		binary.LittleEndian.PutUint64(frame[at:], stamp(w.position+uint64(start+at+w.Size()))<<32|1)
	}
}

func TestAgainstAQueue(t *testing.T) {
	sizes := rapid.OneOf(rapid.IntRange(1, 2*LongFrameBytes), rapid.IntRange(1, LeastBytes/4+32), rapid.Just(LeastBytes/4+32))
	rapid.Check(t, func(t *rapid.T) {
		r, w := ends(rapid.SampledFrom([]uint64{0, 1<<37 - LeastBytes, 1<<38 - LeastBytes}).Draw(t, "position"))
		var queue [][]byte
		read := func() {
			var frame []byte
			var err error
			if line := r.Short(); line != nil {
				frame = line
			} else {
				frame, err = r.Next()
			}
			var want []byte
			if len(queue) > 0 {
				want, queue = queue[0], queue[1:]
			}
			if err != nil || !bytes.Equal(frame, want) {
				t.Fatalf("got %d bytes and %v, want %d bytes", len(frame), err, len(want))
			}
			if frame != nil {
				r.Advance()
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"write": func(t *rapid.T) {
				size := sizes.Draw(t, "size")
				for range rapid.IntRange(1, 20).Draw(t, "count") {
					frame := w.Reserve(size)
					if frame == nil {
						if len(queue) == 0 {
							t.Fatal("an empty ring has no room")
						}
						return
					}
					disguise(w, frame)
					queue = append(queue, bytes.Clone(frame))
					w.Commit()
				}
			},
			"write lines": func(t *rapid.T) {
				n := rapid.IntRange(1, ShortFrameBytes).Draw(t, "size")
				for i := range rapid.IntRange(1, 500).Draw(t, "count") {
					if line := w.Short(); line != nil {
						line[0] = byte(i)
						queue = append(queue, bytes.Clone(line[:n]))
						w.CommitShort(n)
					}
				}
			},
			"read": func(*rapid.T) { read() },
			"drain": func(*rapid.T) {
				for range len(queue) + 1 {
					read()
				}
			},
		})
		if w.ReserveLast(32) == nil {
			t.Fatal("no room for a last frame")
		}
	})
}

// Each side sleeps whenever it can, and only the other's word wakes it.
func TestNoWakeUpIsLost(t *testing.T) {
	const frames = 50_000
	r, w := ends(0)
	readerBell, writerBell, result := make(chan struct{}, 1), make(chan struct{}, 1), make(chan error, 1)
	ringIf := func(wake bool, bell chan struct{}) {
		if wake && len(bell) == 0 {
			bell <- struct{}{}
		}
	}
	go func() {
		for i := range uint64(frames) {
			size := 8 + rand.IntN(8<<rand.IntN(12))
			frame := w.Reserve(size)
			for ; frame == nil; frame = w.Reserve(size) {
				if w.Sleep() {
					<-writerBell
				}
				w.CancelSleep()
			}
			binary.LittleEndian.PutUint64(frame[size-8:], i)
			ringIf(w.Commit(), readerBell)
		}
	}()
	go func() {
		for i := uint64(0); i < frames; {
			frame, err := r.Next()
			switch {
			case err != nil || frame != nil && binary.LittleEndian.Uint64(frame[len(frame)-8:]) != i:
				result <- errors.Join(err, errors.New("a wrong frame"))
				return
			case frame != nil:
				i++
				ringIf(r.Advance(), writerBell)
			case r.Sleep():
				<-readerBell
			}
			r.CancelSleep()
		}
		result <- nil
	}()
	select {
	case err := <-result:
		if err != nil {
			t.Fatal(err)
		}
	case <-time.After(time.Minute):
		t.Fatal("both sides sleep")
	}
}

// The two sides share only the ring: no bell orders anything. So under the race detector this checks
// that the ring's own words order each frame's writing, reading and overwriting, by a model as weak
// as any processor's.
func TestTheRingAloneOrdersItsFrames(t *testing.T) {
	const frames = 4000
	want := func(i int) []byte { return bytes.Repeat([]byte{byte(i)}, 1+(i*7919%(LeastBytes/4))>>(i%16)) }
	r, w := ends(0)
	go func() {
		for i := 0; i < frames; {
			frame := want(i)
			if line := w.Short(); line != nil && len(frame) <= ShortFrameBytes {
				w.CommitShort(copy(line[:], frame))
				i++
			} else if room := w.Reserve(len(frame)); room != nil {
				copy(room, frame)
				w.Commit()
				i++
			} else {
				runtime.Gosched()
			}
		}
	}()
	for i := 0; i < frames; {
		var frame []byte
		var err error
		if line := r.Short(); line != nil {
			frame = line
		} else if frame, err = r.Next(); err != nil {
			t.Fatal(err)
		}
		if frame == nil {
			runtime.Gosched()
			continue
		}
		// A copy, as the race detector does not see what bytes.Equal reads.
		if !bytes.Equal(bytes.Clone(frame), want(i)) {
			t.Fatalf("frame %d is wrong", i)
		}
		r.Advance()
		i++
	}
}

func TestOnlyASleeperIsWokenAndOnlyOnce(t *testing.T) {
	r, w := ends(0)
	write := func() bool {
		w.Reserve(1)
		return w.Commit()
	}
	if !r.Sleep() || !write() || write() {
		t.Error("want one wake-up for two frames")
	}
	if r.Sleep() {
		t.Error("the reader may sleep with a frame waiting")
	}
	if r.CancelSleep(); write() {
		t.Error("a reader that is awake is woken")
	}
}

func TestCheckSegment(t *testing.T) {
	for size, valid := range map[int]bool{
		-1: false, 0: false, SegmentBytes(LeastBytes): true, SegmentBytes(MostBytes): true, SegmentBytes(LeastBytes) + 1: false,
		SegmentBytes(LeastBytes / 2): false, SegmentBytes(2 * MostBytes): false, SegmentBytes(3 * LeastBytes): false,
	} {
		if err := CheckSegment(int64(size)); (err == nil) != valid {
			t.Errorf("%d bytes: got %v, want valid: %v", size, err, valid)
		}
	}
}

// Each eight bytes of input are a word where the reader looks next. The lowest bit of its stamp says
// whether to make that right.
func FuzzReader(f *testing.F) {
	for _, length := range []uint64{0, 1, LongFrameBytes, LeastBytes - longOffset, LeastBytes, 1 << 31, 1<<32 - 1} {
		f.Add(bytes.Repeat(binary.LittleEndian.AppendUint64(nil, length), 3), length)
	}
	f.Fuzz(func(t *testing.T, words []byte, consumed uint64) {
		r, w := ends(0)
		for ; len(words) >= wordBytes; words = words[wordBytes:] {
			word := binary.LittleEndian.Uint64(words)
			if word>>32&1 == 0 {
				word = stamp(r.position)<<32 | uint64(uint32(word))
			}
			r.word(r.position).Store(word)
			if n := len(r.Short()); n > ShortFrameBytes {
				t.Fatalf("word %#x gave a line of %d bytes", word, n)
			}
			frame, err := r.Next()
			if err != nil && !errors.Is(err, ErrCorrupt) || len(frame) > LeastBytes-wordBytes || frame != nil && len(frame) == 0 {
				t.Fatalf("word %#x gave %d bytes and %v", word, len(frame), err)
			}
			if frame != nil {
				r.Advance()
			}
		}
		for r.consumed.Store(consumed); w.position < 3*LeastBytes && w.Reserve(5000) != nil; {
			w.Commit()
		}
	})
}

func TestPreparingABatchSparesUnreadFrames(t *testing.T) {
	want := bytes.Repeat([]byte{0xff}, ShortFrameBytes)
	r, w := ends(0)
	for range 3 {
		frames := 0
		for room := w.Reserve(len(want)); room != nil; room = w.Reserve(len(want)) {
			copy(room, want)
			w.Commit()
			w.PrepareBatch()
			frames++
		}
		for i := range frames {
			if got := r.Short(); !bytes.Equal(got, want) {
				t.Fatalf("frame %d of %d is %x", i, frames, got)
			}
			r.Advance()
		}
	}
}
