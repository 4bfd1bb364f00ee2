//go:build cgo

/* Stands in for pthread_create in this library alone, so that Go's threads take none of the program's signals, and
 * none of its floating-point mode. Go starts a thread from whichever needs one, the program's too.
 *
 * A thread of Go's starts with every signal blocked, and then unblocks some whatever it was told, such as SIGCHLD,
 * SIGPROF and SIGRTMIN. Another of those is SIGSTKFLT, which Linux never sends. So the thread first sends itself that
 * one. It arrives at the moment of the unblocking, and its handler sets the mask that the thread goes on with. The
 * handler is installed only while some thread is between the two. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <fenv.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

#define HIDDEN __attribute__((visibility("hidden")))

HIDDEN void sennit_slow_monitor(unsigned thread);
int __real_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *), void *argument);

/* The handler may take the mutex, as it never interrupts a thread that has it. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int starting;
static struct sigaction programs;
static _Thread_local volatile sig_atomic_t is_starting __attribute__((tls_model("initial-exec")));

static void block_for_good(int number, siginfo_t *info, void *context) {
    (void)number, (void)info;
    if (!is_starting) return;
    is_starting = 0;
    sigset_t *mask = &((ucontext_t *)context)->uc_sigmask;
    const int wanted[] = {SIGCHLD, SIGPROF, SIGSTKFLT, SIGRTMIN};
    for (size_t i = 0; i < sizeof wanted / sizeof *wanted; i++) sigaddset(mask, wanted[i]);
    pthread_mutex_lock(&mutex);
    if (--starting == 0) sigaction(SIGSTKFLT, &programs, NULL);
    pthread_mutex_unlock(&mutex);
}

struct start {
    void *(*run)(void *);
    void *argument;
    unsigned number; /* from 1 */
};

/* A debugger would stop at each SIGSTKFLT, and gdb cannot pass it on. */
static bool is_traced(void) {
    char status[512] = {0};
    int file = open("/proc/thread-self/status", O_RDONLY | O_CLOEXEC);
    if (file < 0) return false;
    bool traced = read(file, status, sizeof status - 1) > 0 && strstr(status, "\nTracerPid:\t") && !strstr(status, "\nTracerPid:\t0");
    close(file);
    return traced;
}

/* sennit_guard_mask is for a thread that has every signal blocked, and is about to run Go for the first time. One of the
 * program's must then unblock SIGSTKFLT, in case Go has not. */
void sennit_guard_mask(void) {
    if (is_starting || is_traced()) return;
    struct sigaction action = {.sa_sigaction = block_for_good, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigfillset(&action.sa_mask);
    pthread_mutex_lock(&mutex);
    if (starting++ == 0) sigaction(SIGSTKFLT, &action, &programs);
    pthread_mutex_unlock(&mutex);
    is_starting = 1;
    pthread_kill(pthread_self(), SIGSTKFLT);
}

static void *begin(void *allocated) {
    struct start start = *(struct start *)allocated;
    free(allocated);
    fesetenv(FE_DFL_ENV);
    sennit_slow_monitor(start.number);
    sennit_guard_mask();
    return start.run(start.argument);
}

HIDDEN int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *), void *argument) {
    static _Atomic unsigned started;
    struct start *start = malloc(sizeof *start);
    if (!start) return EAGAIN;
    *start = (struct start){run, argument, ++started};
    sigset_t all, own;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &own);
    int result = __real_pthread_create(thread, attributes, begin, start);
    pthread_sigmask(SIG_SETMASK, &own, NULL);
    if (result) free(start);
    return result;
}
