// Package resend keeps encoded frames until the other side has acknowledged them.
package resend

import (
	"encoding/binary"
	"math/bits"

	"github.com/sennit-go/sennit/internal/wire"
)

const leastBytes = 4 << 10

// Log is a queue of frames in a circular buffer that grows as needed. Positions count all the
// bytes ever appended, so they stay valid when it does. The zero Log is empty.
type Log struct {
	buf        []byte // its length is zero or a power of two
	head, tail uint64
}

// Len gives the bytes held.
func (l *Log) Len() int { return int(l.tail - l.head) }

// Cap gives the bytes allocated.
func (l *Log) Cap() int { return len(l.buf) }

// Head gives the position of the oldest frame.
func (l *Log) Head() uint64 { return l.head }

// Tail gives the position after the newest frame.
func (l *Log) Tail() uint64 { return l.tail }

// Grow makes room for n more bytes, and reports how many it allocated for that.
func (l *Log) Grow(n int) int {
	if l.Len()+n <= len(l.buf) {
		return 0
	}
	before := len(l.buf)
	first, second := l.Slices(l.head, l.tail)
	l.buf = make([]byte, max(leastBytes, 1<<bits.Len(uint(l.Len()+n-1))))
	l.tail = l.head
	l.Append(first)
	l.Append(second)
	return len(l.buf) - before
}

// Append adds part of a frame, for which Grow has made room.
func (l *Log) Append(b []byte) {
	if n := copy(l.buf[l.tail&l.mask():], b); n < len(b) {
		copy(l.buf, b[n:])
	}
	l.tail += uint64(len(b))
}

// Extend adds the first n bytes of a frame of size bytes, for the caller to fill. It adds nothing,
// and gives nil, if they would wrap or the frame needs Grow.
func (l *Log) Extend(n, size int) []byte {
	start := int(l.tail & l.mask())
	if l.Len()+size > len(l.buf) || start+n > len(l.buf) {
		return nil
	}
	l.tail += uint64(n)
	return l.buf[start : start+n]
}

func (l *Log) mask() uint64 { return uint64(len(l.buf) - 1) }

// Slices gives the bytes between two positions. They are valid until the next Grow or Append.
func (l *Log) Slices(from, to uint64) (first, second []byte) {
	if from == to {
		return nil, nil
	}
	start, n := int(from&l.mask()), int(to-from)
	if start+n <= len(l.buf) {
		return l.buf[start : start+n], nil
	}
	return l.buf[start:], l.buf[:start+n-len(l.buf)]
}

// FrameEnd gives the position after the frame that starts at from.
func (l *Log) FrameEnd(from uint64) uint64 {
	var length [4]byte
	first, second := l.Slices(from+4, from+8)
	if second != nil {
		copy(length[copy(length[:], first):], second)
		first = length[:]
	}
	return from + wire.HeaderBytes + uint64(binary.LittleEndian.Uint32(first))
}

// Drop forgets the oldest frames.
func (l *Log) Drop(frames uint64) {
	for range frames {
		l.head = l.FrameEnd(l.head)
	}
}

// Release forgets every frame and frees the buffer. It reports how many bytes that was.
func (l *Log) Release() int {
	freed := len(l.buf)
	l.buf, l.head = nil, l.tail
	return freed
}
