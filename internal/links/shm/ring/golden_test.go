package ring

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sennit-go/sennit/internal/testing/golden"
)

func marked(n int) []byte { return slices.Concat([]byte{0xaa}, make([]byte, n-2), []byte{0xbb}) }

func writeMarked(w *Writer, sizes ...int) {
	for _, n := range sizes {
		w.Fill(w.Reserve(n), marked(n))
		w.Commit()
	}
}

func readMarked(t *testing.T, r *Reader, sizes ...int) {
	t.Helper()
	for _, n := range sizes {
		if frame, err := r.Next(); err != nil || !bytes.Equal(frame, marked(n)) {
			t.Fatalf("read %x and %v, want a frame of %d bytes", frame, err, n)
		}
		r.Advance()
	}
}

// reloaded checks a segment against an entry, and gives a new one made from that entry.
func reloaded(t *testing.T, pinned *golden.File, name string, segment []byte) []byte {
	t.Helper()
	var dump strings.Builder
	for at := 0; at < len(segment); at += 8 {
		if word := segment[at : at+8]; !bytes.Equal(word, make([]byte, 8)) {
			fmt.Fprintf(&dump, "%6d %x\n", at, word)
		}
	}
	pinned.Want(name, dump.String())
	loaded := make([]byte, len(segment))
	for _, line := range pinned.Lines(name) {
		var at int
		var word []byte
		if _, err := fmt.Sscanf(line, "%d %x", &at, &word); err != nil {
			t.Fatal(err)
		}
		copy(loaded[at:], word)
	}
	return loaded
}

func TestGoldenSegment(t *testing.T) {
	pinned := golden.Open(t, "segment")
	pinned.Want("sizes", fmt.Sprint(SegmentBytes(LeastBytes), SegmentBytes(MostBytes)))

	boarded := make([]byte, SegmentBytes(LeastBytes))
	for side := range uint64(2) {
		OpenBoards(boarded, int(side)).Ours[0].Store(2*side + 1)
		OpenBoards(boarded, 1-int(side)).Theirs[BoardWords-1].Store(2*side + 2)
	}
	reloaded(t, pinned, "the first and last words of each board", boarded)

	sizes, segment := []int{32, 56, 57, 255, 256}, make([]byte, SegmentBytes(LeastBytes))
	diallerIn, diallerOut := Open(segment, 0)
	acceptorIn, acceptorOut := Open(segment, 1)
	writeMarked(diallerOut, sizes...)
	copy(acceptorOut.Short()[:], marked(40))
	acceptorOut.CommitShort(40)
	readMarked(t, acceptorIn, sizes...)
	acceptorIn.publish()
	acceptorIn.Acknowledge(5)
	acceptorIn.Beat()
	acceptorIn.Beat()
	acceptorIn.Sleep()
	diallerOut.Sleep()
	diallerIn.Acknowledge(6)

	segment = reloaded(t, pinned, "frames of 32, 56, 57, 255 and 256 bytes, and one of 40 back", segment)
	diallerIn, diallerOut = Open(segment, 0)
	acceptorIn, acceptorOut = Open(segment, 1)
	readMarked(t, acceptorIn, sizes...)
	if !bytes.Equal(diallerIn.Short(), marked(40)) {
		t.Errorf("the frame of one line is %x", diallerIn.Short())
	}
	if diallerOut.Acknowledged() != 5 || diallerOut.Heartbeats() != 2 || acceptorOut.Acknowledged() != 6 {
		t.Errorf("notes %d and %d, heartbeats %d", diallerOut.Acknowledged(), acceptorOut.Acknowledged(), diallerOut.Heartbeats())
	}

	const lastLine = LeastBytes - 64
	segment = make([]byte, len(segment))
	_, diallerOut = Open(segment, 0)
	diallerOut.position = lastLine
	diallerOut.consumed.Store(lastLine)
	writeMarked(diallerOut, 57)
	acceptorIn, _ = Open(reloaded(t, pinned, "a frame of 57 bytes that wraps", segment), 1)
	acceptorIn.position = lastLine
	readMarked(t, acceptorIn, 57)
}
