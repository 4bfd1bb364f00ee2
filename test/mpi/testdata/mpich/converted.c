/* Everything that differs between MPICH's ABI and the standard's. This is compiled with MPICH's header, and passes on
 * MPICH too. It prints the first word of the library's version. */
#include "../check.h"

int rank, size;
static int on_sennit;

static void ranks_and_statuses(void) {
    int got[3], flag, index;
    MPI_Status status = {.MPI_ERROR = 12345};
    MPI_Sendrecv((int[]){rank, 1}, 2, MPI_INT, after(1), 7, got, 3, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
    CHECK(status.MPI_SOURCE == after(-1) && status.MPI_TAG == 7 && status.MPI_ERROR == 12345 && count_of(&status, MPI_INT) == 2);
    MPI_Iprobe(MPI_ANY_SOURCE, 99, WORLD, &flag, &status);
    CHECK(!flag && status.MPI_TAG == 7);
    MPI_Recv(got, 3, MPI_INT, MPI_PROC_NULL, 0, WORLD, &status);
    CHECK(status.MPI_SOURCE == MPI_PROC_NULL && status.MPI_TAG == MPI_ANY_TAG && count_of(&status, MPI_INT) == 0);

    MPI_Count elements;
    MPI_Status copy;
    MPI_Fint fortran[MPI_F_STATUS_SIZE];
    MPI_Status_set_elements_x(&status, MPI_BYTE, 5000000000);
    MPI_Status_set_cancelled(&status, 1);
    MPI_Status_c2f(&status, fortran), MPI_Status_f2c(fortran, &copy);
    MPI_Get_elements_x(&copy, MPI_BYTE, &elements), MPI_Test_cancelled(&copy, &flag);
    CHECK(elements == 5000000000 && flag && fortran[MPI_F_SOURCE] == MPI_PROC_NULL && copy.MPI_ERROR == 12345);

    MPI_Message message;
    MPI_Mprobe(MPI_PROC_NULL, 0, WORLD, &message, MPI_STATUS_IGNORE);
    CHECK(message == MPI_MESSAGE_NO_PROC);
    MPI_Mrecv(got, 0, MPI_INT, &message, MPI_STATUS_IGNORE);
    CHECK(message == MPI_MESSAGE_NULL);
    MPI_Waitany(1, (MPI_Request[]){MPI_REQUEST_NULL}, &index, &status);
    CHECK(index == MPI_UNDEFINED && status.MPI_SOURCE == MPI_ANY_SOURCE);

    MPI_Group world;
    MPI_Comm_group(WORLD, &world);
    MPI_Group_translate_ranks(world, 2, (int[]){MPI_PROC_NULL, 0}, MPI_GROUP_EMPTY, got);
    CHECK(got[0] == MPI_PROC_NULL && got[1] == MPI_UNDEFINED);
    MPI_Group_compare(world, MPI_GROUP_EMPTY, &flag);
    MPI_Group_free(&world);
    CHECK(flag == MPI_UNEQUAL && world == MPI_GROUP_NULL);
}

/* The longer arrays do not fit on the translation's stack. */
static void requests(int n) {
    int *in = calloc(n, sizeof *in);
    MPI_Request *all = malloc(2 * n * sizeof *all);
    MPI_Status *statuses = malloc(2 * n * sizeof *statuses);
    for (int i = 0; i < n; i++) MPI_Irecv(&in[i], 1, MPI_INT, after(-1), i, WORLD, &all[i]);
    for (int i = 0; i < n; i++) MPI_Isend(&rank, 1, MPI_INT, after(1), i, WORLD, &all[n + i]);
    MPI_Waitall(2 * n, all, statuses);
    for (int i = 0; i < n; i++) CHECK(in[i] == after(-1) && statuses[i].MPI_TAG == i && all[i] == MPI_REQUEST_NULL && all[n + i] == MPI_REQUEST_NULL);
    free(in), free(all), free(statuses);
}

static void add(void *in, void *inout, int *count, MPI_Datatype *type) {
    CHECK(*type == MPI_INT);
    for (int i = 0; i < *count; i++) ((int *)inout)[i] += ((int *)in)[i];
}

static void collectives(void) {
    MPI_Op op;
    int sum = 1, ones[size], places[size], data[size];
    MPI_Op_create(add, 1, &op);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, op, WORLD);
    MPI_Op_free(&op);
    CHECK(sum == size && op == MPI_OP_NULL);

    MPI_Request request;
    MPI_Datatype types[size];
    for (int i = 0; i < size; i++) ones[i] = 1, places[i] = i * (int)sizeof(int), types[i] = MPI_INT, data[i] = 10 * rank + i;
    MPI_Ialltoallw(MPI_IN_PLACE, NULL, NULL, NULL, data, ones, places, types, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int i = 0; i < size; i++) CHECK(data[i] == 10 * i + rank);

    MPI_Comm ring;
    int weighted, topology, got;
    MPI_Dist_graph_create_adjacent(WORLD, 1, &(int){after(-1)}, MPI_UNWEIGHTED, 1, &(int){after(1)}, MPI_UNWEIGHTED, MPI_INFO_NULL, 0, &ring);
    MPI_Dist_graph_neighbors_count(ring, &got, &got, &weighted), MPI_Topo_test(ring, &topology);
    MPI_Neighbor_alltoallw(&rank, ones, &(MPI_Aint){0}, types, &got, ones, &(MPI_Aint){0}, types, ring);
    CHECK(!weighted && topology == MPI_DIST_GRAPH && got == after(-1));
    MPI_Comm_free(&ring);
}

static void datatypes(void) {
    MPI_Datatype type, old;
    int in[8], n, combiner, blocks[] = {19, MPI_DISTRIBUTE_DFLT_DARG}, bytes[] = {57, 50};
    for (int i = 0; i < 2; i++) {
        MPI_Type_create_darray(2, 0, 1, &(int){100}, &(int){i ? MPI_DISTRIBUTE_BLOCK : MPI_DISTRIBUTE_CYCLIC}, &blocks[i], &(int){2},
                               MPI_ORDER_FORTRAN, MPI_BYTE, &type);
        MPI_Type_get_envelope(type, &n, &n, &n, &combiner), MPI_Type_size(type, &n);
        MPI_Type_get_contents(type, 8, 0, 1, in, NULL, &old);
        CHECK(n == bytes[i] && combiner == MPI_COMBINER_DARRAY && old == MPI_BYTE && in[5] == blocks[i] && in[7] == MPI_ORDER_FORTRAN);
        CHECK(in[4] == (i ? MPI_DISTRIBUTE_BLOCK : MPI_DISTRIBUTE_CYCLIC));
        MPI_Type_free(&type);
    }
    MPI_Aint lb, ub;
    MPI_Type_struct(3, (int[]){1, 2, 1}, (MPI_Aint[]){-4, 0, 20}, (MPI_Datatype[]){MPI_LB, MPI_INT, MPI_UB}, &type);
    MPI_Type_lb(type, &lb), MPI_Type_ub(type, &ub), MPI_Type_size(type, &n);
    CHECK(lb == -4 && ub == 20 && n == 8);
    MPI_Type_free(&type);
}

/* One function serves communicators and datatypes, whose handles are both an int. */
static int key, forgotten;
static int forget(int object, int its_key, void *value, void *state) {
    CHECK(its_key == key && value == &forgotten && state == &key);
    forgotten = object;
    return MPI_SUCCESS;
}

static void attributes(void) {
    int *value, flag;
    MPI_Comm copy;
    MPI_Comm_create_keyval(MPI_COMM_DUP_FN, forget, &key, &key);
    MPI_Comm_set_attr(WORLD, key, &forgotten), MPI_Comm_dup(WORLD, &copy);
    MPI_Comm was = copy;
    MPI_Comm_free(&copy);
    CHECK(forgotten == was);
    MPI_Comm_delete_attr(WORLD, key), MPI_Comm_free_keyval(&key);
    CHECK(forgotten == WORLD && key == MPI_KEYVAL_INVALID);
    MPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, forget, &key, &key);
    MPI_Type_set_attr(MPI_INT, key, &forgotten), MPI_Type_delete_attr(MPI_INT, key), MPI_Type_free_keyval(&key);
    CHECK(forgotten == MPI_INT);
    MPI_Comm_get_attr(WORLD, MPI_IO, &value, &flag);
    CHECK(flag && *value == MPI_ANY_SOURCE);
}

static int handled;
static void handle(MPI_Comm *comm, int *code, ...) { handled = *comm == WORLD ? *code : -1; }
static int query(void *state, MPI_Status *status) {
    status->MPI_SOURCE = MPI_PROC_NULL, status->MPI_TAG = *(int *)state;
    MPI_Status_set_cancelled(status, 0);
    return MPI_Status_set_elements(status, MPI_DOUBLE, 3);
}
static int release(void *state) { return *(int *)state = MPI_SUCCESS; }
static int cancel(void *state, int complete) { return (void)state, (void)complete, MPI_SUCCESS; }

static void errors(void) {
    MPI_Errhandler handler;
    MPI_Errhandler_create(handle, &handler), MPI_Errhandler_set(WORLD, handler), MPI_Errhandler_free(&handler);
    if (on_sennit) { /* conda-forge's MPICH checks neither arguments nor truncation */
        FAILS(MPI_ERR_ROOT, MPI_Bcast(&key, 1, MPI_INT, size, WORLD));
        CHECK(handled == MPI_ERR_ROOT);
        FAILS(MPI_ERR_RANK, MPI_Send(&key, 1, MPI_INT, -4, 0, WORLD));
        FAILS(MPI_ERR_TAG, MPI_Recv(&key, 1, MPI_INT, 0, -2, WORLD, MPI_STATUS_IGNORE));
        FAILS(MPI_ERR_TYPE, MPI_Send(&key, 1, WORLD, 0, 0, WORLD));
        FAILS(MPI_ERR_ARG, MPI_Isend(&key, 1, MPI_INT, 0, 0, WORLD, NULL));
    }
    for (int class = MPI_SUCCESS; class <= MPI_ERR_VALUE_TOO_LARGE; class++) CHECK(class == 54 || class_of(class) == class);

    int added, code, *last, flag, state = 5;
    MPI_Add_error_class(&added), MPI_Add_error_code(added, &code), MPI_Comm_get_attr(WORLD, MPI_LASTUSEDCODE, &last, &flag);
    MPI_Comm_call_errhandler(WORLD, code);
    CHECK(added > MPI_ERR_LASTCODE && class_of(code) == added && *last >= added && handled == code);

    MPI_Request all[2];
    MPI_Status statuses[2];
    MPI_Grequest_start(query, release, cancel, &state, all), MPI_Grequest_complete(*all), MPI_Wait(all, statuses);
    CHECK(state == 0 && statuses->MPI_SOURCE == MPI_PROC_NULL && statuses->MPI_TAG == 5 && count_of(statuses, MPI_DOUBLE) == 3);
    if (on_sennit) {
        MPI_Irecv(&key, 1, MPI_INT, after(-1), 1, WORLD, all);
        MPI_Send((int[]){1, 2}, 2, MPI_INT, after(1), 1, WORLD);
        FAILS(MPI_ERR_IN_STATUS, MPI_Waitall(1, all, statuses));
        CHECK(class_of(statuses->MPI_ERROR) == MPI_ERR_TRUNCATE);
    }
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
}

static void windows_and_files(void) {
    MPI_Win win;
    int *base, *flavor, flag, mode;
    MPI_Win_allocate(sizeof *base, sizeof *base, MPI_INFO_NULL, WORLD, &base, &win);
    MPI_Win_get_attr(win, MPI_WIN_CREATE_FLAVOR, &flavor, &flag);
    MPI_Win_fence(MPI_MODE_NOPRECEDE, win), MPI_Put(&rank, 1, MPI_INT, after(1), 0, 1, MPI_INT, win), MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, win);
    CHECK(flag && *flavor == MPI_WIN_FLAVOR_ALLOCATE && *base == after(-1));
    MPI_Win_unlock(rank, win), MPI_Win_free(&win);

    MPI_File file;
    MPI_Offset end;
    MPI_Status status;
    FAILS(MPI_ERR_NO_SUCH_FILE, MPI_File_open(WORLD, "absent", MPI_MODE_RDONLY, MPI_INFO_NULL, &file));
    MPI_File_open(WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
    MPI_File_write_at_all(MPI_File_f2c(MPI_File_c2f(file)), rank * sizeof rank, &rank, 1, MPI_INT, &status);
    MPI_File_sync(file), MPI_Barrier(WORLD), MPI_File_sync(file);
    MPI_File_seek(file, 0, MPI_SEEK_END), MPI_File_get_position(file, &end), MPI_File_get_amode(file, &mode), MPI_File_close(&file);
    CHECK(count_of(&status, MPI_INT) == 1 && end == size * (int)sizeof rank && file == MPI_FILE_NULL);
    CHECK(mode == (MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE));
}

int main(int count, char **words) {
    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int provided, length;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &provided);
    MPI_Comm_rank(WORLD, &rank), MPI_Comm_size(WORLD, &size), MPI_Get_library_version(version, &length);
    CHECK(provided == MPI_THREAD_SERIALIZED && length == (int)strlen(version));
    CHECK(MPIX_Query_cuda_support() == !strncmp(version, "Sennit", 6));
    on_sennit = !strncmp(version, "Sennit", 6);
    if (count > 1 && !strcmp(words[1], "child")) return MPI_Finalize();
    if (count > 1 && !strcmp(words[1], "soft")) {
        MPI_Info soft;
        int codes[2];
        MPI_Info_create(&soft), MPI_Info_set(soft, "soft", "1");
        MPI_Comm_spawn(words[0], (char *[]){"child", NULL}, 2, soft, 0, WORLD, &(MPI_Comm){0}, codes);
        CHECK(codes[0] == MPI_SUCCESS && codes[1] == MPI_ERR_SPAWN);
        return MPI_Finalize();
    }
    if (count > 1 && !strcmp(words[1], "death")) {
        MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
        if (rank == 1) abort();
        FAILS(MPIX_ERR_PROC_FAILED, MPI_Recv(&key, 1, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE));
        MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
        FAILS(MPI_ERR_UNSUPPORTED_OPERATION, MPIX_Stream_create(MPI_INFO_NULL, &(MPIX_Stream){0}));
        return puts("told") < 0;
    }
    ranks_and_statuses(), MPI_Barrier(WORLD);
    requests(3), requests(1500), collectives(), datatypes(), attributes(), errors(), windows_and_files();
    if (rank == 0) puts(strtok(version, " "));
    return MPI_Finalize();
}
