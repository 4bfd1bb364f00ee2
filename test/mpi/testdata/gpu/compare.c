/* The oracle is the same calls on host memory. */
#include "gpu.h"

static char *noise(size_t bytes, uint64_t seed) {
    uint64_t *words = malloc(bytes + 8);
    CHECK(words);
    for (size_t i = 0; i <= bytes / 8; i++) {
        uint64_t product = (i + 1 + (seed << 32)) * 0x9e3779b97f4a7c15;
        words[i] = product ^ product >> 32;
    }
    return (char *)words;
}

static char *placed(bool gpu, const char *contents, size_t bytes) {
    return gpu ? on_gpu(contents, bytes) : memcpy(malloc(bytes), contents, bytes);
}

static void discard(bool gpu, char *memory) {
    if (gpu) CHECK(!cuda.free(memory));
    else free(memory);
}

void compare_once(const char *name, calls *run, int n, MPI_Datatype type) {
    struct trial want = {.n = n, .type = type, .block = n * extent_of(type), .bytes = (size + 1) * n * extent_of(type)}, got = want;
    char *in = noise(want.bytes, 2 * rank), *out = noise(want.bytes, 2 * rank + 1);
    want.in = placed(false, in, want.bytes), want.out = placed(false, out, want.bytes);
    run(want);
    int changed = memcmp(want.out, out, want.bytes) != 0;
    MPI_Allreduce(MPI_IN_PLACE, &changed, 1, MPI_INT, MPI_LOR, WORLD);
    CHECK(changed);

    /* First all is on GPUs. Then each of three ranks has another mix. */
    for (int round = 0; round < 2; round++) {
        int mix = round ? (rank + n) % 3 : 3;
        got.in = placed(mix & 1, in, got.bytes), got.out = placed(mix & 2, out, got.bytes);
        run(got);
        if (!holds(got.in, want.in, got.bytes) || !holds(got.out, want.out, got.bytes) || sennit_gpu_is_lent()) {
            fprintf(stderr, "rank %d: %s of %d items of extent %ld, in mix %d, differs or keeps a loan\n", rank, name, n, (long)extent_of(type), mix);
            exit(99);
        }
        discard(mix & 1, got.in), discard(mix & 2, got.out);
    }
    free(in), free(out), free(want.in), free(want.out);
}

MPI_Datatype with_gaps(int run_ints) {
    MPI_Datatype type;
    MPI_Type_vector(2, run_ints, run_ints + 3, MPI_INT, &type);
    return committed(type);
}

/* The sizes are those for C's fast paths, for an eager message, and for one that waits. */
void compare_all(const char *name, calls *run) {
    MPI_Datatype small = with_gaps(3), large = with_gaps(20000);
    compare_once(name, run, 1, MPI_INT), compare_once(name, run, 3000, MPI_INT), compare_once(name, run, 50000, MPI_INT);
    compare_once(name, run, 2, small), compare_once(name, run, 1, large);
    MPI_Type_free(&small), MPI_Type_free(&large);
}
