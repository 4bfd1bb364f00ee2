/* A thread that is in an MPI call runs on a Go stack, which has no room for a signal's frame: a
 * handler without SA_ONSTACK would overwrite the memory below it. An unchanged program does not set
 * that flag, so the library stands in for the C library's functions, and adds it. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stddef.h>

#include "layer.h"

static __typeof__(sigaction) *real_sigaction;

/* This runs early because dlsym is not safe in a handler. Go's runtime may call sigaction earlier still. */
__attribute__((constructor)) static void find_sigaction(void) {
    void *found = dlsym(RTLD_NEXT, "sigaction");
    /* There is no next one if the C library was loaded first, and then it is the default. */
    __atomic_store_n(&real_sigaction, found ? found : dlsym(RTLD_DEFAULT, "sigaction"), __ATOMIC_RELAXED);
}

static int install(int number, const struct sigaction *action, struct sigaction *old) {
    if (!__atomic_load_n(&real_sigaction, __ATOMIC_RELAXED)) find_sigaction();
    struct sigaction guarded;
    if (action) {
        guarded = *action;
        guarded.sa_flags |= SA_ONSTACK;
    }
    return real_sigaction(number, action ? &guarded : NULL, old);
}

static sighandler_t install_simple(int number, sighandler_t handler, int flags) {
    struct sigaction action = {.sa_handler = handler, .sa_flags = flags}, old;
    return install(number, &action, &old) ? SIG_ERR : old.sa_handler;
}

int sigaction(int number, const struct sigaction *action, struct sigaction *old) { return install(number, action, old); }

sighandler_t signal(int number, sighandler_t handler) { return install_simple(number, handler, SA_RESTART); }

/* glibc's name for signal in a program compiled as strict ISO C. */
sighandler_t __sysv_signal(int number, sighandler_t handler) { return install_simple(number, handler, SA_RESETHAND | SA_NODEFER); }

void guard_signal_handlers(void) {
    struct sigaction action;
    for (int number = 1; number < NSIG; number++) {
        if (install(number, NULL, &action) || action.sa_flags & SA_ONSTACK) continue;
        if (action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN) install(number, &action, NULL);
    }
}
