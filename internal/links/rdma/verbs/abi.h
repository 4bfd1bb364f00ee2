// The part of libibverbs' binary interface that Sennit uses. A system test checks each line against
// <infiniband/verbs.h>, so keep to one declaration a line. It skips the fields called unused, and the size of
// a structure that is marked as a prefix.

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

enum {
	IBV_TRANSPORT_IB = 0,
	IBV_PORT_ACTIVE = 4,
	IBV_LINK_LAYER_ETHERNET = 2,
	IBV_QPF_GRH_REQUIRED = 1,
	IBV_GID_TYPE_ROCE_V2 = 2,
	IBV_MTU_256 = 1,
	IBV_MTU_4096 = 5,
	IBV_ACCESS_LOCAL_WRITE = 1,
	IBV_ACCESS_REMOTE_READ = 4,
	IBV_QPT_RC = 2,
	IBV_QPS_INIT = 1,
	IBV_QPS_RTR = 2,
	IBV_QPS_RTS = 3,
	IBV_QPS_ERR = 6,
	IBV_QP_STATE = 1 << 0,
	IBV_QP_ACCESS_FLAGS = 1 << 3,
	IBV_QP_PKEY_INDEX = 1 << 4,
	IBV_QP_PORT = 1 << 5,
	IBV_QP_AV = 1 << 7,
	IBV_QP_PATH_MTU = 1 << 8,
	IBV_QP_TIMEOUT = 1 << 9,
	IBV_QP_RETRY_CNT = 1 << 10,
	IBV_QP_RNR_RETRY = 1 << 11,
	IBV_QP_RQ_PSN = 1 << 12,
	IBV_QP_MAX_QP_RD_ATOMIC = 1 << 13,
	IBV_QP_MIN_RNR_TIMER = 1 << 15,
	IBV_QP_SQ_PSN = 1 << 16,
	IBV_QP_MAX_DEST_RD_ATOMIC = 1 << 17,
	IBV_QP_DEST_QPN = 1 << 20,
	IBV_WR_SEND = 2,
	IBV_WR_RDMA_READ = 4,
	IBV_SEND_SIGNALED = 2,
	IBV_SEND_INLINE = 8,
	IBV_WC_SUCCESS = 0,
	IBV_WC_REM_ACCESS_ERR = 10,
	IBV_EVENT_CQ_ERR = 0,
	IBV_EVENT_QP_FATAL = 1,
	IBV_EVENT_QP_REQ_ERR = 2,
	IBV_EVENT_QP_ACCESS_ERR = 3,
	IBV_EVENT_DEVICE_FATAL = 8,
	IBV_EVENT_PORT_ACTIVE = 9,
	IBV_EVENT_PORT_ERR = 10,
	IBV_EVENT_LID_CHANGE = 11,
	IBV_EVENT_SRQ_ERR = 14,
	IBV_EVENT_QP_LAST_WQE_REACHED = 16,
	IBV_EVENT_GID_CHANGE = 18,
};

struct ibv_context;
struct ibv_pd;
struct _compat_ibv_port_attr;

struct ibv_device { // prefix
	void *unused_ops[2];
	int node_type;
	int transport_type;
	char name[64];
};

struct ibv_device_attr {
	uint64_t unused_identity[12];
	uint32_t unused_limits[12];
	int max_qp_rd_atom;
	int unused_datagram_limits[2];
	int max_qp_init_rd_atom;
	int unused_more_limits[16];
	uint16_t max_pkeys;
	uint8_t local_ca_ack_delay;
	uint8_t phys_port_cnt;
};

struct ibv_port_attr { // prefix
	int state;
	int max_mtu;
	int active_mtu;
	int gid_tbl_len;
	uint32_t unused_counters[4];
	uint16_t pkey_tbl_len;
	uint16_t lid;
	uint16_t sm_lid;
	uint8_t unused_link[8];
	uint8_t link_layer;
	uint8_t flags;
	uint16_t port_cap_flags2;
};

union ibv_gid {
	uint8_t raw[16];
	uint64_t unused_alignment;
};

struct ibv_gid_entry {
	union ibv_gid gid;
	uint32_t gid_index;
	uint32_t port_num;
	uint32_t gid_type;
	uint32_t ndev_ifindex;
};

struct ibv_mr {
	void *unused_owners[3];
	size_t length;
	uint32_t handle;
	uint32_t lkey;
	uint32_t rkey;
};

struct ibv_comp_channel { // prefix
	struct ibv_context *context;
	int fd;
};

struct ibv_cq { // prefix
	struct ibv_context *context;
};

struct ibv_srq { // prefix
	struct ibv_context *context;
};

struct ibv_qp { // prefix
	struct ibv_context *context;
	void *unused_queues[5];
	uint32_t handle;
	uint32_t qp_num;
};

struct ibv_srq_attr {
	uint32_t max_wr;
	uint32_t max_sge;
	uint32_t srq_limit;
};

struct ibv_srq_init_attr {
	void *srq_context;
	struct ibv_srq_attr attr;
};

struct ibv_qp_cap {
	uint32_t max_send_wr;
	uint32_t max_recv_wr;
	uint32_t max_send_sge;
	uint32_t max_recv_sge;
	uint32_t max_inline_data;
};

struct ibv_qp_init_attr {
	void *qp_context;
	struct ibv_cq *send_cq;
	struct ibv_cq *recv_cq;
	struct ibv_srq *srq;
	struct ibv_qp_cap cap;
	int qp_type;
	int sq_sig_all;
};

struct ibv_global_route {
	union ibv_gid dgid;
	uint32_t flow_label;
	uint8_t sgid_index;
	uint8_t hop_limit;
	uint8_t traffic_class;
};

struct ibv_ah_attr {
	struct ibv_global_route grh;
	uint16_t dlid;
	uint8_t unused_service[3];
	uint8_t is_global;
	uint8_t port_num;
};

struct ibv_qp_attr {
	int qp_state;
	int cur_qp_state;
	int path_mtu;
	int path_mig_state;
	uint32_t qkey;
	uint32_t rq_psn;
	uint32_t sq_psn;
	uint32_t dest_qp_num;
	unsigned qp_access_flags;
	struct ibv_qp_cap cap;
	struct ibv_ah_attr ah_attr;
	struct ibv_ah_attr alt_ah_attr;
	uint16_t pkey_index;
	uint8_t unused_draining[4];
	uint8_t max_rd_atomic;
	uint8_t max_dest_rd_atomic;
	uint8_t min_rnr_timer;
	uint8_t port_num;
	uint8_t timeout;
	uint8_t retry_cnt;
	uint8_t rnr_retry;
	uint8_t unused_alternative[2];
	uint32_t rate_limit;
};

struct ibv_sge {
	uint64_t addr;
	uint32_t length;
	uint32_t lkey;
};

struct ibv_send_wr {
	uint64_t wr_id;
	struct ibv_send_wr *next;
	struct ibv_sge *sg_list;
	int num_sge;
	int opcode;
	unsigned send_flags;
	uint32_t imm_data;
	uint64_t remote_addr; // wr.rdma.remote_addr
	uint32_t rkey; // wr.rdma.rkey
	uint64_t unused_other_requests[9];
};

struct ibv_recv_wr {
	uint64_t wr_id;
	struct ibv_recv_wr *next;
	struct ibv_sge *sg_list;
	int num_sge;
};

struct ibv_wc {
	uint64_t wr_id;
	int status;
	int opcode;
	uint32_t vendor_err;
	uint32_t byte_len;
	uint32_t imm_data;
	uint32_t qp_num;
	uint32_t unused_source[4];
};

struct ibv_async_event {
	struct ibv_qp *qp; // element.qp
	int event_type;
};

struct ibv_context_ops {
	void *unused_before_cq[11];
	int (*poll_cq)(struct ibv_cq *, int, struct ibv_wc *);
	int (*req_notify_cq)(struct ibv_cq *, int);
	void *unused_before_srq[7];
	int (*post_srq_recv)(struct ibv_srq *, struct ibv_recv_wr *, struct ibv_recv_wr **);
	void *unused_before_send[4];
	int (*post_send)(struct ibv_qp *, struct ibv_send_wr *, struct ibv_send_wr **);
	void *unused_rest[6];
};

struct ibv_context { // prefix
	struct ibv_device *device;
	struct ibv_context_ops ops;
	int cmd_fd;
	int async_fd;
	int num_comp_vectors;
};

// The functions to look up: F(result, name, parameters).
#define VERBS_FUNCTIONS(F) \
	F(struct ibv_device **, ibv_get_device_list, (int *)) \
	F(void, ibv_free_device_list, (struct ibv_device **)) \
	F(struct ibv_context *, ibv_open_device, (struct ibv_device *)) \
	F(int, ibv_close_device, (struct ibv_context *)) \
	F(int, ibv_query_device, (struct ibv_context *, struct ibv_device_attr *)) \
	F(int, ibv_query_port, (struct ibv_context *, uint8_t, struct _compat_ibv_port_attr *)) \
	F(ssize_t, _ibv_query_gid_table, (struct ibv_context *, struct ibv_gid_entry *, size_t, uint32_t, size_t)) \
	F(int, ibv_get_async_event, (struct ibv_context *, struct ibv_async_event *)) \
	F(void, ibv_ack_async_event, (struct ibv_async_event *)) \
	F(struct ibv_pd *, ibv_alloc_pd, (struct ibv_context *)) \
	F(int, ibv_dealloc_pd, (struct ibv_pd *)) \
	F(struct ibv_mr *, ibv_reg_mr_iova, (struct ibv_pd *, void *, size_t, uint64_t, int)) \
	F(int, ibv_dereg_mr, (struct ibv_mr *)) \
	F(struct ibv_comp_channel *, ibv_create_comp_channel, (struct ibv_context *)) \
	F(int, ibv_destroy_comp_channel, (struct ibv_comp_channel *)) \
	F(struct ibv_cq *, ibv_create_cq, (struct ibv_context *, int, void *, struct ibv_comp_channel *, int)) \
	F(int, ibv_destroy_cq, (struct ibv_cq *)) \
	F(int, ibv_get_cq_event, (struct ibv_comp_channel *, struct ibv_cq **, void **)) \
	F(void, ibv_ack_cq_events, (struct ibv_cq *, unsigned)) \
	F(struct ibv_srq *, ibv_create_srq, (struct ibv_pd *, struct ibv_srq_init_attr *)) \
	F(int, ibv_destroy_srq, (struct ibv_srq *)) \
	F(struct ibv_qp *, ibv_create_qp, (struct ibv_pd *, struct ibv_qp_init_attr *)) \
	F(int, ibv_modify_qp, (struct ibv_qp *, struct ibv_qp_attr *, int)) \
	F(int, ibv_destroy_qp, (struct ibv_qp *)) \
	F(const char *, ibv_wc_status_str, (unsigned))
