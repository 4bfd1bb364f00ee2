/* Runs the case that its first argument names. Each checks its own results. */
#include "processes.h"

int rank, size;
char *program, **arguments;

void start(void) {
    MPI_Init(NULL, NULL);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
}

#define GETTER(name, type, function)    \
    int name(type handle) {             \
        int n;                          \
        CHECK(!function(handle, &n));   \
        return n;                       \
    }
GETTER(size_of, MPI_Comm, MPI_Comm_size)
GETTER(remote_size_of, MPI_Comm, MPI_Comm_remote_size)
GETTER(rank_in, MPI_Comm, MPI_Comm_rank)
GETTER(group_size, MPI_Group, MPI_Group_size)

int sum_over(MPI_Comm comm, int value) {
    FAILS(MPI_SUCCESS, MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, comm));
    return value;
}

MPI_Info hint(const char *key, const char *value) {
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, key, value);
    return info;
}

/* With no value, it checks that the key is absent. */
int has_hint(MPI_Info info, const char *key, const char *value) {
    char got[MPI_MAX_INFO_VAL];
    int found;
    MPI_Info_get_string(info, key, &(int){sizeof got}, got, &found);
    return value ? found && !strcmp(got, value) : !found;
}

/* Every rank sends its number to every remote one. */
void talk_across(MPI_Comm inter) {
    int own = rank_in(inter), others = remote_size_of(inter), got;
    MPI_Request sends[others];
    MPI_Status status;
    for (int to = 0; to < others; to++) CHECK(!MPI_Isend(&own, 1, MPI_INT, to, 7, inter, &sends[to]));
    for (int from = 0; from < others; from++) {
        FAILS(MPI_SUCCESS, MPI_Recv(&got, 1, MPI_INT, MPI_ANY_SOURCE, 7, inter, &status));
        CHECK(got == status.MPI_SOURCE && got < others);
    }
    CHECK(!MPI_Waitall(others, sends, MPI_STATUSES_IGNORE));
}

/* The even ranks face the odd ones. */
MPI_Comm halves(void) {
    MPI_Comm half, inter;
    MPI_Comm_split(WORLD, rank % 2, 0, &half);
    FAILS(MPI_SUCCESS, MPI_Intercomm_create(half, 0, WORLD, 1 - rank % 2, 5, &inter));
    MPI_Comm_free(&half);
    return inter;
}

#define CASES(X) \
    X(communicators) X(sessions) X(session_beside_init) X(session_death) X(ports) X(server) X(client) X(spawning) X(child) \
    X(late_child) X(placement) X(spawn_then) X(recovery) X(pending) X(dead_leader) X(dead_child) \
    X(freed_requests) X(freed_receive_of_the_dead) X(revoked_world) \
    X(independent_child) X(dead_sibling) X(broken_pmi) X(broken_supervisor)
#define DECLARE(name) void name(void);
#define TRY(name) if (!strcmp(argv[1], #name)) return name(), 0;
CASES(DECLARE)

int main(int argc, char **argv) {
    CHECK(argc > 1);
    program = argv[0], arguments = argv + 2;
    CASES(TRY)
    return 98;
}
