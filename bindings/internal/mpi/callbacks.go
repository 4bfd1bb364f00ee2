//go:build cgo && linux

package mpi

/*
#include <stdlib.h>
#include "../../mpi/mpi.h"
#include "failure.h"

_Thread_local struct sennit_failure *sennit_mpi_failure;

static void set_failure(struct sennit_failure *failure) { sennit_mpi_failure = failure; }

// The C library passes this address as the request, to make a non-blocking function block.
MPI_Request sennit_mpi_blocking;

static void call_op(uintptr_t function, uintptr_t in, uintptr_t inout, int count, uintptr_t handle) {
	MPI_Datatype type = (MPI_Datatype)handle;
	((MPI_User_function *)function)((void *)in, (void *)inout, &count, &type);
}

static int call_copy(uintptr_t function, uintptr_t comm, int key, uintptr_t state, uintptr_t in, uintptr_t *out, int *keep) {
	return ((MPI_Comm_copy_attr_function *)function)((MPI_Comm)comm, key, (void *)state, (void *)in, out, keep);
}

static int call_delete(uintptr_t function, uintptr_t comm, int key, uintptr_t value, uintptr_t state) {
	return ((MPI_Comm_delete_attr_function *)function)((MPI_Comm)comm, key, (void *)value, (void *)state);
}

static uintptr_t allocate(size_t bytes) { return (uintptr_t)calloc(bytes, 1); }

static void deallocate(uintptr_t memory) { free((void *)memory); }
*/
import "C"

import "unsafe"

var blockingCall = (*handle)(unsafe.Pointer(&C.sennit_mpi_blocking))

// Calls into the program and the C library.

// reportToC leaves a failure for the C function that called the export. Go runs an export on its caller's thread.
func reportToC(f *failure) {
	r := (*C.struct_sennit_failure)(C.malloc(C.sizeof_struct_sennit_failure))
	*r = C.struct_sennit_failure{code: C.int(f.class), requested: C.int(flagOf(f.requested)), fatal: 1}
	if f.comm != nil {
		h := f.comm.handler.Load()
		r.comm, r.handler, r.fatal = C.uintptr_t(f.comm.handle), C.uintptr_t(h.function), C.int(flagOf(h.fatal))
	}
	putText((*byte)(unsafe.Pointer(&r.cause)), len(r.cause), f.cause)
	C.set_failure(r)
}

func callOp(function, in, inout pointer, count int, dtype handle) {
	C.call_op(C.uintptr_t(function), C.uintptr_t(in), C.uintptr_t(inout), C.int(count), C.uintptr_t(dtype))
}

func callCopy(k *keyval, on handle, value pointer) (copied pointer, keep bool, code int32) {
	var out C.uintptr_t
	var flag C.int
	code = int32(C.call_copy(C.uintptr_t(k.onCopy), C.uintptr_t(on), C.int(k.number), C.uintptr_t(k.state), C.uintptr_t(value), &out, &flag))
	return pointer(out), flag != 0, code
}

func callDelete(k *keyval, on handle, value pointer) (code int32) {
	return int32(C.call_delete(C.uintptr_t(k.onDelete), C.uintptr_t(on), C.int(k.number), C.uintptr_t(value), C.uintptr_t(k.state)))
}

// allocate gives zeroed memory that is aligned for any C type.
func allocate(bytes int) pointer {
	memory := pointer(C.allocate(C.size_t(bytes)))
	if memory == 0 {
		fail(errNoMem, "cannot allocate %d bytes", bytes)
	}
	return memory
}

func deallocate(memory pointer) { C.deallocate(C.uintptr_t(memory)) }
