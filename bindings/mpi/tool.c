/* The tool interface. The standard lets a library choose its variables, and this one has none, so no
 * name, index or handle is valid. These calls return their errors, and run no handler. */
#include <stdatomic.h>

#include "layer.h"

static atomic_int users;

static int refuse(int code) { return users ? code : MPI_T_ERR_NOT_INITIALIZED; }

DEFINE(int, MPI_T_init_thread, (int required, int *provided)) {
    if (provided) *provided = required;
    users++;
    return MPI_SUCCESS;
}

DEFINE(int, MPI_T_finalize, (void)) {
    for (int seen = users; seen > 0;) {
        if (atomic_compare_exchange_weak(&users, &seen, seen - 1)) return MPI_SUCCESS;
    }
    return MPI_T_ERR_NOT_INITIALIZED;
}

DEFINE(int, MPI_T_cvar_get_num, (int *count)) {
    if (!users || !count) return refuse(MPI_T_ERR_INVALID);
    *count = 0;
    return MPI_SUCCESS;
}

DEFINE(int, MPI_T_cvar_get_index, (const char *name, int *index)) {
    return refuse(name && index ? MPI_T_ERR_INVALID_NAME : MPI_T_ERR_INVALID);
}

DEFINE(int, MPI_T_cvar_handle_alloc, (int index, void *object, MPI_T_cvar_handle *handle, int *count)) {
    (void)index, (void)object, (void)handle, (void)count;
    return refuse(MPI_T_ERR_INVALID_INDEX);
}

DEFINE(int, MPI_T_cvar_handle_free, (MPI_T_cvar_handle *handle)) {
    (void)handle;
    return refuse(MPI_T_ERR_INVALID_HANDLE);
}

DEFINE(int, MPI_T_cvar_read, (MPI_T_cvar_handle handle, void *value)) {
    (void)handle, (void)value;
    return refuse(MPI_T_ERR_INVALID_HANDLE);
}

DEFINE(int, MPI_T_cvar_write, (MPI_T_cvar_handle handle, const void *value)) {
    (void)handle, (void)value;
    return refuse(MPI_T_ERR_INVALID_HANDLE);
}
