package link_test

import (
	"bytes"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/sennit-go/sennit/link"
)

// A twin is a Buffer, and its contents in one plain slice.
type twin struct {
	link.Buffer
	flat []byte
}

// eachForm checks a property of a whole message, and of parts with and without Ends. Many parts are empty.
func eachForm(t *testing.T, check func(*rapid.T, *twin)) {
	for _, form := range []string{"whole", "parts", "parts and ends"} {
		t.Run(form, rapid.MakeCheck(func(t *rapid.T) {
			b := &twin{flat: []byte{}}
			for _, length := range rapid.SliceOfN(rapid.SampledFrom([]int{0, 0, 1, 2, 3, 7}), 0, 12).Draw(t, "lengths") {
				var part []byte
				for range length {
					part = append(part, byte(len(b.flat)+len(part)))
				}
				b.flat = append(b.flat, part...)
				b.Parts, b.Ends = append(b.Parts, part), append(b.Ends, len(b.flat))
			}
			switch form {
			case "whole":
				b.Buffer = link.Buffer{Bytes: slices.Clone(b.flat)}
			case "parts":
				b.Ends = nil
			}
			check(t, b)
		}))
	}
}

// span draws a range of at least least bytes.
func (b *twin) span(t *rapid.T, least int) (offset, n int) {
	offset = rapid.IntRange(0, len(b.flat)-least).Draw(t, "offset")
	return offset, rapid.IntRange(least, len(b.flat)-offset).Draw(t, "n")
}

func (b *twin) compare(t *rapid.T) {
	if got := slices.Concat(b.Bytes, slices.Concat(b.Parts...)); !bytes.Equal(got, b.flat) {
		t.Fatalf("the buffer has %v, want %v", got, b.flat)
	}
}

func TestCopyTo(t *testing.T) {
	eachForm(t, func(t *rapid.T, b *twin) {
		offset, n := b.span(t, 0)
		got := bytes.Repeat([]byte{0xff}, n)
		if b.CopyTo(got, offset); !bytes.Equal(got, b.flat[offset:offset+n]) {
			t.Fatalf("got %v, want %v", got, b.flat[offset:offset+n])
		}
		b.compare(t)
	})
}

func TestCopyFrom(t *testing.T) {
	eachForm(t, func(t *rapid.T, b *twin) {
		offset, n := b.span(t, 0)
		src := make([]byte, n)
		for i := range src {
			src[i] = ^byte(i)
		}
		b.CopyFrom(src, offset)
		copy(b.flat[offset:], src)
		b.compare(t)
	})
}

func TestSlicesGivesTheBuffersOwnMemory(t *testing.T) {
	eachForm(t, func(t *rapid.T, b *twin) {
		offset, n := b.span(t, min(1, len(b.flat)))
		before, room := rapid.IntRange(0, 2).Draw(t, "before"), rapid.IntRange(1, 13).Draw(t, "room")
		vector := b.Slices(make([][]byte, before, before+room), offset, n)
		got := slices.Concat(vector[before:]...)
		switch {
		case cap(vector) != before+room || len(slices.Concat(vector[:before]...)) > 0:
			t.Fatalf("it did not keep to the vector's room: %v", vector)
		case !bytes.HasPrefix(b.flat[offset:offset+n], got) || len(got) < n && len(vector) < cap(vector):
			t.Fatalf("got %v, want %v", vector, b.flat[offset:offset+n])
		}
		for _, piece := range vector[before:] {
			if len(piece) == 0 && n > 0 {
				t.Fatalf("an empty piece takes room in %v", vector)
			}
			for i := range piece {
				piece[i] ^= 0xff
			}
		}
		for i := range got {
			b.flat[offset+i] ^= 0xff
		}
		b.compare(t)
	})
}
