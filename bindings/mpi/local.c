/* The calls that are too small to be worth crossing into Go, and MPI_Init, which prepares them. */
#include <time.h>

#include "fast.h"

static int world_rank, world_size; /* the size is 0 before MPI_Init */

/* In a forked child, the parent's MPI counts as finalized, so that an exit handler does not finalize it. */
DEFINE(int, MPI_Initialized, (int *flag)) {
    if ((forked || !go_is_loaded()) && flag) return *flag = world_size != 0, MPI_SUCCESS;
    return go_Initialized(flag);
}

DEFINE(int, MPI_Finalized, (int *flag)) {
    if ((forked || !go_is_loaded()) && flag) return *flag = world_size != 0, MPI_SUCCESS;
    return go_Finalized(flag);
}

/* recall gives a communicator's number, if Go has given it lately. */
static bool recall(_Atomic uint64_t *numbers, MPI_Comm comm, int *number) {
    uint64_t known = atomic_load_explicit(&numbers[(uintptr_t)comm % FAST_VIEWS], memory_order_relaxed);
    return known && known >> 32 == (uintptr_t)comm && number && !forked && (*number = (int)known, true);
}

DEFINE(int, MPI_Comm_rank, (MPI_Comm comm, int *rank)) {
    if (comm == MPI_COMM_WORLD && world_size && rank) return *rank = world_rank, MPI_SUCCESS;
    return recall(fast.ranks, comm, rank) ? MPI_SUCCESS : go_Comm_rank(comm, rank);
}

DEFINE(int, MPI_Comm_size, (MPI_Comm comm, int *size)) {
    if (comm == MPI_COMM_WORLD && world_size && size) return *size = world_size, MPI_SUCCESS;
    return recall(fast.sizes, comm, size) ? MPI_SUCCESS : go_Comm_size(comm, size);
}

static int started(int code) {
    if (!code) go_Comm_rank(MPI_COMM_WORLD, &world_rank), go_Comm_size(MPI_COMM_WORLD, &world_size);
    return code;
}

DEFINE(int, MPI_Init, (int *argc, char ***argv)) { return started(go_Init(argc, argv)); }

DEFINE(int, MPI_Init_thread, (int *argc, char ***argv, int required, int *provided)) {
    return started(go_Init_thread(argc, argv, required, provided));
}

DEFINE(int, MPI_Get_version, (int *version, int *subversion)) {
    if (!version || !subversion) return go_Get_version(version, subversion);
    return *version = MPI_VERSION, *subversion = MPI_SUBVERSION, MPI_SUCCESS;
}

DEFINE(int, MPI_Abi_get_version, (int *major, int *minor)) {
    if (!major || !minor) return go_Abi_get_version(major, minor);
    return *major = MPI_ABI_VERSION, *minor = MPI_ABI_SUBVERSION, MPI_SUCCESS;
}

/* Time counts from when the library was loaded, so that a double holds its nanoseconds. */
static struct timespec loaded;

__attribute__((constructor)) static void start_clock(void) { clock_gettime(CLOCK_MONOTONIC, &loaded); }

DEFINE(double, MPI_Wtime, (void)) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)(now.tv_sec - loaded.tv_sec) + 1e-9 * (double)(now.tv_nsec - loaded.tv_nsec);
}

DEFINE(double, MPI_Wtick, (void)) {
    struct timespec tick;
    clock_getres(CLOCK_MONOTONIC, &tick);
    return (double)tick.tv_sec + 1e-9 * (double)tick.tv_nsec;
}

/* The standard has it do nothing: it exists for a profiler to replace. */
DEFINE(int, MPI_Pcontrol, (int level, ...)) {
    (void)level;
    return MPI_SUCCESS;
}

DEFINE(MPI_Aint, MPI_Aint_add, (MPI_Aint base, MPI_Aint offset)) { return (MPI_Aint)((uintptr_t)base + (uintptr_t)offset); }

DEFINE(MPI_Aint, MPI_Aint_diff, (MPI_Aint a, MPI_Aint b)) { return (MPI_Aint)((uintptr_t)a - (uintptr_t)b); }
