/* The corners of point-to-point. */
#include "../check.h"

enum { LARGE = 50000 };

static void show(const char *what, const MPI_Status *status) {
    int cancelled;
    MPI_Test_cancelled(status, &cancelled);
    printf("%s: source %d, tag %d, count %d, cancelled %d\n", what, status->MPI_SOURCE, status->MPI_TAG, count_of(status, MPI_INT), cancelled);
}

static void nobody(void) {
    int value = 7, flag, which;
    MPI_Status status;
    MPI_Request request, none[] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    MPI_Message message;
    MPI_Send(&value, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD);
    MPI_Recv(&value, 1, MPI_INT, MPI_PROC_NULL, 3, WORLD, &status), show("receive from nobody", &status);
    MPI_Irecv(&value, 1, MPI_INT, MPI_PROC_NULL, 3, WORLD, &request);
    MPI_Wait(&request, &status), show("its request", &status);
    MPI_Probe(MPI_PROC_NULL, 3, WORLD, &status), show("probe of nobody", &status);
    MPI_Mprobe(MPI_PROC_NULL, 3, WORLD, &message, &status);
    CHECK(message == MPI_MESSAGE_NO_PROC);
    MPI_Mrecv(&value, 1, MPI_INT, &message, &status), show("its message", &status);
    CHECK(message == MPI_MESSAGE_NULL && value == 7);

    MPI_Wait(&request, &status), show("null request", &status);
    MPI_Recv_init(&value, 1, MPI_INT, rank, 3, WORLD, &none[1]);
    MPI_Test(&none[1], &flag, &status), show("inactive request", &status);
    MPI_Waitany(2, none, &which, &status), show("none to wait for", &status);
    CHECK(flag && which == MPI_UNDEFINED && none[1] != MPI_REQUEST_NULL);
    MPI_Waitall(0, NULL, MPI_STATUSES_IGNORE);
    MPI_Request_free(&none[1]);
}

static void modes(void) {
    int *out = filled(LARGE * sizeof(int), rank), *in = calloc(LARGE, sizeof(int)), flag, bytes = 3 * (LARGE * sizeof(int) + MPI_BSEND_OVERHEAD);
    void *attached = malloc(bytes), *detached;
    MPI_Request requests[4];
    MPI_Status status;

    /* All ranks send before any receives, which only a buffer allows. */
    MPI_Buffer_attach(attached, bytes);
    MPI_Bsend(out, LARGE, MPI_INT, after(1), 1, WORLD);
    MPI_Ibsend(out, LARGE - 1, MPI_INT, after(1), 2, WORLD, &requests[0]);
    MPI_Bsend_init(out, LARGE - 2, MPI_INT, after(1), 3, WORLD, &requests[1]);
    MPI_Start(&requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Request_free(&requests[1]);
    memset(out, 1, LARGE * sizeof(int));
    for (int i = 0; i < 3; i++) {
        MPI_Recv(in, LARGE, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status), show("buffered", &status);
        printf("%x\n", digest(in, LARGE * sizeof(int)));
    }
    MPI_Buffer_detach(&detached, &flag);
    CHECK(detached == attached && flag == bytes);
    MPI_Barrier(WORLD);

    MPI_Issend(&rank, 1, MPI_INT, after(1), 4, WORLD, &requests[0]);
    MPI_Probe(after(-1), 4, WORLD, &status), show("probed", &status);
    MPI_Barrier(WORLD);
    MPI_Test(&requests[0], &flag, MPI_STATUS_IGNORE);
    CHECK(!flag); /* a probe is no receive */
    MPI_Barrier(WORLD);
    MPI_Recv(in, 1, MPI_INT, after(-1), 4, WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);

    for (int i = 0; i < 4; i++) MPI_Irecv(&in[1 + i], 1, MPI_INT, after(-1), 5, WORLD, &requests[i]);
    MPI_Barrier(WORLD);
    MPI_Request sends[2];
    const int values[] = {10, 11, 12, 13};
    MPI_Rsend(&values[0], 1, MPI_INT, after(1), 5, WORLD);
    MPI_Irsend(&values[1], 1, MPI_INT, after(1), 5, WORLD, &sends[0]);
    MPI_Rsend_init(&values[2], 1, MPI_INT, after(1), 5, WORLD, &sends[1]);
    MPI_Start(&sends[1]);
    MPI_Ssend(&values[3], 1, MPI_INT, after(1), 5, WORLD);
    MPI_Request_free(&sends[0]);
    MPI_Request_free(&sends[1]);
    for (flag = 0; !flag;) MPI_Request_get_status(requests[3], &flag, &status);
    show("left in place", &status);
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    CHECK(in[0] == after(-1) && !memcmp(&in[1], values, sizeof values));
    free(out), free(in), free(attached);
}

static void probes(void) {
    int *out = filled(LARGE * sizeof(int), rank), *in = calloc(LARGE, sizeof(int)), flag;
    MPI_Request requests[4];
    MPI_Message first, second;
    MPI_Status status;
    MPI_Iprobe(MPI_ANY_SOURCE, 99, WORLD, &flag, &status);
    CHECK(!flag);
    for (int i = 0; i < 3; i++) MPI_Isend(out + i, i == 0 ? LARGE : i, MPI_INT, after(1), 6, WORLD, &requests[i]);
    MPI_Mprobe(MPI_ANY_SOURCE, 6, WORLD, &first, &status), show("first claimed", &status);
    while (!flag) MPI_Improbe(after(-1), MPI_ANY_TAG, WORLD, &flag, &second, &status);
    show("second claimed", &status);
    for (flag = 0; !flag;) MPI_Iprobe(MPI_ANY_SOURCE, 6, WORLD, &flag, &status);
    MPI_Recv(in, LARGE, MPI_INT, after(-1), 6, WORLD, &status), show("third", &status);
    MPI_Mrecv(in, LARGE, MPI_INT, &second, &status), show("second", &status);
    MPI_Imrecv(in, LARGE, MPI_INT, &first, &requests[3]);
    MPI_Wait(&requests[3], &status), show("first", &status);
    MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
    printf("%x, as doubles %d\n", digest(in, LARGE * sizeof(int)), count_of(&status, MPI_DOUBLE));
    free(out), free(in);
}

static void cancels(void) {
    int value = -1, cancelled, flag;
    MPI_Request request;
    MPI_Status status;
    MPI_Recv_init(&value, 1, MPI_INT, MPI_ANY_SOURCE, 7, WORLD, &request);
    MPI_Start(&request);
    MPI_Cancel(&request);
    MPI_Wait(&request, &status);
    MPI_Test_cancelled(&status, &cancelled);
    CHECK(cancelled && value == -1);
    MPI_Start(&request);
    MPI_Barrier(WORLD);
    MPI_Ssend(&rank, 1, MPI_INT, after(1), 7, WORLD);
    MPI_Barrier(WORLD);
    MPI_Cancel(&request);
    MPI_Wait(&request, &status), show("cancelled too late", &status);
    MPI_Request_free(&request);

    /* Rank 0's receive stays pending although its source has freed the communicator. */
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    if (rank == 0) MPI_Irecv(&value, 1, MPI_INT, size - 1, 0, comm, &request);
    else MPI_Comm_free(&comm);
    for (int i = 0; i < 10; i++) MPI_Barrier(WORLD);
    if (rank != 0) return;
    MPI_Test(&request, &flag, &status);
    CHECK(!flag);
    MPI_Iprobe(size - 1, 0, comm, &flag, &status);
    MPI_Cancel(&request);
    MPI_Wait(&request, &status);
    MPI_Test_cancelled(&status, &cancelled);
    CHECK(!flag && cancelled);
    MPI_Comm_free(&comm);
}

/* A receive that is too short uses up its message, so the next one gets the next. */
static void truncation(int count, int posted_first) {
    int *out = filled((count + 1) * sizeof(int), 5), *small = calloc(count, sizeof(int)), *in = calloc(count, sizeof(int));
    MPI_Comm comm;
    MPI_Request requests[4];
    MPI_Status statuses[4];
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    if (posted_first) {
        MPI_Irecv(small, count - 1, MPI_INT, after(-1), 0, comm, &requests[2]);
        MPI_Irecv(in, count, MPI_INT, after(-1), 0, comm, &requests[3]);
        MPI_Barrier(comm);
    }
    for (int i = 0; i < 2; i++) MPI_Isend(out + i, count, MPI_INT, after(1), 0, comm, &requests[i]);
    if (posted_first) {
        FAILS(MPI_ERR_TRUNCATE, MPI_Wait(&requests[2], &statuses[2]));
        CHECK(MPI_Wait(&requests[3], &statuses[3]) == MPI_SUCCESS);
    } else {
        FAILS(MPI_ERR_TRUNCATE, MPI_Recv(small, count - 1, MPI_INT, after(-1), 0, comm, &statuses[2]));
        CHECK(MPI_Recv(in, count, MPI_INT, after(-1), 0, comm, &statuses[3]) == MPI_SUCCESS);
    }
    CHECK(MPI_Waitall(2, requests, statuses) == MPI_SUCCESS);
    CHECK(statuses[2].MPI_SOURCE == after(-1) && small[count - 1] == 0 && !memcmp(in, out + 1, count * sizeof(int)));
    MPI_Comm_free(&comm);
    free(out), free(small), free(in);
}

void messages(void) {
    nobody();
    modes();
    probes();
    cancels();
    for (int posted_first = 0; posted_first < 2; posted_first++) truncation(2, posted_first), truncation(LARGE, posted_first);
}
