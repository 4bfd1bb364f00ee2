/* What C has started goes on without it, and ends when the other rank does. */
#define _GNU_SOURCE
#include <sys/stat.h>

#include "fast.h"

static void await_file(const char *name) {
    while (rmdir(name)) usleep(200);
}

/* Rank 1 stays out of MPI, or in a collective, until rank 0 has finished what needs its receive or its sends. */
void progress(void) {
    enum { LARGE = 1 << 20, BURST = 20, WAYS = 4 };
    char *sent = filled(LARGE, 1), *got = malloc(LARGE);
    for (int way = 0; way < WAYS; way++) {
        for (int in_lease = 0; !everywhere(in_lease || rank == 0);) {
            MPI_Request requests[BURST];
            int bytes = way == 1 ? LARGE : 8, count = way == 3 ? BURST : 1;
            memset(got, 0, bytes);
            for (int i = 0; way == 1 && i < 4; i++) { /* C posts a large receive only for a caller that has come right back to one */
                MPI_Irecv(got, LARGE, MPI_BYTE, rank ^ 1, 2, WORLD, requests);
                MPI_Send(NULL, 0, MPI_BYTE, rank ^ 1, 2, WORLD);
                MPI_Wait(requests, IGNORE);
            }
            warm_up(WORLD);
            if (rank == 1) {
                uint64_t before = in_c(SENT) + in_c(POSTED);
                for (int i = 0; way == 3 && i < BURST; i++) MPI_Isend(sent, bytes, MPI_BYTE, 0, 1, WORLD, &requests[i]);
                if (way != 3) posted_in_c(got, bytes, 1, WORLD, requests);
                in_lease = in_c(SENT) + in_c(POSTED) != before;
                way == 2 ? MPI_Barrier(WORLD) : (await_file("finished"), 0);
                MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
            } else {
                for (int i = 0; way == 3 && i < BURST; i++) MPI_Recv(got, bytes, MPI_BYTE, 1, 1, WORLD, IGNORE);
                if (way != 3) MPI_Ssend(sent, bytes, MPI_BYTE, 1, 1, WORLD);
                way == 2 ? MPI_Barrier(WORLD) : mkdir("finished", 0700);
            }
            CHECK(rank == (way == 3) || !memcmp(got, sent, bytes));
        }
    }
}

static void compute(double seconds) {
    for (double until = MPI_Wtime() + seconds; MPI_Wtime() < until;) continue;
}

/* Rank 1 computes between its calls, so nobody trusts it to be right back. It then posts receives that are not urgent, or
 * enough to be so, and stays out of MPI until rank 0's sends are complete. Those begin only once it has left. */
void patient(void) {
    enum { MOST = 600, ROOM = 4 << 20 };
    const struct { int count, bytes, synchronous; } ways[] = {{1, 8, 1}, {20, 100, 1}, {1, 60000, 1}, {1, ROOM, 0}, {100, 8, 0}, {MOST, 6000, 0}};
    char *sent = filled(ROOM, 1), *got = malloc(ROOM);
    MPI_Request requests[MOST];
    for (int whole = 0; !everywhere(whole);) { /* none of the library's own listeners is urgent, on any rank */
        compute(300e-6), warm_up(WORLD);
        whole |= in_c(PATIENCE) == 128 << 10;
    }
    for (int way = 0; way < 2 * LENGTH(ways); way++) {
        int count = ways[way / 2].count, bytes = ways[way / 2].bytes, stored = way % 2, in_lease = 0;
        for (int i = 0; rank == 1 && stored && i < count; i++) MPI_Recv_init(got + i * bytes, bytes, MPI_BYTE, 0, 1, WORLD, &requests[i]);
        do {
            memset(got, 0, count * bytes);
            for (int i = 0; i < 8; i++) compute(rank * 300e-6), warm_up(WORLD);
            if (rank == 0) {
                await_file("posted");
                for (int i = 0; i < count; i++) (ways[way / 2].synchronous ? MPI_Ssend : MPI_Send)(sent + i * bytes, bytes, MPI_BYTE, 1, 1, WORLD);
                mkdir("finished", 0700);
                continue;
            }
            uint64_t before = in_c(POSTED);
            for (int i = 0; i < count; i++) stored ? MPI_Start(&requests[i]) : MPI_Irecv(got + i * bytes, bytes, MPI_BYTE, 0, 1, WORLD, &requests[i]);
            in_lease = in_c(POSTED) != before;
            mkdir("posted", 0700);
            await_file("finished");
            CHECK(!MPI_Waitall(count, requests, MPI_STATUSES_IGNORE) && !memcmp(got, sent, count * bytes));
        } while (!everywhere(rank == 0 || in_lease || bytes == ROOM));
        for (int i = 0; rank == 1 && stored && i < count; i++) MPI_Request_free(&requests[i]);
    }
}

/* Each rank in turn sends from C to one that is somewhere between spinning and sleeping. */
void sleeper(void) {
    uint64_t state = rank;
    do {
        for (int i = 0, got = -1; i < 200; i++) {
            if (i % 2 == rank) {
                MPI_Send(NULL, 0, MPI_BYTE, MPI_PROC_NULL, 0, WORLD);
                compute(1e-6 * below(&state, 800));
                MPI_Send(&i, 1, MPI_INT, rank ^ 1, 0, WORLD);
            } else {
                MPI_Recv(&got, 1, MPI_INT, rank ^ 1, 0, WORLD, IGNORE);
                CHECK(got == i);
            }
        }
    } while (!everywhere(in_c(SENT) > 50));
}

/* until_fast returns once rank 0 has just posted a receive in C. Rank 1 has had the last word. */
static void until_fast(int source, MPI_Request *request) {
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    for (int fast = 0; !fast;) {
        warm_up(WORLD);
        if (rank == 0) {
            MPI_Irecv(NULL, 0, MPI_BYTE, source, 1, WORLD, request);
            MPI_Request probe;
            fast = posted_in_c(NULL, 0, 2, WORLD, &probe);
            MPI_Send(&fast, 1, MPI_INT, 1, 3, WORLD);
            MPI_Wait(&probe, IGNORE);
            if (!fast) MPI_Cancel(request), MPI_Wait(request, IGNORE);
        } else {
            MPI_Recv(&fast, 1, MPI_INT, 0, 3, WORLD, IGNORE);
            MPI_Send(NULL, 0, MPI_BYTE, 0, 2, WORLD);
        }
    }
}

void death(void) {
    enum { LAST_WORDS = 50 };
    MPI_Request request;
    until_fast(strcmp(argument, "any") ? 1 : MPI_ANY_SOURCE, &request);
    for (int i = 0, got; i < LAST_WORDS; i++) {
        CHECK(rank == 1 ? !MPI_Send(&i, 1, MPI_INT, 0, 4, WORLD) : !MPI_Recv(&got, 1, MPI_INT, 1, 4, WORLD, IGNORE) && got == i);
    }
    if (rank == 1) raise(SIGKILL);
    int code = MPI_SUCCESS;
    while (!code && !strcmp(argument, "test")) code = MPI_Test(&request, &(int){0}, IGNORE);
    FAILS(MPI_ERR_PROC_ABORTED, code ? code : MPI_Wait(&request, IGNORE));
    FAILS(MPI_ERR_PROC_ABORTED, MPI_Recv(NULL, 0, MPI_BYTE, 1, 4, WORLD, IGNORE));
    FAILS(MPI_ERR_PROC_ABORTED, MPI_Send(NULL, 0, MPI_BYTE, 1, 4, WORLD));
    MPI_Finalize();
}

/* record_with finds the short record whose payload is mark, in the segment of this process's link. */
static uint64_t *record_with(uint64_t mark) {
    char line[512];
    FILE *maps = fopen("/proc/self/maps", "r");
    for (uint64_t *from, *to; fgets(line, sizeof line, maps);) {
        if (!strstr(line, "memfd:sennit ") || sscanf(line, "%p-%p", (void **)&from, (void **)&to) != 2) continue;
        for (; from < to; from += 8) {
            if (from[5] == mark) return from;
        }
    }
    CHECK(!"a record with the mark");
    return NULL;
}

/* Rank 1 forges its next record, with one thing wrong, while rank 0 polls for it in C. */
void corrupt(void) {
    uint64_t mark = 0x5e11175e11175e11, got = 0;
    MPI_Request request;
    char text[MPI_MAX_ERROR_STRING];
    until_fast(1, &request);
    if (rank == 1) {
        MPI_Send(&mark, 8, MPI_BYTE, 0, 5, WORLD);
        volatile uint64_t *last = record_with(mark), *next = last + 8;
        MPI_Recv(NULL, 0, MPI_BYTE, 0, 6, WORLD, IGNORE);
        uint64_t lines = 1; /* the library may have given credit since */
        while (next[0] >> 32 == (last[0] >> 32) + lines) next += 8, lines++;
        next[1] = last[1] + (uint64_t)!strcmp(argument, "header") * (1ull << 32), next[2] = last[2] + lines + !strcmp(argument, "sequence");
        next[3] = last[3], next[4] = 7, next[5] = mark;
        __atomic_store_n(next, last[0] + (lines << 32) + (strcmp(argument, "length") ? 0 : 1 << 30), __ATOMIC_RELEASE);
        raise(SIGKILL);
    }
    MPI_Cancel(&request), MPI_Wait(&request, IGNORE);
    MPI_Recv(&got, 8, MPI_BYTE, 1, 5, WORLD, IGNORE);
    got = 0;
    MPI_Send(NULL, 0, MPI_BYTE, 1, 6, WORLD);
    int code = MPI_Recv(&got, 8, MPI_BYTE, 1, 7, WORLD, IGNORE);
    MPI_Error_string(code, text, &(int){0});
    CHECK(has_class(code, MPI_ERR_PROC_ABORTED) && strstr(text, "protocol violation") && !got);
    MPI_Finalize();
}
