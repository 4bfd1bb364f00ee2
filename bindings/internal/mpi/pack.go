//go:build cgo && linux

package mpi

import "C"

// packedAt gives the part of a packed buffer that the next bytes take, and moves the position on.
func packedAt(packed pointer, size int32, position *int32, bytes int) []byte {
	start := int(*need(position))
	switch {
	case start < 0 || size < 0:
		fail(errArg, "the position is %d and the size %d, and neither may be negative", start, size)
	case start+bytes > int(size):
		fail(errTruncate, "%d bytes at position %d do not fit in %d", bytes, start, size)
	case packed == 0 && bytes > 0:
		fail(errArg, "the packed buffer is NULL")
	}
	*position += int32(bytes)
	return packed.address().Add(start).Bytes(bytes)
}

//export sennit_MPI_Pack
func sennit_MPI_Pack(in pointer, count int32, dtype handle, packed pointer, size int32, position *int32, on handle) {
	defer guard(on)
	commOf(on)
	b := bufferOf(in, count, dtype)
	b.copyTo(packedAt(packed, size, position, b.bytes))
}

//export sennit_MPI_Unpack
func sennit_MPI_Unpack(packed pointer, size int32, position *int32, out pointer, count int32, dtype, on handle) {
	defer guard(on)
	commOf(on)
	if b := bufferOf(out, count, dtype); b.bytes > 0 {
		b.layout.Unpack(packedAt(packed, size, position, b.bytes), b.at)
	}
}

//export sennit_MPI_Pack_size
func sennit_MPI_Pack_size(count int32, dtype, on handle, size *int32) {
	defer guard(on)
	commOf(on)
	if bytes, err := typeOf(dtype).Bytes(checkCount(count)); err != nil {
		*need(size) = undefined
	} else {
		*need(size) = narrow(bytes)
	}
}
