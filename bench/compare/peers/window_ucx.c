/* A window on UCX's own API, with a worker apart from MPI's. MPI only carries the addresses and the key. */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <ucp/api/ucp.h>

#include "rank.h"
#include "window.h"

static const ucp_request_param_t plain;

static ucp_context_h context;
static ucp_worker_h worker;
static ucp_ep_h endpoint;
static ucp_mem_h mapping; /* the owner's */
static ucp_rkey_h key;    /* the origin's */
static uint64_t address;

static void check(ucs_status_t status) {
    if (status != UCS_OK) require(0, "UCX failed:", ucs_status_string(status));
}

static void await(ucs_status_ptr_t request) {
    if (!UCS_PTR_IS_PTR(request)) {
        check(UCS_PTR_STATUS(request));
        return;
    }
    ucs_status_t status;
    while ((status = ucp_request_check_status(request)) == UCS_INPROGRESS) ucp_worker_progress(worker);
    ucp_request_free(request);
    check(status);
}

/* A barrier in which the worker goes on answering, as the other rank may still wait for it. */
static void meet(void) {
    MPI_Request barrier;
    MPI_Ibarrier(WORLD, &barrier);
    for (int met = 0; !met; MPI_Test(&barrier, &met, MPI_STATUS_IGNORE)) ucp_worker_progress(worker);
}

/* Gives every rank a copy of the root's data, which it must free. */
static void *share(const void *data, uint64_t size, int root) {
    MPI_Bcast(&size, 1, MPI_UINT64_T, root, WORLD);
    void *copy = malloc(size);
    require(copy != NULL, "no memory for", "an address or a key");
    if (rank == root) memcpy(copy, data, size);
    MPI_Bcast(copy, size, MPI_BYTE, root, WORLD);
    return copy;
}

static void start_worker(void) {
    ucp_config_t *config;
    check(ucp_config_read(NULL, NULL, &config));
    ucp_params_t uses = {.field_mask = UCP_PARAM_FIELD_FEATURES, .features = UCP_FEATURE_RMA | UCP_FEATURE_AMO64 | UCP_FEATURE_TAG};
    check(ucp_init(&uses, config, &context));
    ucp_config_release(config);
    ucp_worker_params_t unlocked = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE, .thread_mode = UCS_THREAD_MODE_SINGLE};
    check(ucp_worker_create(context, &unlocked, &worker));
}

static void connect_workers(void) {
    ucp_worker_attr_t own = {.field_mask = UCP_WORKER_ATTR_FIELD_ADDRESS};
    check(ucp_worker_query(worker, &own));
    for (int root = ORIGIN; root <= OWNER; root++) {
        void *remote = share(own.address, own.address_length, root);
        ucp_ep_params_t to = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS, .address = remote};
        if (root != rank) check(ucp_ep_create(worker, &to, &endpoint));
        free(remote);
    }
    ucp_worker_release_address(worker, own.address);
    await(ucp_ep_flush_nbx(endpoint, &plain));
    meet();
}

/* Memory that UCX allocates itself can be mapped by a peer on the same host. */
static char *allocate(int size) {
    ucp_mem_map_params_t wanted = {
        .field_mask = UCP_MEM_MAP_PARAM_FIELD_LENGTH | UCP_MEM_MAP_PARAM_FIELD_FLAGS, .length = size, .flags = UCP_MEM_MAP_ALLOCATE};
    check(ucp_mem_map(context, &wanted, &mapping));
    ucp_mem_attr_t given = {.field_mask = UCP_MEM_ATTR_FIELD_ADDRESS};
    check(ucp_mem_query(mapping, &given));
    return given.address;
}

char *window_open(int size) {
    start_worker();
    connect_workers();
    char *memory = NULL;
    void *packed = NULL;
    size_t packed_size = 0;
    if (rank == OWNER) {
        memory = allocate(size);
        /* The header prefers ucp_memh_pack, which aborts in UCX 1.22 when it is asked for a key. */
        check(ucp_rkey_pack(context, mapping, &packed, &packed_size));
    }
    address = (uintptr_t)memory;
    MPI_Bcast(&address, 1, MPI_UINT64_T, OWNER, WORLD);
    void *copy = share(packed, packed_size, OWNER);
    if (rank == OWNER) ucp_rkey_buffer_release(packed);
    else check(ucp_ep_rkey_unpack(endpoint, copy, &key));
    free(copy);
    return memory;
}

void window_close(void) {
    if (rank == ORIGIN) ucp_rkey_destroy(key);
    await(ucp_ep_close_nbx(endpoint, &plain));
    meet();
    if (rank == OWNER) check(ucp_mem_unmap(context, mapping));
    ucp_worker_destroy(worker);
    ucp_cleanup(context);
}

void window_sync(void) { atomic_thread_fence(memory_order_seq_cst); }

void window_end_steps(void) {
    if (rank == ORIGIN) await(ucp_tag_send_nbx(endpoint, NULL, 0, TAG_ACK, &plain));
    else await(ucp_tag_recv_nbx(worker, NULL, 0, TAG_ACK, ~(ucp_tag_t)0, &plain));
    meet();
}

/* The flush starts without a wait for the put, which it covers. */
void window_put(void) {
    ucs_status_ptr_t put = ucp_put_nbx(endpoint, out, bytes, address, key, &plain);
    await(ucp_ep_flush_nbx(endpoint, &plain));
    await(put);
}

void window_get(void) { await(ucp_get_nbx(endpoint, in, bytes, address, key, &plain)); }

void window_fetchadd(void) {
    static const int64_t one = 1;
    static const ucp_request_param_t fetching = {
        .op_attr_mask = UCP_OP_ATTR_FIELD_DATATYPE | UCP_OP_ATTR_FIELD_REPLY_BUFFER, .datatype = ucp_dt_make_contig(8), .reply_buffer = &fetched};
    await(ucp_atomic_op_nbx(endpoint, UCP_ATOMIC_OP_ADD, &one, 1, address, key, &fetching));
}
