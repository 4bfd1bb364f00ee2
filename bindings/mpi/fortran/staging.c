/* Contiguous copies of array sections. The copy for a request lives as long as the request: the routines that start
 * requests fill it, and those that complete them put the results back. */
#include "glue.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* Only the bytes that differ from the snapshot are put back, since another operation may own the others. */
typedef struct stage {
    struct stage *next;
    section of;
    MPI_Fint request;      /* the null one, if the copy ends with the call */
    const MPI_Fint *place; /* of the request among the call's arguments, if the call may complete it */
    char *snapshot;        /* null if the library only reads */
    _Alignas(16) char copy[];
} staged;

/* This is in libmpi_abi.so.1. */
__attribute__((visibility("default"))) bool sennit_on_gpu(const void *address);

#define NO_OWNER TO_FORTRAN(MPI_REQUEST_NULL)

/* A call takes its requests' copies off this list while it runs, since a completed request's handle may be used again. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static staged *waiting;
static atomic_bool any_waiting;

static char *run_at(const section *s, size_t offset) {
    char *run = s->base;
    ptrdiff_t index = offset / s->run_bytes;
    for (int i = 0; i < s->rank; index /= s->dimensions[i++].extent) run += index % s->dimensions[i].extent * s->dimensions[i].stride_bytes;
    return run;
}

static void fill(staged *s) {
    for (size_t at = 0; at < s->of.bytes; at += s->of.run_bytes) memcpy(s->copy + at, run_at(&s->of, at), s->of.run_bytes);
    if (s->snapshot) memcpy(s->snapshot, s->copy, s->of.bytes);
}

static void put_back(staged *s) {
    for (size_t at = 0; s->snapshot && at < s->of.bytes; at += s->of.run_bytes) {
        char *run = run_at(&s->of, at), *now = s->copy + at, *before = s->snapshot + at;
        for (size_t i = 0; i < s->of.run_bytes; i++) {
            if (now[i] != before[i]) run[i] = before[i] = now[i];
        }
    }
}

void *stage(call *c, const section *of, bool written) {
    if (sennit_on_gpu(of->base)) return refuse(c, STAGED_ON_GPU), NULL;
    staged *s = malloc(sizeof *s + (written ? 2 : 1) * of->bytes);
    if (!s) return refuse(c, NO_MEMORY), NULL;
    s->of = *of, s->request = NO_OWNER, s->place = NULL, s->snapshot = written ? s->copy + of->bytes : NULL;
    s->next = c->stages, c->stages = s;
    fill(s);
    return s->copy;
}

void stage_until(call *c, MPI_Fint request) {
    for (staged *s = c->stages; s && !c->error; s = s->next) s->request = request;
}

void watch(call *c, const MPI_Fint *requests, int n) {
    if (!atomic_load_explicit(&any_waiting, memory_order_relaxed)) return;
    pthread_mutex_lock(&mutex);
    for (staged **link = &waiting, *s; (s = *link);) {
        int i = 0;
        while (i < n && requests[i] != s->request) i++;
        if (i < n) *link = s->next, s->place = &requests[i], s->next = c->stages, c->stages = s;
        else link = &s->next;
    }
    atomic_store_explicit(&any_waiting, waiting != NULL, memory_order_relaxed);
    pthread_mutex_unlock(&mutex);
}

/* A persistent request is idle between its uses. An error does not show that: a receive from any source can outlast one. */
static bool is_idle(const staged *s) {
    int done = 0;
    PMPI_Request_get_status(TO_C(MPI_Request, s->request), &done, MPI_STATUS_IGNORE);
    return done;
}

void restage(call *c) {
    for (staged *s = c->stages; s; s = s->next) {
        if (is_idle(s)) fill(s);
        s->place = NULL;
    }
}

void refuse_if_staged(call *c) {
    if (c->stages && !is_idle(c->stages)) refuse(c, STILL_STAGED);
}

void settle(call *c) {
    for (staged *s; (s = c->stages);) {
        c->stages = s->next;
        if (s->request == NO_OWNER || (s->place && *s->place == NO_OWNER)) {
            put_back(s);
            free(s);
            continue;
        }
        if (s->place && s->snapshot && is_idle(s)) put_back(s);
        pthread_mutex_lock(&mutex);
        s->next = waiting, waiting = s;
        atomic_store_explicit(&any_waiting, true, memory_order_relaxed);
        pthread_mutex_unlock(&mutex);
    }
}
