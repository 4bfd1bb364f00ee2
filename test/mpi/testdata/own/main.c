/* What the standard leaves open, and Sennit promises.
 *
 *   own ROLE [ARGUMENT]
 *
 * Each rank that gets to the end prints "done". */
#include "../check.h"

int rank, size;
const char *argument;
void invalid(void), death(void), aborting(void), fatal(void), threads(void), signals(void), crash(void), parting(void), background(void),
    hosts(void), freed(void), ahead(void), junk(void), unwanted(void), tools(void);

int main(int argc, char **argv) {
    const struct { const char *name; void (*run)(void); } roles[] = {
        {"invalid", invalid}, {"death", death}, {"abort", aborting}, {"fatal", fatal}, {"threads", threads}, {"signals", signals},
        {"crash", crash}, {"parting", parting}, {"background", background}, {"hosts", hosts}, {"freed", freed},
        {"ahead", ahead}, {"junk", junk}, {"unwanted", unwanted}, {"tools", tools},
    };
    CHECK(argc > 1);
    argument = argv[argc - 1];
    if (!strcmp(argv[1], "early")) MPI_Barrier(WORLD);
    int provided, finalized;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    CHECK(provided == MPI_THREAD_MULTIPLE);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    for (int i = 0; i < LENGTH(roles); i++) {
        if (strcmp(argv[1], roles[i].name)) continue;
        roles[i].run();
        MPI_Finalized(&finalized);
        CHECK(finalized || MPI_Finalize() == MPI_SUCCESS);
        puts("done");
        return 0;
    }
    CHECK(!"a role of that name");
}
