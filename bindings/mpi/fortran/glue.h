/* What the generated Fortran routines share with the written ones. All of it is compiled once for each ABI, over
 * that ABI's mpi.h. It follows gfortran's conventions: every argument comes by reference, an absent one is null, the
 * lengths of strings come last, and .TRUE. is 1. */
#ifndef SENNIT_FORTRAN_GLUE_H
#define SENNIT_FORTRAN_GLUE_H

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* So a Fortran callback reads an INTEGER through a pointer to a C handle, or to a wider integer. */
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the low half of a word must come first");
_Static_assert(sizeof(MPI_Status) == MPI_F_STATUS_SIZE * sizeof(MPI_Fint), "a status must be the same in both languages");
_Static_assert(sizeof(MPI_Aint) == sizeof(void *), "an address must be a TYPE(C_PTR) too");

#define EXPORT __attribute__((visibility("default")))

/* ALIAS gives a function of the same file another name, which a profiler may take over. */
#define ALIAS(name, function) EXPORT extern __typeof__(function) name __attribute__((weak, alias(#function)))

/* A handle is its Fortran integer, cast. */
#define TO_C(type, handle) ((type)(intptr_t)(handle))
#define TO_FORTRAN(handle) ((MPI_Fint)(intptr_t)(handle))

/* UPDATE writes only a handle that has changed, as programs pass constants to routines such as MPI_WAIT. */
#define UPDATE(place, handle) ((place) == TO_FORTRAN(handle) ? (void)0 : (void)((place) = TO_FORTRAN(handle)))

/* A procedure is any of the program's. */
typedef void procedure(void);

static inline void report(MPI_Fint *ierror, int error) {
    if (ierror) *ierror = error;
}

/* sentinels.c. Each function turns the address of a variable such as MPI_IN_PLACE into what C has for it. */
void *buffer_in_c(void *buffer);
void *buffer_in_fortran(void *buffer);
MPI_Status *status_in_c(MPI_Fint *status);
int *weights_in_c(MPI_Fint *weights);
int *errcodes_in_c(MPI_Fint *errcodes);
bool is_no_argv(const char *argv);

/* call.c. A call holds what converting its arguments needed. After an error in that, the C function is not called. */
typedef enum { ON_COMM, ON_WIN, ON_FILE, ON_SESSION } object_kind;
typedef enum { NO_MEMORY, BEYOND_SECTION, NOT_CONTIGUOUS, TYPE_SPANS_GAP, UNEVEN_PARTITIONS, STILL_STAGED, STAGED_ON_GPU, ADDRESS_TOO_WIDE, CAUSES } cause;

typedef struct {
    int error;
    object_kind kind; /* of the object whose handler gets errors */
    MPI_Fint object;
    struct block *blocks;
    struct stage *stages;
    int made;
    MPI_Datatype types[2];
    size_t used;
    _Alignas(16) char room[512];
} call;

static inline void begin(call *c, object_kind kind, MPI_Fint object) {
    c->error = MPI_SUCCESS, c->kind = kind, c->object = object;
    c->blocks = NULL, c->stages = NULL, c->made = 0, c->used = 0;
}

int finish(call *c);
void refuse(call *c, cause why);
void *borrow(call *c, size_t bytes); /* until finish; null after an error */

/* An array of handles needs a copy only where C's are wider. The length is not worked out otherwise. */
#define HANDLES_IN_C(c, type, handles, n) (sizeof(type) == sizeof(MPI_Fint) ? (void *)(handles) : widen(c, handles, n))
#define HANDLES_BACK(handles, wide, n) ((void *)(handles) == (void *)(wide) ? (void)0 : narrow(handles, (void *)(wide), n))
intptr_t *widen(call *c, const MPI_Fint *handles, MPI_Count n);
void narrow(MPI_Fint *handles, const intptr_t *wide, MPI_Count n);
int count_peers(call *c, MPI_Fint comm);
int count_neighbours(call *c, MPI_Fint comm, bool outgoing);
bool is_root(call *c, MPI_Fint comm, int root);
void count_from_one(MPI_Fint *indexes, int n);

/* strings.c */
char *string_in_c(call *c, const char *text, size_t length, bool keeps_indent);
void string_back(char *text, size_t length, const char *string);
char **strings_in_c(call *c, const char *texts, size_t length, int n);
char **argv_in_c(call *c, const char *argv, size_t length);
char ***argvs_in_c(call *c, const char *argvs, size_t length, int programs);

/* sections.c. A descriptor is how gfortran 8 and later pass a TYPE(*), DIMENSION(..) argument. */
typedef struct {
    char *base;
    size_t offset, element_bytes;
    int version;
    signed char rank, type;
    short attribute;
    ptrdiff_t span; /* the unit of the strides, in bytes */
    struct { ptrdiff_t stride, lower, upper; } dimensions[];
} descriptor;

enum { MAX_RANK = 15 };

/* A section is runs of contiguous bytes. It has rank 0 if it is one run. */
typedef struct {
    char *base;
    size_t run_bytes, bytes;
    int rank;
    struct { ptrdiff_t extent, stride_bytes; } dimensions[MAX_RANK];
} section;

enum {
    READ_ONLY = 0,
    WRITTEN = 1,
    NO_REQUEST = 2, /* the buffer is in use after the call, and no request says until when */
};

/* Each gives C's buffer. The first two are for one with a count and a datatype of its own, which they may replace. */
void *data_in_c(call *c, const descriptor *d, int use, MPI_Count *count, MPI_Datatype *datatype);
void *partitions_in_c(call *c, const descriptor *d, int partitions, MPI_Count *count, MPI_Datatype *datatype);
void *item_in_c(call *c, const descriptor *d, MPI_Datatype datatype);
void *blocks_in_c(call *c, const descriptor *d, int use);
void *memory_in_c(call *c, const descriptor *d);

/* staging.c */
void *stage(call *c, const section *s, bool written);
void stage_until(call *c, MPI_Fint request);
void watch(call *c, const MPI_Fint *requests, int n);
void restage(call *c);
void refuse_if_staged(call *c);
void settle(call *c);

#endif
