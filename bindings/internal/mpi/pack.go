//go:build cgo && linux

package mpi

import (
	"github.com/sennit-go/sennit/bindings/internal/mpi/abi"
	"github.com/sennit-go/sennit/bindings/internal/mpi/datatype"
)

// packedAt gives the part of a packed buffer that the next bytes take, and moves the position on.
func packedAt(packed pointer, size int, position numbers, bytes int) view {
	start := position.get()
	switch {
	case start < 0 || size < 0:
		fail(errArg, "the position is %d and the size %d, and neither may be negative", start, size)
	case bytes > size-start:
		fail(errTruncate, "%d bytes at position %d do not fit in %d", bytes, start, size)
	case packed == 0 && bytes > 0:
		fail(errArg, "the packed buffer is NULL")
	}
	position.set(start + bytes)
	return buffer{packed.address().Add(start), committedType(typeByte), bytes, bytes}.hostView()
}

func Pack(in pointer, count int, dtype handle, packed pointer, size int, position numbers, on handle) {
	commOf(on)
	b := bufferOf(in, count, dtype)
	if to := packedAt(packed, size, position, b.bytes); b.bytes > 0 {
		must(to.finish(b.pack(to.bytes, 0)))
	}
}

func Unpack(packed pointer, size int, position numbers, out pointer, count int, dtype, on handle) {
	commOf(on)
	if b := bufferOf(out, count, dtype); b.bytes > 0 {
		from := packedAt(packed, size, position, b.bytes).load()
		defer from.release()
		must(b.unpack(from.bytes, 0))
	}
}

// setPackedSize sets the length of count items that take so many bytes each.
func setPackedSize(size numbers, t *datatype.Type, count, each int) {
	if _, err := t.Bytes(checkCount(count)); err != nil {
		size.set(undefined)
	} else {
		size.set(count * each)
	}
}

func PackSize(count int, dtype, on handle, size numbers) {
	commOf(on)
	t := typeOf(dtype).Type
	setPackedSize(size, t, count, t.Size)
}

func checkExternal32(representation *byte) {
	if name := textAt(representation); name != "external32" {
		fail(abi.ERR_UNSUPPORTED_DATAREP, "the data representation is %q, but accepts \"external32\"", name)
	}
}

func PackExternal(representation *byte, in pointer, count int, dtype handle, packed pointer, size int, position numbers) {
	checkExternal32(representation)
	if b := bufferOf(in, count, dtype); b.bytes > 0 {
		to := packedAt(packed, size, position, count*b.layout.ExternalSize)
		b.convert(to.bytes, func(external, piece []byte, offset int) (int, int) {
			must(b.pack(piece, offset))
			return b.layout.Encode(external, piece, offset)
		})
		must(to.finish(nil))
	}
}

func UnpackExternal(representation *byte, packed pointer, size int, position numbers, out pointer, count int, dtype handle) {
	checkExternal32(representation)
	if b := bufferOf(out, count, dtype); b.bytes > 0 {
		from := packedAt(packed, size, position, count*b.layout.ExternalSize).load()
		defer from.release()
		b.convert(from.bytes, func(external, piece []byte, offset int) (int, int) {
			used, made := b.layout.Decode(external, piece, offset)
			must(b.unpack(piece[:made], offset))
			return used, made
		})
	}
}

// convert goes through the buffer and its form in external32 together. Each step gives how far it got in both.
func (b buffer) convert(external []byte, step func(external, piece []byte, offset int) (externalBytes, packedBytes int)) {
	room := stageBytes(min(b.bytes, mostStagedBytes))
	defer room.release()
	for offset := 0; offset < b.bytes; {
		externalBytes, packedBytes := step(external, room.bytes[:min(len(room.bytes), b.bytes-offset)], offset)
		external, offset = external[externalBytes:], offset+packedBytes
	}
}

func PackExternalSize(representation *byte, count int, dtype handle, size numbers) {
	checkExternal32(representation)
	t := typeOf(dtype).Type
	setPackedSize(size, t, count, t.ExternalSize)
}
