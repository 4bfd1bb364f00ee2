/* A measurement, which no test runs: a ping-pong between ranks 0 and 1, beside a bare copy within rank 0's GPU. */
#include "gpu.h"

static void bounce(char *memory, int bytes) {
    if (rank == 0) MPI_Send(memory, bytes, MPI_BYTE, 1, 0, WORLD);
    if (rank <= 1) MPI_Recv(memory, bytes, MPI_BYTE, !rank, 0, WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Send(memory, bytes, MPI_BYTE, 0, 0, WORLD);
}

static double one_way(char *memory, int bytes, int rounds) {
    bounce(memory, bytes), bounce(memory, bytes);
    double start = MPI_Wtime();
    for (int i = 0; i < rounds; i++) bounce(memory, bytes);
    return (MPI_Wtime() - start) / rounds / 2;
}

void bandwidth(void) {
    enum { MOST = 256 << 20, ROUNDS = 20 };
    char *host = calloc(MOST, 1), *memory = on_gpu(host, MOST), *other = on_gpu(host, MOST);
    double mapped = one_way(host, 8, 100000), stack = one_way((char[8]){0}, 8, 100000);
    if (rank == 0) printf("8 B of host memory: %.3f us if mapped, %.3f us on the stack\n", 1e6 * mapped, 1e6 * stack);
    for (long bytes = 8; bytes <= MOST; bytes *= 32) {
        double message = one_way(memory, bytes, ROUNDS), start = MPI_Wtime();
        for (int i = 0; rank == 0 && i < ROUNDS; i++) CHECK(!cuda.copy(other, memory, bytes) && !cuda.synchronize());
        double copy = (MPI_Wtime() - start) / ROUNDS;
        if (rank == 0) printf("%9ld B: %9.1f us, %7.2f GB/s; cuMemcpy %7.2f GB/s\n", bytes, 1e6 * message, bytes / message / 1e9, bytes / copy / 1e9);
        MPI_Barrier(WORLD);
    }
    MPI_Datatype column;
    MPI_Type_vector(4096, 1, 4096, MPI_DOUBLE, &column), MPI_Type_commit(&column);
    for (int i = 0; rank == 0 && i < 2; i++) {
        double start = MPI_Wtime();
        MPI_Sendrecv(memory, 1, column, 0, 0, other, 1, column, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
        if (i) printf("a column of 4096 doubles, to this rank itself: %.1f us\n", 1e6 * (MPI_Wtime() - start));
    }
    MPI_Type_free(&column);
    CHECK(!cuda.free(memory) && !cuda.free(other));
    free(host);
}
