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
