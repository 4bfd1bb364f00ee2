// The order in which queued work runs. All of it is in one list, oldest first. A stream has a thread while it has work.
#include <signal.h>

#include "driver.h"

enum { DELAY_NS = 200000 }; // no work starts sooner after it was queued

pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static struct work *queue;

bool pending(serial id) {
	struct work *w = queue;
	while (w && w->id < id) w = w->next;
	return w && w->id == id;
}

static bool legacy(struct lane lane) { return lane.id == lane.ctx->legacy; }

// holds_back reports whether work on the lane later must wait for older work on the lane earlier.
static bool holds_back(struct lane earlier, struct lane later) {
	if (earlier.id == later.id) return true;
	return earlier.ctx == later.ctx && earlier.blocking && later.blocking && (legacy(earlier) || legacy(later));
}

static bool ready(const struct work *w) {
	for (struct work *older = queue; older != w; older = older->next)
		if (older->id == w->after || holds_back(older->lane, w->lane)) return false;
	return true;
}

bool lane_busy(struct lane lane, serial up_to) {
	for (struct work *w = queue; w && w->id <= up_to; w = w->next)
		if (legacy(lane) ? holds_back(w->lane, lane) : w->lane.id == lane.id) return true;
	return false;
}

static bool context_busy(CUcontext ctx, serial up_to) {
	for (struct work *w = queue; w && w->id <= up_to; w = w->next)
		if (w->lane.ctx == ctx) return true;
	return false;
}

void await_work(serial id) {
	while (pending(id)) pthread_cond_wait(&changed, &lock);
}

void await_lane(struct lane lane) {
	for (serial now = last_serial; lane_busy(lane, now);) pthread_cond_wait(&changed, &lock);
}

void await_context(CUcontext ctx) {
	for (serial now = last_serial; context_busy(ctx, now);) pthread_cond_wait(&changed, &lock);
}

static struct work *first_on(serial lane) {
	struct work *w = queue;
	while (w && w->lane.id != lane) w = w->next;
	return w;
}

static void *serve(void *first) {
	struct work *w = first;
	LOCKED;
	for (serial lane = w->lane.id; w; w = first_on(lane)) {
		pthread_mutex_unlock(&lock);
		while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &w->due, NULL)) {}
		pthread_mutex_lock(&lock);
		while (!ready(w)) pthread_cond_wait(&changed, &lock);
		if (w->run && !w->lane.ctx->sticky) w->run(w);
		struct work **link = &queue;
		while (*link != w) link = &(*link)->next;
		*link = w->next;
		free(w->staged);
		free(w);
		pthread_cond_broadcast(&changed);
	}
	return NULL;
}

// start_thread keeps the program's signals away from the new thread.
static void start_thread(struct work *first) {
	sigset_t all, old;
	pthread_t thread;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	if (pthread_create(&thread, NULL, serve, first)) abort();
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	pthread_detach(thread);
}

serial enqueue(struct work work) {
	struct work *w = malloc(sizeof *w), **link = &queue;
	if (!w) abort();
	*w = work;
	w->id = ++last_serial;
	clock_gettime(CLOCK_MONOTONIC, &w->due);
	w->due.tv_nsec += DELAY_NS;
	w->due.tv_sec += w->due.tv_nsec / 1000000000;
	w->due.tv_nsec %= 1000000000;
	while (*link) link = &(*link)->next;
	*link = w;
	if (first_on(w->lane.id) == w) start_thread(w);
	return w->id;
}
