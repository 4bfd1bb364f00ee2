/* Every collective: blocking and not, in place and not, with gaps in its types and blocks and without. */
#include "../check.h"

static int blocking, in_place, root;
static size_t bytes;
static unsigned *out, *in;

#define RUN(name, started, ...)                                               \
    do {                                                                      \
        MPI_Request request = MPI_REQUEST_NULL;                               \
        in = filled(bytes, 100 + rank);                                       \
        if (blocking) name(__VA_ARGS__, WORLD);                               \
        else started(__VA_ARGS__, WORLD, &request);                           \
        MPI_Wait(&request, MPI_STATUS_IGNORE);                                \
        printf("%s %x\n", #name, digest(in, defined < bytes ? defined : bytes)); \
        free(in);                                                             \
    } while (0)

static void movement(int count, MPI_Datatype type) {
    size_t defined = bytes;
    int here = rank == root, gaps = type != MPI_UNSIGNED;
    int counts[size], offsets[size], pairs[size], places[size], in_bytes[size], end = 0, last = 0;
    MPI_Datatype types[size];
    for (int i = 0; i < size; i++) {
        int r = gaps ? size - 1 - i : i;
        counts[r] = count * ((r + 1) % 3), offsets[r] = end, end += counts[r] + gaps;
        pairs[r] = count * ((r + rank) % 3), places[r] = last, last += pairs[r] + gaps;
        in_bytes[r] = places[r] * 2 * sizeof(unsigned), types[r] = (r + rank) % 2 ? type : MPI_UNSIGNED;
    }
    /* What MPI ignores is given as nonsense. */
    void *own = in_place ? MPI_IN_PLACE : out, *roots_own = here ? own : out;
#define AT_ROOT(buffer) here ? buffer : NULL, here ? count : -1, here ? type : MPI_DATATYPE_NULL
#define V_AT_ROOT(buffer) here ? buffer : NULL, here ? counts : NULL, here ? offsets : NULL, here ? type : MPI_DATATYPE_NULL
#define OWN(buffer, n) buffer, (buffer) == MPI_IN_PLACE ? -1 : n, (buffer) == MPI_IN_PLACE ? MPI_DATATYPE_NULL : MPI_UNSIGNED
#define V_OWN(at, of) own, in_place ? NULL : pairs, in_place ? NULL : at, in_place ? 0 : of
#define TO_ME (here && in_place ? MPI_IN_PLACE : (void *)in)
    RUN(MPI_Bcast, MPI_Ibcast, in, count, type, root);
    RUN(MPI_Gather, MPI_Igather, OWN(roots_own, count), AT_ROOT(in), root);
    RUN(MPI_Gatherv, MPI_Igatherv, OWN(roots_own, counts[rank]), V_AT_ROOT(in), root);
    RUN(MPI_Scatter, MPI_Iscatter, AT_ROOT(out), OWN(TO_ME, count), root);
    RUN(MPI_Scatterv, MPI_Iscatterv, V_AT_ROOT(out), OWN(TO_ME, counts[rank]), root);
    RUN(MPI_Allgather, MPI_Iallgather, OWN(own, count), in, count, type);
    RUN(MPI_Allgatherv, MPI_Iallgatherv, OWN(own, counts[rank]), in, counts, offsets, type);
    RUN(MPI_Alltoall, MPI_Ialltoall, OWN(own, count), in, count, type);
    RUN(MPI_Alltoallv, MPI_Ialltoallv, V_OWN(places, type), in, pairs, places, type);
    RUN(MPI_Alltoallw, MPI_Ialltoallw, V_OWN(in_bytes, types), in, pairs, in_bytes, types);
}

static void reductions(int count) {
    size_t defined = bytes;
    int counts[size];
    for (int r = 0; r < size; r++) counts[r] = count * ((r + 1) % 3);
    void *own = in_place ? MPI_IN_PLACE : out;
    RUN(MPI_Reduce, MPI_Ireduce, rank == root ? own : out, rank == root ? in : NULL, count, MPI_UNSIGNED, MPI_SUM, root);
    RUN(MPI_Allreduce, MPI_Iallreduce, own, in, count, MPI_UNSIGNED, MPI_SUM);
    RUN(MPI_Scan, MPI_Iscan, own, in, count, MPI_UNSIGNED, MPI_SUM);
    RUN(MPI_Exscan, MPI_Iexscan, own, in, count, MPI_UNSIGNED, MPI_SUM);
    defined = count * sizeof(unsigned);
    RUN(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, own, in, count, MPI_UNSIGNED, MPI_SUM);
    defined = counts[rank] * sizeof(unsigned);
    RUN(MPI_Reduce_scatter, MPI_Ireduce_scatter, own, in, counts, MPI_UNSIGNED, MPI_SUM);
}

void collectives(void) {
    MPI_Datatype spaced;
    MPI_Type_create_resized(MPI_UNSIGNED, 0, 2 * sizeof(unsigned), &spaced);
    MPI_Type_commit(&spaced);
    const struct { int count, blocking, in_place, spaced; } cases[] = {
        {0, 1, 0, 0}, {0, 0, 1, 1}, {3, 1, 0, 1}, {3, 1, 1, 0}, {5, 0, 0, 0}, {5, 0, 1, 1}, {9000, 1, 0, 0}, {9000, 1, 1, 1},
    };
    for (int i = 0; i < LENGTH(cases); i++) {
        printf("case %d\n", i);
        blocking = cases[i].blocking, in_place = cases[i].in_place, root = i % size;
        bytes = (2 * cases[i].count + 1) * size * 2 * sizeof(unsigned);
        out = filled(bytes, rank);
        unsigned before = digest(out, bytes);
        movement(cases[i].count, cases[i].spaced ? spaced : MPI_UNSIGNED);
        reductions(cases[i].count);
        CHECK(digest(out, bytes) == before);
        free(out);
    }
    MPI_Type_free(&spaced);
}
