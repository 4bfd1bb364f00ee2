/* The barriers and short all-reduces that C does by messages, and that Go takes over in the middle. */
#include <fcntl.h>
#include <sys/mman.h>

#include "fast.h"

enum { MOST_ITEMS = 6 };

static uint64_t transfers(void) { return in_c(SENT) + in_c(RECEIVED); }

static uint64_t stop_at;
static int stopped;

/* From some transfer on, a write is cut short, and a read finds nothing, as if the other rank were late. */
static long stall(const struct transfer *t) {
    if (transfers() < stop_at) return move(t, t->bytes);
    return stopped = 1, move(t, t->writes ? 10 : 0);
}

/* Each rank shows the others how many barriers it has entered. */
static void barrier(void) {
    static _Atomic int *entered;
    if (!entered) {
        int file = open("entered", O_RDWR | O_CREAT, 0600);
        CHECK(!ftruncate(file, size * sizeof *entered));
        CHECK((entered = mmap(NULL, size * sizeof *entered, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)) != MAP_FAILED);
    }
    int count = ++entered[rank];
    MPI_Barrier(WORLD);
    for (int i = 0; i < size; i++) CHECK(entered[i] >= count);
}

/* A sum of these depends on its grouping. */
static double item(uint64_t *own) { return (below(own, 2000) - 1000) / 3.0 * (1 << below(own, 30)); }

/* The results must have the bits of a non-blocking all-reduce, which is always Go's, and those must be rank 0's. */
void plans(void) {
    enum { RUN = 40 };
    uint64_t common = 1, own = 2 + rank;
    int seen[3] = {0}, all[3]; /* collectives that C has done unhindered, left after sending, and left after receiving */
    do {
        double data[RUN][MOST_ITEMS] = {0}, got[RUN][MOST_ITEMS] = {0}, want[RUN][MOST_ITEMS];
        for (int i = 0; i < RUN; i++) {
            int count = below(&common, 4) ? 1 + below(&common, MOST_ITEMS) : 0, in_place = below(&common, 2);
            for (int j = 0; j < count; j++) data[i][j] = item(&own), got[i][j] = in_place ? data[i][j] : -1;
            if (below(&common, 16 * size) == rank) usleep(500);
            uint64_t sent = in_c(SENT), received = in_c(RECEIVED);
            stop_at = transfers() + below(&own, 6), stopped = 0, on_socket = below(&own, 3) ? NULL : stall;
            if (count) MPI_Allreduce(in_place ? MPI_IN_PLACE : data[i], got[i], count, MPI_DOUBLE, MPI_SUM, WORLD);
            else barrier();
            on_socket = NULL;
            if (count && in_c(RECEIVED) != received) seen[stopped ? 2 : 0]++;
            else if (count && in_c(SENT) != sent) seen[1] += stopped;
        }
        for (int i = 0; i < RUN; i++) {
            MPI_Request request;
            MPI_Iallreduce(data[i], want[i], MOST_ITEMS, MPI_DOUBLE, MPI_SUM, WORLD, &request);
            MPI_Wait(&request, IGNORE);
        }
        CHECK(!memcmp(got, want, sizeof got));
        MPI_Bcast(want, sizeof want, MPI_BYTE, 0, WORLD);
        CHECK(!memcmp(got, want, sizeof got));
        MPI_Allreduce(seen, all, LENGTH(all), MPI_INT, MPI_SUM, WORLD);
    } while (all[0] < 20 * size || all[1] < 10 || (size > 2 && all[2] < 5 * size));
}

/* Each way is repeated until C has begun the call on the rank that differs. */
void discord(void) {
    for (int way = 0; way < 4; way++) {
        for (int fast = 0; !everywhere(fast || rank != 1);) {
            MPI_Comm comm;
            int odd = rank == 1, out[2] = {1, 1}, in[2];
            MPI_Comm_dup(WORLD, &comm);
            MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
            int code = MPI_SUCCESS;
            for (int i = 0; i < 20 && !code; i++) code = MPI_Allreduce(out, in, 1, MPI_INT, MPI_SUM, comm); /* the error may come early */
            uint64_t before = transfers();
            if (!code && odd && way == 3) code = MPI_Barrier(comm);
            else if (!code) code = MPI_Allreduce(out, in, 1 + (odd && way == 0), odd && way == 1 ? MPI_FLOAT : MPI_INT, odd && way == 2 ? MPI_MAX : MPI_SUM, comm);
            fast = transfers() != before;
            FAILS(MPI_ERR_NOT_SAME, code);
            MPI_Comm_free(&comm);
        }
    }
}

static long die(const struct transfer *t) {
    long moved = move(t, t->bytes);
    if (t->writes) raise(SIGKILL);
    return moved;
}

/* The last rank dies in the middle of a plan, while the others repeat a collective. */
void desertion(void) {
    int code = MPI_SUCCESS, sum;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    while (!code) {
        if (rank == size - 1 && in_c(SENT) > 50) on_socket = die;
        sum = size, code = strcmp(argument, "barrier") ? MPI_Allreduce(&(int){1}, &sum, 1, MPI_INT, MPI_SUM, WORLD) : MPI_Barrier(WORLD);
        CHECK(code || sum == size);
    }
    FAILS(MPI_ERR_PROC_ABORTED, code);
    MPI_Finalize();
}
