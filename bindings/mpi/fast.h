/* What the calls that stay in C know of datatypes and communicators. See docs/internals/mpi-fast-path.md. */
#ifndef SENNIT_FAST_H
#define SENNIT_FAST_H

#include "layer.h"
#include "layout.h"

/* Go fills this in, from MPI_Init on. */
HIDDEN extern struct fast_shared fast;

/* The word at gpu_watched is 0 for as long as the process cannot have the CUDA driver. Go calls both functions too. */
HIDDEN extern const volatile uintptr_t *_Atomic gpu_watched;
HIDDEN const volatile uintptr_t *gpu_watch(void);
HIDDEN __attribute__((cold)) uintptr_t gpu_holds(uintptr_t address);

static inline bool on_gpu(const void *at) { return *atomic_load_explicit(&gpu_watched, memory_order_relaxed) && gpu_holds((uintptr_t)at); }

/* is_buffer reports whether C may touch the data at an address: it fails for NULL, MPI_IN_PLACE and a GPU's memory. */
static inline bool is_buffer(const void *at) { return (uintptr_t)at > (uintptr_t)MPI_IN_PLACE && !on_gpu(at); }

/* fast_type_bytes gives the size of a predefined datatype that has no gaps, or else 0. */
static inline size_t fast_type_bytes(MPI_Datatype type) {
    uintptr_t index = (uintptr_t)type - (uintptr_t)MPI_DATATYPE_NULL;
    return index < FAST_TYPES ? fast.type_bytes[index] : 0;
}

/* fast_view gives the address that Go has set for a communicator, or NULL if C must leave the call to Go. */
static inline void *fast_view(MPI_Comm comm) {
    struct fast_view *view = &fast.views[(uintptr_t)comm % FAST_VIEWS];
    return !forked && atomic_load_explicit(&view->comm, memory_order_acquire) == (uintptr_t)comm ? (void *)view->address : NULL;
}

/* These move one message of a collective on a lane of the lease. The first gives FAST_SENT or FAST_UNSENT, or else 0. */
HIDDEN uintptr_t fast_send(uint64_t key, uint64_t tag, const void *buffer, size_t bytes);
HIDDEN bool fast_receive(uint64_t key, uint64_t tag, void *buffer, size_t bytes);

/* fast_stored gives NULL unless the request is a persistent one that C knows. */
static inline struct fast_stored *fast_stored(MPI_Request request) {
    uintptr_t handle = (uintptr_t)request;
    struct fast_stored *stored = &fast.stored[handle % FAST_MOST_STORED];
    return (handle ^ FAST_GO_REQUESTS) >> FAST_HANDLE_NUMBER_BITS == 0 && atomic_load_explicit(&stored->handle, memory_order_acquire) == handle ? stored : NULL;
}

#endif
