package cpu

const (
	// PartBytes is the longest part for CopyPart. Go's own copy streams from twice this, although that much often fits a cache.
	PartBytes = 512 << 10
	// A copy of this much would push out of the caches all that it has written.
	streamedBytes = 4 << 20
	// A shorter part gains less from streaming than its fence costs.
	leastStreamedPart = 4 << 10
)

// CopyPart copies one part of total bytes, in the way that suits that total. dst must be no shorter than src, and must not overlap it.
func CopyPart(dst, src []byte, total int) {
	if total >= streamedBytes && len(src) >= leastStreamedPart {
		Stream(dst, src)
	} else {
		copy(dst, src)
	}
}
