package link

import "slices"

// Buffer is a user's memory, lent to a channel until [Channel.Release]. Its address identifies it.
type Buffer struct {
	// Bytes is the whole message, unless it is nil.
	Bytes []byte
	// Parts are the pieces of a message that is sent from several, or received into several.
	Parts [][]byte
	// Ends is nil, or has the offset at which each part ends, which speeds up the methods.
	Ends []int
	// Packer stands in for them all if the message is not in memory as it travels. Then Slices gives
	// nothing, and only CopyTo and CopyFrom reach it. That is so for MPI's data with gaps, and for GPU memory.
	Packer Packer
}

// A Packer makes any range of a message from its owner's data, or stores one there. Calls may be concurrent.
type Packer interface {
	// PackAt fills dst with the bytes that start at offset.
	PackAt(dst []byte, offset int)
	// UnpackAt stores the bytes that start at offset.
	UnpackAt(src []byte, offset int)
}

// from gives the parts from the one that has the byte at offset, and where in that part the byte is.
func (b *Buffer) from(offset int) ([][]byte, int) {
	i, _ := slices.BinarySearch(b.Ends, offset+1)
	if i > 0 {
		offset -= b.Ends[i-1]
	}
	for ; i < len(b.Parts) && offset >= len(b.Parts[i]); i++ {
		offset -= len(b.Parts[i])
	}
	return b.Parts[i:], offset
}

// Slices appends the memory of n bytes, starting at offset, to vector. It stops if vector is full.
func (b *Buffer) Slices(vector [][]byte, offset, n int) [][]byte {
	if b.Bytes != nil {
		return append(vector, b.Bytes[offset:offset+n])
	}
	parts, offset := b.from(offset)
	for _, part := range parts {
		if len(part) == 0 {
			continue
		}
		part = part[offset:min(len(part), offset+n)]
		vector, offset, n = append(vector, part), 0, n-len(part)
		if n == 0 || len(vector) == cap(vector) {
			break
		}
	}
	return vector
}

// CopyTo fills dst with the bytes that start at offset.
func (b *Buffer) CopyTo(dst []byte, offset int) {
	if b.Bytes != nil {
		copy(dst, b.Bytes[offset:])
		return
	}
	if b.Packer != nil {
		b.Packer.PackAt(dst, offset)
		return
	}
	for parts, offset := b.from(offset); len(parts) > 0 && len(dst) > 0; parts, offset = parts[1:], 0 {
		dst = dst[copy(dst, parts[0][offset:]):]
	}
}

// CopyFrom writes src to the bytes that start at offset.
func (b *Buffer) CopyFrom(src []byte, offset int) {
	if b.Bytes != nil {
		copy(b.Bytes[offset:], src)
		return
	}
	if b.Packer != nil {
		b.Packer.UnpackAt(src, offset)
		return
	}
	for parts, offset := b.from(offset); len(parts) > 0 && len(src) > 0; parts, offset = parts[1:], 0 {
		src = src[copy(parts[0][offset:], src):]
	}
}
