/* A stencil on a Cartesian grid, whose faces travel as derived types. */
#include "../check.h"

enum { N = 24, SIDE = N + 2 };
static unsigned cells[SIDE][SIDE][SIDE], next[SIDE][SIDE][SIDE];

static MPI_Datatype face(int direction, int layer) {
    int sizes[] = {SIDE, SIDE, SIDE}, subsizes[] = {N, N, N}, starts[] = {1, 1, 1};
    subsizes[direction] = 1, starts[direction] = layer;
    MPI_Datatype type;
    MPI_Type_create_subarray(3, sizes, subsizes, starts, MPI_ORDER_C, MPI_UNSIGNED, &type);
    return committed(type);
}

#define EACH_CELL for (int x = 1; x <= N; x++) for (int y = 1; y <= N; y++) for (int z = 1; z <= N; z++)

void halo(void) {
    int dims[3] = {0}, periods[] = {1, 0, 1}, n = 0;
    MPI_Comm grid;
    MPI_Request requests[12];
    MPI_Dims_create(size, 3, dims);
    MPI_Cart_create(WORLD, 3, dims, periods, 0, &grid);
    for (int d = 0; d < 3; d++) {
        int lower, upper;
        MPI_Cart_shift(grid, d, 1, &lower, &upper);
        printf("direction %d of %d: %d and %d\n", d, dims[d], lower, upper);
        MPI_Datatype faces[] = {face(d, 0), face(d, SIDE - 1), face(d, N), face(d, 1)};
        MPI_Recv_init(cells, 1, faces[0], lower, 2 * d, grid, &requests[n++]);
        MPI_Recv_init(cells, 1, faces[1], upper, 2 * d + 1, grid, &requests[n++]);
        MPI_Send_init(cells, 1, faces[2], upper, 2 * d, grid, &requests[n++]);
        MPI_Ssend_init(cells, 1, faces[3], lower, 2 * d + 1, grid, &requests[n++]);
        for (int i = 0; i < 4; i++) MPI_Type_free(&faces[i]); /* the requests keep them */
    }
    uint64_t seed = rank;
    EACH_CELL cells[x][y][z] = below(&seed, 1000);
    for (int step = 0; step < 10; step++) {
        MPI_Startall(n, requests);
        MPI_Waitall(n, requests, MPI_STATUSES_IGNORE);
        EACH_CELL next[x][y][z] = cells[x - 1][y][z] + 3 * cells[x + 1][y][z] + 5 * cells[x][y - 1][z] + 7 * cells[x][y + 1][z] +
                                  11 * cells[x][y][z - 1] + 13 * cells[x][y][z + 1];
        EACH_CELL cells[x][y][z] = next[x][y][z];
        printf("step %d: %x\n", step, digest(cells, sizeof cells));
    }
    for (int i = 0; i < n; i++) MPI_Request_free(&requests[i]);

    /* A line of one plane goes round the ring, into a line that runs the other way. */
    MPI_Datatype column;
    MPI_Type_vector(SIDE, 1, SIDE, MPI_UNSIGNED, &column);
    column = committed(column);
    MPI_Sendrecv(&cells[1][0][1], 1, column, after(1), 0, cells[2][3], SIDE, MPI_UNSIGNED, after(-1), 0, grid, MPI_STATUS_IGNORE);
    MPI_Sendrecv_replace(&cells[4][0][2], 1, column, after(-1), 1, after(1), 1, grid, MPI_STATUS_IGNORE);
    printf("columns: %x\n", digest(cells, sizeof cells));
    MPI_Type_free(&column);
    MPI_Comm_free(&grid);
}
