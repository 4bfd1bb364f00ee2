/* The library as the node's guest: it sends and receives small messages on the rings and sockets that Go has leased to it.
 * Unless they say otherwise, these functions need the lock. Whatever they cannot do, they leave undone for Go. */
#include "ring.h"
#include "socket.h"

static struct lease_table *const table = &fast.lease;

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

/* is_leased needs no lock, so its answer may be out of date. It is false before MPI_Init. */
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

INLINE bool has_credit(const struct lease_lane *lane, uint64_t bytes) { return lane->slots_out > 0 && lane->bytes_out >= charge(bytes); }

INLINE void count_sent(struct lease_link *link, struct lease_lane *lane, uint64_t bytes) {
    lane->last_seq = ++link->seq_out, lane->slots_out--, lane->bytes_out -= charge(bytes);
    link->bytes_out += bytes, table->sent++;
}

/* These two take fewer than FAST_SEND_BYTES, and need credit. They give FAST_SENT or FAST_UNSENT, or else 0. */

INLINE uintptr_t send_to_ring(struct lease_link *link, struct lease_lane *lane, uint64_t tag, const char *payload, uint64_t bytes) {
    enum { IN_FIRST_LINE = RING_CACHE_LINE_BYTES - RING_WORD_BYTES - WIRE_HEADER_BYTES };
    enum { PREPARED_IN_RUN = 2048 }; /* on some processors, to prepare slows a run of longer ones */
    struct lease_writer *w = &link->writer;
    uint64_t frame_bytes = WIRE_HEADER_BYTES + bytes;
    char *frame = reserve(w, frame_bytes);
    if (!frame) return 0;
    /* The reader polls the first cache line, so that is written last. */
    if (bytes > IN_FIRST_LINE && frame_bytes < RING_LONG_FRAME_BYTES) {
        memcpy(frame + WIRE_HEADER_BYTES + IN_FIRST_LINE, payload + IN_FIRST_LINE, bytes - IN_FIRST_LINE);
        memcpy(frame + WIRE_HEADER_BYTES, payload, IN_FIRST_LINE);
    } else {
        copy(frame + WIRE_HEADER_BYTES, payload, bytes);
    }
    *(struct header *)frame = (struct header){WIRE_EAGER | bytes << 32, link->seq_out + 1, lane->space, tag};
    publish(w, frame_bytes, record_bytes(frame_bytes));
    count_sent(link, lane, bytes);
    if (peer_sleeps(&w->ring)) {
        table->bell_due = link->bell_due = true;
    } else if (bytes > IN_FIRST_LINE) {
        if (heard_since(&link->lone_mark) || bytes < PREPARED_IN_RUN) prepare(w, record_bytes(frame_bytes));
    } else if (w->ring.position % RING_BATCH_BYTES == 0 && !heard_since(&link->batch_mark)) {
        prepare_batch(w);
    }
    return FAST_SENT;
}

/* A send that is only started, and comes right after another, is left to Go, which writes such a burst together. */
static inline uintptr_t send_to_socket(struct lease_link *link, struct lease_lane *lane, uint64_t tag, const char *payload, uint64_t bytes, bool started) {
    struct lease_socket *s = &table->sockets[link->socket];
    if ((s->bursting = started && s->written_at && socket_clock() - s->written_at < SOCKET_BURST_NANOSECONDS) || !socket_has_room(s, bytes)) return 0;
    count_sent(link, lane, bytes);
    struct header header = {WIRE_EAGER | bytes << 32, link->seq_out, lane->space, tag}, ack = {WIRE_ACK, link->seq_in, link->eager_in, s->data_frames};
    if (!socket_write(s, &header, payload, &ack)) return table->bell_due = true, FAST_UNSENT;
    if (started) s->written_at = socket_clock();
    return FAST_SENT;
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

/* What is next on a link, once all that can be has been delivered. */
enum next {
    EMPTY,
    UNWANTED, /* a message that no receive here takes, and for which none in Go waits */
    FOREIGN,  /* anything else */
};

/* find_receive gives the receive for the link's next message, which it counts. Otherwise it gives NULL, and says why in next. */
INLINE struct lease_request *find_receive(struct lease_link *link, struct header h, uint64_t bytes, struct lease_request *blocking, enum next *next) {
    *next = FOREIGN;
    if (h.kind_and_bytes != (WIRE_EAGER | bytes << 32) || h.seq != link->seq_in + 1) return NULL;
    uint16_t place = link->first_lane;
    while (place != LEASE_NO_LANE && table->lanes[place].space != h.space) place = table->lanes[place].next;
    struct lease_lane *lane = table->lanes + place;
    if (place == LEASE_NO_LANE || lane->slots_in <= 0 || lane->bytes_in < charge(bytes)) return NULL;
    *next = UNWANTED;
    struct lease_request *r = take(lane->key, h.tag, bytes, blocking);
    if (!r) return NULL;
    r->key = lane->key, r->tag = h.tag, r->bytes = bytes;
    lane->slots_in--, lane->bytes_in -= charge(bytes);
    link->seq_in++, link->eager_in++, link->bytes_in += bytes, table->received++;
    return r;
}

/* fill completes a receive, and reports whether another may be waiting. */
INLINE bool fill(struct lease_request *r, const char *payload, struct lease_request *blocking) {
    copy((char *)r->buffer, payload, r->bytes);
    atomic_store_explicit(&r->state, state_of(r) + (LEASE_DONE - LEASE_POSTED), memory_order_release);
    return r != blocking && (blocking || table->posted);
}

/* These two give a link's messages to their receives. */

/* If it has found EMPTY, seen has the word that showed that. */
INLINE enum next deliver_from_ring(struct lease_link *link, struct lease_request *blocking, uint64_t *seen) {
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
        enum next next;
        struct lease_request *r = find_receive(link, (struct header){header->kind_and_bytes, header->seq, header->space, header->tag}, bytes, blocking, &next);
        if (!r) return next;
        bool more = fill(r, (const char *)header + WIRE_HEADER_BYTES, blocking);
        atomic_store_explicit((word *)link->reader.acknowledged, link->eager_in, memory_order_release);
        if (advance(&link->reader, record_bytes(frame_bytes))) table->bell_due = link->bell_due = true;
        if (!more) return UNWANTED; /* a look would take the next cache line from the writer */
    }
}

/* It reads the socket once at most, and only if may_read is set. */
static inline enum next deliver_from_socket(struct lease_link *link, struct lease_request *blocking, bool may_read) {
    struct lease_socket *s = &table->sockets[link->socket];
    for (bool more = true;;) {
        struct header h = {WIRE_EAGER, 0, 0, 0};
        uint64_t held = s->in_end - s->in_start;
        if (held >= sizeof h) memcpy(&h, s->in + s->in_start, sizeof h);
        uint64_t bytes = h.kind_and_bytes >> 32;
        if (h.kind_and_bytes == WIRE_ACK && h.seq >= s->seq_acked && h.seq <= link->seq_out && h.space <= link->seq_out - s->not_eager && h.tag == s->receipts) {
            s->seq_acked = h.seq, s->eager_acked = h.space, s->in_start += sizeof h;
        } else if (!more) {
            return UNWANTED;
        } else if ((uint32_t)h.kind_and_bytes != WIRE_EAGER || sizeof h + bytes > sizeof s->in) {
            return FOREIGN;
        } else if (held < sizeof h + bytes) {
            enum socket_read got = may_read ? socket_read(s) : READ_NOTHING;
            if (got != READ_SOME) return got == READ_END ? table->bell_due = true, FOREIGN : EMPTY;
            may_read = false;
        } else {
            enum next next;
            struct lease_request *r = find_receive(link, h, bytes, blocking, &next);
            if (!r) return next;
            more = fill(r, (const char *)s->in + s->in_start + sizeof h, blocking);
            s->in_start += sizeof h + bytes, s->ack_due = true;
        }
    }
}
