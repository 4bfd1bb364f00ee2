#include <signal.h>
#include <unistd.h>

#include "../check.h"

#define IGNORE MPI_STATUS_IGNORE

enum { SENT, RECEIVED, POSTED, PATIENCE };
void sennit_fast_counts(uint64_t counts[4]);

extern const char *argument;
extern int shared_memory, encrypted;

static inline uint64_t in_c(int what) {
    uint64_t counts[4];
    sennit_fast_counts(counts);
    return counts[what];
}

/* A call stays in C only while the ranks keep up with each other, so a test goes on until enough have, on every rank. */
static inline int everywhere(int enough) {
    MPI_Allreduce(MPI_IN_PLACE, &enough, 1, MPI_INT, MPI_LAND, WORLD);
    return enough;
}

/* warm_up exchanges a few messages with the other rank of a pair, which as a rule leaves C with a lease. */
void warm_up(MPI_Comm comm);

/* posted_in_c starts a receive from the other rank, and reports whether C has posted it. */
int posted_in_c(void *buffer, int bytes, int tag, MPI_Comm comm, MPI_Request *request);

/* mix passes so many windows of random messages round the ranks, by random ways, and checks them. */
void mix(int windows);

/* on_socket, if set, stands for the kernel in each read and write that C makes. */
struct transfer {
    int writes, fd, flags;
    char *data;
    long bytes;
};
extern long (*on_socket)(const struct transfer *t), socket_calls;

/* move makes the real call, for so many bytes at most. For none, it fails with EAGAIN. */
long move(const struct transfer *t, long most);
