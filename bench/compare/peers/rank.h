/* What rank.c shares with the file of works that it is linked with: twosided.c or onesided.c. */
#ifndef RANK_H
#define RANK_H

#include <mpi.h>

#define WORLD MPI_COMM_WORLD
enum { PAGE = 4096, MOST_BYTES = 64 << 20 };
enum { TAG_PING = 1, TAG_DATA, TAG_ACK };

extern int rank, ranks;
extern int bytes, window; /* of the order under way */

/* Each rank sends from its own page of the pattern onwards, which is out, so that a block shows where it came from. */
extern char *pattern, *out, *in;

/* Fills out and clears in, as far as an order with that buffer needs them. */
void prepare_bytes(int buffer);

/* Gives the seconds on a clock that all the ranks share. */
double now(void);

/* Ends the job unless ok. */
void require(int ok, const char *problem, const char *subject);

/* The file of works defines the rest. A work is this rank's part in one step, and the check of what the steps have left. */
struct work {
    const char *name;
    void (*step)(void);
    int (*right)(void);
};
extern const struct work works[]; /* up to one with no name */

void prepare(const char *work, int buffer);
void repeat(void (*step)(void), int steps);
void leave(void);

#endif
