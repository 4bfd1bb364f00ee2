/* Error handlers run here, after Go has returned, so one may leave by longjmp or a C++ exception. */
#include <stdio.h>
#include <string.h>

#include "failure.h"
#include "layer.h"

void sennit_mpi_redeem(int ticket, struct sennit_failure *failure);
void sennit_mpi_abort(int status, char *cause);
IN_GO(MPI_Error_string);

/* A call returns the bare class, which programs compare with. Its cause is kept for MPI_Error_string. */
static _Thread_local int last_code;
static _Thread_local char last_cause[MPI_MAX_ERROR_STRING];

int raise_error(int ticket, const char *function) {
    struct sennit_failure failure;
    sennit_mpi_redeem(ticket, &failure);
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

int PMPI_Error_string(int code, char *text, int *length) {
    int ticket = sennit_MPI_Error_string(code, text, length);
    if (ticket) return raise_error(ticket, "MPI_Error_string");
    if (code == last_code && code > MPI_SUCCESS && code <= MPI_ERR_ABI) *length = (int)strlen(strcpy(text, last_cause));
    return MPI_SUCCESS;
}
TWIN(MPI_Error_string);

int PMPI_Abort(MPI_Comm comm, int code) {
    (void)comm; /* the whole job ends */
    char cause[64];
    snprintf(cause, sizeof cause, "MPI_Abort was called with code %d", code);
    sennit_mpi_abort(code != 0 && code % 256 == 0 ? 1 : code, cause);
    return MPI_ERR_INTERN;
}
TWIN(MPI_Abort);
