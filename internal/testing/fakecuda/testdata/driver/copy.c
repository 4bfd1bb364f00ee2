// Copies and fills. A call checks its addresses, and the queued work looks them up again when it runs.
#include "driver.h"

static CUresult locate(CUdeviceptr address, size_t size, struct place *place) {
	struct block *b = block_at(address);
	REQUIRE(address && (!b || (b->ctx && size <= b->address + b->size - address)));
	*place = (struct place){address, b ? b->id : 0, b && b->kind != PINNED};
	return CUDA_SUCCESS;
}

// reach returns the bytes of a place and, in *b, its block. It returns NULL if that memory has gone.
static char *reach(struct place place, struct block **b) {
	*b = NULL;
	if (!place.block) return (char *)(uintptr_t)place.address;
	*b = block_at(place.address);
	return *b && (*b)->id == place.block ? (*b)->bytes + (place.address - (*b)->address) : NULL;
}

// move runs a copy, or a fill if the work has no source.
static void move(struct work *w) {
	struct block *target, *source;
	char *to = reach(w->to, &target), *from = reach(w->from, &source);
	if (!to || (!from && w->from.address)) {
		w->lane.ctx->sticky = CUDA_ERROR_ILLEGAL_ADDRESS;
		return;
	}
	if (target) target->users++;
	if (source) source->users++;
	pthread_mutex_unlock(&lock);
	if (from) memmove(to, from, w->size);
	else memset(to, w->value, w->size);
	pthread_mutex_lock(&lock);
	if (target) target->users--;
	if (source) source->users--;
	if (!from) return;
	*(w->to.device && w->from.device ? &controls.device_bytes : &controls.host_bytes) += w->size;
	count_copy();
}

// copy returns as early as a real driver may. Even cuMemcpy does not wait for a copy to the device, unless the source is
// pinned; and even cuMemcpyAsync waits for a copy to pageable memory, or within the host.
static CUresult copy(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream, bool async) {
	IN_CONTEXT;
	while (controls.closing) pthread_cond_wait(&changed, &lock);
	struct work w = {.run = move, .size = size};
	TRY(lane_of(ctx, stream, &w.lane));
	if (!size) return CUDA_SUCCESS;
	TRY(locate(to, size, &w.to));
	TRY(locate(from, size, &w.from));
	if (w.to.device && !w.from.block) {
		if (!async) await_lane(w.lane);
		if (!(w.staged = malloc(size))) return CUDA_ERROR_OUT_OF_MEMORY;
		w.from.address = (uintptr_t)memcpy(w.staged, (void *)(uintptr_t)from, size);
	}
	serial id = enqueue(w);
	bool within_host = !w.to.device && !w.from.device, within_device = w.to.device && w.from.device;
	if (within_host || !w.to.block || (!async && !within_device && !w.staged)) await_work(id);
	return w.lane.ctx->sticky;
}

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t size) { return copy(to, from, size, NULL, false); }

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
	return copy(to, from, size, stream, true);
}

CUresult cuMemcpy2DAsync_v2(const CUDA_MEMCPY2D *rows, CUstream stream) {
	REQUIRE(rows && rows->srcPitch >= rows->WidthInBytes && rows->dstPitch >= rows->WidthInBytes && (rows->srcPitch | rows->dstPitch) <= INT32_MAX);
	REQUIRE(!(rows->srcXInBytes | rows->srcY | rows->dstXInBytes | rows->dstY));
	CUdeviceptr from = rows->srcMemoryType == CU_MEMORYTYPE_HOST ? (uintptr_t)rows->srcHost : rows->srcDevice;
	CUdeviceptr to = rows->dstMemoryType == CU_MEMORYTYPE_HOST ? (uintptr_t)rows->dstHost : rows->dstDevice;
	for (size_t i = 0; i < rows->Height; i++) TRY(copy(to + i * rows->dstPitch, from + i * rows->srcPitch, rows->WidthInBytes, stream, true));
	return CUDA_SUCCESS;
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t size, CUstream stream) {
	IN_CONTEXT;
	struct work w = {.run = move, .size = size, .value = value};
	TRY(lane_of(ctx, stream, &w.lane));
	if (!size) return CUDA_SUCCESS;
	TRY(locate(to, size, &w.to));
	REQUIRE(w.to.block);
	enqueue(w);
	return CUDA_SUCCESS;
}
