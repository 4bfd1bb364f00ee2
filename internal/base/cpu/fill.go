package cpu

import (
	"time"
)

const (
	largeBytes = 16 << 10
	timeEvery  = 4  // copies
	probeEvery = 32 // copies, one is done the other way
)

var epoch = time.Now()

// A Filler copies data to shared memory, for another core to read. The zero Filler is ready.
//
// Between cores that share a cache, an ordinary copy, and its reading, is about twice as fast as one that streams past
// the caches. Between cores that do not, every cache line has to be taken back from the reader first, and
// streaming is about three times as fast. The scheduler can change which is the case at any time, so it keeps timing both.
type Filler struct {
	copies    uint
	streaming bool
	// Nanoseconds a byte, or 0 if not known.
	cached, streamed float64
}

// Fill is copy for a dst that is no shorter than src. touched says that dst will cause no page fault.
// ordinary makes the copy unless it is streamed, and may be nil.
func (f *Filler) Fill(dst, src []byte, touched bool, ordinary func(dst, src []byte)) {
	streaming, began := false, time.Duration(0)
	if len(src) >= largeBytes && CanStream {
		f.copies++
		streaming = f.streaming != (f.copies%probeEvery == 0)
		if touched && f.copies%timeEvery == 0 {
			began = time.Since(epoch)
		}
	}
	switch {
	case streaming:
		Stream(dst, src)
	case ordinary != nil:
		ordinary(dst, src)
	default:
		copy(dst, src)
	}
	if began != 0 {
		f.learn(streaming, float64(time.Since(epoch)-began)/float64(len(src)))
	}
}

func (f *Filler) learn(streamed bool, took float64) {
	estimate := &f.cached
	if streamed {
		estimate = &f.streamed
	}
	if *estimate == 0 {
		*estimate = took
	}
	*estimate += (min(took, 2**estimate) - *estimate) / 4 // an interrupted copy counts little
	// Streaming costs the reader something too, which then has to go to memory.
	f.streaming = f.streamed != 0 && 2*f.streamed < f.cached
}
