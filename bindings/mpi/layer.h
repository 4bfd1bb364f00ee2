/* What the C side of the library shares. */
#include <stdbool.h>

#include "mpi.h"

#define HIDDEN __attribute__((visibility("hidden")))

/* WEAK_ALIAS makes MPI_x another name for PMPI_x. It is weak, so that a profiler's own takes its place. */
#define WEAK_ALIAS(name) extern __typeof__(P##name) name __attribute__((weak, alias("P" #name)))

/* DECLARE_GO declares the Go function behind an MPI one. It gives 0, or a ticket for raise_error. */
#define DECLARE_GO(name) extern __typeof__(name) sennit_##name

/* sennit_forked is true in a forked child, where Go does not run. */
extern bool sennit_forked;

/* CALL_GO gives what an MPI function is to return. */
#define CALL_GO(function, call) (sennit_forked ? refuse_in_child(function) : outcome_of(call, function))

/* These define the functions that are all in Go. The build writes one for each line of mpi.h. */
#define FORWARD_ALIAS(name, target, parameters, arguments)                       \
    DECLARE_GO(target);                                                               \
    int P##name parameters { return CALL_GO(#name, sennit_##target arguments); } \
    WEAK_ALIAS(name)
#define FORWARD_GO(name, parameters, arguments) FORWARD_ALIAS(name, name, parameters, arguments)
#define FORWARD_BLOCKING(name, nonblocking, parameters, arguments) FORWARD_ALIAS(name, nonblocking, parameters, AND_BLOCK arguments)

/* Given this address as its request, a non-blocking collective in Go blocks, and makes no request. */
extern MPI_Request sennit_mpi_blocking;
#define AND_BLOCK(...) (__VA_ARGS__, &sennit_mpi_blocking)

/* raise_error runs the error handler for a failed call, and gives what the call is to return. */
HIDDEN int raise_error(int ticket, const char *function);

static inline int outcome_of(int ticket, const char *function) { return ticket ? raise_error(ticket, function) : MPI_SUCCESS; }

/* refuse_in_child is raise_error for a call in a forked child. */
HIDDEN int refuse_in_child(const char *function);

/* guard_signal_handlers moves the handlers that are installed now to the alternate stack. */
HIDDEN void guard_signal_handlers(void);
