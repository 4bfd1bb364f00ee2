// Checks that the stand-in refuses what a real driver may refuse. The argument names one check.
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "driver/api.h"

CUresult cuInit(unsigned), cuDevicePrimaryCtxRetain(CUcontext *, CUdevice), cuCtxSetCurrent(CUcontext),
	cuCtxSynchronize(void), cuMemAlloc_v2(CUdeviceptr *, size_t), cuMemFree_v2(CUdeviceptr),
	cuMemHostAlloc(void **, size_t, unsigned), cuMemFreeHost(void *),
	cuPointerGetAttribute(void *, CUpointer_attribute, CUdeviceptr), cuMemcpy(CUdeviceptr, CUdeviceptr, size_t),
	cuMemcpyAsync(CUdeviceptr, CUdeviceptr, size_t, CUstream), cuStreamCreate(CUstream *, unsigned),
	cuStreamQuery(CUstream), cuStreamSynchronize(CUstream), cuStreamWaitEvent(CUstream, CUevent, unsigned),
	cuMemsetD8Async(CUdeviceptr, unsigned char, size_t, CUstream), cuEventCreate(CUevent *, unsigned),
	cuEventRecord(CUevent, CUstream), cuEventQuery(CUevent), cuLaunchHostFunc(CUstream, CUhostFn, void *),
	cuIpcGetMemHandle(CUipcMemHandle *, CUdeviceptr), cuIpcOpenMemHandle_v2(CUdeviceptr *, CUipcMemHandle, unsigned),
	cuIpcCloseMemHandle(CUdeviceptr);

#define CHECK(condition) do { if (!(condition)) printf("line %d: %s\n", __LINE__, #condition), exit(1); } while (0)
#define OK(call) CHECK((call) == CUDA_SUCCESS)

static CUdeviceptr memory;
static sem_t gate;

static void start(void) {
	CUcontext ctx;
	CHECK(cuMemAlloc_v2(&memory, 64) == CUDA_ERROR_NOT_INITIALIZED);
	OK(cuInit(0));
	OK(cuDevicePrimaryCtxRetain(&ctx, 1));
	CHECK(cuMemAlloc_v2(&memory, 64) == CUDA_ERROR_INVALID_CONTEXT);
	OK(cuCtxSetCurrent(ctx));
	OK(cuMemAlloc_v2(&memory, 64));
	sem_init(&gate, 0, 0);
}

static void wait_at_gate(void *unused) { (void)unused, sem_wait(&gate); }

static char first_byte(CUdeviceptr of) {
	char c;
	OK(cuMemcpy((CUdeviceptr)&c, of, 1));
	return c;
}

static void touch(void) {
	int status;
	start();
	if (fork() == 0) setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}), _exit(*(volatile char *)memory);
	CHECK(wait(&status) > 0 && WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV);
}

static void late(void) {
	char *pinned, pageable = 3;
	start();
	OK(cuMemHostAlloc((void **)&pinned, 1, 0));
	OK(cuLaunchHostFunc(NULL, wait_at_gate, NULL));
	*pinned = 1;
	OK(cuMemcpyAsync(memory, (CUdeviceptr)pinned, 1, NULL));
	OK(cuMemcpyAsync(memory + 1, (CUdeviceptr)&pageable, 1, NULL));
	*pinned = pageable = 2;
	sem_post(&gate);
	CHECK(first_byte(memory) == 2 && first_byte(memory + 1) == 3);
	CHECK(cuMemcpy(memory + 64 - 1, memory, 2) == CUDA_ERROR_INVALID_VALUE);

	OK(cuLaunchHostFunc(NULL, wait_at_gate, NULL));
	OK(cuMemcpyAsync(memory, (CUdeviceptr)pinned, 1, NULL));
	OK(cuMemFreeHost(pinned));
	sem_post(&gate);
	CHECK(cuCtxSynchronize() == CUDA_ERROR_ILLEGAL_ADDRESS && cuStreamQuery(NULL) == CUDA_ERROR_ILLEGAL_ADDRESS);
}

static void order(void) {
	CUstream blocking, apart;
	CUevent event;
	start();
	OK(cuStreamCreate(&blocking, 0));
	OK(cuStreamCreate(&apart, CU_STREAM_NON_BLOCKING));
	OK(cuEventCreate(&event, 0));
	OK(cuLaunchHostFunc(NULL, wait_at_gate, NULL));
	OK(cuMemsetD8Async(memory, 1, 64, blocking));
	OK(cuEventRecord(event, blocking));
	OK(cuMemsetD8Async(memory, 2, 64, apart));
	OK(cuStreamSynchronize(apart));
	OK(cuStreamWaitEvent(apart, event, 0));
	OK(cuMemsetD8Async(memory + 1, 3, 1, apart));
	CHECK(cuEventQuery(event) == CUDA_ERROR_NOT_READY && cuStreamQuery(apart) == CUDA_ERROR_NOT_READY);
	sem_post(&gate);
	OK(cuStreamSynchronize(apart));
	CHECK(first_byte(memory) == 1 && first_byte(memory + 1) == 3);
}

static void reuse(void) {
	unsigned long long before, after;
	CUdeviceptr again;
	start();
	OK(cuPointerGetAttribute(&before, CU_POINTER_ATTRIBUTE_BUFFER_ID, memory + 9));
	OK(cuMemFree_v2(memory));
	CHECK(cuPointerGetAttribute(&after, CU_POINTER_ATTRIBUTE_BUFFER_ID, memory) == CUDA_ERROR_INVALID_VALUE);
	OK(cuMemAlloc_v2(&again, 64));
	OK(cuPointerGetAttribute(&after, CU_POINTER_ATTRIBUTE_BUFFER_ID, again));
	CHECK(again == memory && after != before && fakecuda_count("allocations") == 1);
}

static void fault(void) {
	start();
	fakecuda_fail_after(2);
	first_byte(memory);
	OK(cuMemcpy(memory, memory + 8, 8));
	CHECK(cuCtxSynchronize() == CUDA_ERROR_ILLEGAL_ADDRESS);
	CHECK(fakecuda_count("host_bytes") == 1 && fakecuda_count("device_bytes") == 8);
	fakecuda_fail_after(-1);
	OK(cuCtxSynchronize());
}

static void ipc(void) {
	int up[2], down[2], status;
	CUipcMemHandle handles[2]; // of freed memory, and of the memory that took its place
	CUdeviceptr mapped;
	CHECK(pipe(up) == 0 && pipe(down) == 0);
	if (fork() == 0) {
		close(down[1]);
		start();
		OK(cuIpcGetMemHandle(&handles[0], memory));
		OK(cuMemFree_v2(memory));
		OK(cuMemAlloc_v2(&memory, 64));
		OK(cuMemsetD8Async(memory, 7, 64, NULL));
		OK(cuCtxSynchronize());
		OK(cuIpcGetMemHandle(&handles[1], memory));
		CHECK(cuIpcOpenMemHandle_v2(&mapped, handles[1], 1) == CUDA_ERROR_INVALID_CONTEXT);
		CHECK(write(up[1], handles, sizeof handles) == sizeof handles && read(down[0], &status, 1) == 0);
		exit(0);
	}
	close(up[1]);
	start();
	CHECK(read(up[0], handles, sizeof handles) == sizeof handles);
	CHECK(cuIpcOpenMemHandle_v2(&mapped, handles[0], 1) == CUDA_ERROR_INVALID_HANDLE);
	fakecuda_refuse_ipc(1);
	CHECK(cuIpcOpenMemHandle_v2(&mapped, handles[1], 1) == CUDA_ERROR_MAP_FAILED);
	fakecuda_refuse_ipc(0);
	OK(cuIpcOpenMemHandle_v2(&mapped, handles[1], 1));
	close(down[1]);
	CHECK(wait(&status) > 0 && status == 0);
	CHECK(first_byte(mapped + 63) == 7 && fakecuda_count("mappings") == 1);
	OK(cuIpcCloseMemHandle(mapped));
	CHECK(fakecuda_count("mappings") == 0 && fakecuda_count("opens") == 1);
}

int main(int argc, char **argv) {
	CHECK(argc == 2);
#define RUN(name) if (!strcmp(argv[1], #name)) return name(), 0
	RUN(touch); RUN(late); RUN(order); RUN(reuse); RUN(fault); RUN(ipc);
	return 2;
}
