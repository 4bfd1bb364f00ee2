/* Go is loaded by the first call that needs it, which is usually MPI_Init. Until then the process is as it was,
 * and afterwards its signal handlers, masks, signal stacks and limits are too. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "fast.h"

typedef uintptr_t go_entry(int number, uintptr_t arguments);

bool forked;
static _Atomic(go_entry *) entry;
static void (*guard_mask)(void); /* see package cprocess */
static bool without_handlers; /* this library has loaded Go, and taken its signal handlers away */

FAST_LOCAL enum thread_state thread_state;

static _Noreturn void give_up(const char *cause) {
    fprintf(stderr, "sennit mpi: %s\n", cause);
    exit(MPI_ERR_OTHER);
}

static void *open_beside_this_library(void) {
    Dl_info own;
    char *path;
    if (!dladdr(&entry, &own) || !(path = realpath(own.dli_fname, NULL))) give_up("the library cannot find its own file");
    char beside[strlen(path) + sizeof "libsennit.so"];
    strcpy(strrchr(strcpy(beside, path), '/') + 1, "libsennit.so");
    free(path);
    void *library = dlopen(beside, RTLD_NOW);
    if (!library) give_up(dlerror());
    return library;
}

/* It waits for Go to have started. */
static void check_version(void *library) {
    uint64_t (*digest)(void) = (uint64_t (*)(void))dlsym(library, "sennit_mpi_digest");
    if ((guard_mask = (void (*)(void))dlsym(library, "sennit_guard_mask"))) guard_mask();
    if (!digest || digest() != SENNIT_DIGEST) give_up("the libsennit.so that this process has loaded is of another version than the MPI library");
}

/* Go installs some handlers, changes the flags of the others, and raises the limit on descriptors. It needs none of that. */
static void *start_go(void) {
    struct sigaction before[NSIG] = {0}, after;
    struct rlimit descriptors;
    sigset_t pending;
    for (int number = 1; number < NSIG; number++) sigaction(number, NULL, &before[number]);
    getrlimit(RLIMIT_NOFILE, &descriptors);
    void *library = open_beside_this_library();
    check_version(library);
    setrlimit(RLIMIT_NOFILE, &descriptors);
    sigpending(&pending);
    for (int number = 1; number < NSIG; number++) {
        if (number == SIGSTKFLT || sigaction(number, NULL, &after)) continue; /* that one is package cprocess's to restore */
        if (after.sa_handler != before[number].sa_handler || after.sa_flags != before[number].sa_flags) sigaction(number, &before[number], NULL);
    }
    sigset_t left;
    sigpending(&left);
    for (int number = 1; number < NSIG; number++) { /* an action that ignores a signal drops one that is waiting */
        if (sigismember(&pending, number) == 1 && !sigismember(&left, number)) kill(getpid(), number);
    }
    without_handlers = true;
    return library;
}

static void note_fork(void) { forked = true; }

/* The program's function may call MPI. */
static int call_back(uintptr_t function, uintptr_t *arguments) {
    enum thread_state before = thread_state;
    thread_state = OUTSIDE;
    int result = call_program(function, arguments);
    thread_state = before;
    return result;
}

/* A process should hold only one Go runtime, and Sennit's Python package may have brought it. */
static void load(void) {
    void *library = dlopen("libsennit.so", RTLD_NOW | RTLD_NOLOAD);
    if (library) {
        bool *had_forked = dlsym(library, "sennit_forked");
        if (had_forked && (forked = *had_forked)) return;
        check_version(library);
    } else {
        library = start_go();
    }
    pthread_atfork(NULL, NULL, note_fork);
    entry = (go_entry *)dlsym(library, "sennit_mpi_call");
    go_Attach((void *)call_back, environ);
    go_Fast_attach(&fast);
    go_Gpu_attach((void *)gpu_holds, (void *)gpu_watch);
}

/* A thread's first call to Go unblocks some of its signals, and gives it a signal stack, which only Go's handlers need. */
static void enter(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    sigset_t all, own;
    stack_t stack;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &own);
    sigaltstack(NULL, &stack);
    thread_state = OUTSIDE;
    pthread_once(&once, load);
    if (!forked) guard_mask(), go_Enter();
    sigdelset(&all, SIGSTKFLT);
    pthread_sigmask(SIG_SETMASK, &all, NULL);
    if (without_handlers) sigaltstack(&stack, NULL);
    pthread_sigmask(SIG_SETMASK, &own, NULL);
}

bool go_is_loaded(void) { return entry; }

bool interrupted_go(void) { return thread_state == BUSY; }

static inline int run_go(int number, const char *function, uintptr_t *arguments) {
    thread_state = BUSY;
    uintptr_t failure = entry(number, (uintptr_t)arguments);
    thread_state = OUTSIDE;
    return failure ? raise_error(function, (struct failure *)failure) : MPI_SUCCESS;
}

int call_go(int number, const char *function, uintptr_t *arguments) {
    if (thread_state == NEW && !forked) enter();
    return forked || thread_state == BUSY ? refuse_call(function) : run_go(number, function, arguments);
}

void end_lease(void) { run_go(GO_Lease_end, __func__, (uintptr_t[]){0}); }
