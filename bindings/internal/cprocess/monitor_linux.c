//go:build cgo

/* A thread that returns from Go keeps one of Go's processors, until Go's monitor thread takes that away. Each call
 * after a pause wakes the monitor, which then looks every 20 microseconds, on a core that the program wants.
 * So its sleeps are made long, and each of the program's threads gets a processor that nobody else needs. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/prctl.h>

#include "_cgo_export.h"

#define HIDDEN __attribute__((visibility("hidden")))

/* Each of Go's threads calls this as it starts. The first starts the monitor before anything else. */
HIDDEN void sennit_slow_monitor(unsigned thread) {
    enum { MONITOR = 2, SLACK_NANOSECONDS = 5000000 };
    static int usual;
    if (thread == 1) usual = prctl(PR_GET_TIMERSLACK);
    prctl(PR_SET_TIMERSLACK, thread == MONITOR ? SLACK_NANOSECONDS : usual); /* a thread inherits it, from the monitor too */
}

static _Thread_local bool counted __attribute__((tls_model("initial-exec")));
static atomic_int callers, most_callers;
static pthread_key_t key;

static void uncount(void *unused) { (void)unused, callers--; }

__attribute__((constructor)) static void make_key(void) { pthread_key_create(&key, uncount); }

uintptr_t __real__cgo_wait_runtime_init_done(void);

/* Every call from C into Go begins with this. */
HIDDEN uintptr_t __wrap__cgo_wait_runtime_init_done(void) {
    if (!counted) {
        int now = ++callers;
        counted = true;
        pthread_setspecific(key, &key);
        if (now > most_callers) most_callers = sennit_add_processors(now);
    }
    return __real__cgo_wait_runtime_init_done();
}
