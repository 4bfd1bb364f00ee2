//go:build cgo

#include "calls.h"

#include <dlfcn.h>
#include <errno.h>

#define DECLARE(result, name, parameters) static result(*name) parameters;
VERBS_FUNCTIONS(DECLARE)

const char *sennit_verbs_load(void) {
	void *library = dlopen("libibverbs.so.1", RTLD_NOW | RTLD_LOCAL);
	if (!library) return dlerror();
#define LOOK_UP(result, name, parameters) \
	if (!(name = (result(*) parameters)dlsym(library, #name))) return "it lacks " #name ", so it is older than rdma-core 32";
	VERBS_FUNCTIONS(LOOK_UP)
	return NULL;
}

// Not every provider sets errno when it fails.
static int failure(void) { return errno ? errno : EIO; }

struct ibv_device **sennit_verbs_list(int *count) { return ibv_get_device_list(count); }
void sennit_verbs_free_list(struct ibv_device **list) { ibv_free_device_list(list); }
const char *sennit_verbs_status(int status) { return ibv_wc_status_str(status); }

int sennit_verbs_open(struct sennit_verbs_device *d, struct ibv_device *device) {
	errno = 0;
	if (!(d->context = ibv_open_device(device))) return failure();
	return ibv_query_device(d->context, &d->attr);
}

int sennit_verbs_make_queues(struct sennit_verbs_device *d, int slots, int receives, int completions, unsigned vector) {
	struct ibv_srq_init_attr shared = {.attr = {.max_wr = receives, .max_sge = 1}};
	int vectors = d->context->num_comp_vectors;
	errno = 0;
	if (!(d->channel = ibv_create_comp_channel(d->context)) ||
	    !(d->cq = ibv_create_cq(d->context, completions, NULL, d->channel, vectors > 0 ? vector % vectors : 0)) ||
	    !(d->pd = ibv_alloc_pd(d->context)) ||
	    !(d->srq = ibv_create_srq(d->pd, &shared)) ||
	    !(d->mr = sennit_verbs_register(d->pd, d->slots, (size_t)slots * d->slot_bytes, d->slots, IBV_ACCESS_LOCAL_WRITE)))
		return failure();
	return 0;
}

void sennit_verbs_close(struct sennit_verbs_device *d) {
	if (d->srq) ibv_destroy_srq(d->srq);
	if (d->mr) ibv_dereg_mr(d->mr);
	if (d->pd) ibv_dealloc_pd(d->pd);
	if (d->cq) ibv_destroy_cq(d->cq);
	if (d->channel) ibv_destroy_comp_channel(d->channel);
	if (d->context) ibv_close_device(d->context);
}

int sennit_verbs_port(struct sennit_verbs_device *d, uint8_t port, struct ibv_port_attr *attr) {
	return ibv_query_port(d->context, port, (struct _compat_ibv_port_attr *)attr);
}

ssize_t sennit_verbs_gids(struct sennit_verbs_device *d, struct ibv_gid_entry *entries, size_t most) {
	return _ibv_query_gid_table(d->context, entries, most, 0, sizeof *entries);
}

int sennit_verbs_poll(struct sennit_verbs_device *d, struct ibv_wc *completions, int most) {
	return d->context->ops.poll_cq(d->cq, most, completions);
}

int sennit_verbs_receive(struct sennit_verbs_device *d, const uint32_t *slots, int count) {
	enum { BATCH = 64 };
	struct ibv_sge memory[BATCH];
	struct ibv_recv_wr requests[BATCH], *bad;
	int error = 0;
	for (; count > 0 && !error; slots += BATCH, count -= BATCH) {
		int n = count < BATCH ? count : BATCH;
		for (int i = 0; i < n; i++) {
			memory[i] = (struct ibv_sge){d->slots + (uintptr_t)slots[i] * d->slot_bytes, d->slot_bytes, d->mr->lkey};
			requests[i] = (struct ibv_recv_wr){slots[i], i + 1 < n ? &requests[i + 1] : NULL, &memory[i], 1};
		}
		error = d->context->ops.post_srq_recv(d->srq, requests, &bad);
	}
	return error;
}

int sennit_verbs_arm(struct sennit_verbs_device *d) { return d->context->ops.req_notify_cq(d->cq, 0); }

int sennit_verbs_woken(struct sennit_verbs_device *d) {
	struct ibv_cq *cq;
	void *context;
	errno = 0;
	if (ibv_get_cq_event(d->channel, &cq, &context)) return failure();
	ibv_ack_cq_events(cq, 1);
	return 0;
}

int sennit_verbs_event(struct sennit_verbs_device *d, int *type, uint32_t *qp_num) {
	struct ibv_async_event event;
	errno = 0;
	if (ibv_get_async_event(d->context, &event)) return failure();
	switch (*type = event.event_type) {
	case IBV_EVENT_QP_FATAL:
	case IBV_EVENT_QP_REQ_ERR:
	case IBV_EVENT_QP_ACCESS_ERR:
	case IBV_EVENT_QP_LAST_WQE_REACHED:
		*qp_num = event.qp->qp_num;
	}
	ibv_ack_async_event(&event);
	return 0;
}

struct ibv_pd *sennit_verbs_new_pd(struct sennit_verbs_device *d) { return ibv_alloc_pd(d->context); }
void sennit_verbs_free_pd(struct ibv_pd *pd) { ibv_dealloc_pd(pd); }
struct ibv_qp *sennit_verbs_new_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr) { return ibv_create_qp(pd, attr); }
int sennit_verbs_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask) { return ibv_modify_qp(qp, attr, mask); }
void sennit_verbs_free_qp(struct ibv_qp *qp) { ibv_destroy_qp(qp); }

struct ibv_mr *sennit_verbs_register(struct ibv_pd *pd, uintptr_t memory, size_t bytes, uint64_t address, int access) {
	return ibv_reg_mr_iova(pd, (void *)memory, bytes, address, access);
}

int sennit_verbs_deregister(struct ibv_mr *mr) { return ibv_dereg_mr(mr); }

int sennit_verbs_post(struct ibv_qp *qp, uint64_t id, int opcode, unsigned flags, struct ibv_sge local, uint64_t address, uint32_t key) {
	struct ibv_send_wr *bad, request = {
		.wr_id = id, .sg_list = &local, .num_sge = 1, .opcode = opcode, .send_flags = flags | IBV_SEND_SIGNALED,
		.remote_addr = address, .rkey = key,
	};
	return qp->context->ops.post_send(qp, &request, &bad);
}
