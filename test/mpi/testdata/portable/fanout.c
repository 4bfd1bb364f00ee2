/* A root sends to all, itself included, without blocking, over many types and lengths. */
#include "../check.h"

void fanout(void) {
    const MPI_Datatype types[] = {
        MPI_BYTE, MPI_CHAR, MPI_WCHAR, MPI_SHORT, MPI_INT, MPI_UNSIGNED_LONG, MPI_LONG_LONG, MPI_FLOAT, MPI_DOUBLE, MPI_C_BOOL,
        MPI_C_DOUBLE_COMPLEX, MPI_INT8_T, MPI_UINT16_T, MPI_AINT, MPI_2INT, MPI_FLOAT_INT, MPI_DOUBLE_INT, MPI_SHORT_INT, MPI_LONG_INT,
    };
    const int counts[] = {0, 1, 3, 7, 100, 2049, 16385, 70001};
    enum { COUNTS = LENGTH(counts) };
    MPI_Request *sends = malloc(sizeof *sends * COUNTS * size);
    for (int t = 0; t < LENGTH(types); t++) {
        int root = t % size, n = 0;
        size_t extent = extent_of(types[t]);
        char *out = filled(counts[COUNTS - 1] * extent + size * extent, t), *in[COUNTS];
        MPI_Request receives[COUNTS];
        MPI_Status statuses[COUNTS];
        for (int c = 0; c < COUNTS && rank == root; c++)
            for (int to = 0; to < size; to++) MPI_Isend(out + to * extent, counts[c], types[t], to, c, WORLD, &sends[n++]);
        for (int c = COUNTS - 1; c >= 0; c--) { /* with room to spare, which must stay as it is */
            in[c] = calloc(counts[c] + 2, extent);
            MPI_Irecv(in[c], counts[c] + 2, types[t], root, c, WORLD, &receives[c]);
        }
        MPI_Waitall(COUNTS, receives, statuses);
        MPI_Waitall(n, sends, MPI_STATUSES_IGNORE);
        for (int c = 0; c < COUNTS; c++) {
            CHECK(statuses[c].MPI_SOURCE == root && statuses[c].MPI_TAG == c && count_of(&statuses[c], types[t]) == counts[c]);
            printf("type %d, count %d: %x\n", t, counts[c], digest(in[c], (counts[c] + 2) * extent));
            free(in[c]);
        }
        free(out);
    }
    free(sends);
}
