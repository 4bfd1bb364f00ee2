//go:build cgo && linux

package mpi

// #include <stdlib.h>
// #include "../../mpi/mpi.h"
import "C"

import (
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"unsafe"
)

//export sennit_MPI_Get_version
func sennit_MPI_Get_version(version, subversion *int32) {
	defer guard(commNull)
	*need(version), *need(subversion) = C.MPI_VERSION, C.MPI_SUBVERSION
}

//export sennit_MPI_Get_library_version
func sennit_MPI_Get_library_version(out *byte, length *int32) {
	defer guard(commNull)
	version := "(devel)"
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
		version = build.Main.Version
	}
	*need(length) = putText(out, C.MPI_MAX_LIBRARY_VERSION_STRING, fmt.Sprintf("Sennit %s, built with %s", version, runtime.Version()))
}

//export sennit_MPI_Abi_get_version
func sennit_MPI_Abi_get_version(major, minor *int32) {
	defer guard(commNull)
	*need(major), *need(minor) = C.MPI_ABI_VERSION, C.MPI_ABI_SUBVERSION
}

//export sennit_MPI_Abi_get_info
func sennit_MPI_Abi_get_info(result *handle) {
	defer guard(commNull)
	*need(result) = infos.add(&info{entries: []entry{
		{"mpi_aint_size", fmt.Sprint(C.sizeof_MPI_Aint)},
		{"mpi_count_size", fmt.Sprint(C.sizeof_MPI_Count)},
		{"mpi_offset_size", fmt.Sprint(C.sizeof_MPI_Offset)},
	}})
}

//export sennit_MPI_Get_processor_name
func sennit_MPI_Get_processor_name(out *byte, length *int32) {
	defer guard(commNull)
	name, err := os.Hostname()
	must(err)
	*need(length) = putText(out, C.MPI_MAX_PROCESSOR_NAME, name)
}

const cacheLine = 64

//export sennit_MPI_Alloc_mem
func sennit_MPI_Alloc_mem(size int64, hints handle, base *unsafe.Pointer) {
	defer guard(commNull)
	checkHints(hints)
	checkNotNegative(errArg, "the size", size)
	if C.posix_memalign(need(base), cacheLine, C.size_t(size)) != 0 {
		fail(errNoMem, "cannot allocate %d bytes", size)
	}
}

//export sennit_MPI_Free_mem
func sennit_MPI_Free_mem(base unsafe.Pointer) {
	C.free(base)
}
