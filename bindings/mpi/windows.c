/* The one-sided calls that stay in C when this process maps the target's memory, and the data has no gaps. Each
 * leaves any other case, and any error, to its twin in Go. */
#define _GNU_SOURCE
#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "fast.h"

enum {
    MOST_UPDATE_BYTES = 512, /* Go's kernels are faster for more */
    SYNCS_PER_YIELD = 256,
};

static struct rma_view *_Atomic views;

static struct rma_view *fetch_views(void) {
    void *address = NULL;
    go_Win_views(&address);
    return views = address;
}

static inline struct rma_shortcut *shortcut_of(MPI_Win win) {
    struct rma_view *all = views;
    if (forked || !win || (!all && !(all = fetch_views()))) return NULL;
    struct rma_view *view = &all[(uintptr_t)win % RMA_VIEWS];
    return view->handle == (uintptr_t)win ? (struct rma_shortcut *)(uintptr_t)view->address : NULL;
}

static inline struct rma_part *mapped_part(struct rma_shortcut *w, int rank) {
    struct rma_part *part = w && (uint32_t)rank < w->ranks ? (struct rma_part *)w->parts + rank : NULL;
    return part && part->guard ? part : NULL;
}

/* Where an access goes. If it is not for C, memory is NULL. */
struct place {
    char *memory;
    size_t bytes;
    _Atomic uint32_t *guard;
    uint32_t holder;
};

static inline struct place place_of(int rank, MPI_Aint displacement, MPI_Count count, MPI_Datatype type, MPI_Win win) {
    struct rma_shortcut *w = shortcut_of(win);
    struct rma_part *part = mapped_part(w, rank);
    intptr_t offset, bytes;
    if (!part || displacement < 0 || __builtin_mul_overflow(displacement, part->unit, &offset) ||
        __builtin_mul_overflow(count, (intptr_t)fast_type_bytes(type), &bytes) || bytes <= 0 || offset > part->size - bytes)
        return (struct place){0};
    uint32_t epoch = w->epoch;
    if (epoch != RMA_FENCED && epoch != RMA_LOCKED_ALL && !part->open) return (struct place){0};
    return (struct place){(char *)part->base + offset, (size_t)bytes, (_Atomic uint32_t *)part->guard, w->rank + 1};
}

#define ADD(type)                                          \
    for (size_t i = 0; i < p.bytes; i += sizeof(type)) {   \
        type sum, term;                                    \
        memcpy(&sum, p.memory + i, sizeof sum);            \
        memcpy(&term, operand + i, sizeof term);           \
        sum += term;                                       \
        memcpy(p.memory + i, &sum, sizeof sum);            \
    }

static inline bool is_integer(MPI_Datatype type) {
    return type == MPI_INT || type == MPI_LONG || type == MPI_INT64_T || type == MPI_UINT64_T || type == MPI_LONG_LONG || type == MPI_UNSIGNED_LONG ||
           type == MPI_UNSIGNED || type == MPI_INT32_T || type == MPI_UINT32_T || type == MPI_UNSIGNED_LONG_LONG || type == MPI_INTEGER ||
           type == MPI_AINT || type == MPI_CHAR || type == MPI_UNSIGNED_CHAR;
}

static inline void add(struct place p, const char *operand, MPI_Datatype type) {
    size_t width = fast_type_bytes(type);
    if (type == MPI_DOUBLE) ADD(double)
    else if (type == MPI_FLOAT) ADD(float)
    else if (width == 8) ADD(uint64_t)
    else if (width == 4) ADD(uint32_t)
    else ADD(uint8_t)
}

/* enter takes the guard if it is free. */
static inline bool enter(struct place p) {
    return p.memory && p.bytes <= MOST_UPDATE_BYTES && atomic_compare_exchange_strong(p.guard, &(uint32_t){0}, p.holder);
}

static inline void leave(struct place p) {
    if (atomic_exchange(p.guard, 0) & RMA_HAS_SLEEPERS) syscall(SYS_futex, p.guard, FUTEX_WAKE, INT_MAX);
}

/* old may be NULL. */
static inline bool update(struct place p, const void *operand, void *old, MPI_Datatype type, MPI_Op op) {
    bool adds = op == MPI_SUM && (is_integer(type) || type == MPI_DOUBLE || type == MPI_FLOAT);
    if (!(op == MPI_NO_OP ? old != NULL : (adds || op == MPI_REPLACE) && is_buffer(operand)) || !enter(p)) return false;
    if (old) memmove(old, p.memory, p.bytes);
    if (adds) add(p, operand, type);
    else if (op == MPI_REPLACE) memmove(p.memory, operand, p.bytes);
    leave(p);
    return true;
}

DEFINE(int, MPI_Put, (const void *data, int count, MPI_Datatype type, int rank, MPI_Aint at, int there_count, MPI_Datatype there_type, MPI_Win win)) {
    struct place p = place_of(rank, at, there_count, there_type, win);
    if (!p.memory || !is_buffer(data) || count != there_count || type != there_type) return go_Put(data, count, type, rank, at, there_count, there_type, win);
    memmove(p.memory, data, p.bytes);
    return MPI_SUCCESS;
}

DEFINE(int, MPI_Get, (void *data, int count, MPI_Datatype type, int rank, MPI_Aint at, int there_count, MPI_Datatype there_type, MPI_Win win)) {
    struct place p = place_of(rank, at, there_count, there_type, win);
    if (!p.memory || !is_buffer(data) || count != there_count || type != there_type) return go_Get(data, count, type, rank, at, there_count, there_type, win);
    memmove(data, p.memory, p.bytes);
    return MPI_SUCCESS;
}

DEFINE(int, MPI_Accumulate,
       (const void *data, int count, MPI_Datatype type, int rank, MPI_Aint at, int there_count, MPI_Datatype there_type, MPI_Op op, MPI_Win win)) {
    if (count == there_count && type == there_type && update(place_of(rank, at, count, type, win), data, NULL, type, op)) return MPI_SUCCESS;
    return go_Accumulate(data, count, type, rank, at, there_count, there_type, op, win);
}

DEFINE(int, MPI_Get_accumulate,
       (const void *data, int count, MPI_Datatype type, void *old, int old_count, MPI_Datatype old_type, int rank, MPI_Aint at, int there_count,
        MPI_Datatype there_type, MPI_Op op, MPI_Win win)) {
    if ((op == MPI_NO_OP || (count == there_count && type == there_type)) && is_buffer(old) && old_count == there_count && old_type == there_type &&
        update(place_of(rank, at, there_count, there_type, win), data, old, there_type, op))
        return MPI_SUCCESS;
    return go_Get_accumulate(data, count, type, old, old_count, old_type, rank, at, there_count, there_type, op, win);
}

DEFINE(int, MPI_Fetch_and_op, (const void *data, void *old, MPI_Datatype type, int rank, MPI_Aint at, MPI_Op op, MPI_Win win)) {
    if (is_buffer(old) && update(place_of(rank, at, 1, type, win), data, old, type, op)) return MPI_SUCCESS;
    return go_Fetch_and_op(data, old, type, rank, at, op, win);
}

DEFINE(int, MPI_Compare_and_swap, (const void *data, const void *compare, void *old, MPI_Datatype type, int rank, MPI_Aint at, MPI_Win win)) {
    struct place p = place_of(rank, at, 1, type, win);
    char was[sizeof(uint64_t)];
    if (!is_integer(type) || !is_buffer(data) || !is_buffer(compare) || !is_buffer(old) || !enter(p))
        return go_Compare_and_swap(data, compare, old, type, rank, at, win);
    memcpy(was, p.memory, p.bytes);
    if (!memcmp(was, compare, p.bytes)) memmove(p.memory, data, p.bytes);
    leave(p);
    memcpy(old, was, p.bytes);
    return MPI_SUCCESS;
}

/* The program may be in a loop until another rank stores, and that rank may need this core. */
static inline int synchronise(void) {
    static _Atomic unsigned calls; /* a count that threads lose does no harm */
    unsigned count = atomic_load_explicit(&calls, memory_order_relaxed) + 1;
    atomic_store_explicit(&calls, count, memory_order_relaxed);
    if (count % SYNCS_PER_YIELD == 0) sched_yield();
    atomic_thread_fence(memory_order_seq_cst);
    return MPI_SUCCESS;
}

static inline bool is_passive(struct rma_shortcut *w) { return w && (w->epoch == RMA_LOCKED || w->epoch == RMA_LOCKED_ALL); }

static inline bool flushes(int rank, MPI_Win win) {
    struct rma_shortcut *w = shortcut_of(win);
    return is_passive(w) && mapped_part(w, rank);
}

static inline bool flushes_all(MPI_Win win) {
    struct rma_shortcut *w = shortcut_of(win);
    return is_passive(w) && w->all_mapped;
}

DEFINE(int, MPI_Win_flush, (int rank, MPI_Win win)) { return flushes(rank, win) ? synchronise() : go_Win_flush(rank, win); }
DEFINE(int, MPI_Win_flush_local, (int rank, MPI_Win win)) { return flushes(rank, win) ? synchronise() : go_Win_flush_local(rank, win); }
DEFINE(int, MPI_Win_flush_all, (MPI_Win win)) { return flushes_all(win) ? synchronise() : go_Win_flush_all(win); }
DEFINE(int, MPI_Win_flush_local_all, (MPI_Win win)) { return flushes_all(win) ? synchronise() : go_Win_flush_local_all(win); }
DEFINE(int, MPI_Win_sync, (MPI_Win win)) { return shortcut_of(win) ? synchronise() : go_Win_sync(win); }
