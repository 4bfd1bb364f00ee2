/* The waits and tests that stay in C when they can: for a send that was done at its start, and for the guest's requests.
 * They collect nothing unless they can finish the call, so its twin in Go can always begin afresh. */
#include "await.h"

enum stage { ABSENT, PENDING, COMPLETE, IN_GO }; /* the last is also for a bad handle */

/* current gives the request that a handle stands for. */
INLINE MPI_Request current(MPI_Request request) {
    struct fast_stored *stored = fast_stored(request);
    return stored ? (MPI_Request)stored->current : request;
}

INLINE bool is_ours(MPI_Request request) { return (uintptr_t)request - FAST_REQUESTS < 1 << LEASE_ID_BITS; }

INLINE struct lease_request *request_of(MPI_Request request) { return &table->requests[((uintptr_t)request - FAST_REQUESTS) % LEASE_MOST_REQUESTS]; }

INLINE enum stage stage_of(MPI_Request request) {
    uintptr_t id = (uintptr_t)request - FAST_REQUESTS;
    if (request == MPI_REQUEST_NULL) return ABSENT;
    if ((uintptr_t)request == FAST_SENT || (uintptr_t)request == FAST_NO_SOURCE) return COMPLETE;
    if (!is_ours(request)) return IN_GO;
    uint32_t state = state_of(request_of(request)) ^ (uint32_t)id << LEASE_STATE_BITS;
    return state == LEASE_DONE ? COMPLETE : state == LEASE_POSTED ? PENDING : IN_GO;
}

INLINE bool usable(void) { return !forked && atomic_load_explicit(&fast.running, memory_order_relaxed); }

/* collect takes a request that is absent or complete. */
INLINE void collect(MPI_Request *request, MPI_Status *status) {
    struct fast_stored *stored = fast_stored(*request);
    MPI_Request done = current(*request);
    if (is_ours(done)) {
        struct lease_request *r = request_of(done);
        uint32_t next_id = ((uintptr_t)done - FAST_REQUESTS + LEASE_MOST_REQUESTS) % (1 << LEASE_ID_BITS);
        set_status(status, r->sends ? MPI_ANY_SOURCE : (int)r->key, r->sends ? MPI_ANY_TAG : (int)r->tag, r->sends ? 0 : r->bytes);
        atomic_store_explicit(&r->state, next_id << LEASE_STATE_BITS | LEASE_FREE, memory_order_release);
    } else {
        set_status(status, (uintptr_t)done == FAST_NO_SOURCE ? MPI_PROC_NULL : MPI_ANY_SOURCE, MPI_ANY_TAG, 0);
        if (status && done == MPI_REQUEST_NULL) status->MPI_ERROR = MPI_SUCCESS;
    }
    if (stored) stored->current = (uintptr_t)MPI_REQUEST_NULL;
    else *request = MPI_REQUEST_NULL;
}

/* progress waits or tests for a pending request, or with any set, for news of any receive. */
static enum outcome progress(MPI_Request request, bool waits, bool any) {
    struct wait w;
    if (!enter()) return NEEDS_GO;
    if (stage_of(request) != PENDING) return leave(), stage_of(request) == COMPLETE ? ARRIVED : NEEDS_GO;
    if (!begin_wait(&w, any ? NULL : request_of(request), false)) return NEEDS_GO;
    return !waits ? test(&w) : await(&w) ? ARRIVED : NEEDS_GO;
}

/* finish waits or tests for the first of some requests. If Go has to wait for that, it goes on with the others. */
INLINE enum outcome finish(int count, MPI_Request *requests, bool waits) {
    MPI_Request first = current(*requests);
    enum stage stage = stage_of(first);
    enum outcome outcome = stage == IN_GO ? NEEDS_GO : stage == PENDING ? progress(first, waits, false) : ARRIVED;
    if (outcome != NEEDS_GO || !waits || !is_ours(first) || (uint32_t)request_of(first)->key == LEASE_ANY_PEER) return outcome;
    go_Lease_await(count, requests);
    return stage_of(first) == COMPLETE ? ARRIVED : NEEDS_GO;
}

DEFINE(int, MPI_Wait, (MPI_Request *request, MPI_Status *status)) {
    if (!request || !usable() || finish(1, request, true) != ARRIVED) return go_Wait(request, status);
    collect(request, status);
    return MPI_SUCCESS;
}

DEFINE(int, MPI_Test, (MPI_Request *request, int *flag, MPI_Status *status)) {
    enum outcome outcome = request && flag && usable() ? finish(1, request, false) : NEEDS_GO;
    if (outcome == NEEDS_GO) return go_Test(request, flag, status);
    if ((*flag = outcome == ARRIVED)) collect(request, status);
    return MPI_SUCCESS;
}

/* lag lets the writer of a run of messages get ahead: a reader that is right behind takes each cache line away as it is written. */
INLINE void lag(int count, const MPI_Request *requests) {
    enum { RUN = 8, LOOKS = 1024 };
    if (count <= RUN) return;
    MPI_Request first = current(requests[0]), last = current(requests[RUN]);
    if (stage_of(first) != PENDING || stage_of(last) != PENDING || !__atomic_load_n(&table->looks, __ATOMIC_RELAXED)) return;
    if (__atomic_load_n(&request_of(first)->key, __ATOMIC_RELAXED) != __atomic_load_n(&request_of(last)->key, __ATOMIC_RELAXED)) return;
    for (int looks = 0; looks < LOOKS; looks++) (void)atomic_load_explicit(&fast.running, memory_order_relaxed);
}

/* finish_all collects the requests if all have arrived. */
INLINE enum outcome finish_all(int count, MPI_Request *requests, MPI_Status *statuses, bool waits) {
    if (count < 0 || !requests || !usable()) return NEEDS_GO;
    for (int i = 0; i < count; i++) {
        if (waits) lag(count - i, requests + i);
        enum outcome outcome = finish(count - i, requests + i, waits);
        if (outcome != ARRIVED) return outcome;
    }
    for (int i = 0; i < count; i++) {
        if (stage_of(current(requests[i])) == IN_GO) return NEEDS_GO; /* it was in the array twice, which Go reports */
        collect(&requests[i], statuses ? &statuses[i] : NULL);
        if (statuses) statuses[i].MPI_ERROR = MPI_SUCCESS;
    }
    return ARRIVED;
}

DEFINE(int, MPI_Waitall, (int count, MPI_Request requests[], MPI_Status *statuses)) {
    return finish_all(count, requests, statuses, true) == ARRIVED ? MPI_SUCCESS : go_Waitall(count, requests, statuses);
}

DEFINE(int, MPI_Testall, (int count, MPI_Request requests[], int *flag, MPI_Status *statuses)) {
    enum outcome outcome = flag ? finish_all(count, requests, statuses, false) : NEEDS_GO;
    if (outcome == NEEDS_GO) return go_Testall(count, requests, flag, statuses);
    *flag = outcome == ARRIVED;
    return MPI_SUCCESS;
}

/* finish_any gives the index of the first request that has arrived. With whole set, none after that may need Go. */
static enum outcome finish_any(int count, const MPI_Request *requests, bool waits, bool whole, int *index) {
    if (!requests || !usable()) return NEEDS_GO;
    for (;;) {
        int pending = -1, complete = -1;
        for (int i = 0; i < count && (whole || complete < 0); i++) {
            if (requests[i] == MPI_REQUEST_NULL) continue;
            enum stage stage = stage_of(current(requests[i]));
            if (stage == IN_GO) return NEEDS_GO;
            if (stage == PENDING) pending = i;
            if (stage == COMPLETE && complete < 0) complete = i;
        }
        if (complete >= 0) return *index = complete, ARRIVED;
        enum outcome outcome = pending < 0 ? NEEDS_GO : progress(current(requests[pending]), waits, true);
        if (outcome != ARRIVED) return outcome;
    }
}

DEFINE(int, MPI_Waitany, (int count, MPI_Request requests[], int *index, MPI_Status *status)) {
    if (!index || finish_any(count, requests, true, false, index) != ARRIVED) return go_Waitany(count, requests, index, status);
    collect(&requests[*index], status);
    return MPI_SUCCESS;
}

DEFINE(int, MPI_Testany, (int count, MPI_Request requests[], int *index, int *flag, MPI_Status *status)) {
    enum outcome outcome = index && flag ? finish_any(count, requests, false, false, index) : NEEDS_GO;
    if (outcome == NEEDS_GO) return go_Testany(count, requests, index, flag, status);
    if ((*flag = outcome == ARRIVED)) {
        collect(&requests[*index], status);
    } else {
        *index = MPI_UNDEFINED;
    }
    return MPI_SUCCESS;
}

/* finish_some collects those that have arrived, and reports false if it leaves the call to Go. */
static bool finish_some(int count, MPI_Request *requests, int *done, int *indexes, MPI_Status *statuses, bool waits) {
    int first = count;
    if (!done || !indexes || finish_any(count, requests, waits, true, &first) == NEEDS_GO) return false;
    *done = 0;
    for (int i = first; i < count; i++) {
        if (stage_of(current(requests[i])) != COMPLETE) continue;
        collect(&requests[i], statuses ? &statuses[*done] : NULL);
        if (statuses) statuses[*done].MPI_ERROR = MPI_SUCCESS;
        indexes[(*done)++] = i;
    }
    return true;
}

DEFINE(int, MPI_Waitsome, (int count, MPI_Request requests[], int *done, int indexes[], MPI_Status *statuses)) {
    return finish_some(count, requests, done, indexes, statuses, true) ? MPI_SUCCESS : go_Waitsome(count, requests, done, indexes, statuses);
}

DEFINE(int, MPI_Testsome, (int count, MPI_Request requests[], int *done, int indexes[], MPI_Status *statuses)) {
    return finish_some(count, requests, done, indexes, statuses, false) ? MPI_SUCCESS : go_Testsome(count, requests, done, indexes, statuses);
}
