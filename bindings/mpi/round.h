/* One round of a host's segment, on the state of internal/job/coll's own team: see direct.go there. A function that
 * gives false has either changed nothing, or has handed the collective over. In both cases Go is to be called. */
#ifndef SENNIT_ROUND_H
#define SENNIT_ROUND_H

#include <sched.h>
#include <string.h>

#include "fast.h"

/* The data of a post. */
union data {
    unsigned char bytes[COLL_INLINE_BYTES];
#define AS(type) type type##s[COLL_INLINE_BYTES / sizeof(type)];
    AS(int8_t) AS(int16_t) AS(int32_t) AS(int64_t) AS(uint8_t) AS(uint16_t) AS(uint32_t) AS(uint64_t) AS(float) AS(double)
};

/* One collective, from its post to its end. */
struct round {
    struct coll_direct *team;
    const struct shortcut_operation *operations;
    uint64_t tag, number, index; /* the number is the segment's round, and the index counts the team's collectives */
    union data own;
};

#define INLINE static inline __attribute__((always_inline))

INLINE bool find_team(struct round *r, MPI_Comm comm) {
    struct shortcut_view *view = fast_view(comm);
    if (!view) return false;
    r->team = (struct coll_direct *)view->direct, r->operations = (const struct shortcut_operation *)view->operations;
    return r->team;
}

INLINE bool has_segment(const struct round *r) { return r->team->slot_count; }

INLINE void copy(void *to, const void *from, size_t bytes) {
    if (bytes == 8) memcpy(to, from, 8);
    else if (bytes == 4) memcpy(to, from, 4);
    else if (bytes > 0) memcpy(to, from, bytes);
}

INLINE uint64_t mix(uint64_t x) {
    x = ((x ^ x >> 32) + 1) * COLL_MIXER;
    x = (x ^ x >> 29) * COLL_MIXER;
    return x ^ x >> 32;
}

INLINE struct segment_slot *slot_of(const struct round *r, int64_t rank, uint64_t ahead) {
    return (struct segment_slot *)r->team->slots[rank] + ((r->number + ahead) & (r->team->slot_count - 1));
}

INLINE void prefetch_to_write(void *line) {
#ifdef __x86_64__
    __asm__("prefetchw %0" : : "m"(*(char *)line));
#else
    __builtin_prefetch(line, 1);
#endif
}

INLINE bool hand_over(const struct round *r, int64_t awaited) {
    atomic_store_explicit(&r->team->handed_over, 1 + awaited, memory_order_release);
    return false;
}

/* begin records a collective that has this signature. at is the segment's cursor, or NULL if the collective goes by a plan. */
INLINE bool begin(struct round *r, uint64_t fields, uint64_t rest, const struct segment_cursor *at) {
    struct coll_direct *t = r->team;
    struct coll_history *h = (struct coll_history *)t->history;
    uint64_t idle = atomic_load_explicit(&h->state, memory_order_relaxed) & ~(uint64_t)COLL_BUSY_BIT;
    if (!atomic_compare_exchange_strong(&h->state, &idle, idle | COLL_BUSY_BIT)) return false;
    if (t->halted || *(_Atomic uint64_t *)t->blames || (at ? at->round - at->passed >= (uint64_t)t->slot_count - 1 : idle >> 1 >= t->plans.until)) {
        h->state = idle;
        return false;
    }
    r->tag = h->digest ^ fields ^ rest, r->index = (idle >> 1) + 1;
    struct coll_entry *entry = &h->entries[r->index % COLL_REMEMBERED];
    atomic_store_explicit(&entry->tag, r->tag, memory_order_release);
    atomic_store_explicit(&entry->rest, rest, memory_order_release);
    atomic_store_explicit(&h->state, r->index << 1 | COLL_BUSY_BIT, memory_order_release);
    h->digest = mix(r->tag);
    return true;
}

/* post begins a collective on the segment. */
INLINE bool post(struct round *r, uint64_t fields, uint64_t rest, const void *data, size_t bytes) {
    struct coll_direct *t = r->team;
    struct segment_cursor *at = (struct segment_cursor *)t->cursor;
    copy(&r->own, data, bytes);
    if (!has_segment(r) || !begin(r, fields, rest, at)) return false;
    r->number = ++at->round;
    struct segment_slot *slot = slot_of(r, t->rank, 0), *near = slot_of(r, t->rank, 1), *far = slot_of(r, t->rank, 8);
    slot->tag = r->tag;
    if (bytes > 8) memcpy(slot->data, &r->own, sizeof r->own);
    else if (bytes > 4) memcpy(slot->data, &r->own, 8);
    else if (bytes > 0) memcpy(slot->data, &r->own, 4);
    atomic_store_explicit(&slot->round, r->number, memory_order_release);
    prefetch_to_write(near);
    prefetch_to_write(far);
    atomic_thread_fence(memory_order_seq_cst);
    return *(_Atomic int64_t *)t->sleepers == 0 || hand_over(r, t->rank);
}

INLINE bool is_made(const struct round *r, struct segment_slot *slot) {
    return atomic_load_explicit(&slot->round, memory_order_acquire) >= r->number;
}

/* glance waits for as long as Go has allowed. */
INLINE bool glance(const struct round *r, struct segment_slot *slot) {
    struct coll_direct *t = r->team;
    for (int64_t left = t->looks; left >= 0; left--)
        if (is_made(r, slot)) return true;
    for (int64_t left = t->yields; left > 0 && t->yields_left-- > 0; left--)
        if (sched_yield(), is_made(r, slot)) return true;
    return false;
}

INLINE bool await(const struct round *r, int64_t rank) {
    struct segment_slot *slot = slot_of(r, rank, 0);
    return glance(r, slot) ? slot->tag == r->tag || hand_over(r, r->team->rank) : hand_over(r, rank);
}

INLINE bool await_all(const struct round *r) {
    struct coll_direct *t = r->team;
    for (int64_t rank = t->rank; (rank = rank + 1 < t->size ? rank + 1 : 0) != t->rank;)
        if (!await(r, rank)) return false;
    ((struct segment_cursor *)t->cursor)->passed = r->number;
    return true;
}

INLINE const void *posted(const struct round *r, int64_t rank) {
    return rank == r->team->rank ? (const void *)&r->own : slot_of(r, rank, 0)->data;
}

INLINE bool end(const struct round *r) {
    atomic_store_explicit(&((struct coll_history *)r->team->history)->state, r->index << 1, memory_order_release);
    return true;
}

#endif
