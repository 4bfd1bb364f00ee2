/* A program that must print the same on any MPI library.
 *
 *   portable PREFIX [PART...]
 *
 * Each rank prints to the file PREFIX.RANK, as launchers differ in how they merge output. */
#include "../check.h"

int rank, size;
void fanout(void), halo(void), mix(void), messages(void), datatypes(void), collectives(void), operations(void),
    communicators(void), neighbours(void), environment(void);

int main(int argc, char **argv) {
    const struct { const char *name; void (*run)(void); } parts[] = {
        {"fanout", fanout}, {"halo", halo}, {"mix", mix}, {"messages", messages}, {"datatypes", datatypes},
        {"collectives", collectives}, {"operations", operations}, {"communicators", communicators},
        {"neighbours", neighbours}, {"environment", environment},
    };
    int started, ended;
    MPI_Initialized(&started);
    CHECK(!started && argc > 1);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);

    char path[4096], library[MPI_MAX_LIBRARY_VERSION_STRING];
    int length;
    MPI_Get_library_version(library, &length);
    if (rank == 0) printf("%.6s\n", library);
    snprintf(path, sizeof path, "%s.%d", argv[1], rank);
    CHECK(freopen(path, "w", stdout) && !setvbuf(stdout, NULL, _IOLBF, 0));

    for (int i = 0; i < LENGTH(parts); i++) {
        int wanted = argc == 2;
        for (int j = 2; j < argc; j++) wanted |= !strcmp(argv[j], parts[i].name);
        if (!wanted) continue;
        printf("== %s\n", parts[i].name);
        parts[i].run();
        MPI_Barrier(WORLD);
    }
    MPI_Finalize();
    MPI_Initialized(&started);
    MPI_Finalized(&ended);
    printf("initialized %d, finalized %d\n", started, ended);
    return 0;
}
