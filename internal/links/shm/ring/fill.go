package ring

import (
	"time"

	"github.com/sennit-go/sennit/internal/base/cpu"
)

// Between cores that share a cache, an ordinary copy into the ring is about twice as fast as one
// that streams past the caches. Between cores that do not, every cache line has to be taken back from the
// reader first, and streaming is twice as fast. The scheduler can change which is the case at any
// time, so the writer keeps timing both.

const (
	largeBytes = 16 << 10
	timeEvery  = 4  // copies
	probeEvery = 32 // copies, one is done the other way
)

var epoch = time.Now()

type filler struct {
	copies    uint
	streaming bool
	// Nanoseconds a byte, or 0 if not known.
	cached, streamed float64
}

// Fill copies src to dst, which is in the frame that Reserve has given.
func (w *Writer) Fill(dst, src []byte) {
	f := &w.filler
	if len(src) < largeBytes || !cpu.CanStream || !w.aligned(dst) {
		copy(dst, src)
		return
	}
	f.copies++
	streaming := f.streaming != (f.copies%probeEvery == 0)
	var began time.Duration
	if f.copies%timeEvery == 0 {
		began = time.Since(epoch)
	}
	if streaming {
		cpu.Stream(dst, src)
	} else {
		copy(dst, src)
	}
	if began != 0 && w.position > uint64(len(w.records)) { // the first time round, pages fault
		f.learn(streaming, float64(time.Since(epoch)-began)/float64(len(src)))
	}
}

func (f *filler) learn(streamed bool, took float64) {
	estimate := &f.cached
	if streamed {
		estimate = &f.streamed
	}
	if *estimate == 0 {
		*estimate = took
	}
	*estimate += (min(took, 2**estimate) - *estimate) / 4 // an interrupted copy counts little
	// Streaming costs the reader something too.
	f.streaming = f.streamed != 0 && 1.3*f.streamed < f.cached
}
