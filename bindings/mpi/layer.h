/* What the C side of the library shares. */
#include "mpi.h"

#define HIDDEN __attribute__((visibility("hidden")))

/* TWIN makes MPI_x another name for PMPI_x. It is weak, so that a profiler's own takes its place. */
#define TWIN(name) extern __typeof__(P##name) name __attribute__((weak, alias("P" #name)))

/* IN_GO declares the Go function behind an MPI one. It gives 0, or a ticket for raise_error. */
#define IN_GO(name) extern __typeof__(name) sennit_##name

/* FORWARD defines a function that is all in Go. */
#define FORWARD(name, parameters, arguments)            \
    IN_GO(name);                                        \
    int P##name parameters {                            \
        int ticket = sennit_##name arguments;           \
        return ticket ? raise_error(ticket, #name) : 0; \
    }                                                   \
    TWIN(name)

/* raise_error runs the error handler for a failed call, and gives what the call is to return. */
HIDDEN int raise_error(int ticket, const char *function);

/* guard_signal_handlers moves the handlers that are installed now to the alternate stack. */
HIDDEN void guard_signal_handlers(void);
