/* Collectives on long data with gaps.
 *
 *   gaps results KIB     checks each one, with blocks of that length and another layout on each rank
 *   gaps steps           checks those that take a range of each block at a time
 *   gaps memory MIB      checks the peak memory of each, with that much data in a buffer
 *   gaps disagreements
 *   gaps death
 *
 * Each rank that gets to the end prints "done". */
#include <sys/resource.h>

#include "../coll/coll.h"

int rank, size;

enum { MOST = 8, WORDS = 7, ITEM_BYTES = 4 * WORDS, WIDEST = 2 * WORDS, LAYOUTS = 3, ANYONE = 99 };

/* An item's words are a step apart. Its length divides none of those into which the library cuts data. */
typedef struct { int step, extent; MPI_Datatype type; } layout;
static layout layouts[LAYOUTS] = {{1, WORDS, 0}, {1, WORDS + 1, 0}, {2, WIDEST, 0}};

typedef struct {
    uint32_t *at;
    layout is;
    int blocks, items, counts[MOST], displs[MOST], byte_displs[MOST];
    MPI_Aint wide_displs[MOST];
    MPI_Datatype types[MOST];
} buffer;

static buffer out, in;
static enum form form;
static int checks_results = 1;
static long first_peak;

static long peak_bytes(void) {
    struct rusage usage;
    CHECK(!getrusage(RUSAGE_SELF, &usage));
    return usage.ru_maxrss * 1024;
}

static void allocate(buffer *b, size_t items, int extent) {
    size_t bytes = (items + 2 * MOST) * 4 * extent;
    CHECK((b->at = malloc(bytes)));
    memset(b->at, 0xff, bytes);
}

/* Blocks with counts of their own lie in reverse order, an item apart. */
static void divide(buffer *b, int blocks, int count, const int *counts) {
    b->blocks = blocks, b->items = 0;
    for (int n = 0; n < blocks; n++) {
        int i = counts ? blocks - 1 - n : n;
        b->counts[i] = counts ? counts[i] : count, b->displs[i] = b->items, b->types[i] = b->is.type;
        b->wide_displs[i] = b->byte_displs[i] = b->items * 4 * b->is.extent;
        b->items += b->counts[i] + !!counts;
    }
    if (checks_results) memset(b->at, 0xff, (size_t)(b->items + 1) * 4 * b->is.extent);
}

/* The words of a block rise by a slope. */
static uint32_t first_word(int from, int to) { return (uint32_t)from * 0x1000193u + (uint32_t)to * 0x61c88647u; }

static void number(buffer *b, int first_item, int count, uint32_t word) {
    uint32_t *item = b->at + (size_t)first_item * b->is.extent;
    for (int i = 0; checks_results && i < count; i++, item += b->is.extent)
        for (int k = 0; k < WORDS; k++) item[k * b->is.step] = word++;
}

static void fill(buffer *b, int block, int from, int to) { number(b, b->displs[block], b->counts[block], first_word(from, to)); }

/* Checks a block of the result, and erases it. */
static void take(int block, uint32_t word, uint32_t slope) {
    uint32_t *item = in.at + (size_t)in.displs[block] * in.is.extent;
    for (int i = 0; checks_results && i < in.counts[block]; i++, item += in.is.extent)
        for (int k = 0; k < WORDS; k++, word += slope) {
            CHECK(item[k * in.is.step] == word);
            item[k * in.is.step] = UINT32_MAX;
        }
}

/* Once the blocks have been taken, all that is left would have been written to a gap. */
static void end(const char *name) {
    static uint32_t blank[1024];
    memset(blank, 0xff, sizeof blank);
    size_t bytes = checks_results ? (size_t)(in.items + 1) * 4 * in.is.extent : 0;
    for (size_t i = 0; i < bytes; i += sizeof blank) CHECK(!memcmp((char *)in.at + i, blank, bytes - i < sizeof blank ? bytes - i : sizeof blank));
    if (getenv("VERBOSE")) printf("rank %d: %ld KiB more after %s\n", rank, (peak_bytes() - first_peak) >> 10, name);
    CHECK(checks_results || peak_bytes() - first_peak < 64 << 20);
}

#define RUN(Name, name, ...)                                                                                  \
    do {                                                                                                      \
        MPI_Request request = MPI_REQUEST_NULL;                                                               \
        if (form == BLOCKING) MPI_##Name(__VA_ARGS__);                                                        \
        if (form == NON_BLOCKING) MPI_I##name(__VA_ARGS__, &request);                                         \
        if (form == PERSISTENT) MPI_##Name##_init(__VA_ARGS__, MPI_INFO_NULL, &request), MPI_Start(&request); \
        MPI_Wait(&request, MPI_STATUS_IGNORE);                                                                \
        if (form == PERSISTENT) MPI_Request_free(&request);                                                   \
    } while (0)

#define EACH(n) for (int i = 0; i < (n); i++)
#define VARYING(b) b.at, b.counts, b.displs, b.is.type

/* A communicator. Its peers are the world's ranks from the first on. */
typedef struct { MPI_Comm comm; int inter, me, ours, peers, first, root, is_root, is_leaf; } group;

static group group_of(MPI_Comm comm) {
    group g = {.comm = comm};
    MPI_Comm_test_inter(comm, &g.inter), MPI_Comm_rank(comm, &g.me), MPI_Comm_size(comm, &g.ours);
    g.peers = g.inter ? size - g.ours : size, g.first = g.inter && g.me == rank ? g.ours : 0;
    g.is_root = rank == size - 1, g.is_leaf = !g.inter || g.first;
    g.root = g.is_leaf ? g.peers - 1 : g.is_root ? MPI_ROOT : MPI_PROC_NULL;
    return g;
}

/* Gives a count for two ranks of the world. Some are long, some are short, and one is 0. */
static int uneven(int count, int a, int b) { return !checks_results ? count : a + b == 1 ? count + 5 : a + b == 2 ? count / 9 : a + b == 4 ? 0 : count; }

static void gathers(group g, int count, int varies, int to_all, int in_place) {
    int counts[MOST], own = varies ? uneven(count, rank, 0) : count, receives = to_all || g.is_root;
    EACH(g.peers) counts[i] = uneven(count, g.first + i, 0);
    divide(&out, 1, own, NULL), divide(&in, g.peers, count, varies ? counts : NULL);
    in_place &= receives;
    fill(in_place ? &in : &out, in_place ? rank : 0, rank, ANYONE);
    void *send = in_place ? MPI_IN_PLACE : out.at;
    if (to_all && varies) RUN(Allgatherv, allgatherv, send, own, out.is.type, VARYING(in), g.comm);
    else if (to_all) RUN(Allgather, allgather, send, own, out.is.type, in.at, count, in.is.type, g.comm);
    else if (varies) RUN(Gatherv, gatherv, send, own, out.is.type, VARYING(in), g.root, g.comm);
    else RUN(Gather, gather, send, own, out.is.type, in.at, count, in.is.type, g.root, g.comm);
    EACH(receives * g.peers) take(i, first_word(g.first + i, ANYONE), 1);
    end(to_all ? "an all-gather" : "a gather");
}

/* What is sent is in the buffer that is checked afterwards, if it is in place. */
static void scatters(group g, int count, int varies, int in_place) {
    int counts[MOST], own = varies ? uneven(count, rank, 0) : count;
    EACH(g.peers) counts[i] = uneven(count, g.first + i, 0);
    in_place &= g.is_root;
    buffer *all = in_place ? &in : &out;
    divide(&in, 1, own, NULL), divide(all, g.peers, count, varies ? counts : NULL);
    EACH(g.is_root * g.peers) fill(all, i, rank, g.first + i);
    void *recv = in_place ? MPI_IN_PLACE : in.at;
    if (varies) RUN(Scatterv, scatterv, VARYING((*all)), recv, own, in.is.type, g.root, g.comm);
    else RUN(Scatter, scatter, all->at, count, all->is.type, recv, own, in.is.type, g.root, g.comm);
    EACH(g.is_leaf * in.blocks) take(i, first_word(size - 1, in_place ? i : rank), 1);
    end("a scatter");
}

static void all_to_all(group g, int count, char kind, int in_place) {
    int counts[MOST];
    EACH(g.peers) counts[i] = uneven(count, g.first + i, rank);
    divide(&out, in_place ? 0 : g.peers, count, kind ? counts : NULL), divide(&in, g.peers, count, kind ? counts : NULL);
    EACH(g.peers) fill(in_place ? &in : &out, i, rank, g.first + i);
    void *send = in_place ? MPI_IN_PLACE : out.at;
    if (kind == 'w') RUN(Alltoallw, alltoallw, send, counts, out.byte_displs, out.types, in.at, counts, in.byte_displs, in.types, g.comm);
    else if (kind == 'v') RUN(Alltoallv, alltoallv, send, counts, out.displs, out.is.type, VARYING(in), g.comm);
    else RUN(Alltoall, alltoall, send, count, out.is.type, in.at, count, in.is.type, g.comm);
    EACH(g.peers) take(i, first_word(g.first + i, rank), 1);
    end("an all-to-all");
}

static void add(void *from, void *to, int *count, MPI_Datatype *type) {
    uint32_t *a = from, *b = to;
    CHECK(*type == in.is.type);
    EACH(*count) for (int k = 0; k < WORDS; k++) b[i * in.is.extent + k * in.is.step] += a[i * in.is.extent + k * in.is.step];
}

/* A reduction has one type for both buffers. It gives the sum's first word. */
static uint32_t contribute(group g, buffer *b, int total) {
    uint32_t sum = 0;
    b->is = in.is, divide(b, 1, total, NULL), fill(b, 0, rank, ANYONE);
    EACH(g.peers) sum += first_word(g.first + i, ANYONE);
    return sum;
}

static void reduce_scatter(group g, int total, int varies, int in_place, MPI_Op op) {
    int counts[MOST], before = 0;
    EACH(g.ours) counts[i] = total / g.ours;
    if (varies && g.ours > 1) counts[1] += counts[0] - 3, counts[0] = 3;
    EACH(g.me) before += counts[i];
    divide(&in, 1, counts[g.me], NULL);
    uint32_t sum = contribute(g, in_place ? &in : &out, total);
    void *send = in_place ? MPI_IN_PLACE : out.at;
    if (varies) RUN(Reduce_scatter, reduce_scatter, send, in.at, counts, in.is.type, op, g.comm);
    else RUN(Reduce_scatter_block, reduce_scatter_block, send, in.at, counts[0], in.is.type, op, g.comm);
    in.items = in.counts[0] = counts[g.me], in.items -= in_place; /* the rest of the input is still there */
    take(0, sum + (uint32_t)(before * WORDS * g.peers), g.peers);
    end("a reduce-scatter");
}

static void reduces(group g, int total, int to_all) {
    uint32_t sum = contribute(g, &out, total);
    divide(&in, 1, total, NULL);
    if (to_all) RUN(Allreduce, allreduce, out.at, in.at, total, in.is.type, MPI_SUM, g.comm);
    else RUN(Reduce, reduce, out.at, in.at, total, in.is.type, MPI_SUM, g.root, g.comm);
    if (to_all || g.is_root) take(0, sum, g.peers);
    end("a reduction");
}

static void neighbours(MPI_Comm comm, int count) {
    divide(&out, 2, count, NULL), divide(&in, 2, count, NULL);
    EACH(2) fill(&out, i, rank, i);
    RUN(Neighbor_alltoallw, neighbor_alltoallw, out.at, out.counts, out.wide_displs, out.types, in.at, in.counts, in.wide_displs, in.types, comm);
    EACH(2) take(i, first_word(after(2 * i - 1), 1 - i), 1);
    end("a neighbourhood's");
}

/* total is a multiple of both sides' sizes. */
static void every(group g, int count, int total, int in_place, MPI_Op op) {
    EACH(2) gathers(g, count, i, 0, in_place), gathers(g, count, i, 1, in_place), scatters(g, count, i, in_place);
    EACH(3) all_to_all(g, count, "\0vw"[i], in_place);
    EACH(2) reduce_scatter(g, total, i, in_place, op);
    EACH(2 * g.inter) reduces(g, total, i);
}

static void results(int count) {
    MPI_Comm within = warm(), across = two_sides(size / 2), round = ring();
    MPI_Op sum;
    MPI_Op_create(add, 0, &sum);
    MPI_Comm_set_errhandler(within, MPI_ERRORS_ARE_FATAL);
    allocate(&out, (size_t)size * count, WIDEST), allocate(&in, (size_t)size * count, WIDEST);
    for (int turn = 0; turn < 5; turn++) {
        form = turn % FORMS, out.is = layouts[(rank + turn + turn / 2) % LAYOUTS], in.is = layouts[(rank + turn) % LAYOUTS];
        if (turn < 4) every(group_of(within), count, size * count, turn % 2, turn < 2 ? MPI_SUM : sum);
        else neighbours(round, count), every(group_of(across), count, count / 6 * 12, 0, MPI_SUM);
    }
}

/* At 3 ranks, where these blocks take several steps. */
static void steps(void) {
    int swapped = 7700 * 1024 / ITEM_BYTES, reduced = 2200 * 1024 / ITEM_BYTES;
    group within = group_of(warm()), across = group_of(two_sides(1));
    MPI_Op sum;
    MPI_Op_create(add, 0, &sum);
    MPI_Comm_set_errhandler(within.comm, MPI_ERRORS_ARE_FATAL);
    out.is = in.is = layouts[rank % 2];
    allocate(&out, 3 * reduced, WORDS + 1), allocate(&in, 3 * swapped, WORDS + 1);
    all_to_all(within, swapped, 0, 1), all_to_all(within, swapped, 'w', 1);
    EACH(2) reduce_scatter(within, 3 * reduced, i, i, i ? MPI_SUM : sum);
    EACH(2) reduce_scatter(across, 2 * reduced, i, 0, MPI_SUM), reduces(across, 2 * reduced, i);
}

/* At 2 ranks. */
static void memory(int total) {
    MPI_Comm within = warm(), across = two_sides(1), round = ring();
    MPI_Comm_set_errhandler(within, MPI_ERRORS_ARE_FATAL);
    checks_results = 0, out.is = in.is = layouts[1];
    allocate(&out, total, WORDS + 1), allocate(&in, total, WORDS + 1);
    first_peak = peak_bytes();
    every(group_of(within), total / 2, total, 0, MPI_SUM), neighbours(round, total / 2);
    form = PERSISTENT, every(group_of(within), total / 2, total, 1, MPI_SUM);
    form = NON_BLOCKING, every(group_of(across), total, total, 0, MPI_SUM);
}

/* The length of a step, and of the first one of an all-to-all in place at 2 ranks. */
enum { MIB = 1 << 20, STEP = 2 * MIB, SWAPPED = 8 * MIB - 64 };

static int disagree(MPI_Comm comm, int way, int bytes, MPI_Datatype type) {
    int counts[] = {bytes, bytes}, displs[] = {0, bytes};
    counts[rank] = 0;
    switch (way) {
    case 0: return MPI_Alltoall(out.at, bytes, type, in.at, bytes, type, comm);
    case 1: return MPI_Alltoallv(out.at, counts, displs, type, in.at, counts, displs, type, comm);
    case 2: return MPI_Alltoall(MPI_IN_PLACE, 0, type, in.at, bytes, type, comm);
    case 3: return MPI_Alltoallv(MPI_IN_PLACE, counts, displs, type, in.at, counts, displs, type, comm);
    case 4: return MPI_Alltoallv(rank ? MPI_IN_PLACE : out.at, counts, displs, type, in.at, counts, displs, type, comm);
    case 5: return MPI_Reduce_scatter_block(out.at, in.at, bytes, type, MPI_BOR, comm);
    default: return MPI_Allreduce(out.at, in.at, bytes, type, MPI_BOR, comm);
    }
}

/* At 2 ranks. One has just as much as fills some steps, and the other has more. */
void disagreements(void) {
    const struct { int way, bytes, more; } cases[] = {
        {0, 2 * MIB, 1}, {1, 2 * MIB, 1}, {2, SWAPPED, SWAPPED}, {2, SWAPPED - 1, 1}, {3, SWAPPED - 1, 1}, {3, SWAPPED, 1},
        {3, SWAPPED + STEP, 1}, {4, 8 * MIB, 0}, {5, STEP, STEP}, {6, STEP, STEP},
    };
    MPI_Datatype spaced;
    MPI_Type_create_resized(MPI_BYTE, 0, 2, &spaced);
    spaced = committed(spaced);
    CHECK((out.at = calloc(6, SWAPPED)) && (in.at = calloc(6, SWAPPED)));
    EACH(LENGTH(cases)) {
        MPI_Comm comm = cases[i].way < 6 ? warm() : two_sides(1);
        MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
        MPI_Barrier(WORLD);
        FAILS(MPI_ERR_NOT_SAME, disagree(comm, cases[i].way, cases[i].bytes + rank * cases[i].more, rank ? MPI_BYTE : spaced));
        MPI_Comm_free(&comm);
    }
}

/* Rank 1 dies in place of a collective. */
void death(void) {
    MPI_Comm comms[] = {warm(), warm()};
    int counts[] = {MIB / 2, MIB / 2}, displs[] = {0, MIB / 2};
    MPI_Datatype type = layouts[1].type;
    allocate(&out, MIB, WORDS + 1), allocate(&in, MIB, WORDS + 1);
    if (rank == 1) MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE), raise(SIGKILL);
    MPI_Request request;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Ialltoallv(out.at, counts, displs, type, in.at, counts, displs, type, comms[0], &request);
    MPI_Send(NULL, 0, MPI_INT, 1, 0, WORLD);
    FAILS(MPI_ERR_PROC_ABORTED, MPI_Alltoall(MPI_IN_PLACE, 0, type, calloc(MIB, 4 * (WORDS + 1)), counts[0], type, comms[1]));
    FAILS(MPI_ERR_PROC_ABORTED, MPI_Wait(&request, MPI_STATUS_IGNORE));
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    CHECK(size <= MOST);
    for (layout *l = layouts; l < layouts + LAYOUTS; l++) {
        MPI_Type_vector(WORDS, 1, l->step, MPI_UINT32_T, &l->type);
        MPI_Type_create_resized(l->type, 0, 4 * l->extent, &l->type);
        MPI_Type_commit(&l->type);
    }
    if (!strcmp(argv[1], "results")) results(atoi(argv[2]) * 1024 / ITEM_BYTES);
    else if (!strcmp(argv[1], "steps")) steps();
    else if (!strcmp(argv[1], "memory")) memory((int)(atol(argv[2]) * MIB / ITEM_BYTES / 2 * 2));
    else if (!strcmp(argv[1], "disagreements")) disagreements();
    else death();
    CHECK(MPI_Finalize() == MPI_SUCCESS || !strcmp(argv[1], "death"));
    puts("done");
    return 0;
}
