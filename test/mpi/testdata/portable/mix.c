/* Seeded random mixes of operations. All ranks draw the same plan, and each does its part. */
#include "../check.h"

enum { MESSAGES = 24, MOST = 3 * MESSAGES };

static int random_count(uint64_t *plan) { return below(plan, 1 << below(plan, 17)); }

/* Finishes the requests in one of the eight ways. */
static void finish(int way, int n, MPI_Request *requests) {
    int flag = 0, which = 0, some[MOST];
    switch (way) {
    case 0: MPI_Waitall(n, requests, MPI_STATUSES_IGNORE); break;
    case 1: while (!flag) MPI_Testall(n, requests, &flag, MPI_STATUSES_IGNORE); break;
    case 2: while (which != MPI_UNDEFINED) MPI_Waitany(n, requests, &which, MPI_STATUS_IGNORE); break;
    case 3: while (!flag || which != MPI_UNDEFINED) MPI_Testany(n, requests, &which, &flag, MPI_STATUS_IGNORE); break;
    case 4: while (which != MPI_UNDEFINED) MPI_Waitsome(n, requests, &which, some, MPI_STATUSES_IGNORE); break;
    case 5: while (which != MPI_UNDEFINED) MPI_Testsome(n, requests, &which, some, MPI_STATUSES_IGNORE); break;
    case 6: for (int i = n - 1; i >= 0; i--) MPI_Wait(&requests[i], MPI_STATUS_IGNORE); break;
    default: for (int i = 0; i < n; i += flag) MPI_Test(&requests[i], &flag, MPI_STATUS_IGNORE);
    }
    for (int i = 0; i < n; i++) CHECK(requests[i] == MPI_REQUEST_NULL);
}

struct round {
    MPI_Comm comm;
    int rank, size, n, kept;
    MPI_Request requests[MOST];
    struct { unsigned *memory; size_t bytes; } buffers[2 * MOST];
};

/* Gives room for so many items of any type used here. It is printed at the end of the round. */
static unsigned *buffer(struct round *r, int count) {
    size_t bytes = (size_t)count * 2 * sizeof(unsigned);
    r->buffers[r->kept].bytes = bytes;
    return r->buffers[r->kept].memory = filled(bytes, rank * 1000 + r->kept), r->buffers[r->kept++].memory;
}

static void message(struct round *r, uint64_t *plan, int number, const MPI_Datatype types[2]) {
    int from = below(plan, 840) % r->size, to = below(plan, 840) % r->size, count = random_count(plan);
    /* A tag that is shared tests the order, and one that is unique allows a wildcard. */
    int unique = below(plan, 2), tag = unique ? 10 + number : below(plan, 2), synchronous = below(plan, 3) == 0;
    MPI_Datatype outtype = types[below(plan, 2)], intype = types[below(plan, 2)];
    if (r->rank == to) MPI_Irecv(buffer(r, count + 1), count + 1, intype, unique ? MPI_ANY_SOURCE : from, tag, r->comm, &r->requests[r->n++]);
    if (r->rank == from) (synchronous ? MPI_Issend : MPI_Isend)(buffer(r, count), count, outtype, to, tag, r->comm, &r->requests[r->n++]);
}

static void collective(struct round *r, uint64_t *plan, const MPI_Datatype types[2]) {
    int count = random_count(plan), root = below(plan, 840) % r->size, each = count / r->size;
    MPI_Datatype outtype = types[below(plan, 2)], intype = types[below(plan, 2)];
    unsigned *out = buffer(r, count), *in = buffer(r, count);
    MPI_Request *request = &r->requests[r->n++];
    *request = MPI_REQUEST_NULL;
    switch (below(plan, 9)) {
    case 0: MPI_Ibarrier(r->comm, request); break;
    case 1: MPI_Ibcast(in, count, types[r->rank % 2], root, r->comm, request); break;
    case 2: MPI_Ireduce(out, r->rank == root ? in : NULL, count, MPI_UNSIGNED, MPI_SUM, root, r->comm, request); break;
    case 3: MPI_Iallreduce(out, in, count, MPI_UNSIGNED, MPI_BXOR, r->comm, request); break;
    case 4: MPI_Iallgather(out, each, outtype, in, each, intype, r->comm, request); break;
    case 5: MPI_Ialltoall(out, each, outtype, in, each, intype, r->comm, request); break;
    case 6: MPI_Allreduce(MPI_IN_PLACE, in, count, MPI_UNSIGNED, MPI_PROD, r->comm); break;
    case 7: MPI_Scan(out, in, count, MPI_UNSIGNED, MPI_SUM, r->comm); break;
    default: MPI_Gather(out, each, outtype, in, each, intype, root, r->comm);
    }
}

void mix(void) {
    MPI_Datatype types[2] = {MPI_UNSIGNED};
    MPI_Type_create_resized(MPI_UNSIGNED, 0, 2 * sizeof(unsigned), &types[1]);
    MPI_Type_commit(&types[1]);
    int rounds = getenv("MIX_ROUNDS") ? atoi(getenv("MIX_ROUNDS")) : 24;
    for (int seed = 0; seed < rounds; seed++) {
        uint64_t plan = seed;
        struct round r = {0};
        if (below(&plan, 2)) MPI_Comm_dup(WORLD, &r.comm);
        else MPI_Comm_split(WORLD, rank % (1 + below(&plan, 3)), -rank, &r.comm);
        MPI_Comm_rank(r.comm, &r.rank);
        MPI_Comm_size(r.comm, &r.size);
        for (int i = 0; i < MESSAGES; i++) {
            if (below(&plan, 6)) message(&r, &plan, i, types);
            else collective(&r, &plan, types);
        }
        if (seed % 3 == 0) MPI_Comm_free(&r.comm); /* what has been started goes on */
        finish((seed + rank) % 8, r.n, r.requests);
        if (seed % 3 != 0) MPI_Comm_free(&r.comm);
        printf("seed %d:", seed);
        for (int i = 0; i < r.kept; i++) {
            printf(" %x", digest(r.buffers[i].memory, r.buffers[i].bytes));
            free(r.buffers[i].memory);
        }
        printf("\n");
    }
    MPI_Type_free(&types[1]);
}
