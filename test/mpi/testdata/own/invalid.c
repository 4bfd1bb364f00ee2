/* Bad arguments give MPI's error classes, and leave everything usable. */
#include <limits.h>

#include "../check.h"

static int data[4], other[4], flag;

static void messages(void) {
    MPI_Request request, twice[2];
    MPI_Status statuses[3];
    MPI_Datatype raw;
    MPI_Type_contiguous(2, MPI_INT, &raw);
    FAILS(MPI_ERR_COUNT, MPI_Send(data, -1, MPI_INT, 0, 0, WORLD));
    FAILS(MPI_ERR_BUFFER, MPI_Send(NULL, 1, MPI_INT, 0, 0, WORLD));
    FAILS(MPI_ERR_BUFFER, MPI_Send(MPI_IN_PLACE, 1, MPI_INT, 0, 0, WORLD));
    FAILS(MPI_ERR_BUFFER, MPI_Bsend(data, 1, MPI_INT, 0, 0, WORLD));
    FAILS(MPI_ERR_TYPE, MPI_Send(data, 1, MPI_DATATYPE_NULL, 0, 0, WORLD));
    FAILS(MPI_ERR_TYPE, MPI_Send(data, 1, raw, 0, 0, WORLD));
    FAILS(MPI_ERR_RANK, MPI_Send(data, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD));
    FAILS(MPI_ERR_RANK, MPI_Recv(data, 1, MPI_INT, INT_MIN, 0, WORLD, statuses));
    FAILS(MPI_ERR_RANK, MPI_Iprobe(size, 0, WORLD, &flag, statuses));
    FAILS(MPI_ERR_TAG, MPI_Send(data, 1, MPI_INT, 0, MPI_ANY_TAG, WORLD));
    FAILS(MPI_ERR_TAG, MPI_Irecv(data, 1, MPI_INT, 0, -7, WORLD, &request));
    FAILS(MPI_ERR_ARG, MPI_Isend(data, 1, MPI_INT, 0, 0, WORLD, NULL));
    FAILS(MPI_ERR_ARG, MPI_Issend(data, 1, MPI_INT, 0, 0, WORLD, NULL)); /* it must not be taken for the blocking form */
    FAILS(MPI_ERR_ARG, MPI_Ibarrier(WORLD, NULL));
    FAILS(MPI_ERR_ARG, MPI_Get_count(NULL, MPI_INT, &flag));
    FAILS(MPI_ERR_COUNT, MPI_Waitall(-1, &request, statuses));
    FAILS(MPI_ERR_TRUNCATE, MPI_Pack(data, 2, MPI_INT, other, 7, &(int){0}, WORLD));
    FAILS(MPI_ERR_TRUNCATE, MPI_Unpack(other, 16, &(int){9}, data, 2, MPI_INT, WORLD));

    char text[MPI_MAX_ERROR_STRING];
    CHECK(MPI_Send(data, 1, MPI_INT, 77, 0, WORLD) == MPI_ERR_RANK);
    MPI_Error_string(MPI_ERR_RANK, text, &flag);
    CHECK(strstr(text, "MPI_Send") && strstr(text, "no rank 77") && flag == (int)strlen(text));

    MPI_Issend(data, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &request);
    FAILS(MPI_ERR_REQUEST, MPI_Start(&request));
    twice[0] = twice[1] = request;
    FAILS(MPI_ERR_REQUEST, MPI_Waitall(2, twice, statuses));
    MPI_Issend(data, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &twice[0]); /* takes the same slot */
    FAILS(MPI_ERR_REQUEST, MPI_Wait(&request, statuses));
    CHECK(MPI_Wait(&twice[0], statuses) == MPI_SUCCESS);

    MPI_Request three[3];
    for (int i = 0; i < 3; i++) MPI_Irecv(&other[i], 1, MPI_INT, rank, i, WORLD, &three[i]), statuses[i].MPI_ERROR = -1;
    for (int i = 0; i < 3; i++) MPI_Send(data, i == 1 ? 2 : 1, MPI_INT, rank, i, WORLD);
    FAILS(MPI_ERR_IN_STATUS, MPI_Waitall(3, three, statuses));
    CHECK(statuses[0].MPI_ERROR == MPI_SUCCESS && statuses[1].MPI_ERROR == MPI_ERR_TRUNCATE && statuses[2].MPI_ERROR == MPI_SUCCESS);
}

/* The error is the communicator's, even for a request that was done at its start. */
static void restarts(void) {
    MPI_Request requests[2];
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Recv_init(other, 1, MPI_INT, (rank + size - 1) % size, 9, comm, &requests[0]);
    MPI_Send_init(data, 1, MPI_INT, (rank + 1) % size, 9, comm, &requests[1]);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
    for (int round = 0; round < 3; round++) {
        MPI_Startall(2, requests);
        for (int i = 0; i < 2; i++) FAILS(MPI_ERR_REQUEST, MPI_Start(&requests[i]));
        CHECK(!MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
    }
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Request_free(&requests[0]), MPI_Request_free(&requests[1]), MPI_Comm_free(&comm);
}

static void handles(void) {
    MPI_Comm comm, stale;
    MPI_Comm_dup(WORLD, &comm);
    stale = comm;
    MPI_Comm_free(&comm);
    MPI_Comm_dup(WORLD, &comm);
    FAILS(MPI_ERR_COMM, MPI_Barrier(stale));
    FAILS(MPI_ERR_TYPE, MPI_Type_size((MPI_Datatype)comm, &flag));
    FAILS(MPI_ERR_COMM, MPI_Comm_free(&(MPI_Comm){WORLD}));
    FAILS(MPI_ERR_TYPE, MPI_Type_free(&(MPI_Datatype){MPI_INT}));
    FAILS(MPI_ERR_OP, MPI_Op_free(&(MPI_Op){MPI_SUM}));
    FAILS(MPI_ERR_REQUEST, MPI_Request_free(&(MPI_Request){MPI_REQUEST_NULL}));
    const uintptr_t made_up[] = {0, 1, 0x2ff, 0xdeadbeef, 0x1ffffffff, UINTPTR_MAX, (uintptr_t)data};
    for (int i = 0; i < LENGTH(made_up); i++) {
        void *bad = (void *)made_up[i];
        FAILS(MPI_ERR_COMM, MPI_Comm_rank(bad, &flag));
        FAILS(MPI_ERR_TYPE, MPI_Send(data, 1, bad, 0, 0, WORLD));
        FAILS(MPI_ERR_OP, MPI_Allreduce(data, other, 1, MPI_INT, bad, WORLD));
        FAILS(MPI_ERR_GROUP, MPI_Group_size(bad, &flag));
        FAILS(MPI_ERR_REQUEST, MPI_Test(&(MPI_Request){bad}, &flag, MPI_STATUS_IGNORE));
        FAILS(MPI_ERR_REQUEST, MPI_Mrecv(data, 1, MPI_INT, &(MPI_Message){bad}, MPI_STATUS_IGNORE));
        FAILS(MPI_ERR_INFO, MPI_Info_get_nkeys(bad, &flag));
        FAILS(MPI_ERR_ERRHANDLER, MPI_Comm_set_errhandler(WORLD, bad));
    }
}

static void makers(void) {
    MPI_Datatype large, type;
    MPI_Comm comm;
    MPI_Group all, group;
    void *memory;
    MPI_Type_vector(INT_MAX, 1 << 20, 1 << 21, MPI_INT, &large);
    MPI_Type_commit(&large);
    CHECK(MPI_Type_size(large, &flag) == MPI_SUCCESS && flag == MPI_UNDEFINED);
    FAILS(MPI_ERR_ARG, MPI_Type_contiguous(INT_MAX, large, &type));
    FAILS(MPI_ERR_COUNT, MPI_Send(data, INT_MAX, large, 0, 0, WORLD));
    FAILS(MPI_ERR_NO_MEM, MPI_Sendrecv_replace(data, 1, large, 0, 0, 0, 0, WORLD, MPI_STATUS_IGNORE));
    FAILS(MPI_ERR_NO_MEM, MPI_Alloc_mem(INTPTR_MAX, MPI_INFO_NULL, &memory));
    FAILS(MPI_ERR_COUNT, MPI_Type_contiguous(-1, MPI_INT, &type));
    FAILS(MPI_ERR_ARG, MPI_Type_indexed(1, (int[]){-1}, data, MPI_INT, &type));
    FAILS(MPI_ERR_ARG, MPI_Type_indexed(1, NULL, NULL, MPI_INT, &type));
    FAILS(MPI_ERR_ARG, MPI_Type_create_subarray(1, (int[]){4}, (int[]){2}, (int[]){3}, MPI_ORDER_C, MPI_INT, &type));

    MPI_Comm_group(WORLD, &all);
    FAILS(MPI_ERR_RANK, MPI_Group_incl(all, 1, &size, &group));
    FAILS(MPI_ERR_RANK, MPI_Group_excl(all, 2, (int[]){0, 0}, &group));
    FAILS(MPI_ERR_RANK, MPI_Group_range_incl(all, 1, (int[][3]){{0, INT_MAX, 1}}, &group));
    FAILS(MPI_ERR_ARG, MPI_Group_range_incl(all, 1, (int[][3]){{0, 1, 0}}, &group));
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    FAILS(MPI_ERR_GROUP, MPI_Comm_create(MPI_COMM_SELF, all, &comm));
    FAILS(MPI_ERR_ARG, MPI_Comm_split(WORLD, -1, 0, &comm));
    FAILS(MPI_ERR_ARG, MPI_Cart_create(WORLD, 2, (int[]){INT_MAX, INT_MAX}, data, 0, &comm));
    FAILS(MPI_ERR_TOPOLOGY, MPI_Cart_rank(WORLD, data, other));
    FAILS(MPI_ERR_DIMS, MPI_Dims_create(7, 2, (int[]){2, 0}));
    FAILS(MPI_ERR_KEYVAL, MPI_Comm_set_attr(WORLD, MPI_TAG_UB, NULL));
    FAILS(MPI_ERR_ARG, MPI_Comm_size(WORLD, NULL));
    FAILS(MPI_ERR_ARG, MPI_Error_class(-5, &flag));
    FAILS(MPI_ERR_OTHER, MPI_Init(NULL, NULL));
}

static void collectives(void) {
    FAILS(MPI_ERR_ROOT, MPI_Bcast(data, 1, MPI_INT, size, WORLD));
    FAILS(MPI_ERR_COUNT, MPI_Alltoall(data, -1, MPI_INT, other, 1, MPI_INT, WORLD));
    FAILS(MPI_ERR_ARG, MPI_Allgatherv(data, 1, MPI_INT, other, NULL, NULL, MPI_INT, WORLD));
    FAILS(MPI_ERR_OP, MPI_Allreduce(data, other, 1, MPI_FLOAT, MPI_BXOR, WORLD));
    FAILS(MPI_ERR_OP, MPI_Allreduce(data, other, 1, MPI_INT, MPI_MAXLOC, WORLD));
    FAILS(MPI_ERR_OP, MPI_Allreduce(data, other, 1, MPI_INT, MPI_REPLACE, WORLD));
    MPI_Comm comm;
    FAILS(MPI_ERR_TOPOLOGY, MPI_Neighbor_alltoall(data, 1, MPI_INT, other, 1, MPI_INT, WORLD));
    FAILS(MPI_ERR_RANK, MPI_Dist_graph_create_adjacent(WORLD, 1, &size, &size, 0, NULL, NULL, MPI_INFO_NULL, 0, &comm));
    FAILS(MPI_ERR_ARG, MPI_Dist_graph_create_adjacent(WORLD, 1, &rank, MPI_WEIGHTS_EMPTY, 0, NULL, NULL, MPI_INFO_NULL, 0, &comm));
    MPI_Cart_create(WORLD, 1, &size, &(int){1}, 0, &comm);
    FAILS(MPI_ERR_BUFFER, MPI_Neighbor_alltoall(MPI_IN_PLACE, 1, MPI_INT, other, 1, MPI_INT, comm));
    FAILS(MPI_ERR_TRUNCATE, MPI_Neighbor_allgather(data, 2, MPI_INT, other, 1, MPI_INT, comm));
    MPI_Comm_dup(WORLD, &comm);
    FAILS(MPI_ERR_NOT_SAME, MPI_Allreduce(data, other, 1 + rank % 2, MPI_INT, MPI_SUM, comm));
    CHECK(MPI_Allreduce(&(int){1}, other, 1, MPI_INT, MPI_SUM, WORLD) == MPI_SUCCESS && other[0] == size);
}

void invalid(void) {
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    messages();
    restarts();
    handles();
    makers();
    collectives();
    MPI_Finalize();
    FAILS(MPI_ERR_OTHER, MPI_Barrier(WORLD));
}
