#include <stdint.h>

/* A failed call, as Go describes it to C. */
struct sennit_failure {
    int code;
    int fatal;
    int requested;     /* by MPI_Comm_call_errhandler, which itself succeeds */
    uintptr_t comm;
    uintptr_t handler; /* the program's own function, or 0 */
    char cause[476];   /* with a function's name, it fits MPI_MAX_ERROR_STRING */
};

/* Go sets this if the thread's call has failed. C then frees it, and sets it back to NULL. It is only a
 * pointer because a library that is loaded by dlopen has little room for variables of this fast kind. */
extern _Thread_local struct sennit_failure *sennit_mpi_failure __attribute__((tls_model("initial-exec")));
