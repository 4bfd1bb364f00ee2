/* A bad buffer and a failed GPU give errors, and leave no rank waiting. */
#include "gpu.h"

enum { BYTES = 4096, BEYOND = 1 << 30 };
static char zeros[BYTES];

static MPI_Comm forgiving(void) {
    MPI_Comm comm;
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Comm_dup(WORLD, &comm), MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    return comm;
}

static bool says(int code, const char *phrase) {
    char text[MPI_MAX_ERROR_STRING];
    MPI_Error_string(code, text, &(int){0});
    if (!code || !strstr(text, phrase)) return fprintf(stderr, "got %s\n", text), false;
    return true;
}

static int convert(void *buffer, MPI_Datatype type, int count, void *in_file, MPI_Offset position, void *state) {
    (void)buffer, (void)type, (void)count, (void)in_file, (void)position, (void)state;
    abort();
}

static int extent_in_file(MPI_Datatype type, MPI_Aint *extent, void *state) { return (void)state, *extent = extent_of(type), MPI_SUCCESS; }

void refusals(void) {
    MPI_Comm comm = forgiving();
    MPI_Request r;
    MPI_Win win;
    MPI_File file;
    char *memory = on_gpu(zeros, BYTES);
    CHECK(says(MPI_Send(memory, BEYOND, MPI_BYTE, after(1), 0, comm), "beyond the end"));
    FAILS(MPI_ERR_BUFFER, MPI_Irecv(memory, BEYOND, MPI_BYTE, after(-1), 0, comm, &r));
    FAILS(MPI_ERR_BUFFER, MPI_Sendrecv(memory, 1, MPI_BYTE, after(1), 0, memory + 1, BEYOND, MPI_BYTE, after(-1), 0, comm, MPI_STATUS_IGNORE));
    MPI_Precv_init(memory, 1, BEYOND, MPI_BYTE, after(-1), 0, comm, MPI_INFO_NULL, &r), MPI_Start(&r);
    FAILS(MPI_ERR_BUFFER, MPI_Wait(&r, MPI_STATUS_IGNORE));
    MPI_Request_free(&r);
    FAILS(MPI_ERR_NO_MEM, MPI_Win_create(memory, rank ? BYTES : BEYOND, 1, MPI_INFO_NULL, comm, &win));

    MPI_Register_datarep("own", convert, convert, extent_in_file, NULL);
    CHECK(!MPI_File_open(WORLD, "gpu.data", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file));
    CHECK(!MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "own", MPI_INFO_NULL));
    FAILS(MPI_ERR_UNSUPPORTED_OPERATION, MPI_File_write(file, memory, 1, MPI_INT, MPI_STATUS_IGNORE));
    MPI_File_close(&file);

    /* Only the root's buffer is too short. */
    char *room = rank ? malloc(8 << 20) : memory;
    int code = MPI_Bcast(room, 8 << 20, MPI_BYTE, 0, comm);
    CHECK(rank ? code != MPI_SUCCESS : has_class(code, MPI_ERR_BUFFER));
    CHECK(!cuda.free(memory));
    if (rank) free(room);
}

/* Rank 0's GPU fails. That needs the stand-in. */
void faults(void) {
    MPI_Comm comm = forgiving(), second = forgiving();
    MPI_Datatype gaps = with_gaps(3);
    MPI_Request r;
    MPI_Win win;
    int one = 1, old;
    CHECK(cuda.fail_after && size == 2);
    char *memory = on_gpu(zeros, BYTES);
    MPI_Win_create(memory, BYTES, 1, MPI_INFO_NULL, comm, &win), MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    CHECK(!cuda.synchronize());
    if (rank == 0) cuda.fail_after(0);
    MPI_Barrier(WORLD);
    if (rank == 0) {
        FAILS(MPI_ERR_OTHER, MPI_Send(memory, 1, MPI_INT, 1, 1, comm));
        CHECK(says(MPI_Send(memory, 1, gaps, 1, 0, comm), "ILLEGAL_ADDRESS"));
        CHECK(says(MPI_Recv(memory, 1, gaps, 1, 0, comm, MPI_STATUS_IGNORE), "ILLEGAL_ADDRESS"));
        CHECK(!MPI_Irecv(memory, 1, gaps, 1, 0, comm, &r) && says(MPI_Wait(&r, MPI_STATUS_IGNORE), "ILLEGAL_ADDRESS"));
        CHECK(says(MPI_Recv(memory, 6, MPI_INT, 1, 0, comm, MPI_STATUS_IGNORE), "ILLEGAL_ADDRESS"));
        CHECK(says(MPI_Pack(memory, 1, MPI_INT, zeros, BYTES, &(int){0}, comm), "ILLEGAL_ADDRESS"));
    } else {
        for (int i = 0; i < 3; i++) CHECK(!MPI_Send(zeros, 6, MPI_INT, 0, 0, comm));
        MPI_Win_lock_all(0, win);
        CHECK(!MPI_Accumulate(&one, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_SUM, win) && says(MPI_Win_flush(0, win), "GPU has failed"));
        CHECK(!MPI_Fetch_and_op(&one, &old, MPI_INT, 0, 0, MPI_SUM, win) && says(MPI_Win_flush(0, win), "GPU has failed"));
        MPI_Win_unlock_all(win);
    }
    MPI_Win_free(&win);
    CHECK(MPI_Allreduce(MPI_IN_PLACE, memory, 1, gaps, MPI_SUM, comm) != MPI_SUCCESS);
    CHECK(MPI_Allreduce(MPI_IN_PLACE, memory, 100, MPI_INT, MPI_SUM, second) != MPI_SUCCESS);
    cuda.fail_after(-1);
    CHECK(!cuda.free(memory));

    /* Here the fault comes once the buffer has been taken. */
    MPI_Comm ring;
    MPI_Cart_create(forgiving(), 1, &size, &one, 0, &ring);
    memory = on_gpu(zeros, BYTES);
    CHECK(!cuda.synchronize());
    if (rank == 0) cuda.fail_after(1);
    CHECK(MPI_Neighbor_allgather(memory, 1, MPI_INT, zeros, 1, MPI_INT, ring) != MPI_SUCCESS);
    MPI_Barrier(WORLD);
    cuda.fail_after(-1);
    CHECK(!cuda.free(memory));
    MPI_Type_free(&gaps);
}
