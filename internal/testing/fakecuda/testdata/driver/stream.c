// Streams, events and host functions.
#include "driver.h"

// A handle is a stream or an event. The caller holds its serial, not its address, so a destroyed one is always refused.
struct handle {
	struct handle *next;
	struct lane lane;
	bool event;
	serial recorded;
};

enum { FIRST_HANDLE = 0x10000 };

__thread bool in_host_function;
static struct handle *handles;

static void *create(CUcontext ctx, bool event, bool blocking) {
	struct handle *h = malloc(sizeof *h);
	if (!h) abort();
	*h = (struct handle){.next = handles, .lane = {ctx, ++last_serial, blocking}, .event = event};
	handles = h;
	++*(event ? &controls.events : &controls.streams);
	return (void *)(uintptr_t)(FIRST_HANDLE + h->lane.id);
}

static CUresult find(void *name, bool event, struct handle **out) {
	struct handle *h = handles;
	while (h && (FIRST_HANDLE + h->lane.id != (uintptr_t)name || h->event != event)) h = h->next;
	return (*out = h) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

static void drop(struct handle *h) {
	struct handle **link = &handles;
	while (*link != h) link = &(*link)->next;
	*link = h->next;
	--*(h->event ? &controls.events : &controls.streams);
	free(h);
}

void drop_handles(CUcontext ctx) {
	for (struct handle *h = handles, *next; h; h = next) {
		next = h->next;
		if (h->lane.ctx == ctx) drop(h);
	}
}

static CUresult destroy(void *name, bool event) {
	IN_ANY_CONTEXT;
	struct handle *h;
	TRY(find(name, event, &h));
	drop(h);
	return ctx->sticky;
}

CUresult lane_of(CUcontext ctx, CUstream stream, struct lane *lane) {
	static __thread serial per_thread[DEVICES];
	if (!stream || stream == CU_STREAM_LEGACY) {
		*lane = (struct lane){ctx, ctx->legacy, true};
	} else if (stream == CU_STREAM_PER_THREAD) {
		serial *id = &per_thread[ctx - contexts];
		if (!*id) *id = ++last_serial;
		*lane = (struct lane){ctx, *id, true};
	} else {
		struct handle *h;
		TRY(find(stream, false, &h));
		*lane = h->lane;
	}
	return lane->ctx->sticky;
}

CUresult cuStreamCreate(CUstream *out, unsigned flags) {
	IN_CONTEXT;
	REQUIRE(out && !(flags & ~CU_STREAM_NON_BLOCKING));
	*out = create(ctx, false, !flags);
	return CUDA_SUCCESS;
}

CUresult cuStreamDestroy_v2(CUstream stream) { return destroy(stream, false); }

CUresult cuStreamQuery(CUstream stream) {
	IN_CONTEXT;
	struct lane lane;
	TRY(lane_of(ctx, stream, &lane));
	return lane_busy(lane, last_serial) ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) {
	IN_CONTEXT;
	struct lane lane;
	TRY(lane_of(ctx, stream, &lane));
	await_lane(lane);
	return lane.ctx->sticky;
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
	IN_CONTEXT;
	REQUIRE(flags == 0);
	struct lane lane;
	struct handle *h;
	TRY(lane_of(ctx, stream, &lane));
	TRY(find(event, true, &h));
	enqueue((struct work){.lane = lane, .after = h->recorded});
	return CUDA_SUCCESS;
}

static void call_host(struct work *w) {
	pthread_mutex_unlock(&lock);
	in_host_function = true;
	w->function(w->argument);
	in_host_function = false;
	pthread_mutex_lock(&lock);
}

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void *argument) {
	IN_CONTEXT;
	REQUIRE(function);
	struct lane lane;
	TRY(lane_of(ctx, stream, &lane));
	enqueue((struct work){.lane = lane, .run = call_host, .function = function, .argument = argument});
	return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *out, unsigned flags) {
	IN_CONTEXT;
	REQUIRE(out && !(flags & ~(CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING)));
	*out = create(ctx, true, false);
	return CUDA_SUCCESS;
}

CUresult cuEventDestroy_v2(CUevent event) { return destroy(event, true); }

CUresult cuEventRecord(CUevent event, CUstream stream) {
	IN_CONTEXT;
	struct lane lane;
	struct handle *h;
	TRY(lane_of(ctx, stream, &lane));
	TRY(find(event, true, &h));
	if (h->lane.ctx != lane.ctx) return CUDA_ERROR_INVALID_HANDLE;
	h->recorded = enqueue((struct work){.lane = lane});
	return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent event) {
	IN_CONTEXT;
	struct handle *h;
	TRY(find(event, true, &h));
	TRY(h->lane.ctx->sticky);
	return pending(h->recorded) ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent event) {
	IN_CONTEXT;
	struct handle *h;
	TRY(find(event, true, &h));
	CUcontext owner = h->lane.ctx; // h may be destroyed during the wait
	await_work(h->recorded);
	return owner->sticky;
}
