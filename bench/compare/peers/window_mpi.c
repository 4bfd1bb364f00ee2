/* A window of MPI, in one passive epoch for all its life. An error in any call ends the job. */
#include <stdlib.h>

#include "rank.h"
#include "window.h"

static MPI_Win win;
static char *own_memory;

/* On one host, Open MPI reaches memory from MPI_Win_allocate by loads and stores, whatever transports it is given.
 * So a job that is to use TCP has WINDOW_PRIVATE set, and makes its window of memory that no other rank can map. */
char *window_open(int size) {
    char *memory;
    if (getenv("WINDOW_PRIVATE")) {
        memory = own_memory = aligned_alloc(PAGE, (size + PAGE - 1) / PAGE * PAGE);
        require(memory != NULL, "no memory for", "a window");
        MPI_Win_create(memory, size, 1, MPI_INFO_NULL, WORLD, &win);
    } else {
        MPI_Win_allocate(size, 1, MPI_INFO_NULL, WORLD, &memory, &win);
    }
    MPI_Win_lock_all(MPI_MODE_NOCHECK, win);
    return memory;
}

void window_close(void) {
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
    free(own_memory);
}

void window_sync(void) { MPI_Win_sync(win); }

void window_end_steps(void) {
    if (rank == ORIGIN) MPI_Send(NULL, 0, MPI_BYTE, OWNER, TAG_ACK, WORLD);
    else MPI_Recv(NULL, 0, MPI_BYTE, ORIGIN, TAG_ACK, WORLD, MPI_STATUS_IGNORE);
}

void window_put(void) {
    MPI_Put(out, bytes, MPI_BYTE, OWNER, 0, bytes, MPI_BYTE, win);
    MPI_Win_flush(OWNER, win);
}

void window_get(void) {
    MPI_Get(in, bytes, MPI_BYTE, OWNER, 0, bytes, MPI_BYTE, win);
    MPI_Win_flush(OWNER, win);
}

void window_fetchadd(void) {
    static const int64_t one = 1;
    MPI_Fetch_and_op(&one, &fetched, MPI_INT64_T, OWNER, 0, MPI_SUM, win);
    MPI_Win_flush(OWNER, win);
}
