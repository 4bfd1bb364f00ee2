/* Each rank sends to the next. */
#include "gpu.h"

#define OUT t.in, t.n, t.type, after(1), 7, WORLD
#define IN t.out, t.n, t.type, after(-1), 7, WORLD
#define IGNORE MPI_STATUS_IGNORE

static void blocking(struct trial t) {
    MPI_Status status;
    if (rank == 0) MPI_Send(OUT);
    MPI_Recv(t.out, t.n + 1, t.type, after(-1), 7, WORLD, &status);
    if (rank != 0) MPI_Ssend(OUT);
    CHECK(count_of(&status, t.type) == t.n);
}

static void started(struct trial t) {
    MPI_Request r[4];
    MPI_Irecv(t.out, t.n, t.type, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &r[0]), MPI_Isend(OUT, &r[1]);
    t.in += t.block, t.out += t.block;
    MPI_Issend(OUT, &r[2]), MPI_Irecv(IN, &r[3]);
    MPI_Waitall(4, r, MPI_STATUSES_IGNORE);
}

/* The second round passes on what the first has brought. */
static void persistent(struct trial t) {
    MPI_Request r[2];
    MPI_Recv_init(IN, &r[0]), MPI_Send_init(OUT, &r[1]);
    for (int round = 0; round < 2; round++) {
        MPI_Startall(2, r), MPI_Waitall(2, r, MPI_STATUSES_IGNORE);
        CHECK(!sennit_gpu_is_lent() && !cuda.copy(t.in, t.out, t.block));
    }
    MPI_Request_free(&r[0]), MPI_Request_free(&r[1]);
}

static void partitioned(struct trial t) {
    MPI_Request r[2];
    MPI_Precv_init(t.out, 2, t.n, t.type, after(-1), 7, WORLD, MPI_INFO_NULL, &r[0]);
    MPI_Psend_init(t.in, 2, t.n, t.type, after(1), 7, WORLD, MPI_INFO_NULL, &r[1]);
    MPI_Startall(2, r), MPI_Pready(1, r[1]), MPI_Pready(0, r[1]), MPI_Waitall(2, r, MPI_STATUSES_IGNORE);
    MPI_Request_free(&r[0]), MPI_Request_free(&r[1]);
}

static void buffered_and_probed(struct trial t) {
    MPI_Message message;
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    MPI_Bsend(OUT);
    MPI_Mprobe(after(-1), 7, WORLD, &message, IGNORE), MPI_Mrecv(t.out, t.n, t.type, &message, IGNORE);
    MPI_Buffer_detach(&(void *){0}, &(int){0});
}

static void exchanged(struct trial t) {
    MPI_Request r;
    MPI_Sendrecv(t.in, t.n, t.type, after(1), 7, IN, IGNORE);
    MPI_Sendrecv_replace(t.out, t.n, t.type, after(1), 7, after(-1), 7, WORLD, IGNORE);
    MPI_Isendrecv_replace(t.in, t.n, t.type, after(1), 7, after(-1), 7, WORLD, &r), MPI_Wait(&r, IGNORE);
    MPI_Sendrecv(t.in, t.n, t.type, rank, 8, t.out + t.block, t.n, t.type, rank, 8, WORLD, IGNORE);
}

static void cancelled(struct trial t) {
    MPI_Request r;
    MPI_Status status;
    int flag;
    MPI_Irecv(t.in, t.n, t.type, after(-1), 9, WORLD, &r), MPI_Cancel(&r), MPI_Wait(&r, &status);
    CHECK(!MPI_Test_cancelled(&status, &flag) && flag);
    MPI_Sendrecv(t.in, t.n, t.type, after(1), 7, IN, IGNORE);
}

/* A column and a face go by copies of rows. The runs of the last type adjoin. */
static void halos(void) {
    MPI_Datatype types[3];
    MPI_Type_vector(20, 1, 10000, MPI_INT, &types[0]);
    MPI_Type_create_subarray(3, (int[]){4, 5, 100}, (int[]){3, 3, 2}, (int[]){1, 1, 98}, MPI_ORDER_C, MPI_INT, &types[1]);
    MPI_Type_create_struct(3, (int[]){1, 1, 1}, (MPI_Aint[]){0, 4, 16}, (MPI_Datatype[]){MPI_INT, MPI_FLOAT, MPI_INT}, &types[2]);
    for (int i = 0; i < LENGTH(types); i++) compare_once("halos", blocking, 2, types[i] = committed(types[i])), MPI_Type_free(&types[i]);
}

void messages(void) {
    halos();
    COMPARE(blocking), COMPARE(started), COMPARE(persistent), COMPARE(partitioned);
    COMPARE(buffered_and_probed), COMPARE(exchanged), COMPARE(cancelled);
}
