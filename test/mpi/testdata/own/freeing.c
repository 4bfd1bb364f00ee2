/* Objects that are freed while something that needs them is pending, here or on another rank. */
#include <pthread.h>
#include <unistd.h>

#include "../check.h"

static int was_cancelled(MPI_Status *status) {
    int flag;
    MPI_Test_cancelled(status, &flag);
    return flag;
}

/* Gives rank 0 a communicator that it knows rank 1 to have freed, and the others MPI_COMM_NULL. */
static MPI_Comm deserted(void) {
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Barrier(comm);
    if (rank != 0) return MPI_Comm_free(&comm), comm;
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    FAILS(MPI_ERR_PROC_ABORTED, MPI_Recv(NULL, 0, MPI_INT, 1, 0, comm, MPI_STATUS_IGNORE)); /* which could only hang */
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_ARE_FATAL);
    return comm;
}

static void *cancel_soon(void *request) {
    usleep(20000); /* most likely during the wait, but either order must work */
    MPI_Cancel(request);
    return NULL;
}

/* Requests with a rank that has freed the communicator stay pending until they are cancelled. */
void orphans(void) {
    enum { LARGE = 1 << 20, KINDS = 4, WAITS = 4 };
    static char data[LARGE];
    MPI_Comm comm = deserted();
    for (int i = 0; rank == 0 && i < KINDS * WAITS; i++) {
        MPI_Request requests[2], copy;
        MPI_Status statuses[2];
        int flag, which = 0, kind = i % KINDS, wait = i / KINDS;
        pthread_t thread;
        if (kind == 0) MPI_Irecv(data, 1, MPI_CHAR, 1, 0, comm, requests);
        if (kind == 1) MPI_Issend(data, 1, MPI_CHAR, 1, 0, comm, requests);
        if (kind == 2) MPI_Isend(data, LARGE, MPI_CHAR, 1, 0, comm, requests);
        if (kind == 3) MPI_Recv_init(data, 1, MPI_CHAR, 1, MPI_ANY_TAG, comm, requests), MPI_Start(requests);
        MPI_Irecv(NULL, 0, MPI_CHAR, 1, 5, WORLD, &requests[1]);
        CHECK(!MPI_Test(requests, &flag, statuses) && !flag);
        copy = requests[0];
        CHECK(!pthread_create(&thread, NULL, cancel_soon, &copy));
        if (wait == 0) MPI_Wait(requests, statuses);
        if (wait == 1) MPI_Waitall(1, requests, statuses);
        if (wait == 2) MPI_Waitany(2, requests, &which, statuses);
        if (wait == 3) MPI_Waitsome(1, requests, &flag, &which, statuses);
        pthread_join(thread, NULL);
        CHECK(which == 0 && was_cancelled(statuses));
        if (kind == 3) MPI_Request_free(requests);
        MPI_Cancel(&requests[1]);
        MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
    }
    if (rank != 0) return;

    /* Small sends need no receive, and freed requests hold nothing up. */
    MPI_Request request;
    void *buffer;
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    MPI_Send(data, 8, MPI_CHAR, 1, 0, comm);
    MPI_Bsend(data, 8, MPI_CHAR, 1, 0, comm);
    MPI_Isend(data, 8, MPI_CHAR, 1, 0, comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Buffer_detach(&buffer, &(int){0});
    MPI_Irecv(data, 1, MPI_CHAR, 1, 0, comm, &request);
    MPI_Request_free(&request);
    MPI_Comm_free(&comm);
}

/* With one thread in MPI, nothing could cancel the request during its wait. */
void uncancellable(void) {
    MPI_Comm comm = deserted();
    if (rank != 0) return;
    MPI_Request request;
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    MPI_Irecv(NULL, 0, MPI_INT, 1, 0, comm, &request);
    FAILS(MPI_ERR_PROC_ABORTED, MPI_Wait(&request, MPI_STATUS_IGNORE));
}

static MPI_Datatype pair_as_made;

static void add_pairs(void *in, void *inout, int *count, MPI_Datatype *type) {
    int bytes;
    CHECK(*type == pair_as_made && !MPI_Type_size(*type, &bytes) && bytes == 2 * sizeof(int) && extent_of(*type) == bytes);
    for (int i = 0; i < 2 * *count; i++) ((int *)inout)[i] += ((int *)in)[i];
}

/* Each rank in turn starts its operations and frees all that they use, before the next one starts. */
void pending(void) {
    enum { LARGE = 1 << 18 };
    int *out = filled(LARGE * sizeof(int), 1), *in = calloc(LARGE, sizeof(int)), sums[3][2], mine[2] = {1, rank}, bytes;
    MPI_Comm comm;
    MPI_Datatype pair;
    MPI_Op op;
    MPI_Request requests[5];
    MPI_Comm_dup(WORLD, &comm);
    MPI_Type_contiguous(2, MPI_INT, &pair);
    pair_as_made = pair = committed(pair);
    MPI_Op_create(add_pairs, 1, &op);
    if (rank > 0) MPI_Recv(NULL, 0, MPI_INT, rank - 1, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Iallreduce(mine, sums[0], 1, pair, op, comm, &requests[0]);
    MPI_Ireduce(mine, sums[1], 1, pair, op, 0, comm, &requests[1]);
    MPI_Iscan(mine, sums[2], 1, pair, op, comm, &requests[2]);
    MPI_Isend(out, LARGE / 2, pair, after(1), 0, comm, &requests[3]);
    MPI_Irecv(in, LARGE / 2, pair, after(-1), 0, comm, &requests[4]);
    MPI_Type_free(&pair), MPI_Op_free(&op), MPI_Comm_free(&comm);
    if (rank < size - 1) MPI_Send(NULL, 0, MPI_INT, rank + 1, 0, WORLD);
    MPI_Waitall(LENGTH(requests), requests, MPI_STATUSES_IGNORE);
    CHECK(sums[0][0] == size && (rank != 0 || sums[1][0] == size) && sums[2][0] == rank + 1 && !memcmp(in, out, LARGE * sizeof(int)));
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    FAILS(MPI_ERR_TYPE, MPI_Type_size(pair_as_made, &bytes));
}
