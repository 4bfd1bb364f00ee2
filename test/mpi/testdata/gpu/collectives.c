#include "gpu.h"

#define FROM t.in, t.n, t.type
#define TO t.out, t.n, t.type
#define REDUCING(op) t.in, t.out, t.n, t.type, op
#define IN_PLACE MPI_IN_PLACE, 0, MPI_DATATYPE_NULL
#define CALLS(name, ...) static void name(struct trial t) { __VA_ARGS__; }

enum { MOST_RANKS = 16 };
static MPI_Op own;
static MPI_Comm ring, halves;

/* It does not commute, and reads its operands with the CPU. Each type here starts with an int. */
static void own_function(void *in, void *inout, int *n, MPI_Datatype *type) {
    for (MPI_Aint at = 0, extent = extent_of(*type); at < *n * extent; at += extent) {
        unsigned *left = (unsigned *)((char *)in + at), *right = (unsigned *)((char *)inout + at);
        *right = (*left & 0xffff0000) | ((*left + *right) & 0xffff);
    }
}

/* The blocks lie in the ranks' order, or in reverse. */
struct blocks { int counts[MOST_RANKS], forward[MOST_RANKS], backward[MOST_RANKS]; };

static struct blocks blocks_of(struct trial t) {
    struct blocks b;
    for (int i = 0; i < size; i++) b.counts[i] = t.n, b.forward[i] = i * t.n, b.backward[i] = (size - i) * t.n;
    return b;
}

CALLS(bcast, MPI_Bcast(TO, 1, WORLD))
CALLS(gather, MPI_Gather(FROM, TO, 1, WORLD))
CALLS(scatter, MPI_Scatter(FROM, TO, 1, WORLD))
CALLS(scatter_in_place, MPI_Scatter(FROM, rank == 1 ? MPI_IN_PLACE : TO, 1, WORLD))
CALLS(allgather, MPI_Allgather(FROM, TO, WORLD))
CALLS(allgather_in_place, MPI_Allgather(IN_PLACE, TO, WORLD))
CALLS(alltoall, MPI_Alltoall(FROM, TO, WORLD))
CALLS(alltoall_in_place, MPI_Alltoall(IN_PLACE, TO, WORLD))
CALLS(alltoallv, struct blocks b = blocks_of(t); MPI_Alltoallv(t.in, b.counts, b.forward, t.type, t.out, b.counts, b.backward, t.type, WORLD))
CALLS(alltoallv_in_place, struct blocks b = blocks_of(t); MPI_Alltoallv(MPI_IN_PLACE, NULL, NULL, t.type, t.out, b.counts, b.backward, t.type, WORLD))
CALLS(reduce, MPI_Reduce(REDUCING(MPI_MAX), 1, WORLD))
CALLS(allreduce, MPI_Allreduce(REDUCING(MPI_SUM), WORLD))
CALLS(allreduce_own, MPI_Allreduce(MPI_IN_PLACE, TO, own, WORLD))
CALLS(scans, MPI_Scan(REDUCING(MPI_BXOR), WORLD), MPI_Exscan(t.in, t.out + t.block, t.n, t.type, MPI_SUM, WORLD))
CALLS(reduce_scatter, MPI_Reduce_scatter_block(REDUCING(MPI_SUM), WORLD))
CALLS(reduce_scatter_in_place, MPI_Reduce_scatter_block(MPI_IN_PLACE, TO, MPI_SUM, WORLD))
CALLS(neighbours, MPI_Neighbor_alltoall(FROM, TO, ring))
CALLS(allgather_across, MPI_Allgather(FROM, TO, halves))
CALLS(allreduce_across, MPI_Allreduce(REDUCING(MPI_SUM), halves))

static void started(struct trial t) {
    MPI_Request r[2];
    MPI_Iallreduce(REDUCING(MPI_SUM), WORLD, &r[0]);
    MPI_Bcast_init(t.out + t.block, t.n, t.type, 0, WORLD, MPI_INFO_NULL, &r[1]), MPI_Start(&r[1]);
    MPI_Waitall(2, r, MPI_STATUSES_IGNORE), MPI_Request_free(&r[1]);
}

void collectives(void) {
    MPI_Comm half;
    CHECK(size <= MOST_RANKS);
    MPI_Op_create(own_function, 0, &own);
    MPI_Cart_create(WORLD, 1, &size, &(int){1}, 0, &ring);
    MPI_Comm_split(WORLD, rank % 2, 0, &half), MPI_Intercomm_create(half, 0, WORLD, !(rank % 2), 0, &halves);
    COMPARE(bcast), COMPARE(gather), COMPARE(scatter), COMPARE(scatter_in_place), COMPARE(allgather), COMPARE(allgather_in_place);
    COMPARE(alltoall), COMPARE(alltoall_in_place), COMPARE(alltoallv), COMPARE(reduce), COMPARE(allreduce), COMPARE(allreduce_own);
    COMPARE(scans), COMPARE(reduce_scatter), COMPARE(reduce_scatter_in_place), COMPARE(neighbours), COMPARE(started);
    COMPARE(allgather_across), COMPARE(allreduce_across);
}

/* At these sizes, the library takes host memory in chains or in steps. */
void long_collectives(void) {
    MPI_Datatype gaps = with_gaps(150000);
    CHECK(size <= MOST_RANKS);
#define ONCE(calls, n, type) compare_once(#calls, calls, n, type)
    ONCE(alltoall, 1, gaps), ONCE(alltoallv, 300001, MPI_INT), ONCE(scatter_in_place, 1, gaps);
    ONCE(reduce_scatter, 600001, MPI_INT), ONCE(reduce_scatter_in_place, 2, gaps);
    ONCE(alltoallv_in_place, (17 << 18) / size, MPI_INT);
    MPI_Type_free(&gaps);
}
