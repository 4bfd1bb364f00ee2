// Modules and launches. The stand-in cannot run PTX. It knows Sennit's reductions by their names, for a few types,
// and refuses to load any other module.
#include <stdio.h>

#include "driver.h"

struct CUmod_st {
	CUcontext ctx;
	char name[64], op[16];
	size_t size;
	void (*apply)(const char *op, void *dst, const void *left, const void *right, size_t count, unsigned divisor);
};

#define APPLY(T) \
	static void apply_##T(const char *op, void *dst, const void *left, const void *right, size_t count, unsigned divisor) { \
		bool sum = !strcmp(op, "Sum"), product = !strcmp(op, "Prod"), least = !strcmp(op, "Min"), most = !strcmp(op, "Max"); \
		for (size_t i = 0; i < count; i++) { \
			T a = ((const T *)left)[i], b = ((const T *)right)[i]; \
			bool other = least ? a > b : a < b; \
			((T *)dst)[i] = sum ? a + b : product ? a * b : least || most ? (other ? b : a) : a / (T)divisor; \
		} \
	}
APPLY(float) APPLY(double) APPLY(uint32_t) APPLY(uint64_t)

CUresult cuModuleLoadData(CUmodule *out, const void *image) {
	IN_CONTEXT;
	struct CUmod_st m = {.ctx = ctx};
	const char *entry = strstr(image, ".entry "), *type;
	if (!entry || sscanf(entry, ".entry %63[A-Za-z0-9_]", m.name) != 1 || sscanf(m.name, "%15[A-Za-z]", m.op) != 1) return CUDA_ERROR_INVALID_PTX;
	type = m.name + strlen(m.op);
#define TYPE(suffix, T) if (!strcmp(type, suffix)) m.apply = apply_##T, m.size = sizeof(T)
	TYPE("_float32", float);
	TYPE("_float64", double);
	TYPE("_uint32", uint32_t);
	TYPE("_uint64", uint64_t);
	if (!m.apply || !strstr("Sum Prod Min Max Divide", m.op)) return CUDA_ERROR_INVALID_PTX;
	*out = memcpy(malloc(sizeof m), &m, sizeof m);
	return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *out, CUmodule module, const char *name) {
	IN_CONTEXT;
	REQUIRE(module && module->ctx == ctx && !strcmp(name, module->name));
	*out = (CUfunction)module;
	return CUDA_SUCCESS;
}

struct launch {
	CUmodule module;
	CUdeviceptr at[3];
	uint64_t count;
	unsigned divisor;
};

// run faults, as a kernel does, on an address that is not its own device's or is not aligned.
static void run(struct work *w) {
	struct launch *l = w->staged;
	char *bytes[3];
	for (int i = 0; i < 3; i++) {
		struct block *b = block_at(l->at[i]);
		if (!b || b->ctx != w->lane.ctx || l->at[i] % l->module->size || l->count * l->module->size > b->address + b->size - l->at[i]) {
			w->lane.ctx->sticky = CUDA_ERROR_ILLEGAL_ADDRESS;
			return;
		}
		bytes[i] = b->bytes + (l->at[i] - b->address);
	}
	l->module->apply(l->module->op, bytes[0], bytes[1], bytes[2], l->count, l->divisor);
	controls.launches++;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y,
                        unsigned block_z, unsigned shared, CUstream stream, void **values, void **extra) {
	IN_CONTEXT;
	struct launch l = {.module = (CUmodule)function};
	struct work w = {.run = run};
	TRY(lane_of(ctx, stream, &w.lane));
	REQUIRE(l.module && l.module->ctx == ctx && grid_x && block_x && block_x <= 1024 && grid_y * grid_z * block_y * block_z == 1);
	REQUIRE(values && !extra && !shared);
	for (int i = 0; i < 3; i++) l.at[i] = *(CUdeviceptr *)values[i];
	l.count = *(uint64_t *)values[3];
	l.divisor = *(unsigned *)values[4];
	w.staged = memcpy(malloc(sizeof l), &l, sizeof l);
	enqueue(w);
	return CUDA_SUCCESS;
}

// Nothing is ever captured, so the mode has no effect.
CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
	static __thread CUstreamCaptureMode current_mode;
	CUstreamCaptureMode before = current_mode;
	REQUIRE(mode && *mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
	current_mode = *mode;
	*mode = before;
	return CUDA_SUCCESS;
}
