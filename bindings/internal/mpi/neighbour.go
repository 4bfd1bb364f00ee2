//go:build cgo && linux

package mpi

import "C"

// The neighbourhood collectives' entry points. Their work is in exchange.go.

//export sennit_MPI_Neighbor_allgather
func sennit_MPI_Neighbor_allgather(out pointer, outCount int32, outType handle,
	in pointer, inCount int32, inType handle, on handle) (ticket int32) {
	defer guard(&ticket, on)
	commOf(on).withNeighbours(repeated(argument{out, outCount, outType}), argument{in, inCount, inType}).run()
	return
}

//export sennit_MPI_Ineighbor_allgather
func sennit_MPI_Ineighbor_allgather(out pointer, outCount int32, outType handle,
	in pointer, inCount int32, inType handle, on handle, result *handle) (ticket int32) {
	defer guard(&ticket, on)
	commOf(on).withNeighbours(repeated(argument{out, outCount, outType}), argument{in, inCount, inType}).launch(result)
	return
}

//export sennit_MPI_Neighbor_allgatherv
func sennit_MPI_Neighbor_allgatherv(out pointer, outCount int32, outType handle,
	in pointer, inCounts, inOffsets *int32, inType handle, on handle) (ticket int32) {
	defer guard(&ticket, on)
	commOf(on).withNeighbours(repeated(argument{out, outCount, outType}), varying{at: in, counts: inCounts, offsets: inOffsets, of: inType}).run()
	return
}

//export sennit_MPI_Ineighbor_allgatherv
func sennit_MPI_Ineighbor_allgatherv(out pointer, outCount int32, outType handle,
	in pointer, inCounts, inOffsets *int32, inType handle, on handle, result *handle) (ticket int32) {
	defer guard(&ticket, on)
	commOf(on).withNeighbours(repeated(argument{out, outCount, outType}), varying{at: in, counts: inCounts, offsets: inOffsets, of: inType}).launch(result)
	return
}

//export sennit_MPI_Neighbor_alltoall
func sennit_MPI_Neighbor_alltoall(out pointer, outCount int32, outType handle,
	in pointer, inCount int32, inType handle, on handle) (ticket int32) {
	defer guard(&ticket, on)
	commOf(on).withNeighbours(argument{out, outCount, outType}, argument{in, inCount, inType}).run()
	return
}

//export sennit_MPI_Ineighbor_alltoall
func sennit_MPI_Ineighbor_alltoall(out pointer, outCount int32, outType handle,
	in pointer, inCount int32, inType handle, on handle, result *handle) (ticket int32) {
	defer guard(&ticket, on)
	commOf(on).withNeighbours(argument{out, outCount, outType}, argument{in, inCount, inType}).launch(result)
	return
}

//export sennit_MPI_Neighbor_alltoallv
func sennit_MPI_Neighbor_alltoallv(out pointer, outCounts, outOffsets *int32, outType handle,
	in pointer, inCounts, inOffsets *int32, inType handle, on handle) (ticket int32) {
	defer guard(&ticket, on)
	commOf(on).withNeighbours(varying{at: out, counts: outCounts, offsets: outOffsets, of: outType}, varying{at: in, counts: inCounts, offsets: inOffsets, of: inType}).run()
	return
}

//export sennit_MPI_Ineighbor_alltoallv
func sennit_MPI_Ineighbor_alltoallv(out pointer, outCounts, outOffsets *int32, outType handle,
	in pointer, inCounts, inOffsets *int32, inType handle, on handle, result *handle) (ticket int32) {
	defer guard(&ticket, on)
	commOf(on).withNeighbours(varying{at: out, counts: outCounts, offsets: outOffsets, of: outType}, varying{at: in, counts: inCounts, offsets: inOffsets, of: inType}).launch(result)
	return
}

//export sennit_MPI_Neighbor_alltoallw
func sennit_MPI_Neighbor_alltoallw(out pointer, outCounts *int32, outOffsets *int64, outTypes *handle,
	in pointer, inCounts *int32, inOffsets *int64, inTypes *handle, on handle) (ticket int32) {
	defer guard(&ticket, on)
	commOf(on).withNeighbours(addressed{out, outCounts, outOffsets, outTypes}, addressed{in, inCounts, inOffsets, inTypes}).run()
	return
}

//export sennit_MPI_Ineighbor_alltoallw
func sennit_MPI_Ineighbor_alltoallw(out pointer, outCounts *int32, outOffsets *int64, outTypes *handle,
	in pointer, inCounts *int32, inOffsets *int64, inTypes *handle, on handle, result *handle) (ticket int32) {
	defer guard(&ticket, on)
	commOf(on).withNeighbours(addressed{out, outCounts, outOffsets, outTypes}, addressed{in, inCounts, inOffsets, inTypes}).launch(result)
	return
}
