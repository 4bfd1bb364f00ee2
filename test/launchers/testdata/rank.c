/* The rank program, in MPI. With "abort" as its last argument, rank 1 ends the job while the others sleep. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv) {
    char host[MPI_MAX_PROCESSOR_NAME];
    int rank, size, sum, length;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Get_processor_name(host, &length);
    MPI_Allreduce(&(int){rank + 1}, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    while (!strcmp(argv[argc - 1], "abort")) rank == 1 ? MPI_Abort(MPI_COMM_WORLD, 3) : pause();
    printf("%d/%d %d %s\n", rank, size, sum, host);
    return MPI_Finalize();
}
