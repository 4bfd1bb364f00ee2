/* What the test programs share. */
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD
#define LENGTH(array) ((int)(sizeof(array) / sizeof *(array)))

extern int rank, size;

#define CHECK(condition)                                                                     \
    do {                                                                                     \
        if (!(condition)) {                                                                  \
            fprintf(stderr, "rank %d: %s:%d: %s\n", rank, __FILE__, __LINE__, #condition);   \
            exit(99);                                                                        \
        }                                                                                    \
    } while (0)

static inline int class_of(int code) {
    int errorclass;
    MPI_Error_class(code, &errorclass);
    return errorclass;
}

static inline int has_class(int code, int errorclass) {
    char text[MPI_MAX_ERROR_STRING];
    if (class_of(code) == errorclass) return 1;
    MPI_Error_string(code, text, &(int){0});
    fprintf(stderr, "got class %d: %s\n", class_of(code), text);
    return 0;
}

#define FAILS(errorclass, call) CHECK(has_class(call, errorclass))

/* Gives a number below n, the same for the same state on any library. */
static inline int below(uint64_t *state, int n) {
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return (int)((*state >> 33) % (unsigned)n);
}

static inline void *filled(size_t bytes, uint64_t seed) {
    unsigned char *memory = malloc(bytes + 1);
    CHECK(memory);
    for (size_t i = 0; i < bytes; i++) memory[i] = (unsigned char)below(&seed, 256);
    return memory;
}

static inline unsigned digest(const void *memory, size_t bytes) {
    unsigned sum = 2166136261u;
    for (size_t i = 0; i < bytes; i++) sum = (sum ^ ((const unsigned char *)memory)[i]) * 16777619u;
    return sum;
}

static inline int count_of(const MPI_Status *status, MPI_Datatype type) {
    int count;
    MPI_Get_count(status, type, &count);
    return count;
}

static inline MPI_Aint extent_of(MPI_Datatype type) {
    MPI_Aint lb, extent;
    MPI_Type_get_extent(type, &lb, &extent);
    return extent;
}

static inline MPI_Datatype committed(MPI_Datatype type) {
    MPI_Type_commit(&type);
    return type;
}

static inline int after(int distance) { return ((rank + distance) % size + size) % size; }
