/* The origin's data is the buffer in. The window is the buffer out, or else the library's memory. */
#include "gpu.h"

/* Each rank works on the next one's first two blocks, and on its own third. */
static void access_all(struct trial t, MPI_Win win, MPI_Aint next, MPI_Aint own) {
    MPI_Request r;
    MPI_Win_lock_all(0, win);
    for (int self = 0; self < 2; self++) {
        int target = self ? rank : after(1);
        MPI_Aint at = self ? own + 2 * t.block : next;
        char *first = t.in, *second = t.in + t.block, *third = t.in + 2 * t.block;
#define THERE target, at, t.n, t.type
        MPI_Rget(second, t.n, t.type, THERE, win, &r), MPI_Wait(&r, MPI_STATUS_IGNORE);
        MPI_Put(first, t.n, t.type, THERE, win), MPI_Win_flush(target, win);
        MPI_Accumulate(second, t.n, t.type, THERE, MPI_SUM, win);
        MPI_Get_accumulate(first, t.n, t.type, third, t.n, t.type, THERE, MPI_BXOR, win), MPI_Win_flush(target, win);
        MPI_Fetch_and_op(third, first, MPI_INT, target, at, MPI_REPLACE, win), MPI_Win_flush(target, win);
        MPI_Compare_and_swap(first, third, second, MPI_INT, target, at, win), MPI_Win_flush(target, win);
    }
    MPI_Win_unlock_all(win);
    MPI_Barrier(WORLD);
}

static void created(struct trial t) {
    MPI_Win win;
    MPI_Win_create(t.out, t.bytes, 1, MPI_INFO_NULL, WORLD, &win);
    access_all(t, win, 0, 0);
    MPI_Win_free(&win);
}

static void allocated(struct trial t) {
    MPI_Win win;
    char *part;
    MPI_Win_allocate(t.bytes, 1, MPI_INFO_NULL, WORLD, &part, &win);
    CHECK(!cuda.copy(part, t.out, t.bytes));
    MPI_Barrier(WORLD);
    access_all(t, win, 0, 0);
    CHECK(!cuda.copy(t.out, part, t.bytes));
    MPI_Win_free(&win);
}

static void dynamic(struct trial t) {
    MPI_Win win;
    MPI_Aint own = (MPI_Aint)t.out, next;
    MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &win), MPI_Win_attach(win, t.out, t.bytes);
    MPI_Sendrecv(&own, 1, MPI_AINT, after(-1), 0, &next, 1, MPI_AINT, after(1), 0, WORLD, MPI_STATUS_IGNORE);
    access_all(t, win, next, own);
    MPI_Win_detach(win, t.out), MPI_Win_free(&win);
}

void windows(void) { COMPARE(created), COMPARE(allocated), COMPARE(dynamic); }
