/* The sends and receives that stay in C when they can. Each leaves any error to its twin in Go. */
#include "await.h"

struct fast_shared fast;

/* sennit_fast_counts tells a test how many messages C has sent and received, how many requests it has posted,
 * and what load it may yet post. */
void sennit_fast_counts(uint64_t counts[4]) {
    counts[0] = table->sent, counts[1] = table->received, counts[2] = table->posts, counts[3] = (uint64_t)table->post_bytes;
}

/* describe fills in a receive, or a send in the same terms, unless only Go could judge its arguments. */
INLINE bool describe(struct lease_request *r, const void *buffer, MPI_Count count, MPI_Datatype type, int rank, int tag, MPI_Comm comm) {
    _Static_assert(MPI_ANY_SOURCE == (int)LEASE_ANY_PEER, "a source is the low half of a key");
    size_t item_bytes = fast_type_bytes(type);
    r->key = (uint64_t)(uintptr_t)comm << 32 | (uint32_t)(rank == MPI_PROC_NULL ? MPI_ANY_SOURCE : rank);
    r->tag = tag < 0 ? 0 : (uint64_t)tag, r->ignore = tag < 0 ? FAST_ANY_TAG : 0;
    r->sends = false, r->buffer = (uintptr_t)buffer, r->bytes = (uint64_t)count * item_bytes;
    return item_bytes && (uint64_t)count <= INT32_MAX && (is_buffer(buffer) || !count) && (tag >= 0 || tag == MPI_ANY_TAG) &&
           (uintptr_t)comm - 1 < INT32_MAX;
}

/* start_send gives a handle for the send, or 0. If it may post, it can also add to a burst that a socket is holding back. */
INLINE uintptr_t start_send(const struct lease_request *m, bool may_post) {
    struct lease_lane *lane;
    uintptr_t handle = 0;
    if (m->bytes >= FAST_SEND_BYTES || !(lane = enter_lane(m->key))) return 0;
    struct lease_link *link = table->links + lane->link;
    if ((uint32_t)m->key == LEASE_ANY_PEER) { /* it is for MPI_PROC_NULL */
        handle = FAST_SENT;
    } else if (lane->link == LEASE_NO_LINK) {
        if (may_post && (lane->bytes_out -= WIRE_HEADER_BYTES + (int32_t)m->bytes) >= 0) handle = post(m);
    } else if (has_credit(lane, m->bytes)) {
        const char *payload = (const char *)m->buffer;
        handle = link->socket == LEASE_NO_SOCKET ? send_to_ring(link, lane, m->tag, payload, m->bytes) : send_to_socket(link, lane, m->tag, payload, m->bytes, may_post);
    }
    leave();
    return handle;
}

/* with_request is start_send for a message of the program's. Go makes the request for one that has yet to leave the host. */
INLINE uintptr_t with_request(const struct lease_request *m, bool may_post) {
    uintptr_t handle = start_send(m, may_post);
    MPI_Request request;
    if (handle != FAST_UNSENT) return handle;
    return go_Lease_unsent((MPI_Comm)(m->key >> 32), (int)m->key, &request) ? FAST_SENT : (uintptr_t)request;
}

/* finish_send waits for a blocking call's send. */
INLINE int finish_send(uintptr_t handle, const char *function) {
    MPI_Request request = (MPI_Request)handle;
    return handle == FAST_SENT ? MPI_SUCCESS : call_go(GO_Wait, function, (uintptr_t[]){(uintptr_t)&request, (uintptr_t)MPI_STATUS_IGNORE});
}

INLINE uintptr_t send(const void *buffer, MPI_Count count, MPI_Datatype type, int to, int tag, MPI_Comm comm, bool may_post) {
    struct lease_request m;
    return describe(&m, buffer, count, type, to, tag, comm) && tag >= 0 && to != MPI_ANY_SOURCE ? m.sends = true, with_request(&m, may_post) : 0;
}

INLINE bool give(MPI_Request *request, uintptr_t handle) {
    if (handle) *request = (MPI_Request)handle;
    return handle;
}

INLINE bool isend(const void *buffer, MPI_Count count, MPI_Datatype type, int to, int tag, MPI_Comm comm, MPI_Request *request) {
    return request && give(request, send(buffer, count, type, to, tag, comm, true));
}

INLINE bool receive(struct lease_request *r, int source, MPI_Status *status) {
    struct lease_lane *lane = enter_lane(r->key);
    struct wait w;
    if (!lane) return false;
    if (source == MPI_PROC_NULL) return leave(), set_status(status, MPI_PROC_NULL, MPI_ANY_TAG, 0), true;
    if (!lane->receives) return leave(), false;
    atomic_init(&r->state, LEASE_POSTED);
    if (!begin_wait(&w, r, true) || !await(&w)) return false;
    set_status(status, (int)r->key, (int)r->tag, r->bytes);
    return true;
}

INLINE bool recv(void *buffer, MPI_Count count, MPI_Datatype type, int source, int tag, MPI_Comm comm, MPI_Status *status) {
    struct lease_request r;
    return describe(&r, buffer, count, type, source, tag, comm) && receive(&r, source, status);
}

INLINE uintptr_t start_receive(const struct lease_request *wanted, bool from_nobody) {
    struct lease_lane *lane = enter_lane(wanted->key);
    if (!lane) return 0;
    uintptr_t handle = from_nobody ? FAST_NO_SOURCE : lane->receives ? post(wanted) : 0;
    leave();
    return handle;
}

INLINE bool irecv(void *buffer, MPI_Count count, MPI_Datatype type, int source, int tag, MPI_Comm comm, MPI_Request *request) {
    struct lease_request wanted;
    return request && describe(&wanted, buffer, count, type, source, tag, comm) && give(request, start_receive(&wanted, source == MPI_PROC_NULL));
}

static bool start(MPI_Request request) {
    struct fast_stored *stored = fast_stored(request);
    if (!stored || stored->current != (uintptr_t)MPI_REQUEST_NULL || stored->comm_freed) return false;
    uintptr_t handle = stored->call.sends ? with_request(&stored->call, true) : start_receive(&stored->call, false);
    return handle && (stored->current = handle);
}

DEFINE(int, MPI_Start, (MPI_Request *request)) { return request && start(*request) ? MPI_SUCCESS : go_Start(request); }

DEFINE(int, MPI_Startall, (int count, MPI_Request requests[])) {
    if (count <= 0 || !requests) return go_Startall(count, requests);
    int code = MPI_SUCCESS;
    for (int i = 0; i < count && !code; i++) code = start(requests[i]) ? MPI_SUCCESS : go_Startall(1, &requests[i]);
    return code;
}

uintptr_t fast_send(uint64_t key, uint64_t tag, const void *buffer, size_t bytes) {
    return start_send(&(struct lease_request){.sends = true, .key = key, .tag = tag, .buffer = (uintptr_t)buffer, .bytes = bytes}, false);
}

bool fast_receive(uint64_t key, uint64_t tag, void *buffer, size_t bytes) {
    return receive(&(struct lease_request){.key = key, .tag = tag, .buffer = (uintptr_t)buffer, .bytes = bytes}, (int)key, NULL);
}

DEFINE(int, MPI_Send, (const void *buffer, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm)) {
    uintptr_t handle = send(buffer, count, type, to, tag, comm, false);
    return handle ? finish_send(handle, "MPI_Send") : go_Send(buffer, count, type, to, tag, comm);
}

DEFINE(int, MPI_Send_c, (const void *buffer, MPI_Count count, MPI_Datatype type, int to, int tag, MPI_Comm comm)) {
    uintptr_t handle = send(buffer, count, type, to, tag, comm, false);
    return handle ? finish_send(handle, "MPI_Send_c") : go_Send_c(buffer, count, type, to, tag, comm);
}

DEFINE(int, MPI_Isend, (const void *buffer, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm, MPI_Request *request)) {
    return isend(buffer, count, type, to, tag, comm, request) ? MPI_SUCCESS : go_Isend(buffer, count, type, to, tag, comm, request);
}

DEFINE(int, MPI_Isend_c, (const void *buffer, MPI_Count count, MPI_Datatype type, int to, int tag, MPI_Comm comm, MPI_Request *request)) {
    return isend(buffer, count, type, to, tag, comm, request) ? MPI_SUCCESS : go_Isend_c(buffer, count, type, to, tag, comm, request);
}

DEFINE(int, MPI_Recv, (void *buffer, int count, MPI_Datatype type, int source, int tag, MPI_Comm comm, MPI_Status *status)) {
    return recv(buffer, count, type, source, tag, comm, status) ? MPI_SUCCESS : go_Recv(buffer, count, type, source, tag, comm, status);
}

DEFINE(int, MPI_Recv_c, (void *buffer, MPI_Count count, MPI_Datatype type, int source, int tag, MPI_Comm comm, MPI_Status *status)) {
    return recv(buffer, count, type, source, tag, comm, status) ? MPI_SUCCESS : go_Recv_c(buffer, count, type, source, tag, comm, status);
}

DEFINE(int, MPI_Irecv, (void *buffer, int count, MPI_Datatype type, int source, int tag, MPI_Comm comm, MPI_Request *request)) {
    return irecv(buffer, count, type, source, tag, comm, request) ? MPI_SUCCESS : go_Irecv(buffer, count, type, source, tag, comm, request);
}

DEFINE(int, MPI_Irecv_c, (void *buffer, MPI_Count count, MPI_Datatype type, int source, int tag, MPI_Comm comm, MPI_Request *request)) {
    return irecv(buffer, count, type, source, tag, comm, request) ? MPI_SUCCESS : go_Irecv_c(buffer, count, type, source, tag, comm, request);
}

/* exchange does what it can of MPI_Sendrecv. If that is only the send, it leaves MPI_PROC_NULL as the destination.
 * A lane shows that its rank exists, so nothing is sent for a call that Go would refuse. */
INLINE bool exchange(const void *out, MPI_Count out_count, MPI_Datatype out_type, int *to, int out_tag,
                     void *in, MPI_Count in_count, MPI_Datatype in_type, int source, int in_tag, MPI_Comm comm, MPI_Status *status, int *code) {
    struct lease_request r;
    uintptr_t handle = describe(&r, in, in_count, in_type, source, in_tag, comm) && is_leased(r.key) ? send(out, out_count, out_type, *to, out_tag, comm, false) : 0;
    if (!handle) return false;
    *to = MPI_PROC_NULL;
    return (*code = finish_send(handle, "MPI_Sendrecv")) || receive(&r, source, status);
}

DEFINE(int, MPI_Sendrecv, (const void *out, int out_count, MPI_Datatype out_type, int to, int out_tag,
                           void *in, int in_count, MPI_Datatype in_type, int source, int in_tag, MPI_Comm comm, MPI_Status *status)) {
    int code;
    if (exchange(out, out_count, out_type, &to, out_tag, in, in_count, in_type, source, in_tag, comm, status, &code)) return code;
    return go_Sendrecv(out, out_count, out_type, to, out_tag, in, in_count, in_type, source, in_tag, comm, status);
}

DEFINE(int, MPI_Sendrecv_c, (const void *out, MPI_Count out_count, MPI_Datatype out_type, int to, int out_tag,
                             void *in, MPI_Count in_count, MPI_Datatype in_type, int source, int in_tag, MPI_Comm comm, MPI_Status *status)) {
    int code;
    if (exchange(out, out_count, out_type, &to, out_tag, in, in_count, in_type, source, in_tag, comm, status, &code)) return code;
    return go_Sendrecv_c(out, out_count, out_type, to, out_tag, in, in_count, in_type, source, in_tag, comm, status);
}
