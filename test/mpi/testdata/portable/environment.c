/* Queries, info objects and error handlers. */
#include <unistd.h>

#include "../check.h"

static void queries(void) {
    int major, minor, length, flag;
    char name[MPI_MAX_PROCESSOR_NAME], host[MPI_MAX_PROCESSOR_NAME], *memory;
    MPI_Info info;
    MPI_Get_version(&major, &minor), printf("MPI %d.%d\n", major, minor);
    MPI_Abi_get_version(&major, &minor), printf("ABI %d.%d\n", major, minor);
    MPI_Abi_get_info(&info);
    MPI_Info_get(info, "mpi_aint_size", 8, name, &flag);
    CHECK(flag && atoi(name) == sizeof(MPI_Aint));
    MPI_Info_free(&info);
    MPI_Get_processor_name(name, &length);
    CHECK(!gethostname(host, sizeof host) && !strcmp(name, host) && length == (int)strlen(host));
    MPI_Query_thread(&major), MPI_Is_thread_main(&flag), printf("thread level %d, main %d\n", major, flag);
    double start = MPI_Wtime();
    while (usleep(2000)) continue;
    CHECK(MPI_Wtime() - start >= 0.0019 && MPI_Wtick() > 0 && MPI_Pcontrol(1) == MPI_SUCCESS);
    MPI_Alloc_mem(1000, MPI_INFO_NULL, &memory);
    memset(memory, 1, 1000);
    MPI_Free_mem(memory);
}

static void infos(void) {
    MPI_Info info, copy;
    char key[MPI_MAX_INFO_KEY], value[16];
    int n, flag, room = 3;
    MPI_Info_create(&info);
    MPI_Info_set(info, "b", "first"), MPI_Info_set(info, "gone", "soon"), MPI_Info_set(info, "a", "second"), MPI_Info_set(info, "b", "third");
    MPI_Info_dup(info, &copy);
    MPI_Info_delete(copy, "gone");
    MPI_Info_get_valuelen(info, "gone", &n, &flag), printf("%d %d\n", flag, n);
    MPI_Info_get(copy, "gone", 15, value, &flag), printf("%d\n", flag);
    MPI_Info_get_string(copy, "a", &room, value, &flag), printf("%d %d %s\n", flag, room, value);
    MPI_Info_get_nkeys(copy, &n);
    for (int i = 0; i < n; i++) MPI_Info_get_nthkey(copy, i, key), MPI_Info_get(copy, key, 15, value, &flag), printf("%s=%s\n", key, value);
    FAILS(MPI_ERR_INFO_NOKEY, MPI_Info_delete(copy, "gone"));
    MPI_Info_free(&info);

    MPI_Comm parent = WORLD;
    MPI_Comm_get_parent(&parent);
    MPI_Comm_set_info(WORLD, copy);
    MPI_Comm_get_info(WORLD, &info);
    MPI_Info_get_valuelen(info, "a", &n, &flag);
    CHECK(parent == MPI_COMM_NULL && !flag); /* a hint that means nothing is not in use */
    MPI_Info_free(&info), MPI_Info_free(&copy);
}

static MPI_Comm blamed;
static int last_code;

static void note(MPI_Comm *comm, int *code, ...) { blamed = *comm, last_code = *code; }

static void handlers(void) {
    MPI_Errhandler handler, got;
    MPI_Comm parent, child;
    int errorclass, code, length;
    char text[MPI_MAX_ERROR_STRING];
    MPI_Comm_create_errhandler(note, &handler);
    MPI_Comm_dup(WORLD, &parent);
    MPI_Comm_set_errhandler(parent, handler);
    MPI_Comm_get_errhandler(parent, &got);
    CHECK(got == handler);
    MPI_Errhandler_free(&got), MPI_Errhandler_free(&handler);
    MPI_Comm_dup(parent, &child);
    MPI_Comm_free(&parent);
    MPI_Request request;
    MPI_Isend("ab", 2, MPI_CHAR, after(1), 0, child, &request);
    MPI_Recv(text, 1, MPI_CHAR, after(-1), 0, child, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(blamed == child && class_of(last_code) == MPI_ERR_TRUNCATE);

    MPI_Add_error_class(&errorclass);
    MPI_Add_error_code(errorclass, &code);
    MPI_Add_error_string(code, "the program's own");
    CHECK(MPI_Comm_call_errhandler(child, code) == MPI_SUCCESS && last_code == code && class_of(code) == errorclass);
    MPI_Error_string(code, text, &length), printf("%s %d\n", text, length);
    MPI_Comm_free(&child);
}

void environment(void) {
    queries();
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    infos();
    handlers();
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL);
}
