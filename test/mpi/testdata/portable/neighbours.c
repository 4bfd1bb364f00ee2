/* Graphs, and the neighbourhood collectives on them and on grids. */
#include "../check.h"

enum { MOST = 6 }; /* neighbours */

/* Sends blocks of pairs of ints, and receives them with a gap in each. */
static void exchanges(MPI_Comm comm, int pairs) {
    MPI_Datatype spaced, outtypes[MOST], intypes[MOST];
    MPI_Type_vector(2, 1, 2, MPI_INT, &spaced);
    MPI_Type_commit(&spaced);
    size_t bytes = MOST * (pairs + 1) * 3 * sizeof(int);
    int *out = filled(bytes, rank), *in = malloc(bytes), outcounts[MOST], incounts[MOST], offsets[MOST], inoffsets[MOST];
    MPI_Aint outbytes[MOST], inbytes[MOST];
    for (int i = 0; i < MOST; i++) {
        outcounts[i] = 2 * pairs, offsets[i] = i * (2 * pairs + 1), outtypes[i] = MPI_INT, outbytes[i] = offsets[i] * sizeof(int);
        incounts[i] = pairs, inoffsets[i] = (MOST - 1 - i) * (pairs + 1), intypes[i] = spaced, inbytes[i] = inoffsets[i] * 3 * sizeof(int);
    }
    MPI_Request request, wildcard;
    /* This must get none of the messages. MPICH hangs with it in a job of one rank. */
    MPI_Irecv(NULL, 0, MPI_INT, size > 1 ? MPI_ANY_SOURCE : MPI_PROC_NULL, MPI_ANY_TAG, comm, &wildcard);
#define BOTH(blocking, started, ...)                                             \
    memset(in, 0, bytes), blocking(__VA_ARGS__, comm);                           \
    printf(#blocking " %d: %x", pairs, digest(in, bytes));                       \
    memset(in, 0, bytes), started(__VA_ARGS__, comm, &request);                  \
    MPI_Wait(&request, MPI_STATUS_IGNORE), printf(" %x\n", digest(in, bytes))
    BOTH(MPI_Neighbor_allgather, MPI_Ineighbor_allgather, out, 2 * pairs, MPI_INT, in, pairs, spaced);
    BOTH(MPI_Neighbor_allgatherv, MPI_Ineighbor_allgatherv, out, 2 * pairs, MPI_INT, in, incounts, inoffsets, spaced);
    BOTH(MPI_Neighbor_alltoall, MPI_Ineighbor_alltoall, out, pairs, spaced, in, 2 * pairs, MPI_INT);
    BOTH(MPI_Neighbor_alltoallv, MPI_Ineighbor_alltoallv, out, outcounts, offsets, MPI_INT, in, incounts, inoffsets, spaced);
    BOTH(MPI_Neighbor_alltoallw, MPI_Ineighbor_alltoallw, out, outcounts, outbytes, outtypes, in, incounts, inbytes, intypes);
    MPI_Cancel(&wildcard), MPI_Wait(&wildcard, MPI_STATUS_IGNORE);
    MPI_Type_free(&spaced);
    free(out), free(in);
}

static void try_and_free(MPI_Comm comm) {
    exchanges(comm, 1), exchanges(comm, 9000);
    MPI_Comm_free(&comm);
}

static void show_graph(MPI_Comm comm) {
    int kind, nsources, ntargets, weighted, sources[MOST], targets[MOST], inweights[MOST] = {0}, outweights[MOST] = {0};
    MPI_Topo_test(comm, &kind);
    MPI_Dist_graph_neighbors_count(comm, &nsources, &ntargets, &weighted);
    MPI_Dist_graph_neighbors(comm, nsources, sources, weighted ? inweights : MPI_UNWEIGHTED, ntargets, targets, weighted ? outweights : MPI_UNWEIGHTED);
    printf("kind %d, weighted %d\n", kind, weighted);
    for (int i = 0; i < nsources; i++) printf("from %d, weight %d\n", sources[i], inweights[i]);
    for (int i = 0; i < ntargets; i++) printf("to %d, weight %d\n", targets[i], outweights[i]);
}

void neighbours(void) {
    MPI_Comm comm, copy;
    /* In a periodic dimension of 1 or 2, one rank is on both sides. */
    int dims[3] = {0, 1, 0};
    MPI_Dims_create(size, 3, dims);
    MPI_Cart_create(WORLD, 3, dims, (int[]){0, 1, 1}, 0, &comm);
    try_and_free(comm);

    /* Each rank sends to the next three, and there is no way round. */
    int sources[3], targets[3], nsources = 0, ntargets = 0, weights[] = {7, 8, 9};
    for (int distance = 3; distance > 0; distance--) {
        if (rank - distance >= 0) sources[nsources++] = rank - distance;
        if (rank + distance < size) targets[ntargets++] = rank + distance;
    }
    MPI_Dist_graph_create_adjacent(WORLD, nsources, sources, nsources ? weights : MPI_WEIGHTS_EMPTY, ntargets, targets,
                                   ntargets ? weights : MPI_WEIGHTS_EMPTY, MPI_INFO_NULL, 0, &comm);
    MPI_Comm_dup(comm, &copy);
    MPI_Comm_free(&comm);
    show_graph(copy);
    try_and_free(copy);

    MPI_Dist_graph_create_adjacent(WORLD, 1, &(int){after(-1)}, MPI_UNWEIGHTED, 1, &(int){after(1)}, MPI_UNWEIGHTED, MPI_INFO_NULL, 0, &comm);
    show_graph(comm);
    try_and_free(comm);
}
