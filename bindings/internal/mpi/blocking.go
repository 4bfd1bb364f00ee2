//go:build cgo && linux

package mpi

import "C"

// The blocking collectives' entry points. Their work is in movement.go and reduction.go.

//export sennit_MPI_Barrier
func sennit_MPI_Barrier(on handle) (ticket int32) {
	defer guard(&ticket, on)
	commOf(on).barrier().run()
	return
}

//export sennit_MPI_Bcast
func sennit_MPI_Bcast(buf pointer, count int32, of handle, root int32, on handle) (ticket int32) {
	defer guard(&ticket, on)
	commOf(on).broadcast(argument{buf, count, of}, root).run()
	return
}

//export sennit_MPI_Gather
func sennit_MPI_Gather(out pointer, outCount int32, outType handle,
	in pointer, inCount int32, inType handle, root int32, on handle) (ticket int32) {
	defer guard(&ticket, on)
	commOf(on).gather(argument{out, outCount, outType}, argument{in, inCount, inType}, root).run()
	return
}

//export sennit_MPI_Gatherv
func sennit_MPI_Gatherv(out pointer, outCount int32, outType handle,
	in pointer, inCounts, inOffsets *int32, inType handle, root int32, on handle) (ticket int32) {
	defer guard(&ticket, on)
	commOf(on).gatherV(argument{out, outCount, outType}, varying{at: in, counts: inCounts, offsets: inOffsets, of: inType}, root).run()
	return
}

//export sennit_MPI_Scatter
func sennit_MPI_Scatter(out pointer, outCount int32, outType handle,
	in pointer, inCount int32, inType handle, root int32, on handle) (ticket int32) {
	defer guard(&ticket, on)
	commOf(on).scatter(argument{out, outCount, outType}, argument{in, inCount, inType}, root).run()
	return
}

//export sennit_MPI_Scatterv
func sennit_MPI_Scatterv(out pointer, outCounts, outOffsets *int32, outType handle,
	in pointer, inCount int32, inType handle, root int32, on handle) (ticket int32) {
	defer guard(&ticket, on)
	commOf(on).scatterV(varying{at: out, counts: outCounts, offsets: outOffsets, of: outType}, argument{in, inCount, inType}, root).run()
	return
}

//export sennit_MPI_Allgather
func sennit_MPI_Allgather(out pointer, outCount int32, outType handle, in pointer, inCount int32, inType handle, on handle) (ticket int32) {
	defer guard(&ticket, on)
	commOf(on).allGather(argument{out, outCount, outType}, argument{in, inCount, inType}).run()
	return
}

//export sennit_MPI_Allgatherv
func sennit_MPI_Allgatherv(out pointer, outCount int32, outType handle,
	in pointer, inCounts, inOffsets *int32, inType handle, on handle) (ticket int32) {
	defer guard(&ticket, on)
	commOf(on).allGatherV(argument{out, outCount, outType}, varying{at: in, counts: inCounts, offsets: inOffsets, of: inType}).run()
	return
}

//export sennit_MPI_Alltoall
func sennit_MPI_Alltoall(out pointer, outCount int32, outType handle, in pointer, inCount int32, inType handle, on handle) (ticket int32) {
	defer guard(&ticket, on)
	commOf(on).allToAll(argument{out, outCount, outType}, argument{in, inCount, inType}).run()
	return
}

//export sennit_MPI_Alltoallv
func sennit_MPI_Alltoallv(out pointer, outCounts, outOffsets *int32, outType handle,
	in pointer, inCounts, inOffsets *int32, inType handle, on handle) (ticket int32) {
	defer guard(&ticket, on)
	commOf(on).allToAllV(varying{at: out, counts: outCounts, offsets: outOffsets, of: outType}, varying{at: in, counts: inCounts, offsets: inOffsets, of: inType}).run()
	return
}

//export sennit_MPI_Alltoallw
func sennit_MPI_Alltoallw(out pointer, outCounts, outOffsets *int32, outTypes *handle,
	in pointer, inCounts, inOffsets *int32, inTypes *handle, on handle) (ticket int32) {
	defer guard(&ticket, on)
	commOf(on).allToAllV(varying{out, outCounts, outOffsets, typeNull, outTypes, true}, varying{in, inCounts, inOffsets, typeNull, inTypes, true}).run()
	return
}

//export sennit_MPI_Reduce
func sennit_MPI_Reduce(out, in pointer, count int32, of, op handle, root int32, on handle) (ticket int32) {
	defer guard(&ticket, on)
	commOf(on).reduce(reduction{out, in, count, of, op}, root).run()
	return
}

//export sennit_MPI_Allreduce
func sennit_MPI_Allreduce(out, in pointer, count int32, of, op handle, on handle) (ticket int32) {
	defer guard(&ticket, on)
	commOf(on).allReduce(reduction{out, in, count, of, op}).run()
	return
}

//export sennit_MPI_Reduce_scatter
func sennit_MPI_Reduce_scatter(out, in pointer, counts *int32, of, op handle, on handle) (ticket int32) {
	defer guard(&ticket, on)
	commOf(on).reduceScatter(reduction{out, in, 0, of, op}, counts).run()
	return
}

//export sennit_MPI_Reduce_scatter_block
func sennit_MPI_Reduce_scatter_block(out, in pointer, count int32, of, op handle, on handle) (ticket int32) {
	defer guard(&ticket, on)
	commOf(on).reduceScatterBlock(reduction{out, in, count, of, op}).run()
	return
}

//export sennit_MPI_Scan
func sennit_MPI_Scan(out, in pointer, count int32, of, op handle, on handle) (ticket int32) {
	defer guard(&ticket, on)
	commOf(on).scan(reduction{out, in, count, of, op}).run()
	return
}

//export sennit_MPI_Exscan
func sennit_MPI_Exscan(out, in pointer, count int32, of, op handle, on handle) (ticket int32) {
	defer guard(&ticket, on)
	commOf(on).exScan(reduction{out, in, count, of, op}).run()
	return
}
