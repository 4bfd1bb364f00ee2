/* What the standard leaves open, and Sennit promises.
 *
 *   own ROLE [ARGUMENT]
 *
 * Each rank that gets to the end prints "done". */
#include "../check.h"

int rank, size;
const char *argument;
void invalid(void), death(void), aborting(void), fatal(void), threads(void), signals(void), crash(void), parting(void), background(void),
    hosts(void), freed(void), ahead(void), junk(void), unwanted(void), tools(void), forks(void), survived(void), modes(void), inherited(void),
    orphans(void), uncancellable(void), pending(void), backlog(void), straggler(void), reductions(void), detached(void), stopped(void), roots(void),
    forms(void), program(void), sudden(void), hasty(void);

int main(int argc, char **argv) {
    const struct { const char *name; void (*run)(void); } roles[] = {
        {"invalid", invalid}, {"death", death}, {"abort", aborting}, {"fatal", fatal}, {"threads", threads}, {"signals", signals},
        {"crash", crash}, {"parting", parting}, {"background", background}, {"hosts", hosts}, {"freed", freed},
        {"ahead", ahead}, {"junk", junk}, {"unwanted", unwanted}, {"tools", tools}, {"forks", forks}, {"survived", survived},
        {"modes", modes}, {"inherited", inherited}, {"orphans", orphans}, {"uncancellable", uncancellable}, {"pending", pending}, {"backlog", backlog},
        {"straggler", straggler}, {"reductions", reductions}, {"detached", detached}, {"stopped", stopped}, {"roots", roots}, {"forms", forms},
        {"program", program}, {"sudden", sudden}, {"hasty", hasty},
    };
    CHECK(argc > 1);
    argument = argv[argc - 1];
    if (!strcmp(argv[1], "early")) MPI_Barrier(WORLD);
    int provided, finalized, level = strcmp(argv[1], "uncancellable") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SERIALIZED;
    MPI_Init_thread(&argc, &argv, level, &provided);
    CHECK(provided == level);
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
