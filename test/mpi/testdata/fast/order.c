/* Every message arrives whole and in order, whichever way each end takes. */
#include <pthread.h>

#include "fast.h"

enum { WINDOW = 40, MOST_BYTES = 70000, TAGS = 3 };

struct message {
    int bytes, tag, offset, comm;
};

static char *pattern, *room;
static MPI_Comm comms[2];
static MPI_Datatype derived; /* a byte that only Go knows */

static void start_send(const struct message *m, int to, int way, MPI_Request *request) {
    const char *data = pattern + m->offset;
    if (way == 0) {
        MPI_Issend(data, m->bytes, MPI_BYTE, to, m->tag, comms[m->comm], request);
    } else if (way < 16 && m->bytes < 1000) {
        MPI_Send(data, m->bytes, MPI_BYTE, to, m->tag, comms[m->comm]);
        *request = MPI_REQUEST_NULL;
    } else {
        MPI_Isend(data, m->bytes, way == 16 ? derived : MPI_BYTE, to, m->tag, comms[m->comm], request);
    }
}

/* Each way leaves all the requests complete, with their statuses in place. */
static void finish(int count, MPI_Request *requests, MPI_Status *statuses, int way) {
    MPI_Status some[WINDOW];
    int indexes[WINDOW], left = 0, flag = 0, found;
    for (int i = 0; i < count; i++) left += requests[i] != MPI_REQUEST_NULL;
    while (left > 0) {
        found = 1;
        if (way == 0) {
            for (indexes[0] = count - 1; requests[indexes[0]] == MPI_REQUEST_NULL;) indexes[0]--;
            MPI_Wait(&requests[indexes[0]], some);
        } else if (way == 1) {
            for (indexes[0] = 0; requests[indexes[0]] == MPI_REQUEST_NULL;) indexes[0]++;
            MPI_Test(&requests[indexes[0]], &found, some);
        } else if (way == 2) {
            MPI_Waitany(count, requests, indexes, some);
        } else if (way == 3) {
            MPI_Testany(count, requests, indexes, &found, some);
        } else if (way < 6) {
            (way == 4 ? MPI_Waitsome : MPI_Testsome)(count, requests, &found, indexes, some);
        } else {
            found = 0;
            for (int i = 0; i < count; i++) indexes[i] = requests[i] == MPI_REQUEST_NULL ? -1 : i;
            way == 6 ? MPI_Testall(count, requests, &flag, some) : (flag = 1, MPI_Waitall(count, requests, some));
            for (int i = 0; flag && i < count; i++) {
                if (indexes[i] >= 0) some[found] = some[i], indexes[found++] = i;
            }
        }
        for (int i = 0; i < found; i++, left--) statuses[indexes[i]] = some[i];
    }
    for (int i = 0; i < count; i++) CHECK(requests[i] == MPI_REQUEST_NULL);
}

/* All ranks draw the same messages, but each its own ways. */
static void window(uint64_t *common, uint64_t *own, int distance) {
    struct message all[WINDOW];
    MPI_Request sends[WINDOW], receives[WINDOW];
    MPI_Status statuses[WINDOW], unused[WINDOW];
    int count = 1 + below(common, WINDOW), plain = below(common, 4), early = below(own, 2), from = after(-distance);
    for (int i = 0; i < count; i++) {
        const int sizes[] = {9, 30, 300, 9000, MOST_BYTES};
        all[i] = (struct message){below(common, sizes[below(common, plain || below(common, 8) ? 4 : 5)]), below(common, TAGS), below(common, 999), below(common, 2)};
    }
    for (int i = 0; !early && i < count; i++) start_send(&all[i], after(distance), plain ? 1 + below(own, 15) + 16 * below(own, 2) : below(own, 32), &sends[i]);
    for (int i = 0; i < count; i++) {
        const struct message *m = &all[i];
        int source = below(own, 4) ? from : MPI_ANY_SOURCE, tag = below(own, 4) ? m->tag : MPI_ANY_TAG, way = plain ? 2 + below(own, 8) : below(own, 10);
        char *buffer = memset(room + i * MOST_BYTES, 0, m->bytes + 1);
        receives[i] = MPI_REQUEST_NULL;
        if (way == 0 && !early) MPI_Probe(source, tag, comms[m->comm], IGNORE);
        if (way == 2 && !early) {
            MPI_Recv(buffer, m->bytes + 1, MPI_BYTE, source, tag, comms[m->comm], &statuses[i]);
        } else {
            MPI_Irecv(buffer, m->bytes + 1, way == 1 ? derived : MPI_BYTE, source, tag, comms[m->comm], &receives[i]);
        }
    }
    for (int i = 0; early && i < count; i++) start_send(&all[i], after(distance), plain ? 17 : below(own, 32), &sends[i]);
    finish(count, receives, statuses, below(own, 10));
    finish(count, sends, unused, below(own, 10));
    for (int i = 0; i < count; i++) {
        CHECK(statuses[i].MPI_SOURCE == from && statuses[i].MPI_TAG == all[i].tag && count_of(&statuses[i], MPI_BYTE) == all[i].bytes);
        CHECK(!memcmp(room + i * MOST_BYTES, pattern + all[i].offset, all[i].bytes) && !room[i * MOST_BYTES + all[i].bytes]);
    }
}

void mix(int windows) {
    static uint64_t common = 1, own, round;
    if (!pattern) {
        own = 2 + rank, pattern = filled(2 * MOST_BYTES, 3), room = malloc(WINDOW * MOST_BYTES);
        MPI_Comm_dup(WORLD, &comms[1]);
        MPI_Type_contiguous(1, MPI_BYTE, &derived);
        comms[0] = WORLD, derived = committed(derived);
    }
    for (int i = 0; i < windows; i++) window(&common, &own, round % size);
    round++;
}

void order(void) {
    for (int round = 0, enough = 0; !everywhere(round >= 6 && enough); round++) {
        mix(50);
        enough = encrypted || in_c(SENT) > 500;
        if (strcmp(argument, "block")) enough &= in_c(POSTED) > 500 && (encrypted || in_c(RECEIVED) > 500); /* in that mode C only sends */
    }
    CHECK(!socket_calls == (shared_memory || encrypted));
}

/* Each line of a long message looks like the word of a record that will be there in the ring's next lap, at one of the
 * positions that the ring may have. A reader that is right behind the writer would take it for that. */
void stamps(void) {
    enum { RING_LINES = 8192, LINES = 120, LONG_RECORDS = RING_LINES / (LINES + 1) };
    static uint64_t payload[LINES][8];
    for (uint64_t line = 0, laps = 0; !everywhere(laps >= 1 && (!shared_memory || in_c(SENT) > RING_LINES / 8)); laps++) {
        for (int i = 0; i < LONG_RECORDS + RING_LINES; i++) {
            int bytes = i < LONG_RECORDS ? sizeof payload : 0;
            for (int j = 0; bytes && j < LINES; j++) payload[j][0] = (line + 1 + j + RING_LINES + j + (1ull << 31)) << 32 | 40;
            if (rank == 0) MPI_Send(payload, bytes, MPI_BYTE, 1, 0, WORLD);
            MPI_Recv(payload, bytes, MPI_BYTE, rank ^ 1, 0, WORLD, IGNORE);
            if (rank == 1) MPI_Send(payload, bytes, MPI_BYTE, 0, 0, WORLD);
            line += 1 + bytes / 64;
        }
    }
}

/* The sender runs out of room in the ring, and of both kinds of credit, many times over. */
void flood(void) {
    enum { MESSAGES = 20000 };
    static int data[1024];
    do {
        for (int i = 0; i < MESSAGES; i++) {
            int count = i < MESSAGES / 2 || i % 7 ? 1 : LENGTH(data);
            data[count - 1] = rank == 0 ? i : -1;
            if (rank == 1 && i % 5000 == 0) usleep(5000);
            rank == 0 ? MPI_Send(data, count, MPI_INT, 1, 0, WORLD) : MPI_Recv(data, count, MPI_INT, 0, 0, WORLD, IGNORE);
            CHECK(data[count - 1] == i);
        }
    } while (!everywhere(rank == 1 || in_c(SENT) > MESSAGES / 10));
}

static void *exchange(void *tag) {
    for (int i = 0, got; i < 300; i++) {
        MPI_Request both[2];
        if (i % 2) {
            MPI_Sendrecv(&i, 1, MPI_INT, rank ^ 1, *(int *)tag, &got, 1, MPI_INT, rank ^ 1, *(int *)tag, WORLD, IGNORE);
        } else {
            MPI_Irecv(&got, 1, MPI_INT, rank ^ 1, *(int *)tag, WORLD, &both[0]);
            MPI_Isend(&i, 1, MPI_INT, rank ^ 1, *(int *)tag, WORLD, &both[1]);
            MPI_Waitall(2, both, MPI_STATUSES_IGNORE);
        }
        CHECK(got == i);
    }
    return NULL;
}

static void *cancel(void *request) {
    MPI_Cancel(request);
    return NULL;
}

void threads(void) {
    int tags[] = {0, 1, 2}, cancelled;
    pthread_t others[LENGTH(tags)];
    do {
        for (int i = 0; i < LENGTH(tags); i++) pthread_create(&others[i], NULL, exchange, &tags[i]);
        for (int i = 0; i < LENGTH(tags); i++) pthread_join(others[i], NULL);
        MPI_Request request, same;
        MPI_Status status;
        warm_up(WORLD);
        posted_in_c(NULL, 0, 7, WORLD, &request);
        pthread_create(others, NULL, cancel, (same = request, &same));
        MPI_Wait(&request, &status);
        pthread_join(others[0], NULL);
        MPI_Test_cancelled(&status, &cancelled);
        CHECK(cancelled);
    } while (!everywhere(in_c(POSTED) > 50 && in_c(SENT) > 200));
}
