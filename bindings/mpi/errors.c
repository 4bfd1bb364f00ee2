/* Error handlers run here, after Go has returned, so one may leave by longjmp or a C++ exception. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "layer.h"

/* A call returns the bare class, which programs compare with. Its cause is kept for MPI_Error_string. */
static _Thread_local int last_code;
static _Thread_local char last_cause[MPI_MAX_ERROR_STRING];

int raise_error(const char *function, struct failure *from_go) {
    struct failure failure = *from_go;
    free(from_go); /* before the handler runs, as that may not return */
    last_code = failure.code;
    snprintf(last_cause, sizeof last_cause, "%.37s: %s", function, failure.cause);
    if (failure.fatal) go_Exit(failure.code > 0 && failure.code < 124 ? failure.code : 1, last_cause);
    if (failure.handler) {
        call_program(failure.handler, (uintptr_t[CALLBACK_WORDS]){(uintptr_t)&failure.object, (uintptr_t)&failure.code});
    }
    return failure.requested ? MPI_SUCCESS : failure.code;
}

/* A forked child cannot ask Go for a handler, so there an error is fatal unless MPI_COMM_WORLD had MPI_ERRORS_RETURN. */
static _Atomic bool world_errors_return;

DEFINE(int, MPI_Comm_set_errhandler, (MPI_Comm comm, MPI_Errhandler handler)) {
    int code = go_Comm_set_errhandler(comm, handler);
    if (!code && comm == MPI_COMM_WORLD) world_errors_return = handler == MPI_ERRORS_RETURN;
    return code;
}

/* A child's buffers and exit handlers are copies of its parent's, and a signal handler's may be in use. */
static _Noreturn void exit_at_once(int status, const char *cause) {
    dprintf(STDERR_FILENO, "sennit mpi: %s\n", cause);
    _exit(status);
}

int refuse_call(const char *function) {
    last_code = MPI_ERR_OTHER;
    snprintf(last_cause, sizeof last_cause, "%.37s: MPI cannot be used in %s", function,
             forked ? "a forked child, which may compute, exec or exit" : "a signal handler that has interrupted an MPI call");
    if (!world_errors_return) exit_at_once(last_code, last_cause);
    return last_code;
}

static bool go_is_out_of_reach(void) { return forked || interrupted_go(); }

DEFINE(int, MPI_Error_class, (int code, int *errorclass)) {
    if (go_is_out_of_reach() && code >= MPI_SUCCESS && code <= MPI_ERR_ABI && errorclass) return *errorclass = code, MPI_SUCCESS;
    return go_Error_class(code, errorclass);
}

DEFINE(int, MPI_Error_string, (int code, char *text, int *length)) {
    if (!(go_is_out_of_reach() && code == last_code && code != MPI_SUCCESS && text && length)) {
        int failed = go_Error_string(code, text, length);
        if (failed) return failed;
    }
    if (code == last_code && code > MPI_SUCCESS && code < MPI_ERR_LASTCODE) *length = (int)strlen(strcpy(text, last_cause));
    return MPI_SUCCESS;
}

DEFINE(int, MPI_Abort, (MPI_Comm comm, int code)) {
    (void)comm; /* the whole job ends */
    char cause[64];
    snprintf(cause, sizeof cause, "MPI_Abort was called with code %d", code);
    int status = code != 0 && code % 256 == 0 ? 1 : code;
    if (go_is_out_of_reach()) exit_at_once(status, cause);
    go_Exit(status, cause);
    return MPI_ERR_INTERN;
}
