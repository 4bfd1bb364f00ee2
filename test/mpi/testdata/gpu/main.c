#include "gpu.h"

int rank, size;

static const struct {
    const char *name;
    void (*run)(void);
} roles[] = {
    {"late", late}, {"messages", messages}, {"collectives", collectives}, {"long", long_collectives}, {"local", local}, {"windows", windows},
    {"scattered", scattered}, {"direct", direct}, {"refusals", refusals}, {"faults", faults}, {"bandwidth", bandwidth}, {"early", messages},
    {"order", order},
};

/* The role "early" starts CUDA before MPI, "late" does so by itself, and the others start it straight after. */
int main(int argc, char **argv) {
    int role = 0;
    while (argc == 2 && role < LENGTH(roles) && strcmp(argv[1], roles[role].name)) role++;
    CHECK(argc == 2 && role < LENGTH(roles));
    bool early = !strcmp(argv[1], "early");
    if (early) start_driver();
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank), MPI_Comm_size(WORLD, &size);
    CHECK(size > 1);
    if (!early && roles[role].run != late) start_driver();
    roles[role].run();
    CHECK(!sennit_gpu_is_lent());
    MPI_Finalize();
    puts("done");
    return 0;
}
