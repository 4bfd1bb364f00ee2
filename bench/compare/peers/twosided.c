/* The works in which every rank takes part: messages and collectives. */
#include <stdlib.h>
#include <string.h>

#include "rank.h"

enum { MOST_WINDOW = 64 };

static int next, previous;
static double *values, *reduced;
static MPI_Request requests[MOST_WINDOW];

static void put(const char *data, int n, int tag) { MPI_Send(data, n, MPI_BYTE, next, tag, WORLD); }
static void get(char *data, int n, int tag) { MPI_Recv(data, n, MPI_BYTE, previous, tag, WORLD, MPI_STATUS_IGNORE); }
static void start_send(int i) { MPI_Isend(out, bytes, MPI_BYTE, next, TAG_DATA, WORLD, requests + i); }
static void start_recv(int i) { MPI_Irecv(in, bytes, MPI_BYTE, previous, TAG_DATA, WORLD, requests + i); }
static void wait_all(void) { MPI_Waitall(window, requests, MPI_STATUSES_IGNORE); }

static void acknowledge(void) {
    char ack = 0;
    if (rank == 0) get(&ack, 1, TAG_ACK);
    else put(&ack, 1, TAG_ACK);
}

static void latency(void) {
    if (rank == 1) get(in, bytes, TAG_PING);
    put(out, bytes, TAG_PING);
    if (rank == 0) get(in, bytes, TAG_PING);
}

static void stream(void) {
    for (int i = 0; i < window; i++) rank == 0 ? start_send(i) : start_recv(i);
    wait_all();
    acknowledge();
}

static void rewritten(void) {
    for (int i = 0; i < window; i++) rank == 0 ? put(memcpy(in, out, bytes), bytes, TAG_DATA) : get(in, bytes, TAG_DATA);
    acknowledge();
}

static void late(void) {
    if (rank == 0) {
        for (int i = 0; i < window; i++) start_send(i);
        put(NULL, 0, TAG_PING);
        wait_all();
    } else {
        get(NULL, 0, TAG_PING);
        for (int i = 0; i < window; i++) get(in, bytes, TAG_DATA);
    }
    acknowledge();
}

static void exchange(void) {
    for (int i = 0; i < window; i++) i < window / 2 ? start_recv(i) : start_send(i);
    wait_all();
}

static void barrier(void) { MPI_Barrier(WORLD); }
static void broadcast(void) { MPI_Bcast(rank ? in : out, bytes, MPI_BYTE, 0, WORLD); }
static void alltoall(void) { MPI_Alltoall(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, WORLD); }
static void allgather(void) { MPI_Allgather(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, WORLD); }
static void gather(void) { MPI_Gather(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, 0, WORLD); }
static void scatter(void) { MPI_Scatter(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, 0, WORLD); }
static void allreduce(void) { MPI_Allreduce(MPI_IN_PLACE, values, bytes / 8, MPI_DOUBLE, MPI_MAX, WORLD); }
static void reduce(void) { MPI_Reduce(rank ? values : MPI_IN_PLACE, rank ? NULL : values, bytes / 8, MPI_DOUBLE, MPI_MAX, 0, WORLD); }
static void reducescatter(void) { MPI_Reduce_scatter_block(values, reduced, bytes / 8, MPI_DOUBLE, MPI_MAX, WORLD); }

static int holds(int block, int sender, int sent_block) {
    return memcmp(in + block * bytes, pattern + sender * PAGE + sent_block * bytes, bytes) == 0;
}

static int holds_of_each(int sent_block) {
    for (int sender = 0; sender < ranks; sender++)
        if (!holds(sender, sender, sent_block)) return 0;
    return 1;
}

/* Element i is i + 1 on rank i % ranks and i on the others, so the maxima need every rank. */
static int maxima(const double *result, int first) {
    for (int i = 0; i < bytes / 8; i++)
        if (result[i] != first + i + 1) return 0;
    return 1;
}

/* The ranks read one clock, by which none may leave a barrier before the last has entered. */
static int barrier_held(void) {
    double times[2] = {now()};
    barrier();
    times[1] = -now();
    MPI_Allreduce(MPI_IN_PLACE, times, 2, MPI_DOUBLE, MPI_MAX, WORLD);
    return times[0] <= -times[1];
}

static int from_previous(void) { return holds(0, previous, 0); }
static int from_root(void) { return rank == 0 || holds(0, 0, 0); }
static int transposed(void) { return holds_of_each(rank); }
static int all_gathered(void) { return holds_of_each(0); }
static int gathered(void) { return rank != 0 || holds_of_each(0); }
static int scattered(void) { return holds(0, 0, rank); }
static int all_reduced(void) { return maxima(values, 0); }
static int root_reduced(void) { return rank != 0 || maxima(values, 0); }
static int block_reduced(void) { return maxima(reduced, rank * bytes / 8); }

const struct work works[] = {
    {"latency", latency, from_previous},
    {"stream", stream, from_root},
    {"rewritten", rewritten, from_root},
    {"late", late, from_root},
    {"bothways", exchange, from_previous},
    {"halo", exchange, from_previous},
    {"barrier", barrier, barrier_held},
    {"broadcast", broadcast, from_root},
    {"alltoall", alltoall, transposed},
    {"allgather", allgather, all_gathered},
    {"gather", gather, gathered},
    {"scatter", scatter, scattered},
    {"allreduce", allreduce, all_reduced},
    {"reduce", reduce, root_reduced},
    {"reducescatter", reducescatter, block_reduced},
    {0},
};

/* Touches only the memory that the order needs. */
void prepare(const char *work, int buffer) {
    next = (rank + 1) % ranks, previous = (rank + ranks - 1) % ranks;
    if (!strstr(work, "reduce")) {
        prepare_bytes(buffer);
        return;
    }
    if (!values) values = aligned_alloc(PAGE, MOST_BYTES), reduced = aligned_alloc(PAGE, MOST_BYTES);
    for (int i = 0; i < buffer / 8; i++) values[i] = i;
    for (int i = rank; i < buffer / 8; i += ranks) values[i]++;
    if (buffer > bytes) memset(reduced, 0, bytes);
}

void repeat(void (*step)(void), int steps) {
    while (steps--) step();
}

void leave(void) { free(values), free(reduced); }
