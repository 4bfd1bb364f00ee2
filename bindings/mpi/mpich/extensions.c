/* What MPICH exports beyond the standard ABI. A binary that names one of these would not load without it. */
#include <stdio.h>
#include <string.h>

#include "translate.h"

int *const MPI_UNWEIGHTED = (int *)ABI_UNWEIGHTED, *const MPI_WEIGHTS_EMPTY = (int *)ABI_WEIGHTS_EMPTY;
const MPI_T_pvar_handle MPI_T_PVAR_ALL_HANDLES = (MPI_T_pvar_handle)ABI_T_PVAR_ALL_HANDLES;

/* libmpifort.so.12 points these at Fortran's own. */
MPI_F08_status MPIR_F08_MPI_STATUS_IGNORE_OBJ, MPIR_F08_MPI_STATUSES_IGNORE_OBJ[1];
MPI_F08_status *MPI_F08_STATUS_IGNORE = &MPIR_F08_MPI_STATUS_IGNORE_OBJ, *MPI_F08_STATUSES_IGNORE = MPIR_F08_MPI_STATUSES_IGNORE_OBJ;
MPI_Fint *MPI_F_STATUS_IGNORE, *MPI_F_STATUSES_IGNORE;

/* A status is the same five integers in every language. */
static int copy_status(const void *from, void *to) {
    if (!is_status(from) || !is_status(to)) return raise_class(MPI_ERR_ARG);
    memmove(to, from, sizeof(MPI_Status));
    return MPI_SUCCESS;
}

DEFINE(int, MPI_Status_c2f, (const MPI_Status *from, MPI_Fint *to)) { return copy_status(from, to); }
DEFINE(int, MPI_Status_f2c, (const MPI_Fint *from, MPI_Status *to)) { return copy_status(from, to); }
DEFINE(int, MPI_Status_c2f08, (const MPI_Status *from, MPI_F08_status *to)) { return copy_status(from, to); }
DEFINE(int, MPI_Status_f082c, (const MPI_F08_status *from, MPI_Status *to)) { return copy_status(from, to); }
DEFINE(int, MPI_Status_f2f08, (const MPI_Fint *from, MPI_F08_status *to)) { return copy_status(from, to); }
DEFINE(int, MPI_Status_f082f, (const MPI_F08_status *from, MPI_Fint *to)) { return copy_status(from, to); }

DEFINE(int, MPI_Errhandler_create, (MPI_Comm_errhandler_function *function, MPI_Errhandler *handler)) {
    return PMPI_Comm_create_errhandler(function, handler);
}

DEFINE(int, MPI_Errhandler_set, (MPI_Comm comm, MPI_Errhandler handler)) { return PMPI_Comm_set_errhandler(comm, handler); }
DEFINE(int, MPI_Errhandler_get, (MPI_Comm comm, MPI_Errhandler *handler)) { return PMPI_Comm_get_errhandler(comm, handler); }

/* Buffers may be in the host's memory, or in CUDA's, which is kind 0. */
DEFINE(int, MPIX_Query_cuda_support, (void)) { return 1; }
DEFINE(int, MPIX_Query_hip_support, (void)) { return 0; }
DEFINE(int, MPIX_Query_ze_support, (void)) { return 0; }

DEFINE(int, MPIX_GPU_query_support, (int kind, int *supported)) {
    if (kind < 0 || kind > 2 || !supported) return raise_class(MPI_ERR_ARG);
    *supported = kind == 0;
    return MPI_SUCCESS;
}

/* Streams, thread communicators and polled requests are MPICH's experiments. The handler is told only the class, so the
 * name is printed. */
static int refuse(const char *name) {
    fprintf(stderr, "sennit mpi: %s is an extension of MPICH's that Sennit does not have\n", name);
    return raise_class(MPI_ERR_UNSUPPORTED_OPERATION);
}

#define REFUSE(name) int MPIX_##name(void) { return refuse("MPIX_" #name); }
#define REFUSE_BOTH(name) REFUSE(name) REFUSE(name##_c)

REFUSE_BOTH(Send_enqueue) REFUSE_BOTH(Isend_enqueue) REFUSE_BOTH(Recv_enqueue) REFUSE_BOTH(Irecv_enqueue)
REFUSE_BOTH(Allreduce_enqueue) REFUSE(Wait_enqueue) REFUSE(Waitall_enqueue)
REFUSE_BOTH(Stream_send) REFUSE_BOTH(Stream_isend) REFUSE_BOTH(Stream_recv) REFUSE_BOTH(Stream_irecv)
REFUSE(Stream_create) REFUSE(Stream_free) REFUSE(Stream_comm_create) REFUSE(Stream_comm_create_multiplex) REFUSE(Stream_progress)
REFUSE(Comm_get_stream) REFUSE(Start_progress_thread) REFUSE(Stop_progress_thread) REFUSE(Info_set_hex)
REFUSE(Threadcomm_init) REFUSE(Threadcomm_free) REFUSE(Threadcomm_start) REFUSE(Threadcomm_finish) REFUSE(Comm_test_threadcomm)
REFUSE(Grequest_start) REFUSE(Grequest_class_create) REFUSE(Grequest_class_allocate) REFUSE(Type_iov) REFUSE(Type_iov_len)
REFUSE(Async_start) REFUSE(Async_spawn) REFUSE(Async_get_state) REFUSE(Request_is_complete)
