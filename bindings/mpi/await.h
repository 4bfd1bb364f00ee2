/* How the guest waits: briefly, and only while Go has nothing to do. Go does the rest of each wait, and all the sleeping. */
#include <sched.h>

#include "guest.h"

/* A wait is for one receive, or for news of any. */
struct wait {
    struct lease_request *receive; /* or NULL */
    struct lease_request *blocking; /* the same, if that is not on the list */
    struct lease_link *link;        /* that it names, or NULL */
    int looks, yields;              /* so far */
    unsigned count;
    int sockets; /* that the last poll has found empty */
    struct lease_word words[LEASE_MOST_LINKS + LEASE_MOST_WORDS]; /* that change when there is more to do */
};

/* begin_wait reports false for a request that only Go can complete, and then releases the lock. */
INLINE bool begin_wait(struct wait *w, struct lease_request *receive, bool blocking) {
    bool named = receive && (uint32_t)receive->key != LEASE_ANY_PEER;
    uint8_t link = named ? place_of(receive->key)->link : 0;
    /* Go reads a long message straight into its buffer. */
    if (link == LEASE_NO_LINK || (named && receive->bytes > LEASE_SOCKET_BYTES && table->links[link].socket != LEASE_NO_SOCKET)) return leave(), false;
    w->receive = receive, w->blocking = blocking ? receive : NULL, w->looks = w->yields = 0;
    w->link = named ? &table->links[link] : NULL;
    return true;
}

enum outcome { ARRIVED, NOT_YET, NEEDS_GO };

INLINE enum outcome poll_link(struct wait *w, struct lease_link *link) {
    enum { SELDOM = 8 }; /* a wait for one link reads the other sockets only so often */
    uint64_t seen = 0, before = table->received;
    bool is_ring = link->socket == LEASE_NO_SOCKET;
    enum next next = is_ring ? deliver_from_ring(link, w->blocking, &seen)
                             : deliver_from_socket(link, w->blocking, !w->link || w->link == link || table->polls % SELDOM == 0);
    if (w->receive ? is_done(w->receive) : table->received != before) return ARRIVED;
    if (next == EMPTY && !is_ring) w->sockets++;
    if (next == EMPTY && is_ring) w->words[w->count++] = (struct lease_word){(uintptr_t)word_at(&link->reader.ring, link->reader.ring.position), seen};
    /* A message from another peer may stay in its ring for its own receive. */
    return next == EMPTY || (next == UNWANTED && w->link && w->link != link) ? NOT_YET : NEEDS_GO;
}

/* poll_others begins with another link each time, so that no peer keeps a receive from any to itself. */
INLINE enum outcome poll_others(struct wait *w) {
    table->polls++;
    for (uint32_t left = table->link_count; left; left--) {
        struct lease_link *link = &table->links[table->turn = table->turn + 1 < table->link_count ? table->turn + 1 : 0];
        enum outcome outcome = link == w->link || !link->hot ? NOT_YET : poll_link(w, link);
        if (outcome != NOT_YET) return outcome;
    }
    for (uint32_t i = 0; i < table->word_count; i++) {
        struct lease_word other = w->words[w->count++] = table->words[i];
        if (atomic_load_explicit((word *)other.address, memory_order_relaxed) != other.old) return NEEDS_GO;
    }
    return NOT_YET;
}

INLINE enum outcome poll_links(struct wait *w) {
    w->count = 0, w->sockets = 0;
    enum outcome outcome = w->link ? poll_link(w, w->link) : NOT_YET;
    return outcome == NOT_YET ? poll_others(w) : outcome;
}

INLINE bool any_changed(const struct wait *w) {
    for (unsigned i = 0; i < w->count; i++) {
        if (atomic_load_explicit((word *)w->words[i].address, memory_order_relaxed) != w->words[i].old) return true;
    }
    return false;
}

/* idle releases the lock, and spins or yields until it is worth polling again. If it then has the lock again, it reports true. */
INLINE bool idle(struct wait *w) {
    enum { MOST_YIELDS = 8, SOCKET_LOOKS = 32 }; /* for one wait, and that a read counts as */
    int looks = table->looks;
    uint32_t number = table->number;
    bool yields = table->yields > 0 && w->yields++ < MOST_YIELDS;
    if (atomic_load_explicit(&table->watching, memory_order_relaxed) || !(w->count + w->sockets) || (w->looks >= looks && !yields)) return leave(), false;
    if (yields) return table->yields--, leave() && (sched_yield(), reenter(number));
    if (w->sockets) return w->looks += SOCKET_LOOKS, leave() && reenter(number);
    const char *reply = w->link ? line_at(&w->link->writer.ring, w->link->writer.ring.position) : (const char *)w;
    atomic_store_explicit(&table->watching, 1, memory_order_relaxed);
    bool leased = leave();
    while (leased && (w->looks += (int)w->count) < looks && !any_changed(w)) continue;
    own(reply); /* which a caller that has waited is likely to send next */
    atomic_store_explicit(&table->watching, 0, memory_order_release);
    return leased && reenter(number);
}

/* await releases the lock, and reports whether what it waited for has come. */
INLINE bool await(struct wait *w) {
    enum outcome outcome;
    while ((outcome = poll_links(w)) == NOT_YET) {
        if (!idle(w)) return false;
    }
    leave();
    return outcome == ARRIVED;
}

/* test is await with one look. A program that keeps testing is sent to Go now and then, which yields and sees deaths. */
INLINE enum outcome test(struct wait *w) {
    enum { MOST_TESTS = 256 };
    enum outcome outcome = poll_links(w);
    if (outcome == ARRIVED) table->tests = 0;
    if (outcome == NOT_YET && (!table->looks || ++table->tests % MOST_TESTS == 0)) outcome = NEEDS_GO;
    leave();
    return outcome;
}

/* set_status leaves MPI_ERROR alone. */
INLINE void set_status(MPI_Status *status, int source, int tag, uint64_t bytes) {
    if (status) *status = (MPI_Status){source, tag, status->MPI_ERROR, {(int)bytes, (int)(bytes >> 32)}};
}
