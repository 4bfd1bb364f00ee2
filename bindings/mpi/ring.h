/* The records of a leased ring, as package ring writes and reads them. Nothing that the peer writes is trusted. */
#include <string.h>

#include "fast.h"

#define INLINE static inline __attribute__((always_inline))

typedef _Atomic uint64_t word;

/* own asks for a cache line that is about to be written. It cannot fault. */
INLINE void own(const void *line) {
#ifdef __x86_64__
    __asm__ volatile("prefetchw (%0)" : : "r"(line));
#else
    __builtin_prefetch(line, 1);
#endif
}

INLINE uint64_t offset_of(const struct lease_ring *ring, uint64_t position) { return position & (ring->bytes - 1); }
INLINE char *line_at(const struct lease_ring *ring, uint64_t position) { return (char *)ring->records + offset_of(ring, position); }
INLINE word *word_at(const struct lease_ring *ring, uint64_t position) { return (word *)line_at(ring, position); }
INLINE uint64_t stamp(uint64_t position) { return (uint32_t)(position / RING_CACHE_LINE_BYTES) | RING_WHOLE; }

INLINE uint64_t frame_offset(uint64_t frame_bytes) { return frame_bytes < RING_LONG_FRAME_BYTES ? RING_WORD_BYTES : RING_LONG_OFFSET; }

INLINE uint64_t record_bytes(uint64_t frame_bytes) {
    return (frame_offset(frame_bytes) + frame_bytes + RING_CACHE_LINE_BYTES - 1) & -(uint64_t)RING_CACHE_LINE_BYTES;
}

/* peer_sleeps lowers the peer's flag, and reports whether that was up. A fence must come before it. */
INLINE bool peer_sleeps(const struct lease_ring *ring) {
    word *flag = (word *)ring->peer_asleep;
    return atomic_load_explicit(flag, memory_order_relaxed) && atomic_exchange(flag, 0);
}

INLINE void publish(struct lease_writer *w, uint64_t frame_bytes, uint64_t bytes) {
    struct lease_ring *ring = &w->ring;
    uint64_t at = ring->position, end = ring->position = at + bytes;
    if (bytes > RING_CACHE_LINE_BYTES) w->mixed = end;
    /* The reader looks at the cache line after this record next. Old payload there could pass for a word. */
    if (end < w->mixed + ring->bytes && (atomic_load_explicit(word_at(ring, end), memory_order_relaxed) >> 32 | RING_WHOLE) == stamp(end)) {
        atomic_store_explicit(word_at(ring, end), 0, memory_order_relaxed);
    }
    atomic_store_explicit(word_at(ring, at), stamp(at) << 32 | frame_bytes, memory_order_release);
    if (bytes == RING_CACHE_LINE_BYTES) own(line_at(ring, end + RING_NEAR_BYTES)), own(line_at(ring, end + RING_FAR_BYTES));
    atomic_thread_fence(memory_order_seq_cst);
}

/* reserve gives room for a frame, or NULL if the reader must make room first. */
INLINE char *reserve(struct lease_writer *w, uint64_t frame_bytes) {
    struct lease_ring *ring = &w->ring;
    uint64_t bytes = record_bytes(frame_bytes), left = ring->bytes - offset_of(ring, ring->position);
    uint64_t skip = bytes > left ? left : 0, room = ring->bytes - skip - bytes - RING_SPARE_BYTES;
    if (ring->position - w->seen > room) {
        uint64_t consumed = atomic_load((word *)ring->consumed);
        if (ring->position - consumed > room) return NULL;
        w->seen = consumed;
    }
    if (skip) publish(w, 0, skip);
    return line_at(ring, ring->position) + frame_offset(frame_bytes);
}

/* prepare takes the cache lines for another record like the last from the reader, which is busy with that one. */
INLINE void prepare(struct lease_writer *w, uint64_t bytes) {
    uint64_t at = w->ring.position + RING_CACHE_LINE_BYTES, end = at + bytes;
    if (end > w->seen + w->ring.bytes) return;
    for (at = at > w->owned ? at : w->owned; at < end; w->owned = at += RING_CACHE_LINE_BYTES) own(line_at(&w->ring, at));
}

/* prepare_batch stores to the cache lines of the next few short frames, so that their transfers overlap. */
INLINE void prepare_batch(struct lease_writer *w) {
    uint64_t end = w->ring.position + RING_BATCH_BYTES;
    if (end - w->seen > w->ring.bytes) return;
    for (uint64_t at = w->ring.position; at != end; at += RING_CACHE_LINE_BYTES) line_at(&w->ring, at)[RING_CACHE_LINE_BYTES - 1] = 0;
}

/* advance is done with a record, and reports whether the writer is asleep and must be woken. */
INLINE bool advance(struct lease_reader *r, uint64_t bytes) {
    if ((r->ring.position += bytes) < r->publish_at) return false;
    r->publish_at = r->ring.position + r->ring.bytes / RING_PUBLISH_SHARE;
    atomic_store_explicit((word *)r->ring.consumed, r->ring.position, memory_order_release);
    atomic_thread_fence(memory_order_seq_cst);
    return peer_sleeps(&r->ring);
}

/* copy spares the commonest payloads a call. */
INLINE void copy(char *to, const char *from, size_t bytes) {
    if (bytes - 8 <= 8) {
        memcpy(to, from, 8);
        memcpy(to + bytes - 8, from + bytes - 8, 8);
    } else if (bytes == 4) {
        memcpy(to, from, 4);
    } else if (bytes) {
        memcpy(to, from, bytes);
    }
}
