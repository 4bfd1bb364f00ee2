// For each function of api.h, in_NAME calls it with a context current, unless that is 0. Go moves its
// goroutines between threads, so a context cannot be left current from one call to the next.
#include <dlfcn.h>

#include "api.h"

#define ENUMERATE(name, value) name = value,
enum { RESULTS(ENUMERATE) CONSTANTS(ENUMERATE) };

#define POINTER(name, parameters, arguments) static int (*name) parameters;
FUNCTIONS(POINTER)

// load gives NULL, or why the driver cannot be used.
static const char *load(void) {
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
#define RESOLVE(name, parameters, arguments) &&(*(void **)&name = dlsym(library, #name))
    return library FUNCTIONS(RESOLVE) ? NULL : dlerror();
}

// Without the relaxed mode, a wait on this thread would spoil a graph that another thread is capturing.
static int enter(word context, int *mode) {
    int result = context ? cuCtxPushCurrent_v2(context) : 0;
    *mode = STREAM_CAPTURE_MODE_RELAXED;
    if (context && !result) cuThreadExchangeStreamCaptureMode(mode);
    return result;
}

static int leave(word context, int mode, int result) {
    if (context) {
        cuThreadExchangeStreamCaptureMode(&mode);
        cuCtxPopCurrent_v2(&context);
    }
    return result;
}

#define SPREAD(...) __VA_ARGS__
#define WRAPPER(name, parameters, arguments)                                   \
    static inline int in_##name(word context, SPREAD parameters) {             \
        int mode, result = enter(context, &mode);                              \
        return result ? result : leave(context, mode, name arguments);         \
    }
FUNCTIONS(WRAPPER)

// copy takes pointers, which keeps Go's memory in place until it has returned.
static int copy(word context, void *dst, void *src, size_t n, word stream, int wait) {
    int result = in_cuMemcpyAsync(context, (word)dst, (word)src, n, stream);
    return result || !wait ? result : in_cuStreamSynchronize(context, stream);
}

static int copy_rows(word context, void *host, void *device, size_t length, size_t stride, size_t count, int write, word stream) {
    rows_end here = {.kind = MEMORYTYPE_HOST, .host = host, .stride = length}, there = {.kind = MEMORYTYPE_DEVICE, .device = (word)device, .stride = stride};
    int result = in_cuMemcpy2DAsync_v2(context, &(rows_copy){write ? here : there, write ? there : here, length, count}, stream);
    return result ? result : in_cuStreamSynchronize(context, stream);
}

// run gives each thread of a reduction's kernel up to a few elements, and waits for them all.
static int run(word context, word function, word stream, void *dst, void *left, void *right, uint64_t count, unsigned divisor) {
    enum { threads = 256, most_blocks = 1 << 16 };
    void *values[] = {&dst, &left, &right, &count, &divisor};
    unsigned blocks = count / threads < most_blocks ? count / threads + 1 : most_blocks;
    int result = in_cuLaunchKernel(context, function, blocks, 1, 1, threads, 1, 1, 0, stream, values, NULL);
    return result ? result : in_cuStreamSynchronize(context, stream);
}

typedef struct {
    int result, device;
    unsigned kind, managed;
    word context, start;
    size_t size;
    uint64_t id;
} attributes;

static attributes describe(word at) {
    attributes a = {0};
    int which[] = {POINTER_ATTRIBUTE_DEVICE_ORDINAL, POINTER_ATTRIBUTE_MEMORY_TYPE, POINTER_ATTRIBUTE_IS_MANAGED,
                   POINTER_ATTRIBUTE_CONTEXT, POINTER_ATTRIBUTE_RANGE_START_ADDR, POINTER_ATTRIBUTE_RANGE_SIZE,
                   POINTER_ATTRIBUTE_BUFFER_ID};
    void *values[] = {&a.device, &a.kind, &a.managed, &a.context, &a.start, &a.size, &a.id};
    a.result = cuPointerGetAttributes(sizeof which / sizeof *which, which, values, at);
    return a;
}

static void *pointer(word at) { return (void *)at; }
