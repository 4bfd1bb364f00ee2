//go:build cgo && linux

package mpi

import "C"

// The non-blocking collectives' entry points. Their work is in movement.go and reduction.go.

//export sennit_MPI_Ibarrier
func sennit_MPI_Ibarrier(on handle, result *handle) (ticket int32) {
	defer guard(&ticket, on)
	commOf(on).barrier().launch(result)
	return
}

//export sennit_MPI_Ibcast
func sennit_MPI_Ibcast(buf pointer, count int32, of handle, root int32, on handle, result *handle) (ticket int32) {
	defer guard(&ticket, on)
	commOf(on).broadcast(argument{buf, count, of}, root).launch(result)
	return
}

//export sennit_MPI_Igather
func sennit_MPI_Igather(out pointer, outCount int32, outType handle,
	in pointer, inCount int32, inType handle, root int32, on handle, result *handle) (ticket int32) {
	defer guard(&ticket, on)
	commOf(on).gather(argument{out, outCount, outType}, argument{in, inCount, inType}, root).launch(result)
	return
}

//export sennit_MPI_Igatherv
func sennit_MPI_Igatherv(out pointer, outCount int32, outType handle,
	in pointer, inCounts, inOffsets *int32, inType handle, root int32, on handle, result *handle) (ticket int32) {
	defer guard(&ticket, on)
	commOf(on).gatherV(argument{out, outCount, outType}, varying{at: in, counts: inCounts, offsets: inOffsets, of: inType}, root).launch(result)
	return
}

//export sennit_MPI_Iscatter
func sennit_MPI_Iscatter(out pointer, outCount int32, outType handle,
	in pointer, inCount int32, inType handle, root int32, on handle, result *handle) (ticket int32) {
	defer guard(&ticket, on)
	commOf(on).scatter(argument{out, outCount, outType}, argument{in, inCount, inType}, root).launch(result)
	return
}

//export sennit_MPI_Iscatterv
func sennit_MPI_Iscatterv(out pointer, outCounts, outOffsets *int32, outType handle,
	in pointer, inCount int32, inType handle, root int32, on handle, result *handle) (ticket int32) {
	defer guard(&ticket, on)
	commOf(on).scatterV(varying{at: out, counts: outCounts, offsets: outOffsets, of: outType}, argument{in, inCount, inType}, root).launch(result)
	return
}

//export sennit_MPI_Iallgather
func sennit_MPI_Iallgather(out pointer, outCount int32, outType handle,
	in pointer, inCount int32, inType handle, on handle, result *handle) (ticket int32) {
	defer guard(&ticket, on)
	commOf(on).allGather(argument{out, outCount, outType}, argument{in, inCount, inType}).launch(result)
	return
}

//export sennit_MPI_Iallgatherv
func sennit_MPI_Iallgatherv(out pointer, outCount int32, outType handle,
	in pointer, inCounts, inOffsets *int32, inType handle, on handle, result *handle) (ticket int32) {
	defer guard(&ticket, on)
	commOf(on).allGatherV(argument{out, outCount, outType}, varying{at: in, counts: inCounts, offsets: inOffsets, of: inType}).launch(result)
	return
}

//export sennit_MPI_Ialltoall
func sennit_MPI_Ialltoall(out pointer, outCount int32, outType handle,
	in pointer, inCount int32, inType handle, on handle, result *handle) (ticket int32) {
	defer guard(&ticket, on)
	commOf(on).allToAll(argument{out, outCount, outType}, argument{in, inCount, inType}).launch(result)
	return
}

//export sennit_MPI_Ialltoallv
func sennit_MPI_Ialltoallv(out pointer, outCounts, outOffsets *int32, outType handle,
	in pointer, inCounts, inOffsets *int32, inType handle, on handle, result *handle) (ticket int32) {
	defer guard(&ticket, on)
	commOf(on).allToAllV(varying{at: out, counts: outCounts, offsets: outOffsets, of: outType}, varying{at: in, counts: inCounts, offsets: inOffsets, of: inType}).launch(result)
	return
}

//export sennit_MPI_Ialltoallw
func sennit_MPI_Ialltoallw(out pointer, outCounts, outOffsets *int32, outTypes *handle,
	in pointer, inCounts, inOffsets *int32, inTypes *handle, on handle, result *handle) (ticket int32) {
	defer guard(&ticket, on)
	commOf(on).allToAllV(varying{out, outCounts, outOffsets, typeNull, outTypes, true}, varying{in, inCounts, inOffsets, typeNull, inTypes, true}).launch(result)
	return
}

//export sennit_MPI_Ireduce
func sennit_MPI_Ireduce(out, in pointer, count int32, of, op handle, root int32, on handle, result *handle) (ticket int32) {
	defer guard(&ticket, on)
	commOf(on).reduce(reduction{out, in, count, of, op}, root).launch(result)
	return
}

//export sennit_MPI_Iallreduce
func sennit_MPI_Iallreduce(out, in pointer, count int32, of, op handle, on handle, result *handle) (ticket int32) {
	defer guard(&ticket, on)
	commOf(on).allReduce(reduction{out, in, count, of, op}).launch(result)
	return
}

//export sennit_MPI_Ireduce_scatter
func sennit_MPI_Ireduce_scatter(out, in pointer, counts *int32, of, op handle, on handle, result *handle) (ticket int32) {
	defer guard(&ticket, on)
	commOf(on).reduceScatter(reduction{out, in, 0, of, op}, counts).launch(result)
	return
}

//export sennit_MPI_Ireduce_scatter_block
func sennit_MPI_Ireduce_scatter_block(out, in pointer, count int32, of, op handle, on handle, result *handle) (ticket int32) {
	defer guard(&ticket, on)
	commOf(on).reduceScatterBlock(reduction{out, in, count, of, op}).launch(result)
	return
}

//export sennit_MPI_Iscan
func sennit_MPI_Iscan(out, in pointer, count int32, of, op handle, on handle, result *handle) (ticket int32) {
	defer guard(&ticket, on)
	commOf(on).scan(reduction{out, in, count, of, op}).launch(result)
	return
}

//export sennit_MPI_Iexscan
func sennit_MPI_Iexscan(out, in pointer, count int32, of, op handle, on handle, result *handle) (ticket int32) {
	defer guard(&ticket, on)
	commOf(on).exScan(reduction{out, in, count, of, op}).launch(result)
	return
}
