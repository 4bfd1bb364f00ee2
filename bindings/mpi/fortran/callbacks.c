/* The callbacks of generalized requests and of data representations. Operations and error handlers need nothing here:
 * C passes their arguments by reference already. */
#define _GNU_SOURCE
#include "glue.h"
#include "written.h"

#include <dlfcn.h>
#include <stdlib.h>

static void *allocate(object_kind kind, MPI_Fint object, size_t bytes, int *error) {
    call c;
    begin(&c, kind, object);
    void *memory = malloc(bytes);
    if (!memory) refuse(&c, NO_MEMORY);
    *error = c.error;
    return memory;
}

/* Programs count on the callbacks getting the very variable that was given as the extra state. */
typedef struct {
    void (*query)(MPI_Aint *state, MPI_Status *status, MPI_Fint *ierror);
    void (*free)(MPI_Aint *state, MPI_Fint *ierror);
    void (*cancel)(MPI_Aint *state, MPI_Fint *complete, MPI_Fint *ierror);
    MPI_Aint *state;
} generalized;

static int query_request(void *of, MPI_Status *status) {
    generalized *r = of;
    MPI_Fint error = MPI_SUCCESS;
    r->query(r->state, status, &error);
    return error;
}

static int free_request(void *of) {
    generalized *r = of;
    MPI_Fint error = MPI_SUCCESS;
    r->free(r->state, &error);
    free(r);
    return error;
}

static int cancel_request(void *of, int complete) {
    generalized *r = of;
    MPI_Fint error = MPI_SUCCESS;
    r->cancel(r->state, &(MPI_Fint){complete != 0}, &error);
    return error;
}

int fortran_grequest_start(procedure *query, procedure *release, procedure *cancel, MPI_Aint *state, MPI_Fint *request) {
    int error;
    generalized *r = allocate(ON_COMM, TO_FORTRAN(MPI_COMM_SELF), sizeof *r, &error);
    if (error) return error;
    *r = (generalized){(__typeof__(r->query))query, (__typeof__(r->free))release, (__typeof__(r->cancel))cancel, state};
    MPI_Request made = MPI_REQUEST_NULL;
    if ((error = MPI_Grequest_start(query_request, free_request, cancel_request, r, &made))) free(r);
    *request = TO_FORTRAN(made);
    return error;
}

typedef void converter(void *userbuf, MPI_Fint *datatype, MPI_Count *count, void *filebuf, MPI_Offset *position, MPI_Aint *state, MPI_Fint *ierror);

/* A representation lasts as long as the process. */
typedef struct {
    converter *read, *write;
    void (*extent)(MPI_Fint *datatype, MPI_Aint *extent, MPI_Aint *state, MPI_Fint *ierror);
    MPI_Aint state;
} representation;

#define CONVERTER(name, direction, Count)                                                                                  \
    static int name(void *userbuf, MPI_Datatype datatype, Count count, void *filebuf, MPI_Offset position, void *of) {     \
        representation *r = of;                                                                                            \
        MPI_Fint error = MPI_SUCCESS;                                                                                      \
        r->direction(userbuf, &(MPI_Fint){TO_FORTRAN(datatype)}, &(MPI_Count){count}, filebuf, &position, &r->state, &error); \
        return error;                                                                                                      \
    }

CONVERTER(read_some, read, int)
CONVERTER(write_some, write, int)
CONVERTER(read_many, read, MPI_Count)
CONVERTER(write_many, write, MPI_Count)

static int measure_in_file(MPI_Datatype datatype, MPI_Aint *extent, void *of) {
    representation *r = of;
    MPI_Fint error = MPI_SUCCESS;
    r->extent(&(MPI_Fint){TO_FORTRAN(datatype)}, extent, &r->state, &error);
    return error;
}

/* A program that is not position-independent has an address of its own for each name, which only the dynamic linker knows. */
static bool converts(procedure *function) {
    static const char *const names[] = {"mpi_conversion_fn_null_", "mpi_conversion_fn_null_c_",
                                        "__mpi_f08_callbacks_MOD_mpi_conversion_fn_null", "__mpi_f08_callbacks_MOD_mpi_conversion_fn_null_c"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        if ((void *)function == dlsym(RTLD_DEFAULT, names[i])) return false;
    }
    return true;
}

#define REGISTER(name, function, reader, writer)                                                                           \
    int name(char *datarep, procedure *read, procedure *write, procedure *extent, MPI_Aint *state, size_t length) {        \
        call c;                                                                                                            \
        begin(&c, ON_FILE, TO_FORTRAN(MPI_FILE_NULL));                                                                     \
        representation *r = allocate(c.kind, c.object, sizeof *r, &c.error);                                               \
        if (r) *r = (representation){(converter *)read, (converter *)write, (__typeof__(r->extent))extent, *state};        \
        char *datarep_ = string_in_c(&c, datarep, length, false);                                                          \
        if (!c.error) c.error = function(datarep_, converts(read) ? reader : NULL, converts(write) ? writer : NULL, measure_in_file, r); \
        if (c.error) free(r);                                                                                              \
        return finish(&c);                                                                                                 \
    }

REGISTER(fortran_register_datarep, MPI_Register_datarep, read_some, write_some)
REGISTER(fortran_register_datarep_c, MPI_Register_datarep_c, read_many, write_many)
