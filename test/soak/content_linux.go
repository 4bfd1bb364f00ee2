package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/sennit-go/sennit/internal/testing/faultlab"
)

const mostBytes = 4 << 20

// A content stands for a message's bytes: its key, and then the noise that the key chooses. Keys
// are random, so one message passes for another only if it is too short to hold much of its key.
type content struct {
	key  uint64
	size int
}

// draw gives each power of two up to most the same chance, and often lands right beside one.
func draw(rng *rand.Rand, most int) content {
	size := most >> rng.IntN(24)
	if rng.IntN(4) == 0 {
		size = min(max(size+rng.IntN(3)-1, 0), most)
	} else {
		size -= rng.IntN(size/2 + 1)
	}
	return content{rng.Uint64(), size}
}

func (c content) bytes() []byte {
	b := bytes.Clone(faultlab.Pattern(c.key, c.size))
	copy(b, binary.LittleEndian.AppendUint64(nil, c.key))
	return b
}

func (c content) check(got []byte) error {
	if len(got) != c.size {
		return fmt.Errorf("a message of %d bytes has %d", c.size, len(got))
	}
	n := min(c.size, 8)
	if !bytes.Equal(got[:n], binary.LittleEndian.AppendUint64(nil, c.key)[:n]) || !bytes.Equal(got[n:], faultlab.Pattern(c.key, c.size)[n:]) {
		return fmt.Errorf("the message of %d bytes with the key %#x is wrong; it starts %x", c.size, c.key, got[:n])
	}
	return nil
}

// cut gives b in up to three parts, of which any may be empty.
func cut(rng *rand.Rand, b []byte) [][]byte {
	first := rng.IntN(len(b) + 1)
	second := first + rng.IntN(len(b)-first+1)
	return [][]byte{b[:first], b[first:second], b[second:]}
}

// shortDeadline gives a context that ends within 30 ms, and often within microseconds.
func shortDeadline(rng *rand.Rand) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.Background(), 30*time.Millisecond>>rng.IntN(14))
}

// pace keeps each worker to a few MB/s, so that the whole soak takes a fraction of a core.
func pace(bytes int) {
	time.Sleep(min(30*time.Millisecond+time.Duration(bytes)*time.Microsecond, 400*time.Millisecond))
}
