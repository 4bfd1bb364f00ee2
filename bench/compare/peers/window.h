/* A window is memory of the owner's that the origin reaches one-sidedly. window_mpi.c and window_ucx.c each implement it. */
#ifndef WINDOW_H
#define WINDOW_H

#include <stdint.h>

enum { ORIGIN, OWNER }; /* ranks */

/* Both ranks call these. Only the owner may use the memory that window_open returns. */
char *window_open(int size);
void window_close(void);

/* Orders the owner's own loads and stores with the origin's operations. */
void window_sync(void);

/* The origin sends a message, and the owner waits for it in a receive, serving the origin's operations meanwhile. */
void window_end_steps(void);

/* The origin's steps. Each is complete at both ends when it returns. */
void window_put(void);      /* copies bytes from out */
void window_get(void);      /* copies bytes to in */
void window_fetchadd(void); /* adds 1 to the first 8 B, and leaves their old value in fetched */
extern int64_t fetched;

#endif
