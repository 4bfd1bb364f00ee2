/* The library as the node's guest: it sends and receives small messages on the rings that Go has leased to it.
 * Unless they say otherwise, these functions need the lock. Whatever they cannot do, they leave undone for Go. */
#include "ring.h"

static struct lease_table *const table = &fast.lease;

struct header {
    uint64_t kind_and_bytes, seq, space, tag;
};
_Static_assert(sizeof(struct header) == WIRE_HEADER_BYTES, "a frame's header has changed");

INLINE _Atomic uint32_t *lock_state(void) { return (_Atomic uint32_t *)table->lock; }

/* become is for a signal handler's sake, which must not wait in Go for a lock that its own thread holds. It needs no lock. */
INLINE void become(enum thread_state state) {
    atomic_signal_fence(memory_order_seq_cst);
    thread_state = state;
    atomic_signal_fence(memory_order_seq_cst);
}

/* enter takes the lock, if there is a lease and nobody else is using it. Go must have been attached. */
INLINE bool enter(void) {
    uint32_t state = LEASE_LEASED;
    if (forked || thread_state != OUTSIDE) return false;
    become(BUSY);
    if (atomic_compare_exchange_strong_explicit(lock_state(), &state, LEASE_LOCKED, memory_order_acquire, memory_order_relaxed)) return true;
    return become(OUTSIDE), false;
}

/* leave releases the lock, and reports whether the lease goes on. */
INLINE bool leave(void) {
    uint32_t state = LEASE_LOCKED;
    if (!table->bell_due && atomic_compare_exchange_strong_explicit(lock_state(), &state, LEASE_LEASED, memory_order_release, memory_order_relaxed)) {
        return become(OUTSIDE), true;
    }
    return end_lease(), false;
}

/* reenter is enter for a caller that relies on what it has seen of one lease. */
INLINE bool reenter(uint32_t number) { return enter() && (table->number == number || (leave(), false)); }

INLINE struct lease_lane *place_of(uint64_t key) { return &table->lanes[(key + (key >> 32) * LEASE_SPACE_STRIDE) % LEASE_LANE_PLACES]; }

/* is_leased needs no lock, so its answer may be out of date. It is false before MPI_Init, and over TCP. */
INLINE bool is_leased(uint64_t key) { return __atomic_load_n(&place_of(key)->key, __ATOMIC_RELAXED) == key; }

/* enter_lane takes the lock and gives the lane with this key, or else does neither. */
INLINE struct lease_lane *enter_lane(uint64_t key) {
    struct lease_lane *lane = place_of(key);
    if (!is_leased(key) || !enter()) return NULL;
    if (lane->key == key) return lane;
    leave();
    return NULL;
}

/* charge gives what a payload costs in credit. */
INLINE int32_t charge(uint64_t bytes) { return bytes > 16 ? 2 << (31 - __builtin_clz((uint32_t)bytes - 1)) : bytes ? 16 : 0; }

/* heard_since is true for a lone message, and false within a run of them. */
INLINE bool heard_since(uint64_t *mark) {
    uint64_t before = *mark;
    return before != (*mark = table->received);
}

/* send_eager takes fewer than FAST_SEND_BYTES. */
INLINE bool send_eager(struct lease_lane *lane, uint64_t tag, const char *payload, uint64_t bytes) {
    enum { IN_FIRST_LINE = RING_CACHE_LINE_BYTES - RING_WORD_BYTES - WIRE_HEADER_BYTES };
    struct lease_link *link = &table->links[lane->link];
    struct lease_writer *w = &link->writer;
    uint64_t frame_bytes = WIRE_HEADER_BYTES + bytes;
    char *frame;
    if (lane->slots_out == 0 || lane->bytes_out < charge(bytes) || !(frame = reserve(w, frame_bytes))) return false;
    /* The reader polls the first cache line, so that is written last. */
    if (bytes > IN_FIRST_LINE && frame_bytes < RING_LONG_FRAME_BYTES) {
        memcpy(frame + WIRE_HEADER_BYTES + IN_FIRST_LINE, payload + IN_FIRST_LINE, bytes - IN_FIRST_LINE);
        memcpy(frame + WIRE_HEADER_BYTES, payload, IN_FIRST_LINE);
    } else {
        copy(frame + WIRE_HEADER_BYTES, payload, bytes);
    }
    *(struct header *)frame = (struct header){WIRE_EAGER | bytes << 32, link->seq_out + 1, lane->space, tag};
    publish(w, frame_bytes, record_bytes(frame_bytes));
    lane->last_seq = ++link->seq_out, lane->slots_out--, lane->bytes_out -= charge(bytes);
    link->bytes_out += bytes, table->sent++;
    if (peer_sleeps(&w->ring)) {
        table->bell_due = link->bell_due = true;
    } else if (bytes > IN_FIRST_LINE) {
        if (heard_since(&link->lone_mark)) prepare(w, record_bytes(frame_bytes));
    } else if (w->ring.position % RING_BATCH_BYTES == 0 && !heard_since(&link->batch_mark)) {
        prepare_batch(w);
    }
    return true;
}

INLINE int64_t load_of(const struct lease_request *r) { return r->sends || r->bytes > WIRE_MAX_EAGER_BYTES ? PROTO_URGENT_LOAD : (int64_t)r->bytes + PROTO_RECEIVE_LOAD; }

/* post copies a request to a free place and gives its handle, or else 0. */
INLINE uintptr_t post(const struct lease_request *wanted) {
    if (load_of(wanted) > table->post_bytes) return 0;
    for (int probes = 0; probes < LEASE_PROBES; probes++) {
        uint8_t place = (uint8_t)table->cursor++;
        struct lease_request *r = &table->requests[place];
        uint32_t state = atomic_load_explicit(&r->state, memory_order_acquire);
        if (state % (1 << LEASE_STATE_BITS) != LEASE_FREE) continue;
        r->sends = wanted->sends, r->key = wanted->key, r->tag = wanted->tag, r->ignore = wanted->ignore, r->buffer = wanted->buffer, r->bytes = wanted->bytes;
        atomic_store_explicit(&r->state, state | LEASE_POSTED, memory_order_relaxed);
        *(table->posted++ ? &table->requests[table->last].next : &table->first) = place;
        table->last = place, table->posts++, table->post_bytes -= load_of(r);
        return FAST_REQUESTS + (state >> LEASE_STATE_BITS);
    }
    return 0;
}

/* These two need no lock. */
INLINE uint32_t state_of(struct lease_request *r) { return atomic_load_explicit(&r->state, memory_order_acquire); }
INLINE bool is_done(struct lease_request *r) { return state_of(r) % (1 << LEASE_STATE_BITS) == LEASE_DONE; }

INLINE bool matches(const struct lease_request *r, uint64_t key, uint64_t tag) {
    return (r->key == key || r->key == (key | LEASE_ANY_PEER)) && !((r->tag ^ tag) & ~r->ignore);
}

/* take gives the earliest receive that matches a message, and takes it off the list, unless it is too small.
 * blocking, which may be NULL, comes after those on the list. */
INLINE struct lease_request *take(uint64_t key, uint64_t tag, uint64_t bytes, struct lease_request *blocking) {
    uint8_t *from = &table->first, before = 0;
    for (uint32_t left = table->posted; left; left--, before = *from, from = &table->requests[before].next) {
        struct lease_request *r = &table->requests[*from];
        if (!matches(r, key, tag)) continue;
        if (bytes > r->bytes) return NULL;
        if (left == 1) table->last = before;
        *from = r->next, table->posted--, table->post_bytes += load_of(r);
        return r;
    }
    return blocking && matches(blocking, key, tag) && bytes <= blocking->bytes ? blocking : NULL;
}

/* What is next in a ring, once all that can be has been delivered. */
enum next {
    EMPTY,
    UNWANTED, /* a message that no receive here takes, and for which none in Go waits */
    FOREIGN,  /* anything else */
};

/* deliver gives a link's messages to their receives. If it has found EMPTY, seen has the word that showed that. */
INLINE enum next deliver(struct lease_link *link, struct lease_request *blocking, uint64_t *seen) {
    struct lease_ring *ring = &link->reader.ring;
    for (;;) {
        const char *record = line_at(ring, ring->position);
        uint64_t first = *seen = atomic_load_explicit((word *)record, memory_order_acquire);
        uint64_t frame_bytes = (uint32_t)first, left = ring->bytes - offset_of(ring, ring->position);
        if (first >> 32 != stamp(ring->position)) return (first >> 32 | RING_WHOLE) == stamp(ring->position) && first ? FOREIGN : EMPTY;
        if (frame_bytes == 0 && left != ring->bytes) {
            ring->position += left;
            continue;
        }
        uint64_t bytes = frame_bytes - WIRE_HEADER_BYTES;
        if (bytes > WIRE_MAX_EAGER_BYTES || record_bytes(frame_bytes) > left) return FOREIGN;
        const volatile struct header *header = (const volatile struct header *)(record + frame_offset(frame_bytes));
        uint64_t space = header->space, tag = header->tag;
        if (header->kind_and_bytes != (WIRE_EAGER | bytes << 32) || header->seq != link->seq_in + 1) return FOREIGN;
        uint16_t place = link->first_lane;
        while (place != LEASE_NO_LANE && table->lanes[place].space != space) place = table->lanes[place].next;
        struct lease_lane *lane = table->lanes + place;
        if (place == LEASE_NO_LANE || lane->slots_in <= 0 || lane->bytes_in < charge(bytes)) return FOREIGN;
        uint64_t key = lane->key;
        struct lease_request *r = take(key, tag, bytes, blocking);
        if (!r) return UNWANTED;

        copy((char *)r->buffer, (const char *)header + WIRE_HEADER_BYTES, bytes);
        r->key = key, r->tag = tag, r->bytes = bytes;
        atomic_store_explicit(&r->state, state_of(r) + (LEASE_DONE - LEASE_POSTED), memory_order_release);
        lane->slots_in--, lane->bytes_in -= charge(bytes);
        link->seq_in++, link->bytes_in += bytes, table->received++;
        atomic_store_explicit((word *)link->reader.acknowledged, ++link->eager_in, memory_order_release);
        if (advance(&link->reader, record_bytes(frame_bytes))) table->bell_due = link->bell_due = true;
        if (r == blocking || (!blocking && !table->posted)) return UNWANTED; /* a look would take the next cache line from the writer */
    }
}
