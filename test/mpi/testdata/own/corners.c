/* What the standard allows, and few programs do. */
#include <pthread.h>

#include "../check.h"

/* Both ends free their requests, and leave the transfers to MPI_Finalize. One receive has no send. */
void freed(void) {
    enum { LARGE = 4 << 20, PAIRS = LARGE };
    char *out = filled(LARGE, 1), *in = calloc(LARGE, 1), *spread = calloc(PAIRS, 2);
    MPI_Datatype evens;
    MPI_Request requests[5];
    MPI_Type_vector(PAIRS, 1, 2, MPI_CHAR, &evens);
    MPI_Irecv(in, LARGE, MPI_CHAR, after(-1), 0, WORLD, &requests[0]);
    MPI_Irecv(spread, 1, committed(evens), MPI_ANY_SOURCE, 1, WORLD, &requests[1]);
    MPI_Irecv(NULL, 0, MPI_CHAR, after(-1), 2, WORLD, &requests[2]);
    MPI_Isend(out, LARGE, MPI_CHAR, after(1), 0, WORLD, &requests[3]);
    MPI_Isend(out, PAIRS, MPI_CHAR, after(1), 1, WORLD, &requests[4]);
    for (int i = 0; i < LENGTH(requests); i++) MPI_Request_free(&requests[i]);
    MPI_Finalize();
    for (int i = PAIRS - 1; i >= 0; i--) CHECK(spread[2 * i] == out[i]);
    CHECK(!memcmp(in, out, LARGE));
}

/* Rank 0 makes, uses and frees many communicators before the others have made the first. */
void ahead(void) {
    enum { COMMS = 1000 };
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    if (rank != 0) MPI_Barrier(WORLD);
    for (int i = 0; i < COMMS; i++) {
        MPI_Comm comm;
        int value = rank == 0 ? i : -1;
        MPI_Comm_dup(WORLD, &comm);
        if (rank != 0) MPI_Recv(&value, 1, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE);
        for (int to = 1; rank == 0 && to < size; to++) MPI_Bsend(&value, 1, MPI_INT, to, 0, comm);
        CHECK(value == i);
        MPI_Comm_free(&comm);
    }
    if (rank == 0) MPI_Barrier(WORLD);
}

static void *with_junk(void *unused) {
    int *junk = (int *)8, counts[size], offsets[size], all[size], own;
    for (int i = 0; i < size; i++) counts[i] = 1, offsets[i] = i;
    MPI_Datatype type = rank ? (MPI_Datatype)junk : MPI_INT;
    MPI_Gatherv(&rank, 1, MPI_INT, rank ? junk : all, rank ? junk : counts, rank ? junk : offsets, type, 0, WORLD);
    MPI_Scatterv(rank ? junk : all, rank ? junk : counts, rank ? junk : offsets, type, &own, 1, MPI_INT, 0, WORLD);
    CHECK(own == rank);
    return unused;
}

/* An argument that is ignored may hold anything, even what Go would not take for a pointer. */
void junk(void) {
    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, with_junk, NULL) && !pthread_join(thread, NULL));
}

/* A send that nobody will receive can be cancelled, though its target has freed the communicator. */
void unwanted(void) {
    MPI_Comm comm;
    MPI_Request sent;
    MPI_Status status;
    int cancelled;
    MPI_Comm_dup(WORLD, &comm);
    if (rank == 0) {
        MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
        MPI_Issend(&rank, 1, MPI_INT, 1, 0, comm, &sent);
        FAILS(MPI_ERR_PROC_ABORTED, MPI_Recv(NULL, 0, MPI_INT, 1, 0, comm, &status)); /* so rank 1 has freed it */
        MPI_Cancel(&sent);
        FAILS(MPI_SUCCESS, MPI_Wait(&sent, &status));
        MPI_Test_cancelled(&status, &cancelled);
        CHECK(cancelled);
    }
    MPI_Comm_free(&comm);
}

/* The tool interface has no variables. The OSU benchmarks ask it for one. */
void tools(void) {
    int count = -1, index, provided;
    MPI_T_cvar_handle handle = MPI_T_CVAR_HANDLE_NULL;
    CHECK(MPI_T_cvar_get_num(&count) == MPI_T_ERR_NOT_INITIALIZED);
    for (int i = 0; i < 2; i++) CHECK(!MPI_T_init_thread(MPI_THREAD_SINGLE, &provided) && provided == MPI_THREAD_SINGLE);
    CHECK(!MPI_T_finalize());
    CHECK(MPI_T_cvar_get_num(NULL) == MPI_T_ERR_INVALID);
    CHECK(!MPI_T_cvar_get_num(&count) && count == 0);
    CHECK(MPI_T_cvar_get_index("ANY", &index) == MPI_T_ERR_INVALID_NAME);
    CHECK(MPI_T_cvar_handle_alloc(0, NULL, &handle, &count) == MPI_T_ERR_INVALID_INDEX);
    CHECK(MPI_T_cvar_read(handle, &count) == MPI_T_ERR_INVALID_HANDLE);
    CHECK(MPI_T_cvar_write(handle, &count) == MPI_T_ERR_INVALID_HANDLE);
    CHECK(MPI_T_cvar_handle_free(&handle) == MPI_T_ERR_INVALID_HANDLE);
    CHECK(!MPI_T_finalize() && MPI_T_finalize() == MPI_T_ERR_NOT_INITIALIZED);
}
