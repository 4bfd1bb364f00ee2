/* The messages that stay in C, beside those that go through Go.
 *
 *   fast ROLE [ARGUMENT]
 *
 * Each rank that gets to the end prints "done". */
#include "fast.h"

int rank, size, shared_memory, encrypted;
const char *argument;
void order(void), stamps(void), flood(void), threads(void), progress(void), sleeper(void), requests(void), death(void), corrupt(void);
void handler(void), huge(void), chopped(void), severed(void), narrow(void), parting(void), malformed(void);
void plans(void), discord(void), desertion(void), persistent(void), numbers(void), patient(void);

void warm_up(MPI_Comm comm) {
    enum { TAG = 9999 };
    for (int i = 0, got; i < 8; i++) {
        MPI_Request both[2];
        MPI_Irecv(&got, 1, MPI_INT, rank ^ 1, TAG, comm, &both[0]);
        MPI_Isend(&i, 1, MPI_INT, rank ^ 1, TAG, comm, &both[1]);
        CHECK(MPI_Waitall(2, both, MPI_STATUSES_IGNORE) == MPI_SUCCESS && got == i);
    }
}

int posted_in_c(void *buffer, int bytes, int tag, MPI_Comm comm, MPI_Request *request) {
    uint64_t before = in_c(POSTED);
    CHECK(MPI_Irecv(buffer, bytes, MPI_BYTE, rank ^ 1, tag, comm, request) == MPI_SUCCESS);
    return in_c(POSTED) != before;
}

int main(int argc, char **argv) {
    const struct { const char *name; void (*run)(void); } roles[] = {
        {"order", order}, {"stamps", stamps}, {"flood", flood}, {"threads", threads}, {"progress", progress},
        {"sleeper", sleeper}, {"requests", requests}, {"death", death}, {"corrupt", corrupt},
        {"handler", handler}, {"huge", huge}, {"chopped", chopped}, {"severed", severed}, {"narrow", narrow},
        {"parting", parting}, {"malformed", malformed}, {"plans", plans}, {"discord", discord}, {"desertion", desertion},
        {"persistent", persistent}, {"numbers", numbers}, {"patient", patient},
    };
    CHECK(argc > 1 && getenv("SENNIT_TRANSPORTS"));
    argument = argv[argc - 1], shared_memory = !strcmp(getenv("SENNIT_TRANSPORTS"), "shm"), encrypted = getenv("SENNIT_ENCRYPT") != NULL;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &(int){0});
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    for (int i = 0; i < LENGTH(roles); i++) {
        if (strcmp(argv[1], roles[i].name)) continue;
        roles[i].run();
        int finalized;
        MPI_Finalized(&finalized);
        CHECK(finalized || MPI_Finalize() == MPI_SUCCESS);
        puts("done");
        return 0;
    }
    CHECK(!"a role of that name");
}
