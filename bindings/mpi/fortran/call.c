/* A call's errors, its temporary memory, and its arrays of handles. */
#include "glue.h"

#include <pthread.h>
#include <stdlib.h>

static const struct { int class; const char *text; } causes[CAUSES] = {
    [NO_MEMORY] = {MPI_ERR_NO_MEM, "there is no memory to convert a Fortran argument"},
    [BEYOND_SECTION] = {MPI_ERR_BUFFER, "the count and the datatype reach beyond the array section"},
    [NOT_CONTIGUOUS] = {MPI_ERR_BUFFER, "this routine needs contiguous memory, and the array section has gaps"},
    [TYPE_SPANS_GAP] = {MPI_ERR_UNSUPPORTED_OPERATION, "in this routine, no element of the datatype may span a gap of the array section"},
    [UNEVEN_PARTITIONS] = {MPI_ERR_UNSUPPORTED_OPERATION, "the partitions of an array section must be evenly spaced"},
    [STAGED_ON_GPU] = {MPI_ERR_UNSUPPORTED_OPERATION, "this call needs a copy of an array section with gaps, which cannot be on a GPU"},
    [STILL_STAGED] = {MPI_ERR_UNSUPPORTED_OPERATION, "a request that works on a copy of an array section cannot be freed before it completes"},
    [ADDRESS_TOO_WIDE] = {MPI_ERR_VALUE_TOO_LARGE, "the address or the extent does not fit in an INTEGER"},
};

/* A cause gets an error code of its own when it first happens, so that MPI_Error_string can name it. */
static int code_of(cause why) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static int codes[CAUSES];
    pthread_mutex_lock(&mutex);
    int code = codes[why];
    if (!code && (PMPI_Add_error_code(causes[why].class, &code) || PMPI_Add_error_string(code, causes[why].text))) code = 0;
    codes[why] = code;
    pthread_mutex_unlock(&mutex);
    return code ? code : causes[why].class;
}

void refuse(call *c, cause why) {
    if (c->error) return;
    c->error = code_of(why);
    switch (c->kind) {
    case ON_COMM: PMPI_Comm_call_errhandler(TO_C(MPI_Comm, c->object), c->error); break;
    case ON_WIN: PMPI_Win_call_errhandler(TO_C(MPI_Win, c->object), c->error); break;
    case ON_FILE: PMPI_File_call_errhandler(TO_C(MPI_File, c->object), c->error); break;
    case ON_SESSION: PMPI_Session_call_errhandler(TO_C(MPI_Session, c->object), c->error); break;
    }
}

struct block {
    struct block *next;
    _Alignas(16) char bytes[];
};

void *borrow(call *c, size_t bytes) {
    if (c->error) return NULL;
    if (bytes <= sizeof c->room - c->used) {
        void *place = c->room + c->used;
        c->used += (bytes + 15) & ~(size_t)15;
        return place;
    }
    struct block *b = bytes < PTRDIFF_MAX - sizeof *b ? malloc(sizeof *b + bytes) : NULL;
    if (!b) return refuse(c, NO_MEMORY), NULL;
    b->next = c->blocks, c->blocks = b;
    return b->bytes;
}

int finish(call *c) {
    if (c->stages) settle(c);
    while (c->made) PMPI_Type_free(&c->types[--c->made]);
    for (struct block *b; (b = c->blocks); free(b)) c->blocks = b->next;
    return c->error;
}

/* The C function reports a negative length. */
intptr_t *widen(call *c, const MPI_Fint *handles, MPI_Count n) {
    size_t bytes = 0;
    if (n > 0 && __builtin_mul_overflow(n, sizeof(intptr_t), &bytes)) bytes = SIZE_MAX;
    intptr_t *wide = borrow(c, bytes);
    for (MPI_Count i = 0; wide && i < n; i++) wide[i] = handles[i];
    return wide;
}

void narrow(MPI_Fint *handles, const intptr_t *wide, MPI_Count n) {
    for (MPI_Count i = 0; wide && i < n; i++) UPDATE(handles[i], wide[i]);
}

/* ASK makes a query, unless there has been an error. The library has given the query's error to a handler. */
#define ASK(query) (c->error = c->error ? c->error : (query))

int count_peers(call *c, MPI_Fint comm) {
    int inter = 0, n = 0;
    ASK(PMPI_Comm_test_inter(TO_C(MPI_Comm, comm), &inter));
    ASK((inter ? PMPI_Comm_remote_size : PMPI_Comm_size)(TO_C(MPI_Comm, comm), &n));
    return n;
}

int count_neighbours(call *c, MPI_Fint comm, bool outgoing) {
    MPI_Comm on = TO_C(MPI_Comm, comm);
    int topology = MPI_UNDEFINED, n = 0, other = 0, weighted;
    ASK(PMPI_Topo_test(on, &topology));
    if (topology == MPI_CART) {
        ASK(PMPI_Cartdim_get(on, &n));
        n *= 2;
    } else if (topology == MPI_GRAPH) {
        ASK(PMPI_Comm_rank(on, &other));
        ASK(PMPI_Graph_neighbors_count(on, other, &n));
    } else if (topology == MPI_DIST_GRAPH) {
        ASK(PMPI_Dist_graph_neighbors_count(on, outgoing ? &other : &n, outgoing ? &n : &other, &weighted));
    }
    return n;
}

bool is_root(call *c, MPI_Fint comm, int root) {
    int rank = MPI_UNDEFINED;
    return !ASK(PMPI_Comm_rank(TO_C(MPI_Comm, comm), &rank)) && rank == root;
}

void count_from_one(MPI_Fint *indexes, int n) {
    for (int i = 0; i < n; i++) indexes[i] += indexes[i] != MPI_UNDEFINED;
}
