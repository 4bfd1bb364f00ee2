/* What the C side of the library shares. */
#include <stdbool.h>

#include "failure.h"
#include "mpi.h"

#define HIDDEN __attribute__((visibility("hidden")))

/* DEFINE starts the definition of PMPI_x, and makes MPI_x another name for it. That name is weak, so
 * that a profiler's own takes its place. It also declares the Go function of that name, if there is one. */
#define DEFINE(result, name, parameters)                                     \
    void sennit_##name parameters;                                           \
    extern __typeof__(P##name) name __attribute__((weak, alias("P" #name))); \
    result P##name parameters

/* CALL_GO calls the Go function behind an MPI function, and gives what that is to return. */
#define CALL_GO(name, ...) CALL_AS(name, sennit_##name(__VA_ARGS__))
#define CALL_AS(name, call) (sennit_forked ? refuse_in_child(#name) : (call, sennit_mpi_failure ? raise_error(#name) : MPI_SUCCESS))

/* These define the functions that are all in Go. The build writes one for each line of mpi.h. A Go
 * function that serves two of them is declared twice, so the compiler checks that their parameters agree. */
#define FORWARD_GO(name, parameters, arguments) FORWARD_ALIAS(name, name, parameters, arguments)
#define FORWARD_ALIAS(name, target, parameters, arguments) \
    void sennit_##target parameters;                       \
    DEFINE(int, name, parameters) { return CALL_AS(name, sennit_##target arguments); }
#define FORWARD_BLOCKING(name, target, parameters, arguments) \
    void sennit_##target AND_REQUEST parameters;              \
    DEFINE(int, name, parameters) { return CALL_AS(name, sennit_##target AND_BLOCK arguments); }
#define AND_REQUEST(...) (__VA_ARGS__, MPI_Request *)
#define AND_BLOCK(...) (__VA_ARGS__, &sennit_mpi_blocking)

/* Given this address as its request, a non-blocking function in Go blocks, and makes no request. */
extern MPI_Request sennit_mpi_blocking;

/* sennit_forked is true in a forked child, where Go does not run. */
extern bool sennit_forked;

/* raise_error runs the error handler for the thread's failed call, and gives what the call is to return. */
HIDDEN int raise_error(const char *function);

/* refuse_in_child is raise_error for a call in a forked child. */
HIDDEN int refuse_in_child(const char *function);

/* guard_signal_handlers moves the handlers that are installed now to the alternate stack. */
HIDDEN void guard_signal_handlers(void);
