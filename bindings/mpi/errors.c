/* Error handlers run here, after Go has returned, so one may leave by longjmp or a C++ exception. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "layer.h"

void sennit_mpi_abort(int status, char *cause);

/* A call returns the bare class, which programs compare with. Its cause is kept for MPI_Error_string. */
static _Thread_local int last_code;
static _Thread_local char last_cause[MPI_MAX_ERROR_STRING];

int raise_error(const char *function) {
    struct sennit_failure failure = *sennit_mpi_failure;
    free(sennit_mpi_failure);
    sennit_mpi_failure = NULL; /* before the handler runs, as it may call MPI */
    last_code = failure.code;
    snprintf(last_cause, sizeof last_cause, "%.31s: %s", function, failure.cause);
    if (failure.fatal) sennit_mpi_abort(failure.code > 0 && failure.code < 124 ? failure.code : 1, last_cause);
    if (failure.handler) {
        MPI_Comm comm = (MPI_Comm)failure.comm;
        int code = failure.code;
        ((MPI_Comm_errhandler_function *)failure.handler)(&comm, &code);
    }
    return failure.requested ? MPI_SUCCESS : failure.code;
}

/* A forked child cannot ask Go for a handler, so there an error is fatal unless MPI_COMM_WORLD had MPI_ERRORS_RETURN. */
static _Atomic bool world_errors_return;

DEFINE(int, MPI_Comm_set_errhandler, (MPI_Comm comm, MPI_Errhandler handler)) {
    int code = CALL_GO(MPI_Comm_set_errhandler, comm, handler);
    if (!code && comm == MPI_COMM_WORLD) world_errors_return = handler == MPI_ERRORS_RETURN;
    return code;
}

/* The child's buffers and exit handlers are copies of its parent's, so it leaves them alone. */
static _Noreturn void end_child(int status, const char *cause) {
    dprintf(STDERR_FILENO, "sennit mpi: %s\n", cause);
    _exit(status);
}

int refuse_in_child(const char *function) {
    last_code = MPI_ERR_OTHER;
    snprintf(last_cause, sizeof last_cause, "%.31s: MPI cannot be used in a forked child, which may compute, exec or exit", function);
    if (!world_errors_return) end_child(last_code, last_cause);
    return last_code;
}

DEFINE(int, MPI_Error_class, (int code, int *errorclass)) {
    if (sennit_forked && code >= MPI_SUCCESS && code <= MPI_ERR_ABI && errorclass) return *errorclass = code, MPI_SUCCESS;
    return CALL_GO(MPI_Error_class, code, errorclass);
}

DEFINE(int, MPI_Error_string, (int code, char *text, int *length)) {
    if (!(sennit_forked && code == last_code && code != MPI_SUCCESS && text && length)) {
        int failed = CALL_GO(MPI_Error_string, code, text, length);
        if (failed) return failed;
    }
    if (code == last_code && code > MPI_SUCCESS && code <= MPI_ERR_ABI) *length = (int)strlen(strcpy(text, last_cause));
    return MPI_SUCCESS;
}

DEFINE(int, MPI_Abort, (MPI_Comm comm, int code)) {
    (void)comm; /* the whole job ends */
    char cause[64];
    snprintf(cause, sizeof cause, "MPI_Abort was called with code %d", code);
    int status = code != 0 && code % 256 == 0 ? 1 : code;
    if (sennit_forked) end_child(status, cause);
    sennit_mpi_abort(status, cause);
    return MPI_ERR_INTERN;
}
