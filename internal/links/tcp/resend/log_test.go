package resend

import (
	"bytes"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/sennit-go/sennit/internal/wire"
)

func TestAgainstAListOfFrames(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var log Log
		var model [][]byte
		allocated := 0
		t.Repeat(map[string]func(*rapid.T){
			"append": func(t *rapid.T) {
				// The second range ends a frame so that the next one's length lies across the wrap.
				n := rapid.OneOf(rapid.IntRange(0, 3000), rapid.IntRange(leastBytes-40, leastBytes-32)).Draw(t, "bytes")
				h := wire.Header{Kind: wire.Eager, Len: uint32(n), Seq: log.Tail()}
				frame := append(h.Append(nil), bytes.Repeat([]byte{byte(n), 1, 2}, n)[:n]...)
				allocated += log.Grow(len(frame))
				log.Append(frame[:wire.HeaderBytes])
				log.Append(frame[wire.HeaderBytes:])
				model = append(model, frame)
			},
			"drop": func(t *rapid.T) {
				frames := rapid.IntRange(0, len(model)).Draw(t, "frames")
				log.Drop(uint64(frames))
				model = model[frames:]
			},
			"release": func(*rapid.T) {
				allocated -= log.Release()
				model = nil
			},
			"": func(t *rapid.T) {
				at := log.Head()
				for i, want := range model {
					first, second := log.Slices(at, log.FrameEnd(at))
					if at = log.FrameEnd(at); !bytes.Equal(slices.Concat(first, second), want) {
						t.Fatalf("frame %d differs", i)
					}
				}
				if at != log.Tail() || log.Cap() != allocated {
					t.Fatalf("frames end at %d, the log at %d; it has %d bytes, and reported %d", at, log.Tail(), log.Cap(), allocated)
				}
			},
		})
	})
}
