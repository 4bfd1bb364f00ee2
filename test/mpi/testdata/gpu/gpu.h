/* Buffers on a GPU. The program opens libcuda.so.1 itself, so it runs on a real GPU as it does on the stand-in. */
#include <mpi-ext.h>
#include <stdbool.h>

#include "../check.h"

/* driver.c */
extern struct driver {
    int (*init)(unsigned), (*count)(int *), (*retain)(void **, int), (*set_current)(void *), (*synchronize)(void);
    int (*alloc)(void *, size_t), (*free)(void *), (*copy)(void *, const void *, size_t);
    int (*call_host)(void *stream, void (*)(void *), void *), (*fill)(void *, unsigned char, size_t, void *stream);
    void (*fail_after)(long); /* these two are NULL for a real driver */
    long (*counted)(const char *);
} cuda;

void load_driver(void), start_driver(void);
char *on_gpu(const void *contents, size_t bytes);
bool holds(const void *memory, const void *contents, size_t bytes);

/* A trial is some calls on two buffers, each with room for a block of n items for every rank, and one more. */
struct trial {
    char *in, *out;
    int n;
    MPI_Datatype type;
    MPI_Aint block, bytes; /* the extent of a block, and of a buffer */
};
typedef void calls(struct trial);

/* compare.c: these check that the calls leave the same bytes, gaps included, wherever the buffers are. */
void compare_once(const char *name, calls *, int n, MPI_Datatype type), compare_all(const char *name, calls *);
#define COMPARE(calls) compare_all(#calls, calls)
MPI_Datatype with_gaps(int run_ints);

void messages(void), collectives(void), long_collectives(void), local(void), windows(void);
void late(void), scattered(void), direct(void), order(void), refusals(void), faults(void), bandwidth(void);

/* The library exports these for its tests. */
bool sennit_gpu_is_lent(void);
void sennit_fast_counts(uint64_t counts[4]);
