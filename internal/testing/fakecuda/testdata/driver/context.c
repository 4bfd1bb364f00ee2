// Initialisation, devices, contexts and the names of errors.
#include <stdio.h>

#include "driver.h"

struct CUctx_st contexts[DEVICES];
pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
serial last_serial;

static bool started;
static __thread CUcontext stack[64];
static __thread size_t depth;

CUresult initialised(void) {
	if (in_host_function) return CUDA_ERROR_NOT_PERMITTED;
	return started ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

static CUresult live(CUcontext ctx) {
	for (int i = 0; i < DEVICES; i++)
		if (ctx == &contexts[i]) return ctx->retained ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
	return CUDA_ERROR_INVALID_CONTEXT;
}

static CUresult exists(CUdevice device) {
	return device >= 0 && device < DEVICES ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

static CUcontext top(void) { return depth ? stack[depth - 1] : NULL; }

CUresult current(CUcontext *ctx) { return live(*ctx = top()); }

CUresult cuInit(unsigned flags) {
	LOCKED;
	REQUIRE(flags == 0);
	started = true;
	return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *version) {
	REQUIRE(version);
	*version = 12090;
	return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char **name) {
	REQUIRE(name);
	*name = NULL;
#define NAME(constant, value) if (error == constant) *name = #constant;
	RESULTS(NAME)
	REQUIRE(*name);
	return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult error, const char **text) {
	REQUIRE(text);
	*text = NULL;
#define TEXT(constant, value) if (error == constant) *text = "result " #value " of the stand-in driver";
	RESULTS(TEXT)
	REQUIRE(*text);
	return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count) {
	AFTER_INIT;
	REQUIRE(count);
	*count = DEVICES;
	return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
	AFTER_INIT;
	REQUIRE(device);
	TRY(exists(ordinal));
	*device = ordinal;
	return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device) {
	AFTER_INIT;
	REQUIRE(name && size > 0);
	TRY(exists(device));
	snprintf(name, size, "Stand-in GPU %d", device);
	return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *out, CUdevice device) {
	AFTER_INIT;
	REQUIRE(out);
	TRY(exists(device));
	CUcontext ctx = *out = &contexts[device];
	if (ctx->retained++ == 0) {
		ctx->id = ++last_serial;
		ctx->legacy = ++last_serial;
	}
	return CUDA_SUCCESS;
}

// The last release destroys everything that was made in the context.
CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) {
	AFTER_INIT;
	TRY(exists(device));
	CUcontext ctx = &contexts[device];
	if (ctx->retained == 1) await_context(ctx);
	if (ctx->retained == 0) return CUDA_ERROR_INVALID_CONTEXT;
	if (--ctx->retained == 0) {
		drop_handles(ctx);
		drop_blocks(ctx);
		ctx->sticky = CUDA_SUCCESS;
	}
	return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent_v2(CUcontext ctx) {
	AFTER_INIT;
	REQUIRE(ctx);
	TRY(live(ctx));
	if (depth == sizeof stack / sizeof *stack) return CUDA_ERROR_OUT_OF_MEMORY;
	stack[depth++] = ctx;
	return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent_v2(CUcontext *out) {
	AFTER_INIT;
	if (!depth) return CUDA_ERROR_INVALID_CONTEXT;
	if (out) *out = top();
	depth--;
	return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *out) {
	AFTER_INIT;
	REQUIRE(out);
	*out = top();
	return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext ctx) {
	AFTER_INIT;
	if (ctx) TRY(live(ctx));
	if (depth) depth--;
	if (ctx) stack[depth++] = ctx;
	return CUDA_SUCCESS;
}

CUresult cuCtxGetId(CUcontext ctx, unsigned long long *id) {
	AFTER_INIT;
	REQUIRE(id);
	if (!ctx) ctx = top();
	TRY(live(ctx));
	*id = ctx->id;
	return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize(void) {
	IN_CONTEXT;
	await_context(ctx);
	return ctx->sticky;
}
