package sim

import (
	"bytes"
	"slices"

	"github.com/sennit-go/sennit"
)

// A lane is the model of a part of a region that only one goroutine uses.
type lane struct {
	start int
	// The first version has every write that has succeeded. Each of the others also has one that is under way or has
	// failed, which may have happened in part. So a byte is right if any version has it.
	versions [][]byte
}

func (l *lane) len() int { return len(l.versions[0]) }

func (l *lane) certain() bool { return len(l.versions) == 1 }

// at gives the bytes of a version from an offset in the region.
func (l *lane) at(version []byte, offset int) []byte { return version[offset-l.start:] }

// write records the start of one, and gives the function to call if it succeeds.
func (l *lane) write(ranges ...sennit.Range) (succeeded func()) {
	apply := func(version []byte) {
		for _, each := range ranges {
			copy(l.at(version, each.Offset), each.Bytes)
		}
	}
	own := bytes.Clone(l.versions[0])
	apply(own)
	l.versions = append(l.versions, own)
	return func() {
		l.versions = slices.DeleteFunc(l.versions, func(version []byte) bool { return &version[0] == &own[0] })
		for _, version := range l.versions {
			apply(version)
		}
	}
}

// firstWrong gives the offset in the region of the first byte that no version has, or -1. If partial, a zero is a byte
// that has not come.
func (l *lane) firstWrong(got sennit.Range, partial bool) int {
	if bytes.HasPrefix(l.at(l.versions[0], got.Offset), got.Bytes) {
		return -1
	}
next:
	for i, b := range got.Bytes {
		for _, version := range l.versions {
			if l.at(version, got.Offset)[i] == b || partial && b == 0 {
				continue next
			}
		}
		return got.Offset + i
	}
	return -1
}

// in gives the lane's part of a region's memory.
func (l *lane) in(mem []byte) sennit.Range {
	return sennit.Range{Offset: l.start, Bytes: mem[l.start:][:l.len()]}
}

// settle is for when no earlier write can still happen.
func (l *lane) settle(mem []byte) {
	l.versions = l.versions[:1]
	copy(l.versions[0], l.in(mem).Bytes)
}
