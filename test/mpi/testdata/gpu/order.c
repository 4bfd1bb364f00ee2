/* What waits for the default stream, and what does not. A host function stands for a long kernel. */
#include <semaphore.h>
#include <unistd.h>

#include "gpu.h"

enum { BYTES = 4096 };
static char zeros[BYTES];
static sem_t released;

static void until_released(void *unused) {
    while ((void)unused, sem_wait(&released)) {}
}

static void for_a_while(void *unused) { (void)unused, usleep(200000); }
static void hold(void) { CHECK(!cuda.call_host(NULL, until_released, NULL)); }
static void release(void) { CHECK(!sem_post(&released) && !cuda.synchronize()); }

/* Each round's collective comes after the work before it, and ends while that after it goes on. */
static void started_collectives(char *memory) {
    MPI_Request r;
    int counts[] = {rank, !rank}, from[] = {0, 0}, to[] = {BYTES - 1, BYTES - 1}; /* nothing for this rank itself */
    CHECK(size == 2);
    for (int round = 1; round <= 3; round++) {
        hold();
        CHECK(!cuda.fill(memory, round, BYTES, NULL));
        if (round == 1) MPI_Iallreduce(MPI_IN_PLACE, memory, BYTES, MPI_UINT8_T, MPI_SUM, WORLD, &r);
        else if (round == 2) MPI_Iallgather(MPI_IN_PLACE, 0, MPI_BYTE, memory, BYTES / size, MPI_BYTE, WORLD, &r);
        else MPI_Ialltoallv(memory, counts, from, MPI_BYTE, memory, counts, to, MPI_BYTE, WORLD, &r);
        hold();
        CHECK(!sem_post(&released));
        MPI_Wait(&r, MPI_STATUS_IGNORE);
        release();
        CHECK(holds(memory + BYTES - 1, &(char){round == 1 ? size : round}, 1));
    }
}

static void windows_and_kernels(char *memory) {
    MPI_Win win;
    int one = 1, old;
    MPI_Win_create(memory, BYTES, 1, MPI_INFO_NULL, WORLD, &win);
    CHECK(!cuda.call_host(NULL, for_a_while, NULL) && !cuda.fill(memory, 0, BYTES, NULL));
    MPI_Win_fence(0, win);
    MPI_Put(&one, 1, MPI_INT, after(1), 0, 1, MPI_INT, win);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    CHECK(holds(memory, &one, sizeof one));

    hold();
    MPI_Barrier(WORLD);
    MPI_Win_lock_all(0, win);
    MPI_Fetch_and_op(&one, &old, MPI_INT, after(1), 0, MPI_SUM, win);
    MPI_Win_unlock_all(win);
    MPI_Barrier(WORLD);
    release();
    CHECK(old == 1 && holds(memory, &(int){2}, sizeof(int)));
    MPI_Win_free(&win);
}

static void attached(char *memory) {
    MPI_Win win;
    MPI_Aint own = (MPI_Aint)memory, next;
    char got;
    MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &win);
    CHECK(!cuda.call_host(NULL, for_a_while, NULL) && !cuda.fill(memory, 5, BYTES, NULL));
    MPI_Win_attach(win, memory, BYTES);
    MPI_Sendrecv(&own, 1, MPI_AINT, after(-1), 0, &next, 1, MPI_AINT, after(1), 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Win_lock_all(0, win), MPI_Get(&got, 1, MPI_BYTE, after(1), next, 1, MPI_BYTE, win), MPI_Win_unlock_all(win);
    CHECK(got == 5);
    MPI_Win_free(&win);
}

void order(void) {
    char *memory = on_gpu(zeros, BYTES);
    CHECK(!sem_init(&released, 0, 0));
    started_collectives(memory), windows_and_kernels(memory), attached(memory);
    CHECK(!cuda.free(memory));
}
