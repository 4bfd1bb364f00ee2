/* The works in which one rank reaches the memory of another, which only waits. */
#include <string.h>

#include "rank.h"
#include "window.h"

int64_t fetched;

static char *memory;
static int window_size; /* 0 while there is no window */
static int64_t taken;   /* the steps of this turn */

static int put_arrived(void) {
    window_sync();
    return rank != OWNER || memcmp(memory, pattern + ORIGIN * PAGE, bytes) == 0;
}

static int get_arrived(void) { return rank != ORIGIN || memcmp(in, pattern + OWNER * PAGE, bytes) == 0; }

static int counted(void) {
    window_sync();
    return rank == OWNER ? *(int64_t *)memory == taken : fetched == taken - 1;
}

const struct work works[] = {
    {"put", window_put, put_arrived},
    {"get", window_get, get_arrived},
    {"fetchadd", window_fetchadd, counted},
    {0},
};

void leave(void) {
    if (window_size) window_close();
}

/* The window is kept while the size stays, so that only a row's first turn pays for page faults. */
void prepare(const char *work, int buffer) {
    prepare_bytes(buffer);
    if (window_size != buffer) {
        leave();
        memory = window_open(window_size = buffer);
    }
    if (rank == OWNER) strcmp(work, "get") == 0 ? memcpy(memory, out, buffer) : memset(memory, 0, buffer);
    taken = fetched = 0;
    window_sync();
    MPI_Barrier(WORLD);
}

void repeat(void (*step)(void), int steps) {
    taken += steps;
    if (rank == ORIGIN)
        while (steps--) step();
    window_end_steps();
}
