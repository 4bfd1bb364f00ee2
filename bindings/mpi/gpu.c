/* Which pointers lead to a GPU's memory. Only the CUDA driver knows, so this finds it once the program has loaded it. It
 * neither loads nor initialises it. See docs/internals/mpi.md. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "fast.h"

/* cuPointerGetAttributes, CU_POINTER_ATTRIBUTE_MEMORY_TYPE and CU_MEMORYTYPE_DEVICE */
typedef int query(unsigned count, int *attributes, void **answers, unsigned long long address);
enum { MEMORY_TYPE = 2, DEVICE_MEMORY = 2 };

static const uintptr_t always = 1;
const volatile uintptr_t *_Atomic gpu_watched = &always;

static query *_Atomic driver;
static _Atomic unsigned long long searched; /* how many objects had ever been loaded when the driver was last missing */

struct search {
    unsigned long long loads;
    bool found;
};

static int look_at(struct dl_phdr_info *object, size_t size, void *argument) {
    (void)size;
    struct search *s = argument;
    if ((s->loads = object->dlpi_adds) == searched) return 1;
    const char *slash = strrchr(object->dlpi_name, '/');
    return s->found = !strncmp(slash ? slash + 1 : object->dlpi_name, "libcuda.so", strlen("libcuda.so"));
}

static query *find_driver(void) {
    if (driver) return driver;
    struct search s = {0};
    dl_iterate_phdr(look_at, &s);
    void *library = s.found ? dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD) : NULL;
    query *found = library ? (query *)dlsym(library, "cuPointerGetAttributes") : NULL;
    if (found) driver = found;
    else if (s.loads != searched) searched = s.loads;
    return found;
}

static int note_name(struct dl_phdr_info *object, size_t size, void *name) {
    (void)size;
    snprintf(name, PATH_MAX, "%s", object->dlpi_name);
    return 0;
}

/* The loader appends each new object to a list, so the link from the last one shows whether any has come since. That
 * object is kept open, or the link could be freed. It is normally Sennit's own. */
const volatile uintptr_t *gpu_watch(void) {
    static bool begun;
    if (begun) return gpu_watched;
    begun = true;
    char name[PATH_MAX];
    struct link_map *last;
    dl_iterate_phdr(note_name, name);
    void *library = dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
    if (library && !dlinfo(library, RTLD_DI_LINKMAP, &last) && !find_driver()) gpu_watched = (const volatile uintptr_t *)&last->l_next;
    return gpu_watched;
}

extern void *__libc_stack_end;
static uintptr_t program_start;

/* The heap normally follows the program. If it does not, anything may be mapped between them. */
__attribute__((constructor)) static void find_program(void) {
    uintptr_t headers = getauxval(AT_PHDR), heap = (uintptr_t)sbrk(0);
    program_start = heap - headers < UINT32_MAX ? headers : heap;
}

/* The program's variables, malloc's first heap and the main thread's stack are most of the buffers of short messages.
 * Nothing else is mapped within NEAR_BYTES of that stack's top. */
static bool is_plainly_host(uintptr_t address) {
    enum { NEAR_BYTES = 8 << 20 };
    uintptr_t frame = (uintptr_t)__builtin_frame_address(0), top = (uintptr_t)__libc_stack_end;
    if (top - frame < NEAR_BYTES && address >= frame && address < top) return true;
    return address >= program_start && (intptr_t)address < (intptr_t)sbrk(0);
}

/* For this address, gpu_holds says whether the process has the driver. */
#define ASK_FOR_DRIVER UINTPTR_MAX

uintptr_t gpu_holds(uintptr_t address) {
    if (address == ASK_FOR_DRIVER) return !forked && find_driver();
    unsigned type = 0;
    query *ask = forked || is_plainly_host(address) ? NULL : find_driver();
    return ask && !ask(1, (int[]){MEMORY_TYPE}, (void *[]){&type}, address) && type == DEVICE_MEMORY;
}

/* The Fortran libraries ask too. */
bool sennit_on_gpu(const void *address) { return on_gpu(address); }

/* sennit_gpu_is_lent tells a test whether Sennit still knows any of a GPU's memory. */
bool sennit_gpu_is_lent(void) {
    int flag = 1;
    go_Gpu_is_lent(&flag);
    return flag;
}

/* A program may ask before it has started CUDA, so these say what the library can take, not what the host has. */
DEFINE(int, MPIX_Query_cuda_support, (void)) { return 1; }

DEFINE(int, MPIX_GPU_query_support, (int kind, int *supported)) {
    if (kind < MPIX_GPU_SUPPORT_CUDA || kind > MPIX_GPU_SUPPORT_HIP || !supported) return MPI_ERR_ARG;
    *supported = kind == MPIX_GPU_SUPPORT_CUDA;
    return MPI_SUCCESS;
}
