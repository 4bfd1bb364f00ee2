/* One rank is far behind the others, or is stopped. */
#include <signal.h>
#include <unistd.h>

#include "../check.h"

/* A receive gets its message from behind more than a flow's worth of others. */
void backlog(void) {
    enum { COUNT = 600000 };
    int value = 0;
    MPI_Request *requests = malloc(COUNT * sizeof *requests), stale;
    for (int i = 0; rank == 0 && i <= COUNT; i++) MPI_Recv(&value, 1, MPI_INT, 1, i == 0, WORLD, MPI_STATUS_IGNORE);
    if (rank != 1) return;
    for (int i = 0; i < COUNT; i++) MPI_Isend(&value, 1, MPI_INT, 0, 0, WORLD, &requests[i]);
    MPI_Send(&value, 1, MPI_INT, 0, 1, WORLD);
    stale = requests[COUNT - 1];
    MPI_Waitall(COUNT, requests, MPI_STATUSES_IGNORE);
    /* The table of handles has been given up, and a new one must not revive the old handles. */
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Issend(&value, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, requests);
    FAILS(MPI_ERR_REQUEST, MPI_Wait(&stale, MPI_STATUS_IGNORE));
    FAILS(MPI_SUCCESS, MPI_Wait(requests, MPI_STATUS_IGNORE));
}

/* Rank 1 waits until rank 0 has finished its rounds, or has been held back. Rank 0 reports its progress. */
static void lag(void) {
    for (int reports = 1; rank == 1 && reports;) {
        usleep(300000);
        reports = 0;
        for (int flag = 1; flag; reports += flag) {
            MPI_Iprobe(0, 7, WORLD, &flag, MPI_STATUS_IGNORE);
            if (flag) MPI_Recv(NULL, 0, MPI_INT, 0, 7, WORLD, MPI_STATUS_IGNORE);
        }
    }
}

/* The root of a broadcast runs ahead, through more communicators than a rank keeps messages for. */
void straggler(void) {
    lag();
    for (int i = 0; i < 5000; i++) {
        MPI_Comm comm;
        int value = rank == 0 ? i : -1;
        MPI_Comm_dup(WORLD, &comm);
        MPI_Bcast(&value, 1, MPI_INT, 0, comm);
        MPI_Comm_free(&comm);
        CHECK(value == i);
        if (rank == 0 && i % 50 == 0) MPI_Send(NULL, 0, MPI_INT, 1, 7, WORLD);
    }
}

/* The communicators are still being left, in the background, when MPI_Finalize closes the node. */
void hasty(void) {
    MPI_Comm comms[400];
    for (int i = 0; i < LENGTH(comms); i++) {
        int value = rank == 0 ? i : -1;
        MPI_Comm_dup(WORLD, &comms[i]);
        MPI_Bcast(&value, 1, MPI_INT, 0, comms[i]);
        CHECK(value == i);
    }
    for (int i = 0; i < LENGTH(comms); i++) MPI_Comm_free(&comms[i]);
}

/* The root of many reductions hears from one rank only after all of another's messages. */
void reductions(void) {
    enum { ROUNDS = 40000 };
    if (rank == 1) MPI_Recv(NULL, 0, MPI_INT, 2, 0, WORLD, MPI_STATUS_IGNORE);
    for (int i = 0, sum; i < ROUNDS; i++) {
        MPI_Reduce(&i, &sum, 1, MPI_INT, MPI_SUM, 0, WORLD);
        CHECK(rank != 0 || sum == i * size);
    }
    if (rank == 2) MPI_Send(NULL, 0, MPI_INT, 1, 0, WORLD);
}

/* Many buffered and freed sends wait at once, and arrive in order. */
void detached(void) {
    enum { COUNT = 30000 };
    static int values[COUNT];
    MPI_Request request;
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    for (int i = 0; rank == 0 && i < COUNT; i++) {
        values[i] = i;
        if (i % 2) MPI_Bsend(&i, 1, MPI_INT, 1, 0, WORLD);
        else MPI_Issend(&values[i], 1, MPI_INT, 1, 0, WORLD, &request), MPI_Request_free(&request);
    }
    MPI_Barrier(WORLD);
    for (int i = 0, value; rank == 1 && i < COUNT; i++) CHECK(!MPI_Recv(&value, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE) && value == i);
}

static int is_stopped(int pid) {
    char path[64], state = 0;
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    FILE *file = fopen(path, "r");
    CHECK(file && fscanf(file, "%*d (%*[^)]) %c", &state) == 1 && !fclose(file));
    return state == 'T';
}

/* Rank 3 is stopped when rank 1, which has never talked to it, makes every kind of local call. */
void stopped(void) {
    enum { SENDS = 4 };
    int pid = getpid(), out[SENDS] = {0, 1, 2, 3}, in[3], flag, sum;
    MPI_Request requests[8], cancelled;
    MPI_Status status;
    MPI_Message message;
    MPI_Comm comm, spare;
    if (rank == 3) MPI_Send(&pid, 1, MPI_INT, 2, 0, WORLD), raise(SIGSTOP);
    if (rank == 2) MPI_Recv(&pid, 1, MPI_INT, 3, 0, WORLD, &status), MPI_Send(&pid, 1, MPI_INT, 1, 0, WORLD);
    if (rank == 1) MPI_Recv(&pid, 1, MPI_INT, 2, 0, WORLD, &status);
    while (rank == 1 && !is_stopped(pid)) usleep(1000);
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_dup(WORLD, &spare);
    if (rank == 1) {
        MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
        MPI_Irecv(&in[0], 1, MPI_INT, 3, MPI_ANY_TAG, comm, &requests[0]);
        MPI_Irecv(&in[1], 1, MPI_INT, MPI_ANY_SOURCE, 0, comm, &requests[1]);
        MPI_Recv_init(&in[2], 1, MPI_INT, 3, 0, comm, &requests[2]), MPI_Start(&requests[2]);
        MPI_Isend(&out[0], 1, MPI_INT, 3, 0, comm, &requests[3]);
        MPI_Bsend(&out[1], 1, MPI_INT, 3, 0, comm);
        MPI_Issend(&out[2], 1, MPI_INT, 3, 0, comm, &requests[4]);
        MPI_Isend(&out[3], 1, MPI_INT, 3, 0, comm, &cancelled), MPI_Request_free(&cancelled);
        CHECK(!MPI_Iprobe(3, 0, comm, &flag, &status) && !flag && !MPI_Improbe(3, 0, comm, &flag, &message, &status) && !flag);
        CHECK(!MPI_Testall(5, requests, &flag, MPI_STATUSES_IGNORE) && !flag);
        for (int sending = 0; sending < 2; sending++) {
            if (sending) MPI_Issend(out, 1, MPI_INT, 3, 0, spare, &cancelled);
            else MPI_Irecv(&sum, 1, MPI_INT, 3, 0, spare, &cancelled);
            CHECK(!MPI_Cancel(&cancelled) && !MPI_Wait(&cancelled, &status) && !MPI_Test_cancelled(&status, &flag) && flag);
        }
    }
    MPI_Comm_free(&spare);
    MPI_Iallreduce(&out[1], &sum, 1, MPI_INT, MPI_SUM, comm, &requests[5]);
    if (rank == 1) {
        CHECK(is_stopped(pid) && !kill(pid, SIGCONT));
        MPI_Waitall(5, requests, MPI_STATUSES_IGNORE);
        CHECK(in[0] == 0 && in[1] == 1 && in[2] == 2);
    }
    for (int i = 0; rank == 3 && i < 3; i++) MPI_Send(&i, 1, MPI_INT, 1, 0, comm);
    for (int i = 0; rank == 3 && i < SENDS; i++) CHECK(!MPI_Recv(in, 1, MPI_INT, 1, 0, comm, &status) && in[0] == i);
    CHECK(!MPI_Wait(&requests[5], &status) && sum == size);
}
