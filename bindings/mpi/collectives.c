/* The shortest collectives, which take one round of the host's segment, or a few messages. They post and compute what Go would, so each
 * rank may take either path. Whatever is unusual or wrong is left to Go. */
#include "round.h"

/* These give the bits of internal/job/reduce's plain loops. Of two NaNs, the left one is kept. */
#define EACH(type, expression)                                  \
    for (size_t i = 0; i < bytes / sizeof(type); i++) {         \
        type a = left->type##s[i], b = right->type##s[i];       \
        left->type##s[i] = (type)(expression);                  \
    }                                                           \
    break;
#define INTEGER(type)                                           \
    switch (op) {                                               \
    case SHORTCUT_SUM: EACH(type, (uint64_t)a + (uint64_t)b)    \
    case SHORTCUT_PROD: EACH(type, (uint64_t)a * (uint64_t)b)   \
    case SHORTCUT_MIN: EACH(type, a > b ? b : a)                \
    case SHORTCUT_MAX: EACH(type, a < b ? b : a)                \
    case SHORTCUT_BAND: EACH(type, a & b)                       \
    case SHORTCUT_BOR: EACH(type, a | b)                        \
    case SHORTCUT_BXOR: EACH(type, a ^ b)                       \
    case SHORTCUT_LAND: EACH(type, a && b)                      \
    case SHORTCUT_LOR: EACH(type, a || b)                       \
    case SHORTCUT_LXOR: EACH(type, !a != !b)                    \
    }                                                           \
    break;
/* The choice is made among the bits, as a processor's own minimum may flush a denormal. */
#define PICK(type, bits, is_worse) \
    EACH(bits, is_worse(left->type##s[i], right->type##s[i]) || (__builtin_isnan(right->type##s[i]) && !__builtin_isnan(left->type##s[i])) ? b : a)
#define FLOATING(type, bits)                                           \
    switch (op) {                                                      \
    case SHORTCUT_SUM: EACH(type, a + (__builtin_isnan(a) ? a : b))    \
    case SHORTCUT_PROD: EACH(type, a * (__builtin_isnan(a) ? a : b))   \
    case SHORTCUT_MIN: PICK(type, bits, __builtin_isgreater)           \
    case SHORTCUT_MAX: PICK(type, bits, __builtin_isless)              \
    }                                                                  \
    break;

static void combine(int number, uintptr_t op, size_t bytes, union data *left, const union data *right) {
    switch (number) {
    case SHORTCUT_SIGNED + 1: INTEGER(int8_t)
    case SHORTCUT_SIGNED + 2: INTEGER(int16_t)
    case SHORTCUT_SIGNED + 4: INTEGER(int32_t)
    case SHORTCUT_SIGNED + 8: INTEGER(int64_t)
    case SHORTCUT_UNSIGNED + 1: INTEGER(uint8_t)
    case SHORTCUT_UNSIGNED + 2: INTEGER(uint16_t)
    case SHORTCUT_UNSIGNED + 4: INTEGER(uint32_t)
    case SHORTCUT_UNSIGNED + 8: INTEGER(uint64_t)
    case SHORTCUT_FLOATING + 4: FLOATING(float, uint32_t)
    case SHORTCUT_FLOATING + 8: FLOATING(double, uint64_t)
    }
}

/* fold groups the ranks as grouping.go does: the first ones pair up to leave a power of two, which is halved in turn. */
INLINE void fold(const struct round *r, int number, uintptr_t op, size_t bytes, void *result) {
    union data all[COLL_MOST_RANKS];
    int size = r->team->size, cube = 1 << (31 - __builtin_clz(size)), pairs = size - cube;
    for (int i = 0; i < cube; i++) {
        copy(&all[i], posted(r, i + (i < pairs ? i : pairs)), bytes);
        if (i < pairs) combine(number, op, bytes, &all[i], posted(r, 2 * i + 1));
    }
    for (int step = 1; step < cube; step *= 2)
        for (int i = 0; i < cube; i += 2 * step) combine(number, op, bytes, &all[i], &all[i + step]);
    copy(result, &all[0], bytes);
}

/* by_plan does a barrier or an all-reduce by messages: see plan.go. It writes result only if it does all of it. */
static bool by_plan(struct round *r, const struct coll_plan *plan, MPI_Comm comm, uint64_t fields, uint64_t rest,
                    int number, uintptr_t op, const void *data, void *result, size_t bytes) {
    struct coll_plans *plans = &r->team->plans;
    if (!plan->count || !begin(r, fields, rest, NULL)) return false;
    union data values[COLL_MOST_VALUES], left;
    uint64_t space = ((uint64_t)(uintptr_t)comm ^ FAST_COLLECTIVES) << 32;
    uint32_t receives = plans->transfers = 0;
    copy(&values[0], data, bytes);
    for (const struct coll_planned_step *step = plan->steps; step < plan->steps + plan->count; step++) {
        if (step->action == COLL_SEND) {
            uintptr_t sent = fast_send(space | step->peer, r->tag, &values[step->left], bytes);
            plans->transfers += sent != 0;
            if (sent != FAST_SENT) return hand_over(r, r->team->rank);
        } else if (step->action == COLL_RECEIVE) {
            if (!fast_receive(space | step->peer, r->tag, plans->received[receives], bytes)) return hand_over(r, r->team->rank);
            copy(&values[step->dst], plans->received[receives++], bytes);
            plans->transfers++;
        } else {
            copy(&left, &values[step->left], bytes);
            if (step->action == COLL_COMBINE) combine(number, op, bytes, &left, &values[step->right]);
            copy(&values[step->dst], &left, bytes);
        }
    }
    copy(result, &values[0], bytes);
    return end(r);
}

/* short_bytes gives the length of some items if they fit a post, or else 0. */
INLINE size_t short_bytes(MPI_Count count, size_t each) {
    return (uint64_t)count <= COLL_INLINE_BYTES && count * each <= COLL_INLINE_BYTES ? count * each : 0;
}

INLINE uint64_t at_root(int root) { return (uint64_t)root << COLL_ROOT_SHIFT; }

/* Each of these reports whether it has done the collective. One that has no root is given 0. */

INLINE bool barrier(MPI_Comm comm) {
    struct round r;
    if (!find_team(&r, comm)) return false;
    if (!has_segment(&r)) return by_plan(&r, &r.team->plans.barrier, comm, COLL_BARRIER, 0, 0, 0, &r, &r, 0);
    return post(&r, COLL_BARRIER, 0, NULL, 0) && await_all(&r) && end(&r);
}

static bool broadcast(void *buffer, MPI_Count count, MPI_Datatype type, int root, MPI_Comm comm) {
    struct round r;
    size_t bytes = short_bytes(count, fast_type_bytes(type));
    if (!bytes || !find_team(&r, comm) || root < 0 || root >= r.team->size || !is_buffer(buffer)) return false;
    bool is_root = root == r.team->rank;
    if (!post(&r, COLL_BROADCAST | COLL_OF_BYTES | at_root(root) | bytes, 0, buffer, is_root ? bytes : 0)) return false;
    if (is_root) return end(&r);
    return await(&r, root) && (copy(buffer, posted(&r, root), bytes), end(&r));
}

static bool reduce(uint64_t kind, const void *send, void *recv, MPI_Count count, MPI_Datatype type, MPI_Op op, int root, MPI_Comm comm) {
    struct round r;
    uintptr_t which = (uintptr_t)op - SHORTCUT_FIRST_OP, of = (uintptr_t)type - SHORTCUT_FIRST_TYPE;
    if (which >= SHORTCUT_OPS || of >= SHORTCUT_TYPES || !find_team(&r, comm) || root < 0 || root >= r.team->size) return false;
    const struct shortcut_operation *o = &r.operations[which * SHORTCUT_TYPES + of];
    size_t bytes = short_bytes(count, o->bytes);
    bool gets = kind == COLL_ALL_REDUCE || root == r.team->rank;
    if (gets && (send == recv || !is_buffer(recv))) return false;
    if (gets && send == MPI_IN_PLACE) send = recv;
    if (!bytes || !is_buffer(send)) return false;
    uint64_t fields = kind | o->fields | at_root(root) | count * o->elements;
    if (!has_segment(&r) && kind == COLL_ALL_REDUCE) {
        return by_plan(&r, &r.team->plans.all_reduce, comm, fields, o->rest, o->number + o->bytes, (uintptr_t)op, send, recv, bytes);
    }
    if (!post(&r, fields, o->rest, send, bytes)) return false;
    if (!gets) return end(&r);
    return await_all(&r) && (fold(&r, o->number + o->bytes, (uintptr_t)op, bytes, recv), end(&r));
}

/* collect is a gather, an all-gather or an all-to-all, which posts all its blocks together. */
static bool collect(uint64_t kind, const void *send, MPI_Count send_count, MPI_Datatype send_type,
                    char *recv, MPI_Count recv_count, MPI_Datatype recv_type, int root, MPI_Comm comm) {
    struct round r;
    if (!find_team(&r, comm) || root < 0 || root >= r.team->size) return false;
    int64_t rank = r.team->rank, size = r.team->size;
    bool gets = kind != COLL_GATHER || root == rank, in_place = gets && send == MPI_IN_PLACE;
    size_t expected = short_bytes(recv_count, fast_type_bytes(recv_type));
    size_t bytes = in_place ? expected : short_bytes(send_count, fast_type_bytes(send_type));
    size_t whole = kind == COLL_ALL_TO_ALL ? size * bytes : bytes, ours = kind == COLL_ALL_TO_ALL ? rank * bytes : 0;
    if (gets) {
        const void *same = recv + (rank * bytes - ours);
        if (!is_buffer(recv) || bytes != expected || send == same) return false;
        if (in_place) send = same;
    }
    if (!bytes || whole > COLL_INLINE_BYTES || !is_buffer(send)) return false;
    if (!post(&r, kind | COLL_OF_BYTES | at_root(root) | bytes, 0, send, whole) || (gets && !await_all(&r))) return false;
    for (int64_t from = 0; gets && from < size; from++) copy(recv + from * bytes, (const char *)posted(&r, from) + ours, bytes);
    return end(&r);
}

_Static_assert(COLL_INLINE_BYTES <= 2 * COLL_PACKED_BLOCK_BYTES, "Go posts the blocks of any such all-to-all together");

DEFINE(int, MPI_Barrier, (MPI_Comm comm)) { return barrier(comm) ? MPI_SUCCESS : go_Barrier(comm); }

DEFINE(int, MPI_Bcast, (void *buffer, int count, MPI_Datatype type, int root, MPI_Comm comm)) {
    return broadcast(buffer, count, type, root, comm) ? MPI_SUCCESS : go_Bcast(buffer, count, type, root, comm);
}

DEFINE(int, MPI_Bcast_c, (void *buffer, MPI_Count count, MPI_Datatype type, int root, MPI_Comm comm)) {
    return broadcast(buffer, count, type, root, comm) ? MPI_SUCCESS : go_Bcast_c(buffer, count, type, root, comm);
}

DEFINE(int, MPI_Reduce, (const void *send, void *recv, int count, MPI_Datatype type, MPI_Op op, int root, MPI_Comm comm)) {
    return reduce(COLL_REDUCE, send, recv, count, type, op, root, comm) ? MPI_SUCCESS : go_Reduce(send, recv, count, type, op, root, comm);
}

DEFINE(int, MPI_Reduce_c, (const void *send, void *recv, MPI_Count count, MPI_Datatype type, MPI_Op op, int root, MPI_Comm comm)) {
    return reduce(COLL_REDUCE, send, recv, count, type, op, root, comm) ? MPI_SUCCESS : go_Reduce_c(send, recv, count, type, op, root, comm);
}

DEFINE(int, MPI_Allreduce, (const void *send, void *recv, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm)) {
    return reduce(COLL_ALL_REDUCE, send, recv, count, type, op, 0, comm) ? MPI_SUCCESS : go_Allreduce(send, recv, count, type, op, comm);
}

DEFINE(int, MPI_Allreduce_c, (const void *send, void *recv, MPI_Count count, MPI_Datatype type, MPI_Op op, MPI_Comm comm)) {
    return reduce(COLL_ALL_REDUCE, send, recv, count, type, op, 0, comm) ? MPI_SUCCESS : go_Allreduce_c(send, recv, count, type, op, comm);
}

#define BLOCKS(Count) const void *send, Count send_count, MPI_Datatype send_type, void *recv, Count recv_count, MPI_Datatype recv_type
#define THE_BLOCKS send, send_count, send_type, recv, recv_count, recv_type

DEFINE(int, MPI_Gather, (BLOCKS(int), int root, MPI_Comm comm)) {
    return collect(COLL_GATHER, THE_BLOCKS, root, comm) ? MPI_SUCCESS : go_Gather(THE_BLOCKS, root, comm);
}

DEFINE(int, MPI_Gather_c, (BLOCKS(MPI_Count), int root, MPI_Comm comm)) {
    return collect(COLL_GATHER, THE_BLOCKS, root, comm) ? MPI_SUCCESS : go_Gather_c(THE_BLOCKS, root, comm);
}

DEFINE(int, MPI_Allgather, (BLOCKS(int), MPI_Comm comm)) {
    return collect(COLL_ALL_GATHER, THE_BLOCKS, 0, comm) ? MPI_SUCCESS : go_Allgather(THE_BLOCKS, comm);
}

DEFINE(int, MPI_Allgather_c, (BLOCKS(MPI_Count), MPI_Comm comm)) {
    return collect(COLL_ALL_GATHER, THE_BLOCKS, 0, comm) ? MPI_SUCCESS : go_Allgather_c(THE_BLOCKS, comm);
}

DEFINE(int, MPI_Alltoall, (BLOCKS(int), MPI_Comm comm)) {
    return collect(COLL_ALL_TO_ALL, THE_BLOCKS, 0, comm) ? MPI_SUCCESS : go_Alltoall(THE_BLOCKS, comm);
}

DEFINE(int, MPI_Alltoall_c, (BLOCKS(MPI_Count), MPI_Comm comm)) {
    return collect(COLL_ALL_TO_ALL, THE_BLOCKS, 0, comm) ? MPI_SUCCESS : go_Alltoall_c(THE_BLOCKS, comm);
}
