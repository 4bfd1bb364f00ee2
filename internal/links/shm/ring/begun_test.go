package ring

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"runtime"
	"testing"
)

const headerBytes = cacheLineBytes - longOffset

func noise(seed, n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8)}).Read(b) // it never fails
	return b
}

// fillInParts reports false if there is no room for the frame.
func fillInParts(w *Writer, frame []byte) bool {
	room := w.Reserve(len(frame))
	if room != nil {
		copy(room, frame[:headerBytes])
		w.FillInParts(room[headerBytes:], frame[headerBytes:])
	}
	return room != nil
}

func TestAReaderSleepsOnABegunRecordAndTheCommitWakesIt(t *testing.T) {
	for _, position := range []uint64{0, LeastBytes - cacheLineBytes, 1<<37 - cacheLineBytes, 1 << 38} {
		for _, n := range []int{LeastPartsBytes, LeastPartsBytes + 1, LeastPartsBytes + 255, 12 << 10, 16 << 10} {
			r, w := ends(position)
			want := noise(n, headerBytes+n)
			fillInParts(w, want)
			if frame, err := r.Next(); frame != nil || err != nil || r.Short() != nil {
				t.Fatalf("a begun record gave %d bytes and %v", len(frame), err)
			}
			if part := r.Begun(); len(part) <= headerBytes || len(part) == len(want) || !bytes.HasPrefix(want, part) {
				t.Fatalf("a payload of %d bytes shows a wrong part, of %d", n, len(part))
			}
			if r.AwaitPart(); !r.Sleep() || !w.Commit() {
				t.Fatal("the reader may not sleep, or is not woken")
			}
			if frame, _ := r.Next(); !bytes.Equal(frame, want) || r.Begun() != nil {
				t.Fatalf("a payload of %d bytes is not whole after its commit", n)
			}
		}
	}
}

func TestOldPayloadNeverPassesForABegunRecord(t *testing.T) {
	for _, size := range []int{1, ShortFrameBytes + 1, 1000} {
		r, w := ends(0)
		for w.position < LeastBytes {
			frame := w.Reserve(LeastBytes/8 - longOffset)
			for at := headerBytes; at < len(frame); at += cacheLineBytes {
				nextLap := w.position + uint64(longOffset+at) + LeastBytes
				binary.LittleEndian.PutUint64(frame[at:], (stamp(nextLap)&^whole)<<32|100)
			}
			w.Commit()
			_, _ = r.Next()
			r.Advance()
		}
		for w.position < 2*LeastBytes {
			if size <= ShortFrameBytes && w.Short() != nil {
				w.CommitShort(size)
			} else {
				w.Reserve(size)
				w.Commit()
			}
			if frame, _ := r.Next(); len(frame) != size {
				t.Fatalf("read %d bytes, want %d", len(frame), size)
			}
			if r.Advance(); r.Begun() != nil {
				t.Fatalf("at %d, an empty ring has a begun record", r.position)
			}
		}
	}
}

func TestABegunRecordStaysInTheRing(t *testing.T) {
	for _, position := range []uint64{LeastBytes, 2*LeastBytes - cacheLineBytes} {
		r, _ := ends(position)
		most := uint64(LeastBytes - r.offset(position) - longOffset)
		for length, want := range map[uint64]uint64{0: 0, 1: 1, most: most, most + 1: 0, 1 << 31: 0, 1<<32 - 1: 0} {
			r.word(position).Store((stamp(position)&^whole)<<32 | length)
			if got := len(r.Begun()); uint64(got) != want {
				t.Errorf("at %d, a length of %d gave %d bytes", position, length, got)
			}
		}
	}
}

// Under the race detector, this checks that a begun word orders the bytes that it counts.
func TestPartsAreReadWhileTheRestIsWritten(t *testing.T) {
	const frames = 1000
	all := noise(0, 20<<10)
	want := func(i int) []byte { return all[i:][:headerBytes+LeastPartsBytes+i*7919%(8<<10)] }
	r, w := ends(0)
	go func() {
		for i := range frames {
			for !fillInParts(w, want(i)) {
				runtime.Gosched()
			}
			if i%2 == 0 {
				runtime.Gosched()
			}
			w.Commit()
		}
	}()
	var got []byte
	for i := 0; i < frames; {
		if frame, _ := r.Next(); frame != nil {
			if !bytes.Equal(append(got, frame[len(got):]...), want(i)) {
				t.Errorf("frame %d is wrong", i)
			}
			got, i = got[:0], i+1
			r.Advance()
		} else if part := r.Begun(); len(part) > len(got) {
			got = append(got, part[len(got):]...)
		} else {
			runtime.Gosched()
		}
	}
}
