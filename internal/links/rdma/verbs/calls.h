// Go cannot call through a function pointer, so each call of libibverbs has a function here. One that gives
// an int gives 0 or an errno, unless it says otherwise. One that gives a pointer sets errno if that is NULL.

#include "abi.h"

// Gives NULL, or why the library cannot be used.
const char *sennit_verbs_load(void);

struct ibv_device **sennit_verbs_list(int *count);
void sennit_verbs_free_list(struct ibv_device **list);
const char *sennit_verbs_status(int status);

struct sennit_verbs_device {
	struct ibv_context *context;
	struct ibv_comp_channel *channel;
	struct ibv_cq *cq;
	struct ibv_pd *pd;
	struct ibv_srq *srq;
	struct ibv_mr *mr;
	uintptr_t slots;
	uint32_t slot_bytes;
	struct ibv_device_attr attr;
};

int sennit_verbs_open(struct sennit_verbs_device *d, struct ibv_device *device);
int sennit_verbs_make_queues(struct sennit_verbs_device *d, int slots, int receives, int completions, unsigned vector);
// Frees whatever has been made.
void sennit_verbs_close(struct sennit_verbs_device *d);
int sennit_verbs_port(struct sennit_verbs_device *d, uint8_t port, struct ibv_port_attr *attr);
// These two give a count, or a negative number.
ssize_t sennit_verbs_gids(struct sennit_verbs_device *d, struct ibv_gid_entry *entries, size_t most);
int sennit_verbs_poll(struct sennit_verbs_device *d, struct ibv_wc *completions, int most);
int sennit_verbs_receive(struct sennit_verbs_device *d, const uint32_t *slots, int count);
int sennit_verbs_arm(struct sennit_verbs_device *d);
int sennit_verbs_woken(struct sennit_verbs_device *d);
// Sets qp_num only for an event of a queue pair.
int sennit_verbs_event(struct sennit_verbs_device *d, int *type, uint32_t *qp_num);

struct ibv_pd *sennit_verbs_new_pd(struct sennit_verbs_device *d);
void sennit_verbs_free_pd(struct ibv_pd *pd);
struct ibv_qp *sennit_verbs_new_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr);
int sennit_verbs_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask);
void sennit_verbs_free_qp(struct ibv_qp *qp);
struct ibv_mr *sennit_verbs_register(struct ibv_pd *pd, uintptr_t memory, size_t bytes, uint64_t address, int access);
int sennit_verbs_deregister(struct ibv_mr *mr);
int sennit_verbs_post(struct ibv_qp *qp, uint64_t id, int opcode, unsigned flags, struct ibv_sge local, uint64_t address, uint32_t key);
