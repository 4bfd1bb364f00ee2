/* A forked child inherits none of the library's segments, and would fault on an array that views one. So for the time of
 * a fork, each segment that Python holds is let through, and the child shares it. A part of a stream's message passes for
 * ordinary memory, so the child gets a copy of that. */
#include "native.h"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* as C may fork without the interpreter's lock */
static Buffer *first;

void fork_add(Buffer *buffer) {
    pthread_mutex_lock(&mutex);
    if ((buffer->next = first)) first->from = &buffer->next;
    *(buffer->from = &first) = buffer;
    pthread_mutex_unlock(&mutex);
}

void fork_remove(Buffer *buffer) {
    pthread_mutex_lock(&mutex);
    if (buffer->from && (*buffer->from = buffer->next)) buffer->next->from = buffer->from;
    pthread_mutex_unlock(&mutex);
}

#ifdef __linux__

static char *pages_of(const Buffer *buffer) { return (char *)((uintptr_t)buffer->start & -(uintptr_t)getpagesize()); }
static size_t extent_of(const Buffer *buffer) { return (size_t)(buffer->start + buffer->bytes - pages_of(buffer)); }

static void before(void) {
    pthread_mutex_lock(&mutex);
    for (Buffer *each = first; each; each = each->next) {
        each->copy = each->flags & SENNIT_IS_PART ? mmap(NULL, extent_of(each), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) : MAP_FAILED;
        if (each->copy == MAP_FAILED) madvise(pages_of(each), extent_of(each), MADV_DOFORK);
        else madvise(each->copy, extent_of(each), MADV_HUGEPAGE), memcpy(each->copy, pages_of(each), extent_of(each));
    }
}

static void in_parent(void) {
    for (Buffer *each = first; each; each = each->next) {
        if (each->copy == MAP_FAILED) madvise(pages_of(each), extent_of(each), MADV_DONTFORK);
        else munmap(each->copy, extent_of(each));
    }
    pthread_mutex_unlock(&mutex);
}

static void in_child(void) {
    for (Buffer *each = first; each; each = each->next) {
        if (each->copy != MAP_FAILED) mremap(each->copy, extent_of(each), extent_of(each), MREMAP_MAYMOVE | MREMAP_FIXED, pages_of(each));
        each->from = NULL;
    }
    first = NULL;
    pthread_mutex_unlock(&mutex);
}

void fork_watch(void) { pthread_atfork(before, in_parent, in_child); }

#else

void fork_watch(void) {} /* only Linux has segments */

#endif
