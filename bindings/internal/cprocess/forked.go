package cprocess

/*
#include <pthread.h>
#include <stdbool.h>

// Go does not run in a forked child, so both bindings look here before they call it.
bool sennit_forked;

static void note_fork(void) { sennit_forked = true; }

__attribute__((constructor)) static void watch_for_forks(void) { pthread_atfork(NULL, NULL, note_fork); }
*/
import "C"
