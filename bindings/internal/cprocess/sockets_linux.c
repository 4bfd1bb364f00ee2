//go:build cgo

/* Closes Sennit's sockets in a forked child, so that they end when the parent does. The child only
 * drops its references: the parent's connections, and its epoll sets, see nothing. */
#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/un.h>
#include <unistd.h>

#define HIDDEN __attribute__((visibility("hidden")))

/* The mark is a receive timeout of some 61 years. It has no effect, every duplicate of a descriptor
 * shows it, and a TCP socket has it from its listener before accept returns. An accepted Unix socket
 * does not, but has its listener's name. */
static const struct timeval mark = {.tv_sec = 0x73656e6e};
static const char unix_prefix[] = "\0sennit"; /* Go writes the zero as @ */
static const char segment_name[] = "/memfd:sennit (deleted)";

static atomic_bool any_marked;

HIDDEN int sennit_mark_socket(int fd) {
    any_marked = true;
    return setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &mark, sizeof mark);
}

static bool is_our_socket(int fd) {
    struct timeval timeout;
    struct sockaddr_un name = {0};
    if (getsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, &(socklen_t){sizeof timeout})) return false;
    if (timeout.tv_sec == mark.tv_sec) return true;
    return !getsockname(fd, (struct sockaddr *)&name, &(socklen_t){sizeof name}) && name.sun_family == AF_UNIX &&
           !memcmp(name.sun_path, unix_prefix, sizeof unix_prefix - 1);
}

/* A shared segment has a descriptor only during its handshake. */
static bool is_our_segment(int directory, const char *entry) {
    char target[sizeof segment_name] = {0};
    return readlinkat(directory, entry, target, sizeof target) > 0 && !memcmp(target, segment_name, sizeof target);
}

/* A socket that stays open on exec is still the program's to pass on, whatever an earlier process has marked. */
static bool closes_on_exec(int fd) {
    int flags = fcntl(fd, F_GETFD);
    return flags >= 0 && flags & FD_CLOEXEC;
}

static void close_listed(int directory) {
    _Alignas(struct dirent64) char entries[2048];
    for (long length; (length = syscall(SYS_getdents64, directory, entries, sizeof entries)) > 0;) {
        for (struct dirent64 *entry = (void *)entries; (char *)entry < entries + length; entry = (void *)((char *)entry + entry->d_reclen)) {
            int fd = atoi(entry->d_name);
            if (entry->d_name[0] != '.' && closes_on_exec(fd) && (is_our_socket(fd) || is_our_segment(directory, entry->d_name))) close(fd);
        }
    }
    close(directory);
}

static void close_ours(void) {
    struct rlimit limit;
    int directory = open("/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory >= 0) {
        close_listed(directory);
    } else if (!getrlimit(RLIMIT_NOFILE, &limit)) { /* no descriptor is free, or there is no /proc */
        for (int fd = 0; (rlim_t)fd < limit.rlim_cur; fd++) {
            if (closes_on_exec(fd) && is_our_socket(fd)) close(fd);
        }
    }
}

/* This is a readers' and writers' lock, but a goroutine may release it on another thread than it took it on. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static int unmarked, forking;
static bool in_child;

HIDDEN void sennit_hold_forks(void) {
    pthread_mutex_lock(&mutex);
    while (forking) pthread_cond_wait(&changed, &mutex);
    unmarked++;
    pthread_mutex_unlock(&mutex);
}

HIDDEN void sennit_release_forks(void) {
    pthread_mutex_lock(&mutex);
    if (--unmarked == 0) pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&mutex);
}

static void before_fork(void) {
    if (in_child) return;
    int cancellable; /* the wait is a cancellation point, and fork is none */
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellable);
    pthread_mutex_lock(&mutex);
    forking++;
    while (unmarked) pthread_cond_wait(&changed, &mutex);
    pthread_mutex_unlock(&mutex);
    pthread_setcancelstate(cancellable, NULL);
}

static void after_fork_in_parent(void) {
    if (in_child) return;
    pthread_mutex_lock(&mutex);
    if (--forking == 0) pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&mutex);
}

static void after_fork_in_child(void) {
    int saved = errno;
    if (!in_child && any_marked) close_ours();
    in_child = true;
    errno = saved;
}

__attribute__((constructor)) static void guard_forks(void) { pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child); }
