/* What C remembers for the program: persistent requests, ranks and sizes. Each part reports whether C started its requests. */
#include "fast.h"

static int in, out;

/* both makes a receive and a send. */
static void both(MPI_Comm comm, MPI_Request pair[2]) {
    MPI_Recv_init(&in, 1, MPI_INT, rank ^ 1, 1, comm, &pair[0]);
    MPI_Send_init(&out, 1, MPI_INT, rank ^ 1, 1, comm, &pair[1]);
}

static int started_in_c(MPI_Request *request) {
    uint64_t before = in_c(POSTED) + in_c(SENT);
    CHECK(!MPI_Start(request));
    return in_c(POSTED) + in_c(SENT) != before;
}

static int release(int count, MPI_Request *requests) {
    for (int i = 0; i < count; i++) CHECK(!MPI_Request_free(&requests[i]) && requests[i] == MPI_REQUEST_NULL);
    return 1;
}

static int is_empty(const MPI_Status *s) { return s->MPI_SOURCE == MPI_ANY_SOURCE && s->MPI_TAG == MPI_ANY_TAG && !count_of(s, MPI_BYTE); }

static void check_inactive(MPI_Request pair[2]) {
    MPI_Status s[2];
    int flag, index, indexes[2];
    CHECK(!MPI_Wait(pair, memset(s, 1, sizeof s)) && is_empty(s));
    CHECK(!MPI_Test(pair + 1, &flag, memset(s, 1, sizeof s)) && flag && is_empty(s));
    CHECK(!MPI_Waitall(2, pair, memset(s, 1, sizeof s)) && is_empty(s) && is_empty(s + 1));
    CHECK(!MPI_Request_get_status(*pair, &flag, memset(s, 1, sizeof s)) && flag && is_empty(s));
    CHECK(!MPI_Waitany(2, pair, &index, s) && index == MPI_UNDEFINED);
    CHECK(!MPI_Testany(2, pair, &index, &flag, s) && flag && index == MPI_UNDEFINED);
    CHECK(!MPI_Waitsome(2, pair, &index, indexes, s) && index == MPI_UNDEFINED);
}

/* Each way of completing them reports each once, and leaves the handles as they were. */
static int repeated(void) {
    enum { WAYS = 8 };
    MPI_Request pair[2], same[2];
    int fast = 0;
    both(WORLD, pair), memcpy(same, pair, sizeof same);
    check_inactive(pair);
    for (int i = 0; i < 4 * WAYS; i++) {
        MPI_Status statuses[2], some[2];
        out = i;
        if (i / WAYS % 2) CHECK(!MPI_Startall(2, pair));
        else fast |= started_in_c(&pair[0]) & started_in_c(&pair[1]);
        for (int way = i % WAYS, left = 2; left > 0;) {
            int found = 1, indexes[2] = {2 - left, 1};
            if (way == 0) CHECK(!MPI_Wait(&pair[*indexes], some));
            if (way == 1) CHECK(!MPI_Test(&pair[*indexes], &found, some));
            if (way == 2) CHECK(!MPI_Waitany(2, pair, indexes, some));
            if (way == 3) CHECK(!MPI_Testany(2, pair, indexes, &found, some));
            if (way == 4 || way == 5) CHECK(!(way == 4 ? MPI_Waitsome : MPI_Testsome)(2, pair, &found, indexes, some));
            if (way > 5) CHECK(way == 6 ? !MPI_Waitall(2, pair, some) : !MPI_Testall(2, pair, &found, some));
            for (int j = 0; j < found * (way > 5 ? 2 : 1); j++, left--) statuses[indexes[j]] = some[j];
        }
        CHECK(in == i && statuses[0].MPI_SOURCE == (rank ^ 1) && statuses[0].MPI_TAG == 1 && count_of(statuses, MPI_INT) == 1);
        CHECK(!memcmp(same, pair, sizeof same));
        if (i >= 3 * WAYS) check_inactive(pair);
    }
    return release(2, pair) && fast;
}

/* A request that has been refused a second start, cancelled or truncated can be started again. */
static int restarted(void) {
    MPI_Request pair[2];
    MPI_Status status;
    int cancelled;
    both(WORLD, pair);
    int fast = started_in_c(pair);
    FAILS(MPI_ERR_REQUEST, MPI_Start(pair));
    CHECK(!MPI_Cancel(pair) && !MPI_Wait(pair, &status) && !MPI_Test_cancelled(&status, &cancelled) && cancelled);
    check_inactive(pair);
    MPI_Barrier(WORLD), warm_up(WORLD);
    fast &= started_in_c(pair);
    MPI_Send((int[2]){0}, 2, MPI_INT, rank ^ 1, 1, WORLD);
    FAILS(MPI_ERR_TRUNCATE, MPI_Wait(pair, IGNORE));
    out = 77;
    CHECK(!MPI_Startall(2, pair));
    FAILS(MPI_ERR_REQUEST, MPI_Start(pair + 1)); /* even if it is done */
    CHECK(!MPI_Wait(pair, &status) && !MPI_Test_cancelled(&status, &cancelled) && !cancelled && in == 77 && !MPI_Wait(pair + 1, IGNORE));
    return release(2, pair) && fast;
}

static int freed_while_active(void) {
    MPI_Request pair[2], old[2];
    int later;
    both(WORLD, pair), memcpy(old, pair, sizeof old);
    in = 0, out = 4;
    int fast = started_in_c(&pair[0]) & started_in_c(&pair[1]);
    release(2, pair);
    CHECK(!MPI_Sendrecv(&(int){5}, 1, MPI_INT, rank ^ 1, 1, &later, 1, MPI_INT, rank ^ 1, 1, WORLD, IGNORE) && later == 5 && in == 4);
    for (int i = 0; i < 2; i++) {
        FAILS(MPI_ERR_REQUEST, MPI_Start(&old[i]));
        FAILS(MPI_ERR_REQUEST, MPI_Wait(&old[i], IGNORE));
    }
    return fast;
}

/* The requests outlive their communicator's handle, whose place another takes. */
static int freed_communicator(void) {
    MPI_Comm comm;
    MPI_Request pair[2];
    MPI_Comm_dup(WORLD, &comm);
    both(comm, pair);
    warm_up(comm);
    int fast = started_in_c(pair);
    MPI_Comm_free(&comm);
    MPI_Comm_dup(WORLD, &comm);
    for (out = 0; out < 4; out++) {
        MPI_Status statuses[2];
        warm_up(comm);
        CHECK(out ? !MPI_Startall(2, pair) : !MPI_Start(pair + 1));
        CHECK(!MPI_Waitall(2, pair, statuses) && in == out && statuses[0].MPI_SOURCE == (rank ^ 1));
    }
    MPI_Comm_free(&comm);
    return release(2, pair) && fast;
}

/* MPI_Startall keeps the order of more requests than C has room for, with wildcards, and with some that only Go can start. */
static int many(void) {
    enum { COUNT = 600, LONG = 3000 };
    static int sent[COUNT + LONG], got[COUNT][LONG];
    MPI_Request requests[2 * COUNT];
    MPI_Status statuses[2 * COUNT];
    for (int i = 0; i < COUNT; i++) {
        int count = i % 50 == 49 ? LONG : 1;
        MPI_Recv_init(got[i], count, MPI_INT, i % 5 ? rank ^ 1 : MPI_ANY_SOURCE, i % 7 ? i % 2 : MPI_ANY_TAG, WORLD, &requests[i]);
        (i % 11 ? MPI_Send_init : MPI_Ssend_init)(sent + i, count, MPI_INT, rank ^ 1, i % 2, WORLD, &requests[COUNT + i]);
    }
    uint64_t before = 0;
    for (int round = 0; round < 3; round++) {
        for (int i = 0; i < LENGTH(sent); i++) sent[i] = round + i;
        warm_up(WORLD), before = in_c(POSTED);
        CHECK(!MPI_Startall(2 * COUNT, requests) && !MPI_Waitall(2 * COUNT, requests, statuses));
        for (int i = 0; i < COUNT; i++) CHECK(statuses[i].MPI_TAG == i % 2 && !memcmp(got[i], sent + i, count_of(&statuses[i], MPI_BYTE)) && got[i][0] == round + i);
    }
    return release(2 * COUNT, requests) && in_c(POSTED) != before;
}

void persistent(void) {
    int (*const parts[])(void) = {repeated, restarted, freed_while_active, freed_communicator, many};
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    for (int i = 0; i < LENGTH(parts); i++) {
        for (int fast = 0; !everywhere(fast);) warm_up(WORLD), fast |= parts[i]();
    }
}

/* The second answer is C's. */
static void check_numbers(MPI_Comm comm, int kind) {
    int want_rank = kind == 0 ? size - 1 - rank : kind == 1 ? rank / 2 : 0, want_size = kind == 0 ? size : kind == 1 ? (size + 1 - rank % 2) / 2 : 1;
    for (int i = 0, got; i < 2; i++) CHECK(!MPI_Comm_rank(comm, &got) && got == want_rank && !MPI_Comm_size(comm, &got) && got == want_size);
}

static int on_delete(MPI_Comm comm, int key, void *kind, void *unused) { return check_numbers(comm, (int)(intptr_t)kind), MPI_SUCCESS; }

/* There are more communicators than C has places, and new ones take the slots of those that have been freed. */
void numbers(void) {
    enum { LIVE = 300, KINDS = 3 };
    MPI_Comm comms[LIVE];
    int kinds[LIVE], key, got;
    uint64_t common = 1;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_delete, &key, NULL);
    for (int i = 0; i < 2 * LIVE; i++) {
        int at = i % LIVE, kind = kinds[at] = below(&common, KINDS);
        if (i >= LIVE) {
            MPI_Comm old = comms[at];
            CHECK(!(i % 2 ? MPI_Comm_free : MPI_Comm_disconnect)(&comms[at]));
            FAILS(MPI_ERR_COMM, MPI_Comm_rank(old, &got));
            FAILS(MPI_ERR_COMM, MPI_Comm_size(old, &got));
        }
        MPI_Comm_split(WORLD, kind == 0 ? 0 : kind == 1 ? rank % 2 : rank, kind ? rank : -rank, &comms[at]);
        MPI_Comm_set_attr(comms[at], key, (void *)(intptr_t)kind);
        for (int j = 0; j <= i && j < LIVE; j++) check_numbers(comms[j], kinds[j]);
        FAILS(MPI_ERR_ARG, MPI_Comm_rank(comms[at], NULL));
    }
    FAILS(MPI_ERR_COMM, MPI_Comm_rank((MPI_Comm)0, &got));
    FAILS(MPI_ERR_COMM, MPI_Comm_size(MPI_COMM_NULL, &got));
}
