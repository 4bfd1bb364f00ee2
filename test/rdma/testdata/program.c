// Messages, data with gaps, collectives and a window, on memory that is freed and allocated again.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { COUNT = 200000 };
static int rank, size;

static void want(int got, int wanted, const char *what) {
	if (got != wanted) {
		fprintf(stderr, "rank %d, %s: %d in place of %d\n", rank, what, got, wanted);
		MPI_Abort(MPI_COMM_WORLD, 1);
	}
}

static int *numbers(int first) {
	int *made = malloc(COUNT * sizeof *made);
	for (int i = 0; i < COUNT; i++) made[i] = first + i;
	return made;
}

int main(int argc, char **argv) {
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	int next = (rank + 1) % size, previous = (rank + size - 1) % size;

	// A registration that outlived free would send, or fill, the pages of the round before.
	for (int round = 0; round < 6; round++) {
		int count = round == 0 ? 1 : COUNT, *out = numbers(10 * round + rank), *in = numbers(-1);
		MPI_Sendrecv(out, count, MPI_INT, next, 0, in, count, MPI_INT, previous, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
		for (int i = 0; i < count; i++) want(in[i], 10 * round + previous + i, "a ring");
		free(out);
		free(in);
	}

	int *out = numbers(rank), *in = numbers(0);
	MPI_Datatype evens;
	MPI_Type_vector(COUNT / 2, 1, 2, MPI_INT, &evens);
	MPI_Type_commit(&evens);
	MPI_Sendrecv(out, 1, evens, next, 0, in, 1, evens, previous, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	for (int i = 0; i < COUNT; i++) want(in[i], i % 2 ? i : previous + i, "data with gaps");
	MPI_Type_free(&evens);

	MPI_Allreduce(out, in, COUNT, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
	for (int i = 0; i < COUNT; i++) want(in[i], size * i + size * (size - 1) / 2, "an all-reduce");
	int block = COUNT / size;
	MPI_Alltoall(out, block, MPI_INT, in, block, MPI_INT, MPI_COMM_WORLD);
	for (int i = 0; i < block * size; i++) want(in[i], i / block + rank * block + i % block, "an all-to-all");

	MPI_Win window;
	MPI_Win_create(in, COUNT * sizeof *in, sizeof *in, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
	MPI_Win_fence(0, window);
	MPI_Put(out, COUNT, MPI_INT, next, 0, COUNT, MPI_INT, window);
	MPI_Win_fence(0, window);
	for (int i = 0; i < COUNT; i++) want(in[i], previous + i, "a put");
	MPI_Win_free(&window);

	if (rank == 0) printf("%d ranks agree\n", size);
	MPI_Finalize();
	return 0;
}
