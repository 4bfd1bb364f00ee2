/* The few calls of the CUDA driver that the tests make. */
#include <dlfcn.h>

#include "gpu.h"

struct driver cuda;

void load_driver(void) {
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    if (!library) fprintf(stderr, "%s\n", dlerror()), exit(98);
#define FIND(member, name) (cuda.member = (__typeof__(cuda.member))dlsym(library, name))
    CHECK(FIND(init, "cuInit") && FIND(count, "cuDeviceGetCount") && FIND(retain, "cuDevicePrimaryCtxRetain"));
    CHECK(FIND(set_current, "cuCtxSetCurrent") && FIND(synchronize, "cuCtxSynchronize"));
    CHECK(FIND(alloc, "cuMemAlloc_v2") && FIND(free, "cuMemFree_v2") && FIND(copy, "cuMemcpy"));
    CHECK(FIND(call_host, "cuLaunchHostFunc") && FIND(fill, "cuMemsetD8Async"));
    FIND(fail_after, "fakecuda_fail_after"), FIND(counted, "fakecuda_count");
}

void start_driver(void) {
    void *context;
    int devices;
    load_driver();
    CHECK(!cuda.init(0) && !cuda.count(&devices) && !cuda.retain(&context, rank % devices) && !cuda.set_current(context));
}

/* The copy may still be on the default stream when this returns. */
char *on_gpu(const void *contents, size_t bytes) {
    char *memory;
    CHECK(!cuda.alloc(&memory, bytes) && !cuda.copy(memory, contents, bytes));
    return memory;
}

bool holds(const void *memory, const void *contents, size_t bytes) {
    char *copy = malloc(bytes);
    CHECK(copy && !cuda.copy(copy, memory, bytes));
    bool same = !memcmp(copy, contents, bytes);
    free(copy);
    return same;
}
