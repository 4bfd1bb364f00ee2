/* One rank of a contender in bench/compare, on any MPI library. ../rank is the same program on Sennit's Go API.
 *
 * It sleeps on the pipe DIR/RANK, where DIR is its argument, until an order comes:
 *
 *     WORK BYTES BUFFER WINDOW WARMUP STEPS
 *
 * BYTES is the size of a message or of one rank's block, and BUFFER that of all the blocks. The rank takes WARMUP
 * steps, times STEPS more, and checks the result. Rank 0 then writes the seconds to the pipe DIR/answer.
 *
 * Link it with twosided.c, or with onesided.c and one of the two windows.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "rank.h"

int rank, ranks, bytes, window;
char *pattern, *out, *in;

double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + t.tv_nsec / 1e9;
}

void require(int ok, const char *problem, const char *subject) {
    if (ok) return;
    fprintf(stderr, "rank %d: %s %s\n", rank, problem, subject);
    MPI_Abort(WORLD, 1);
}

void prepare_bytes(int buffer) {
    static int filled;
    for (; filled < buffer + ranks * PAGE; filled++) pattern[filled] = 1 + filled % 251;
    memset(in, 0, buffer);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    pattern = aligned_alloc(PAGE, MOST_BYTES + ranks * PAGE), out = pattern + rank * PAGE;
    in = aligned_alloc(PAGE, MOST_BYTES);
    require(argc == 2, "usage:", "rank DIR");

    char path[4096], name[32];
    snprintf(path, sizeof path, "%s/%d", argv[1], rank);
    FILE *orders = fopen(path, "r");
    snprintf(path, sizeof path, "%s/answer", argv[1]);
    FILE *answers = fopen(path, "w");
    require(orders && answers, "cannot open the pipes in", argv[1]);

    int buffer, warmup, steps;
    while (fscanf(orders, "%31s %d %d %d %d %d", name, &bytes, &buffer, &window, &warmup, &steps) == 6) {
        const struct work *w = works;
        while (w->name && strcmp(w->name, name) != 0) w++;
        require(w->name != NULL, "no work is called", name);
        prepare(name, buffer);
        repeat(w->step, warmup);
        MPI_Barrier(WORLD);
        double began = now();
        repeat(w->step, steps);
        MPI_Barrier(WORLD);
        double seconds = now() - began;
        require(w->right(), "wrong result from", name);
        MPI_Barrier(WORLD); /* no rank is still checking when the next turn starts */
        if (rank == 0) fprintf(answers, "%.9f\n", seconds), fflush(answers);
    }
    leave();
    return MPI_Finalize();
}
