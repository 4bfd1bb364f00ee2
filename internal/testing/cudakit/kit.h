#include <dlfcn.h>
#include <semaphore.h>
#include <stdint.h>
#include <stdlib.h>

typedef uintptr_t word;

static void *library;
static word context;

static const char *load(const char *path) { return (library = dlopen(path, RTLD_NOW)) ? NULL : dlerror(); }
static int has(const char *name) { return dlsym(library, name) != NULL; }

// call calls a function whose arguments are all integers or pointers, in the primary context.
static long call(const char *name, word a, word b, word c, word d) {
    typedef long function(word, word, word, word);
    function *push = dlsym(library, "cuCtxPushCurrent_v2"), *pop = dlsym(library, "cuCtxPopCurrent_v2");
    word popped;
    if (context) push(context, 0, 0, 0);
    long result = ((function *)dlsym(library, name))(a, b, c, d);
    if (context) pop((word)&popped, 0, 0, 0);
    return result;
}

static int start(void) {
    word primary = 0;
    int result = call("cuInit", 0, 0, 0, 0);
    result = result ? result : (int)call("cuDevicePrimaryCtxRetain", (word)&primary, 0, 0, 0);
    context = primary;
    return result;
}

typedef struct {
    int result;
    word value;
} made;

// make is call for a function whose first argument is its result.
static made make(const char *name, word b, word c) {
    made m = {0};
    m.result = call(name, (word)&m.value, b, c, 0);
    return m;
}

static made free_bytes(void) {
    word total;
    return make("cuMemGetInfo_v2", (word)&total, 0);
}

static void wait_for_post(void *semaphore) {
    while (sem_wait(semaphore)) {}
}

// hold gives a semaphore that the stream waits for. It is never freed, as nobody knows when its waiter has left.
static sem_t *hold(word stream) {
    sem_t *semaphore = malloc(sizeof *semaphore);
    sem_init(semaphore, 0, 0);
    return (int)call("cuLaunchHostFunc", stream, (word)wait_for_post, (word)semaphore, 0) ? NULL : semaphore;
}

// trap runs a kernel that fails, and gives the result of the wait for it.
static int trap(word stream) {
    typedef int launch(word, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, word, void *, void *);
    const char *ptx = ".version 6.0\n.target sm_50\n.address_size 64\n.visible .entry fail() { trap; }\n";
    word kernel = make("cuModuleGetFunction", make("cuModuleLoadData", (word)ptx, 0).value, (word)"fail").value;
    ((int (*)(word))dlsym(library, "cuCtxSetCurrent"))(context);
    ((launch *)dlsym(library, "cuLaunchKernel"))(kernel, 1, 1, 1, 1, 1, 1, 0, stream, NULL, NULL);
    return call("cuStreamSynchronize", stream, 0, 0, 0);
}
