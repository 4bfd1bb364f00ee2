/* When the driver is found, which way the data takes, and data that lies in several places. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>

#include "gpu.h"

/* This counts how often the library asks the loader whether the driver has come. */
static _Atomic int searches;

int dl_iterate_phdr(int (*visit)(struct dl_phdr_info *, size_t, void *), void *argument) {
    searches++;
    return ((__typeof__(dl_iterate_phdr) *)dlsym(RTLD_NEXT, "dl_iterate_phdr"))(visit, argument);
}

static uint64_t sent_by_c(void) {
    uint64_t counts[4];
    sennit_fast_counts(counts);
    return counts[0];
}

/* This goes on until C's fast path has sent some messages on every rank. */
static void warm_up(int *data) {
    uint64_t before = sent_by_c();
    for (int round = 0, warm = 0; !warm; round++) {
        CHECK(round < 100000);
        for (int i = 0; i < 10; i++) MPI_Sendrecv(data, 1, MPI_INT, after(1), 0, data + 1, 1, MPI_INT, after(-1), 0, WORLD, MPI_STATUS_IGNORE);
        warm = sent_by_c() > before + 5;
        MPI_Allreduce(MPI_IN_PLACE, &warm, 1, MPI_INT, MPI_LAND, WORLD);
    }
}

void late(void) {
    enum { NOT_INITIALIZED = 3 };
    int *mapped = calloc(1 << 20, sizeof(int)), supported; /* too large for the heap, which needs no question */
    CHECK(MPIX_CUDA_AWARE_SUPPORT && MPIX_Query_cuda_support());
    CHECK(!MPIX_GPU_query_support(MPIX_GPU_SUPPORT_CUDA, &supported) && supported);
    CHECK(!MPIX_GPU_query_support(MPIX_GPU_SUPPORT_HIP, &supported) && !supported);
    searches = 0;
    warm_up(mapped);
    CHECK(searches == 0 && dlopen("libutil.so.1", RTLD_NOW));
    warm_up(mapped);
    CHECK(searches > 0 && !dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD));
    load_driver();
    warm_up(mapped);
    CHECK(cuda.count(&(int){0}) == NOT_INITIALIZED);
    start_driver();
    warm_up(mapped);
    char *pair = on_gpu((int[]){rank, -1}, 2 * sizeof(int));
    MPI_Sendrecv(pair, 1, MPI_INT, after(1), 0, pair + sizeof(int), 1, MPI_INT, after(-1), 0, WORLD, MPI_STATUS_IGNORE);
    CHECK(holds(pair, (int[]){rank, after(-1)}, 2 * sizeof(int)));
    warm_up(mapped);
    CHECK(!cuda.free(pair));
    free(mapped);
}

/* One datatype has ints on the heap, in two allocations of the GPU, and on the stack. */
void scattered(void) {
    int *heap = malloc(sizeof *heap), stack = rank + 30;
    char *first = on_gpu(&(int){rank + 10}, sizeof(int)), *second = on_gpu(&(int){rank + 20}, sizeof(int));
    MPI_Aint addresses[] = {(MPI_Aint)heap, (MPI_Aint)first, (MPI_Aint)second, (MPI_Aint)&stack};
    MPI_Datatype type;
    *heap = rank;
    MPI_Type_create_hindexed_block(4, 1, addresses, MPI_INT, &type), MPI_Type_commit(&type);
    MPI_Sendrecv_replace(MPI_BOTTOM, 1, type, after(1), 0, after(-1), 0, WORLD, MPI_STATUS_IGNORE);
    CHECK(*heap == after(-1) && stack == after(-1) + 30);
    CHECK(holds(first, &(int){after(-1) + 10}, sizeof(int)) && holds(second, &(int){after(-1) + 20}, sizeof(int)));

    /* The same as distances from the first, which is in host memory. */
    MPI_Type_free(&type);
    for (int i = 3; i >= 0; i--) addresses[i] -= addresses[0];
    MPI_Type_create_hindexed_block(4, 1, addresses, MPI_INT, &type), MPI_Type_commit(&type);
    MPI_Sendrecv_replace(heap, 1, type, after(-1), 0, after(1), 0, WORLD, MPI_STATUS_IGNORE);
    CHECK(*heap == rank && holds(second, &(int){rank + 20}, sizeof(int)));
    CHECK(!cuda.free(first) && !cuda.free(second));
    MPI_Type_free(&type), free(heap);
}

static long through_host(void) { return cuda.counted ? cuda.counted("host_bytes") : 0; }

/* On one host, a long message and a long put need no host memory. Only the stand-in can show that. */
void direct(void) {
    enum { BYTES = 4 << 20 };
    char *mine = filled(BYTES, rank), *theirs = filled(BYTES, after(-1));
    char *in = on_gpu(mine, BYTES), *out = on_gpu(mine, BYTES), *part = on_gpu(mine, BYTES);
    MPI_Win win;
    CHECK(!cuda.synchronize());
    long before = through_host();
    MPI_Sendrecv(in, BYTES, MPI_BYTE, after(1), 0, out, BYTES, MPI_BYTE, after(-1), 0, WORLD, MPI_STATUS_IGNORE);
    CHECK(through_host() == before);
    MPI_Win_create(part, BYTES, 1, MPI_INFO_NULL, WORLD, &win), MPI_Win_fence(0, win);
    MPI_Put(in, BYTES, MPI_BYTE, after(1), 0, BYTES, MPI_BYTE, win);
    MPI_Win_fence(0, win), MPI_Win_free(&win);
    CHECK(through_host() == before && holds(out, theirs, BYTES) && holds(part, theirs, BYTES));
    CHECK(!cuda.free(in) && !cuda.free(out) && !cuda.free(part));
    free(mine), free(theirs);
}
